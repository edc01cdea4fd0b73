"""From version 1 of the ledger to version 2, in one transaction."""

from __future__ import annotations

import json
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from ..files import replacing
from ..formats.records import Box, Label
from .knowledge import Classes, Knowledge
from .ledger_schema import EVENT_TABLES, EventWriter

_SET_ASIDE = (
    "DROP VIEW open_items",
    "DROP TRIGGER no_rewriting",
    "DROP TRIGGER no_erasing",
    "DROP INDEX events_of_image",
    "ALTER TABLE events RENAME TO old_events",
    "ALTER TABLE images RENAME COLUMN look TO perceptual_hash",
)


def copy_path(path: Path) -> Path:
    return path.with_suffix(f".v1{path.suffix}")


def _keep_copy(path: Path) -> None:
    for abandoned in path.parent.glob(f".{copy_path(path).name}.*.partial*"):
        abandoned.unlink()
    # Through SQLite, because closing the file in any other way would drop this process's lock on it.
    with (
        replacing(copy_path(path)) as partial,
        closing(sqlite3.connect(path)) as source,
        closing(sqlite3.connect(partial)) as target,
    ):
        source.backup(target)


def _facts(stored: dict[str, Any], details: dict[str, Any], classes: Classes) -> Knowledge:
    """Version 1 stored the image's whole label each time. Its details name the classes that this answer spoke of."""
    stated = details.get("covers", stored["covers"])
    covers = classes if stated is None else frozenset(stated)
    boxes = None if stored["boxes"] is None else tuple(Box(*box) for box in stored["boxes"] if box[0] in covers)
    return Knowledge.from_label(Label(covers.intersection(stored["tags"]), boxes, covers), covers)


def _convert_events(database: sqlite3.Connection) -> None:
    writer, setting = EventWriter(database), database.execute("SELECT value FROM settings WHERE name = 'classes'")
    classes = frozenset(json.loads((setting.fetchone() or ["[]"])[0]))
    classes_of_order = {
        number: frozenset((json.loads(details) or {}).get("classes", classes))
        for number, details in database.execute("SELECT number, details FROM orders")
    }
    questions: dict[tuple[str, int], int] = {}
    last_question: dict[str, int] = {}
    for row in database.execute("SELECT * FROM old_events ORDER BY id"):
        event = {name: row[name] for name in ("id", "time", "kind", "image", "action", "seconds", "order_number")}
        details, image, order = json.loads(row["details"] or "{}"), row["image"], row["order_number"]
        if row["kind"] == "ordered":
            questions[image, order] = last_question[image] = row["id"]
            suggested = Knowledge(tuple(Box(*box) for box in details.get("suggested", ())))
            event |= writer.facts(suggested) | {"classes": classes_of_order[order], "value": row["value"]}
        else:
            closed = questions.pop((image, order), None)
            event |= {"question": closed or last_question.get(image), "closes": closed is not None}
        if row["label"]:
            event |= writer.facts(_facts(json.loads(row["label"]), details, classes))
            event |= {"source": details.get("source"), "edited": details.get("time"), "took": details.get("seconds")}
        writer.append(**event)


def migrate(database: sqlite3.Connection, path: Path | None) -> None:
    """With the ledger's `path`, a copy of it is kept first. The caller has begun a transaction that writes."""
    if path:
        _keep_copy(path)
    for statement in (*_SET_ASIDE, *EVENT_TABLES):
        database.execute(statement)
    _convert_events(database)
    database.execute("DROP TABLE old_events")
