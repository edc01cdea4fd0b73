"""From the earlier versions of the ledger to today's, in one transaction."""

from __future__ import annotations

import json
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from ..files import replacing
from ..formats.records import Box, Label
from .knowledge import Classes, Knowledge
from .ledger_schema import (
    COLUMNS_SINCE_VERSION_3,
    EVENT_TABLES,
    FORMAT_VERSION,
    NO_REWRITING,
    EventWriter,
    encode_suggestions,
)
from .questions import Suggestions

_SET_ASIDE = (
    "DROP VIEW open_items",
    "DROP TRIGGER no_rewriting",
    "DROP TRIGGER no_erasing",
    "DROP INDEX events_of_image",
    "ALTER TABLE events RENAME TO old_events",
    "ALTER TABLE images RENAME COLUMN look TO perceptual_hash",
)


def _keep_copy(path: Path, version: int) -> None:
    copy = path.with_suffix(f".v{version}{path.suffix}")
    for abandoned in path.parent.glob(f".{copy.name}.*.partial*"):
        abandoned.unlink()
    # Through SQLite, because closing the file in any other way would drop this process's lock on it.
    with (
        replacing(copy) as partial,
        closing(sqlite3.connect(path)) as source,
        closing(sqlite3.connect(partial)) as target,
    ):
        source.backup(target)
        target.execute("PRAGMA journal_mode = DELETE")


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


def _from_version_1(database: sqlite3.Connection) -> None:
    for statement in (*_SET_ASIDE, *EVENT_TABLES):
        database.execute(statement)
    _convert_events(database)
    database.execute("DROP TABLE old_events")


def _from_version_2(database: sqlite3.Connection) -> None:
    """Add the new columns, and move the suggestions' scores from each lease to its questions."""
    for column in COLUMNS_SINCE_VERSION_3:
        database.execute(f"ALTER TABLE events ADD COLUMN {column}")
    database.execute("DROP TRIGGER no_rewriting")
    for (details,) in database.execute("SELECT details FROM orders WHERE number < 0").fetchall():
        for number, (threshold, rows) in json.loads(details)["scores"].items():
            [model] = database.execute("SELECT model FROM events WHERE id = ?", (number,)).fetchone()
            suggestions = Suggestions.of_round(model, {Box(*box): score for *box, score in rows}, threshold)
            cell = encode_suggestions(suggestions)
            database.execute("UPDATE events SET suggestions = ? WHERE id = ?", (cell, number))
    database.execute(NO_REWRITING)
    database.execute("UPDATE orders SET details = json_remove(details, '$.scores') WHERE number < 0")
    database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


MIGRATIONS = {1: _from_version_1, 2: _from_version_2}


def migrate(database: sqlite3.Connection, version: int, path: Path | None) -> None:
    """Bring a ledger of this version up to date, after keeping a copy beside `path`, if that is given.

    The caller has begun a transaction that writes.
    """
    if path:
        _keep_copy(path, version)
    MIGRATIONS[version](database)
