"""How the ledger lies in SQLite: its tables, and the encoding of their cells."""

from __future__ import annotations

import functools
import json
import os
import sqlite3
from typing import Any

from ..formats.records import Box
from .knowledge import NO_CLASSES, Classes, Knowledge, Point
from .questions import Suggestions

FORMAT_VERSION = 3
POOL, EVALUATION = "pool", "evaluation"

# Version 1 has these too, with the column `look` for `perceptual_hash`.
IMAGE_TABLES = (
    "CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    f"""CREATE TABLE images (
        key TEXT PRIMARY KEY, path TEXT NOT NULL, width INTEGER NOT NULL, height INTEGER NOT NULL,
        perceptual_hash INTEGER NOT NULL, role TEXT NOT NULL CHECK (role IN ('{POOL}', '{EVALUATION}'))
    ) WITHOUT ROWID""",
    "CREATE TABLE files (path TEXT PRIMARY KEY, image TEXT NOT NULL REFERENCES images, stamp TEXT NOT NULL)"
    " WITHOUT ROWID",
    # Leases are numbered from -1 down, so that the orders of other tools stay 1, 2, 3.
    "CREATE TABLE orders (number INTEGER PRIMARY KEY, time TEXT NOT NULL, details TEXT NOT NULL)",
)
COLUMNS_SINCE_VERSION_3 = ("suggestions TEXT", "seen INTEGER", "set_aside INTEGER NOT NULL DEFAULT 0", "threshold REAL")
NO_REWRITING = (
    "CREATE TRIGGER no_rewriting BEFORE UPDATE ON events BEGIN SELECT RAISE(ABORT, 'events are append-only'); END"
)
EVENT_TABLES = (
    # What many events repeat is stored once, as JSON: sets of classes, source files, annotators.
    "CREATE TABLE shared (id INTEGER PRIMARY KEY, value TEXT NOT NULL UNIQUE)",
    # `label` holds an answer's objects and tags, or a question's suggestions. `classes` are those searched, or asked.
    f"""CREATE TABLE events (
        id INTEGER PRIMARY KEY,
        time TEXT NOT NULL,
        kind TEXT NOT NULL CHECK (kind IN ('ordered', 'delivered', 'corrected', 'revised', 'cancelled')),
        image TEXT NOT NULL REFERENCES images,
        action TEXT NOT NULL,
        seconds REAL NOT NULL CHECK (seconds >= 0),
        order_number INTEGER REFERENCES orders,
        value REAL,
        model INTEGER,
        question INTEGER REFERENCES events,
        closes INTEGER NOT NULL DEFAULT 0,
        label TEXT,
        classes INTEGER REFERENCES shared,
        boxed INTEGER REFERENCES shared,
        annotator INTEGER REFERENCES shared,
        took REAL,
        source INTEGER REFERENCES shared,
        edited REAL,
        {", ".join(COLUMNS_SINCE_VERSION_3)}
    )""",
    "CREATE INDEX events_of_image ON events (image)",
    "CREATE INDEX questions_of_order ON events (order_number) WHERE kind = 'ordered'",
    "CREATE UNIQUE INDEX closed_once ON events (question) WHERE closes",
    NO_REWRITING,
    "CREATE TRIGGER no_erasing BEFORE DELETE ON events BEGIN SELECT RAISE(ABORT, 'events are append-only'); END",
    # An index of the open questions, so that finding them does not take longer with every answer.
    "CREATE TABLE waiting (question INTEGER PRIMARY KEY)",
    "CREATE TRIGGER asking AFTER INSERT ON events WHEN NEW.kind = 'ordered'"
    " BEGIN INSERT INTO waiting VALUES (NEW.id); END",
    "CREATE TRIGGER closing AFTER INSERT ON events WHEN NEW.closes"
    " BEGIN DELETE FROM waiting WHERE question = NEW.question; END",
    "CREATE VIEW open_questions AS SELECT events.* FROM waiting CROSS JOIN events ON events.id = waiting.question",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
# Counts what each answer from the number ?1 on holds, without decoding it in Python. A box's eighth cell is `by_model`.
DELIVERIES = f"""SELECT id, seconds, IFNULL(took, 0), action,
    (SELECT role = '{EVALUATION}' FROM images WHERE key = image),
    IFNULL(json_array_length(label, '$.boxes'), 0),
    (SELECT COUNT(*) FROM json_each(label, '$.boxes') WHERE json_extract(value, '$[7]') IS NOT 1)
        - IIF(shown IS NULL, 0, (SELECT COUNT(*) FROM (
        SELECT value FROM json_each(label, '$.boxes') WHERE json_extract(value, '$[7]') IS NOT 1
        INTERSECT SELECT value FROM json_each(shown, '$.boxes')))),
    (SELECT COUNT(*) FROM json_each(shown, '$.boxes') WHERE json_extract(value, '$[7]')),
    IFNULL(json_array_length(label, '$.points'), 0),
    IFNULL(json_array_length(label, '$.rejected'), 0),
    IIF(json_type(label, '$.points') IS NULL, IFNULL(json_array_length(label, '$.tags'), 0), 0),
    image, time
    FROM (SELECT *, (SELECT label FROM events WHERE id = answer.question) AS shown FROM events AS answer)
    WHERE id >= ?1 AND kind = 'delivered' ORDER BY id"""


def encode_path(path: str) -> str | bytes:
    """SQLite's text is UTF-8, so a file name in another encoding is stored as its bytes. `os.fsdecode` reads both."""
    try:
        path.encode()
    except UnicodeEncodeError:
        return os.fsencode(path)
    return path


def _box_row(box: Box) -> list[Any]:
    flags = box.difficult, box.crowd, box.by_model
    more = (*flags, float(box.score)) if box.score is not None else flags if any(flags) else ()
    return [box.name, *map(float, box.corners), *more]


def encode_suggestions(suggestions: Suggestions) -> str:
    rows = [[score, *_box_row(box)] for box, score in suggestions.scores.items()]
    return json.dumps([suggestions.model, suggestions.threshold, rows], separators=(",", ":"))


def decode_suggestions(cell: str) -> Suggestions:
    model, threshold, rows = json.loads(cell)
    return Suggestions(model, {Box(*box): score for score, *box in rows}, threshold)


class EventWriter:
    """Appends events, and keeps the table `shared`. Its caches hold only until a transaction is rolled back."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._db = database
        self._shared_id = functools.lru_cache(maxsize=1024)(self._find_or_add)

    def _find_or_add(self, value: Classes | str | None) -> int | None:
        if not value:
            return None
        text = json.dumps(value if isinstance(value, str) else sorted(value))
        self._db.execute("INSERT OR IGNORE INTO shared (value) VALUES (?)", (text,))
        return int(self._db.execute("SELECT id FROM shared WHERE value = ?", (text,)).fetchone()[0])

    def forget(self) -> None:
        self._shared_id.cache_clear()

    def facts(self, facts: Knowledge) -> dict[str, Any]:
        """Return the columns that hold these facts."""
        parts = {
            "boxes": list(map(_box_row, facts.boxes)),
            "points": [[point.name, float(point.x), float(point.y)] for point in facts.points],
            "rejected": list(map(_box_row, facts.rejected)),
            "loose": list(map(_box_row, facts.loose)),
            "clicked": facts.clicked and self._shared_id(facts.clicked),
            "tags": sorted(facts.present.difference(box.name for box in facts.boxes)),
        }
        said = {name: part for name, part in parts.items() if part}
        label = json.dumps(said, separators=(",", ":"), allow_nan=False) if said else None
        return {"label": label, "classes": facts.searched, "boxed": facts.boxed}

    def append(self, **columns: Any) -> int:
        for name in columns.keys() & {"classes", "boxed", "annotator", "source"}:
            columns[name] = self._shared_id(columns[name])
        statement = f"INSERT INTO events ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
        return self._db.execute(statement, tuple(columns.values())).lastrowid or 0


class EventReader:
    """Decodes cells. Equal sets of classes become one object, so memory too follows what was said."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._db = database
        self.shared = functools.cache(self._read_shared)

    def _read_shared(self, number: int | None) -> Any:
        if number is None:
            return None
        value = json.loads(self._db.execute("SELECT value FROM shared WHERE id = ?", (number,)).fetchone()[0])
        return frozenset(value) if isinstance(value, list) else value

    def forget(self) -> None:
        self.shared.cache_clear()

    def classes(self, number: int | None) -> Classes:
        return self.shared(number) or NO_CLASSES

    def facts(self, row: sqlite3.Row) -> Knowledge:
        said = json.loads(row["label"] or "{}")
        parts = ("boxes", "rejected", "loose")
        boxes, rejected, loose = (tuple(Box(*box) for box in said.get(part, ())) for part in parts)
        points = tuple(Point(*point) for point in said.get("points", ()))
        tags = frozenset(said.get("tags", ()))
        searched, boxed, clicked = map(self.classes, (row["classes"], row["boxed"], said.get("clicked")))
        return Knowledge(boxes, points, rejected, tags, searched, boxed, clicked, loose)
