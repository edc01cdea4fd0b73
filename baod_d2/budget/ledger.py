"""The ledger: what was ordered and delivered for each image, when, and at what price. The only source of labels."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..files import replacing, require_version
from ..formats.records import Box, Image, Label
from .costs import TOLERANCE_SECONDS

FORMAT_VERSION = 1
POOL, EVALUATION = "pool", "evaluation"

_SCHEMA = f"""
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE images (
    key TEXT PRIMARY KEY, path TEXT NOT NULL, width INTEGER NOT NULL, height INTEGER NOT NULL,
    role TEXT NOT NULL CHECK (role IN ('{POOL}', '{EVALUATION}'))
) WITHOUT ROWID;
CREATE TABLE orders (number INTEGER PRIMARY KEY, time TEXT NOT NULL, details TEXT NOT NULL);
CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    time TEXT NOT NULL,
    kind TEXT NOT NULL CHECK (kind IN ('ordered', 'delivered', 'corrected', 'cancelled')),
    image TEXT NOT NULL REFERENCES images,
    action TEXT NOT NULL CHECK (action IN ('box', 'tag', 'upgrade')),
    seconds REAL NOT NULL CHECK (seconds >= 0),
    order_number INTEGER REFERENCES orders,
    value REAL,
    label TEXT,
    details TEXT
);
CREATE INDEX events_of_image ON events (image, order_number);
CREATE TRIGGER no_rewriting BEFORE UPDATE ON events BEGIN SELECT RAISE(ABORT, 'events are append-only'); END;
CREATE TRIGGER no_erasing BEFORE DELETE ON events BEGIN SELECT RAISE(ABORT, 'events are append-only'); END;
CREATE VIEW open_items AS
    SELECT * FROM events AS item WHERE kind = 'ordered' AND NOT EXISTS (
        SELECT 1 FROM events
        WHERE image = item.image AND order_number = item.order_number AND kind IN ('delivered', 'cancelled')
    );
"""


@dataclass(frozen=True, slots=True)
class Item:
    """One action on one image, with its price and what the strategy thought it worth."""

    image: str
    action: str
    seconds: float
    value: float | None = None
    order: int | None = None


def encode_label(label: Label) -> str:
    boxes = None if label.boxes is None else [astuple(box) for box in label.boxes]
    covers = None if label.covers is None else sorted(label.covers)
    return json.dumps({"tags": sorted(label.tags), "boxes": boxes, "covers": covers}, ensure_ascii=False)


def decode_label(text: str) -> Label:
    stored = json.loads(text)
    boxes = None if stored["boxes"] is None else tuple(Box(*box) for box in stored["boxes"])
    return Label(frozenset(stored["tags"]), boxes, None if stored["covers"] is None else frozenset(stored["covers"]))


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


class Ledger:
    """An SQLite file of append-only events. Each method that writes is one transaction, or joins an open one."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._db = sqlite3.connect(
                f"{path.absolute().as_uri()}?mode=rw", uri=True, isolation_level=None, timeout=60
            )
            require_version(path, self._scalar("PRAGMA user_version"), FORMAT_VERSION)
            self._db.execute("SELECT 1 FROM open_items LIMIT 0")
        except sqlite3.DatabaseError as error:
            raise InputError(f"{path}: cannot be opened as a ledger ({error}). Restore it from a copy.") from None
        self._db.execute("PRAGMA foreign_keys = ON")

    @classmethod
    @contextmanager
    def creating(cls, path: Path) -> Iterator[Ledger]:
        """Yield an empty ledger, which appears at `path` only once the block has filled it."""
        with replacing(path) as partial:
            connection = sqlite3.connect(partial)
            connection.executescript(_SCHEMA)
            connection.close()
            with cls(partial) as ledger, ledger.transaction():
                yield ledger

    def __enter__(self) -> Ledger:
        return self

    def __exit__(self, *exception: object) -> None:
        self._db.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        if self._db.in_transaction:
            yield
            return
        self._db.execute("BEGIN IMMEDIATE")
        with self._db:
            yield

    def _scalar(self, query: str, *parameters: object) -> Any:
        row = self._db.execute(query, parameters).fetchone()
        return row[0] if row else None

    def setting(self, name: str) -> Any:
        return json.loads(self._scalar("SELECT value FROM settings WHERE name = ?", name) or "null")

    def set(self, name: str, value: object) -> None:
        self._db.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", (name, json.dumps(value)))

    def add_images(self, images: Iterable[Image], role: str) -> None:
        """A known image keeps its role, and takes the new path."""
        with self.transaction():
            self._db.executemany(
                "INSERT INTO images VALUES (?, ?, ?, ?, ?) ON CONFLICT (key) DO UPDATE SET path = excluded.path",
                ((image.key, image.path, image.width, image.height, role) for image in images),
            )

    def images(self, role: str) -> list[Image]:
        """In the order of their keys, so that no result depends on what the files are called."""
        rows = self._db.execute("SELECT key, path, width, height FROM images WHERE role = ? ORDER BY key", (role,))
        return [Image(*row) for row in rows]

    def image(self, key: str) -> Image:
        return Image(*self._db.execute("SELECT key, path, width, height FROM images WHERE key = ?", (key,)).fetchone())

    def labels(self, role: str, up_to_order: int | None = None) -> dict[str, Label]:
        """The latest label of each annotated image; optionally as it stood when an earlier order was done."""
        rows = self._db.execute(
            "SELECT image, label, MAX(id) FROM events JOIN images ON key = image WHERE label IS NOT NULL AND role = ?1 "
            "AND (?2 IS NULL OR IFNULL(order_number, 0) <= ?2) GROUP BY image ORDER BY image",
            (role, up_to_order),
        )
        return {key: decode_label(label) for key, label, _ in rows}

    def spent_seconds(self, up_to_order: int | None = None) -> float:
        query = "SELECT TOTAL(seconds) FROM events WHERE kind = 'delivered' AND (?1 IS NULL OR order_number <= ?1)"
        return round(self._scalar(query, up_to_order), 6)

    def ordered_seconds(self) -> float:
        """Reserved for work that has not come back."""
        return round(self._scalar("SELECT TOTAL(seconds) FROM open_items"), 6)

    def last_order(self) -> int:
        return int(self._scalar("SELECT IFNULL(MAX(number), 0) FROM orders"))

    def order(self, number: int) -> list[Item]:
        return self._items("events WHERE kind = 'ordered' AND order_number = ?", number)

    def open_items(self) -> list[Item]:
        return self._items("open_items")

    def _items(self, source: str, *parameters: object) -> list[Item]:
        query = f"SELECT image, action, seconds, value, order_number FROM {source} ORDER BY id"
        return [Item(*row) for row in self._db.execute(query, parameters)]

    def _append(self, kind: str, item: Item, label: Label | None = None, details: object = None) -> None:
        stored = (label and encode_label(label), details and json.dumps(details))
        self._db.execute(
            "INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (_now(), kind, item.image, item.action, item.seconds, item.order, item.value, *stored),
        )

    def label(self, key: str) -> Label | None:
        text = self._scalar("SELECT label FROM events WHERE image = ? AND label IS NOT NULL ORDER BY id DESC", key)
        return decode_label(text) if text else None

    def _is_open(self, key: str) -> bool:
        return self._scalar("SELECT 1 FROM open_items WHERE image = ?", key) is not None

    def place_order(self, items: Iterable[Item], budget_seconds: float, details: object = None) -> int:
        """Reserve the items and return the order's number. Nothing is ordered twice, or past `budget_seconds`."""
        with self.transaction():
            number = self.last_order() + 1
            left = max(0.0, budget_seconds - self.spent_seconds() - self.ordered_seconds())
            self._db.execute("INSERT INTO orders VALUES (?, ?, ?)", (number, _now(), json.dumps(details)))
            for item in items:
                label = self.label(item.image)
                if self._is_open(item.image) or (label and label.complete) or (item.action == "upgrade") != bool(label):
                    raise InputError(f"{self.image(item.image).path}: cannot be ordered for {item.action!r} now.")
                self._append("ordered", Item(item.image, item.action, item.seconds, item.value, number))
            cost = self._scalar("SELECT TOTAL(seconds) FROM open_items WHERE order_number = ?", number)
            if cost > left + 2 * TOLERANCE_SECONDS:
                raise InputError(f"The order costs {cost:g} s, but only {left:g} s of the budget are left.")
        return number

    def deliver(self, item: Item, label: Label, details: object = None) -> None:
        """Charge the item's price and keep the label. An item with no order number is work that nobody ordered."""
        if item.action == "tag" and label.boxes is not None:
            raise ValueError("A tag's price does not buy boxes.")
        with self.transaction():
            query = "SELECT 1 FROM events WHERE image = ? AND order_number = ? AND kind = 'delivered'"
            if self._scalar(query, item.image, item.order):
                raise ValueError(f"Order {item.order} has been charged for image {item.image} already.")
            self._append("delivered", item, label, details)
