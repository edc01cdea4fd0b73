"""The ledger: what was ordered and delivered for each image, when, and at what price. The only source of labels."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass, replace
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
    look INTEGER NOT NULL, role TEXT NOT NULL CHECK (role IN ('{POOL}', '{EVALUATION}'))
) WITHOUT ROWID;
CREATE TABLE files (path TEXT PRIMARY KEY, image TEXT NOT NULL REFERENCES images, stamp TEXT NOT NULL) WITHOUT ROWID;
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
_IMAGES = "SELECT key, path, width, height, look FROM images"


@dataclass(frozen=True, slots=True)
class Item:
    """One action on one image, with its price and what the strategy thought it worth."""

    image: str
    action: str
    seconds: float
    value: float | None = None
    order: int | None = None
    details: Any = None


@dataclass(frozen=True, slots=True)
class Event:
    number: int
    kind: str
    item: Item
    label: Label | None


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

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Within the block, every read sees the same moment."""
        self._db.execute("BEGIN")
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
                "INSERT INTO images VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (key) DO UPDATE SET path = excluded.path",
                ((image.key, image.path, image.width, image.height, image.perceptual_hash, role) for image in images),
            )

    def images(self, role: str) -> list[Image]:
        """In the order of their keys, so that no result depends on what the files are called."""
        return [Image(*row) for row in self._db.execute(f"{_IMAGES} WHERE role = ? ORDER BY key", (role,))]

    def image(self, key: str) -> Image:
        return Image(*self._db.execute(f"{_IMAGES} WHERE key = ?", (key,)).fetchone())

    def files(self) -> list[tuple[str, str, str]]:
        """Each known file's path, the key of its content, and its size and time when that was read."""
        return self._db.execute("SELECT path, image, stamp FROM files").fetchall()

    def add_files(self, files: Iterable[tuple[str, str, str]]) -> None:
        with self.transaction():
            self._db.executemany("INSERT OR REPLACE INTO files VALUES (?, ?, ?)", files)

    def forget_files(self, paths: Iterable[str]) -> None:
        self._db.executemany("DELETE FROM files WHERE path = ?", ((path,) for path in paths))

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

    def order_details(self, number: int) -> Any:
        return json.loads(self._scalar("SELECT details FROM orders WHERE number = ?", number))

    def history(self, key: str) -> list[Event]:
        return list(self._events("events WHERE image = ?", key))

    def deliveries(self) -> Iterator[Event]:
        return self._events("events WHERE kind = 'delivered'")

    def last_event(self) -> int:
        return int(self._scalar("SELECT IFNULL(MAX(id), 0) FROM events"))

    def _events(self, source: str, *parameters: object) -> Iterator[Event]:
        query = (
            f"SELECT id, kind, label, details, image, action, seconds, value, order_number FROM {source} ORDER BY id"
        )
        for number, kind, label, details, image, action, seconds, value, order in self._db.execute(query, parameters):
            item = Item(image, action, seconds, value, order, details and json.loads(details))
            yield Event(number, kind, item, label and decode_label(label))

    def _items(self, source: str, *parameters: object) -> list[Item]:
        return [event.item for event in self._events(source, *parameters)]

    def _append(self, kind: str, item: Item, label: Label | None = None) -> None:
        stored = (label and encode_label(label), json.dumps(item.details) if item.details else None)
        self._db.execute(
            "INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (_now(), kind, item.image, item.action, item.seconds, item.order, item.value, *stored),
        )

    def label(self, key: str) -> Label | None:
        text = self._scalar("SELECT label FROM events WHERE image = ? AND label IS NOT NULL ORDER BY id DESC", key)
        return decode_label(text) if text else None

    def can_order(self, item: Item) -> bool:
        """Whether the image is free, and in the state that the action starts from."""
        if self._scalar("SELECT 1 FROM open_items WHERE image = ?", item.image):
            return False
        label = self.label(item.image)
        if label is None:
            return item.action != "upgrade"
        # Tags that name nothing verify a negative, unless there are classes that they did not look for.
        in_doubt = label.covers is not None and not label.covers.issuperset(self.setting("classes") or ())
        return item.action == "upgrade" and label.boxes is None and (bool(label.tags) or in_doubt)

    def place_order(self, items: Iterable[Item], budget_seconds: float, details: object = None) -> int:
        """Reserve the items and return the order's number. Nothing is ordered twice, or past `budget_seconds`."""
        with self.transaction():
            number = self.last_order() + 1
            left = max(0.0, budget_seconds - self.spent_seconds() - self.ordered_seconds())
            self._db.execute("INSERT INTO orders VALUES (?, ?, ?)", (number, _now(), json.dumps(details)))
            for item in items:
                if not self.can_order(item):
                    raise InputError(f"{self.image(item.image).path}: cannot be ordered for {item.action!r} now.")
                self._append("ordered", replace(item, order=number))
            cost = self._scalar("SELECT TOTAL(seconds) FROM open_items WHERE order_number = ?", number)
            if cost > left + 2 * TOLERANCE_SECONDS:
                raise InputError(f"The order costs {cost:g} s, but only {left:g} s of the budget are left.")
        return number

    def deliver(self, item: Item, label: Label) -> None:
        """Charge the item's price and keep the label. An item with no order number is work that nobody ordered."""
        if item.action == "tag" and label.boxes is not None:
            raise ValueError("A tag's price does not buy boxes.")
        with self.transaction():
            query = "SELECT 1 FROM events WHERE image = ? AND order_number = ? AND kind = 'delivered'"
            if self._scalar(query, item.image, item.order):
                raise ValueError(f"Order {item.order} has been charged for image {item.image} already.")
            self._append("delivered", item, label)

    def correct(self, key: str, label: Label, details: object = None) -> None:
        """Replace an image's label, free of charge. The earlier ones stay in its history."""
        self._append("corrected", Item(key, "tag" if label.boxes is None else "box", 0, details=details), label)

    def cancel(self, item: Item) -> None:
        self._append("cancelled", replace(item, seconds=0, details=None))
