"""The ledger: what was asked and answered about each image, when, and at what price. The only source of labels."""

from __future__ import annotations

import contextlib
import json
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from ..errors import InputError
from ..files import replacing, require_version
from ..formats.records import Image
from .actions import ACTION_REGISTRY, clash, is_answered
from .costs import TOLERANCE_SECONDS
from .knowledge import NOTHING_KNOWN, Classes, Knowledge, Renaming
from .ledger_migration import migrate
from .ledger_schema import (
    DELIVERIES,
    EVALUATION,
    EVENT_TABLES,
    FORMAT_VERSION,
    IMAGE_TABLES,
    POOL,
    SECOND_OPINION,
    EventReader,
    EventWriter,
    encode_path,
)
from .questions import Answer, History, Question, known_from

__all__ = ["EVALUATION", "POOL", "Ledger"]

_IMAGES = "SELECT key, path, width, height, perceptual_hash FROM images"
_IS_ANSWER = "kind IN ('delivered', 'corrected', 'revised')"
_IS_LABEL = f"{_IS_ANSWER} AND action != '{SECOND_OPINION}'"
_SECONDS_TO_WAIT = 600


class UnwritableError(InputError):
    """The ledger is locked, or its disk is full. The same request may succeed later."""


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _image(row: sqlite3.Row) -> Image:
    key, path, width, height, perceptual_hash = row
    return Image(key, os.fsdecode(path), width, height, perceptual_hash)


class Ledger:
    """An SQLite file of append-only events. Each method that writes is one transaction, or joins an open one.

    Events keep the class names of their day. They are read in today's, without the classes that were removed.
    Threads that share a ledger must take turns.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._connect(f"{path.absolute().as_uri()}?mode=rw")
            require_version(path, self._scalar("PRAGMA user_version"), FORMAT_VERSION)
            self._upgrade()
            self._db.execute("SELECT 1 FROM open_questions LIMIT 0")
        except sqlite3.DatabaseError as error:
            raise InputError(f"{path}: cannot be opened as a ledger ({error}). Restore it from a copy.") from None
        self._db.execute("PRAGMA foreign_keys = ON")

    def _connect(self, address: str) -> None:
        self._db = sqlite3.connect(
            address, uri=True, isolation_level=None, timeout=_SECONDS_TO_WAIT, check_same_thread=False
        )
        self._db.row_factory = sqlite3.Row
        self._reader, self._writer = EventReader(self._db), EventWriter(self._db)
        self._renamings: dict[bool, Renaming] = {}

    def _upgrade(self) -> None:
        writable = all(os.access(place, os.W_OK) for place in (self.path, self.path.parent))
        if self._scalar("PRAGMA user_version") == 1:
            if not writable:
                # An archived ledger can still be read.
                with contextlib.closing(self._db) as stored:
                    self._connect("file::memory:")
                    stored.backup(self._db)
            with self.transaction():
                # Another process may have done it while this one waited.
                if self._scalar("PRAGMA user_version") == 1:
                    migrate(self._db, self.path if writable else None)
            self._db.execute(f"PRAGMA query_only = {not writable}")
        # Only a migration frees so much, and it may have been killed before this. A full disk can wait for it.
        if writable and 4 * self._scalar("PRAGMA freelist_count") > self._scalar("PRAGMA page_count"):
            with contextlib.suppress(sqlite3.OperationalError):
                self._db.execute("VACUUM")

    @classmethod
    @contextlib.contextmanager
    def creating(cls, path: Path) -> Iterator[Ledger]:
        """Yield an empty ledger, which appears at `path` only once the block has filled it."""
        with replacing(path) as partial:
            try:
                with contextlib.closing(sqlite3.connect(partial)) as database:
                    database.executescript(";".join(("BEGIN", *IMAGE_TABLES, *EVENT_TABLES, "COMMIT")))
            except sqlite3.OperationalError as error:
                raise InputError(f"{path}: cannot be written ({error}).") from None
            with cls(partial) as ledger, ledger.transaction():
                yield ledger
            if path.exists():
                raise InputError(f"{path}: another command has just made it, and it is left as it is.")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._db.close()

    def _forget(self) -> None:
        self._reader.forget()
        self._writer.forget()
        self._renamings.clear()

    @contextlib.contextmanager
    def transaction(self, begin: str = "BEGIN IMMEDIATE") -> Iterator[None]:
        if self._db.in_transaction:
            yield
            return
        try:
            self._db.execute(begin)
            self._forget()
            with self._db:
                yield
        except sqlite3.OperationalError as error:
            message = f"{self.path}: {error}. Nothing was changed; put that right, and try again."
            raise UnwritableError(message) from None
        finally:
            self._forget()

    def snapshot(self) -> contextlib.AbstractContextManager[None]:
        """Within the block, every read sees the same moment."""
        return self.transaction("BEGIN")

    def _scalar(self, query: str, *parameters: object) -> Any:
        row = self._db.execute(query, parameters).fetchone()
        return row[0] if row else None

    def setting(self, name: str) -> Any:
        return json.loads(self._scalar("SELECT value FROM settings WHERE name = ?", name) or "null")

    def set(self, name: str, value: object) -> None:
        self._db.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", (name, json.dumps(value)))
        self._renamings.clear()

    def classes(self) -> Classes:
        return frozenset(self.setting("classes"))

    def _renaming(self, with_removed: bool = False) -> Renaming:
        if with_removed not in self._renamings:
            classes = self.classes()
            spellings = self.setting("spellings") or {name: name for name in classes}
            names = {name: now for name, now in spellings.items() if with_removed or now in classes}
            self._renamings[with_removed] = Renaming(names)
        return self._renamings[with_removed]

    def add_images(self, images: Iterable[Image], role: str) -> None:
        """A known image keeps its role, and takes the new path."""
        rows = ((one.key, encode_path(one.path), one.width, one.height, one.perceptual_hash, role) for one in images)
        with self.transaction():
            self._db.executemany(
                "INSERT INTO images VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (key) DO UPDATE SET path = excluded.path",
                rows,
            )

    def images(self, role: str) -> list[Image]:
        """In the order of their keys, so that no result depends on what the files are called."""
        return list(map(_image, self._db.execute(f"{_IMAGES} WHERE role = ? ORDER BY key", (role,))))

    def image(self, key: str) -> Image:
        return _image(self._db.execute(f"{_IMAGES} WHERE key = ?", (key,)).fetchone())

    def files(self) -> list[tuple[str, str, str]]:
        """Each known file's path, the key of its content, and its size and time when that was read."""
        return [(os.fsdecode(path), key, stamp) for path, key, stamp in self._db.execute("SELECT * FROM files")]

    def add_files(self, files: Iterable[tuple[str, str, str]]) -> None:
        with self.transaction():
            rows = ((encode_path(path), key, stamp) for path, key, stamp in files)
            self._db.executemany("INSERT OR REPLACE INTO files VALUES (?, ?, ?)", rows)

    def forget_files(self, paths: Iterable[str]) -> None:
        self._db.executemany("DELETE FROM files WHERE path = ?", ((encode_path(path),) for path in paths))

    def _rows(self, source: str, *parameters: object) -> Iterator[sqlite3.Row]:
        return self._db.execute(f"SELECT * FROM {source} ORDER BY id", parameters)

    def _question(self, row: sqlite3.Row, renaming: Renaming) -> Question:
        classes = renaming.of_classes(self._reader.classes(row["classes"]))
        suggested = renaming.of_boxes(self._reader.facts(row).boxes) if row["label"] else ()
        asked = row["image"], row["action"], row["seconds"], row["value"]
        return Question(*asked, classes, suggested, row["model"], row["order_number"], row["id"])

    def _answer(self, row: sqlite3.Row, renaming: Renaming) -> Answer:
        said = row["image"], row["action"], renaming(self._reader.facts(row)), row["seconds"]
        link = row["question"], bool(row["closes"]), row["kind"] != "delivered"
        annotator, source = self._reader.shared(row["annotator"]), self._reader.shared(row["source"])
        return Answer(*said, *link, annotator, row["took"], source, row["edited"], row["id"], row["kind"] == "revised")

    def _known(self, condition: str, *parameters: object) -> dict[str, Knowledge]:
        renaming, known = self._renaming(), dict[str, Knowledge]()
        for row in self._rows(f"events WHERE {_IS_LABEL} AND {condition}", *parameters):
            key = row["image"]
            if row["kind"] == "revised":
                so_far = self._rows(f"events WHERE {_IS_LABEL} AND image = ? AND id <= ?", key, row["id"])
                known[key] = known_from([self._answer(one, renaming) for one in so_far])
            else:
                known[key] = known.get(key, NOTHING_KNOWN).plus(renaming(self._reader.facts(row)))
        return {key: known[key] for key in sorted(known) if known[key]}

    def knowledge(self, role: str, up_to_order: int | None = None) -> dict[str, Knowledge]:
        """For each image of which anything is known; optionally as it stood when an earlier order was done."""
        in_time = "(?2 IS NULL OR IFNULL(order_number, 0) <= ?2)"
        return self._known(f"(SELECT role FROM images WHERE key = image) = ?1 AND {in_time}", role, up_to_order)

    def known(self, key: str) -> Knowledge:
        return self._known("image = ?", key).get(key, NOTHING_KNOWN)

    def history(self, key: str) -> History:
        """With the classes that were removed, whose labels are kept and may be corrected."""
        renaming, history = self._renaming(with_removed=True), History()
        for row in self._rows("events WHERE image = ? AND action != ?", key, SECOND_OPINION):
            if row["kind"] == "ordered":
                history.questions.append(self._question(row, renaming))
                history.open.add(row["id"])
            elif row["kind"] != "cancelled":
                history.answers.append(self._answer(row, renaming))
            if row["closes"]:
                history.open.discard(row["question"])
        return history

    def deliveries(self, first: int) -> list[tuple[Any, ...]]:
        """The rows of `DELIVERIES`, from the event with the number `first` on."""
        return list(map(tuple, self._db.execute(DELIVERIES, (first,))))

    def last_event(self) -> int:
        return int(self._scalar("SELECT IFNULL(MAX(id), 0) FROM events"))

    def spent_seconds(self, up_to_order: int | None = None) -> float:
        query = "SELECT TOTAL(seconds) FROM events WHERE kind = 'delivered' AND (?1 IS NULL OR order_number <= ?1)"
        return round(self._scalar(query, up_to_order), 6)

    def seconds_by_action(self, up_to_order: int) -> dict[str, float]:
        query = "SELECT action, TOTAL(seconds) FROM events WHERE kind = 'delivered' AND order_number <= ? GROUP BY 1"
        return {action: round(seconds, 6) for action, seconds in self._db.execute(query, (up_to_order,))}

    def ordered_seconds(self) -> float:
        """Reserved for work that has not come back."""
        return round(self._scalar("SELECT TOTAL(seconds) FROM open_questions"), 6)

    def count_open(self) -> int:
        return int(self._scalar("SELECT COUNT(*) FROM open_questions"))

    def last_order(self) -> int:
        """Leases do not count."""
        return int(self._scalar("SELECT IFNULL(MAX(number), 0) FROM orders WHERE number > 0"))

    def order(self, number: int) -> list[Question]:
        rows = self._rows("events WHERE kind = 'ordered' AND order_number = ?", number)
        return [self._question(row, self._renaming()) for row in rows]

    def open_questions(self, order: int | None = None) -> list[Question]:
        rows = self._rows("open_questions WHERE ?1 IS NULL OR order_number = ?1", order)
        return [self._question(row, self._renaming()) for row in rows]

    def order_details(self, number: int) -> Any:
        return json.loads(self._scalar("SELECT details FROM orders WHERE number = ?", number))

    def set_order_details(self, number: int, details: object) -> None:
        self._db.execute("UPDATE orders SET details = ? WHERE number = ?", (json.dumps(details), number))

    def can_order(self, question: Question) -> bool:
        """Whether the action is on sale, and nothing that is known or being asked of the image is in its way."""
        renaming, action = self._renaming(), ACTION_REGISTRY.get(question.action)
        waiting = (
            self._question(row, renaming) for row in self._rows("open_questions WHERE image = ?", question.image)
        )
        if any(clash(question, other) for other in list(waiting)):
            return False
        known = self.known(question.image)
        return action.on_sale(known, renaming.classes) and (action.of == "image" or not is_answered(question, known))

    def place_order(self, questions: Iterable[Question], budget_seconds: float, details: object = None) -> int:
        """Reserve the questions and return the order's number. Nothing is ordered twice, or past `budget_seconds`.

        A question that names no classes asks about all that are not boxed yet.
        """
        with self.transaction():
            number = self.last_order() + 1
            left = max(0.0, budget_seconds - self.spent_seconds() - self.ordered_seconds())
            self._db.execute("INSERT INTO orders VALUES (?, ?, ?)", (number, _now(), json.dumps(details)))
            for question in questions:
                if not self.can_order(question):
                    raise InputError(f"{self.image(question.image).path}: cannot be ordered for {question.action!r}.")
                self._ask(question, number)
            cost = self._scalar("SELECT TOTAL(seconds) FROM open_questions WHERE order_number = ?", number)
            if cost > left + 2 * TOLERANCE_SECONDS:
                raise InputError(f"The order costs {cost:g} s, but only {left:g} s of the budget are left.")
        return number

    def _ask(self, question: Question, order: int, /, **columns: object) -> int:
        classes, boxed = self._renaming().classes, self.known(question.image).boxed
        asked = question.classes or (classes - boxed if boxed else classes)
        columns |= self._writer.facts(Knowledge(question.suggested)) | {"classes": asked}
        return self._append(
            "ordered", question, order_number=order, value=question.value, model=question.model, **columns
        )

    def _append(self, kind: str, entry: Question | Answer, **columns: object) -> int:
        return self._writer.append(
            time=_now(), kind=kind, image=entry.image, action=entry.action, seconds=entry.seconds, **columns
        )

    def record(self, answer: Answer) -> None:
        """Charge the answer's price, and keep it. A question is closed once, so it is never charged twice."""
        with self.transaction():
            order = None
            if answer.closes:
                query = "SELECT order_number FROM open_questions WHERE id = ? AND image = ?"
                if (order := self._scalar(query, answer.question, answer.image)) is None:
                    raise ValueError(f"Question {answer.question} about {answer.image} is closed already.")
            about = {
                name: getattr(answer, name) for name in ("question", "closes", "annotator", "took", "source", "edited")
            }
            kind = "revised" if answer.replaces else "corrected" if answer.correction else "delivered"
            self._append(kind, answer, order_number=order, **about, **self._writer.facts(answer.facts))

    def cancel_if_answered(self, questions: Iterable[Question]) -> None:
        """Those of the open questions to which today's classes and what is known leave nothing to ask."""
        classes = self._renaming().classes
        for question in questions:
            if is_answered(replace(question, classes=question.classes & classes), self.known(question.image)):
                self.cancel(question)

    def end_leases(self) -> None:
        """Give up the open questions of the leases whose time is over."""
        ends = "(SELECT json_extract(details, '$.ends') FROM orders WHERE number = order_number)"
        for row in list(self._rows(f"open_questions WHERE order_number < 0 AND {ends} < ?", time.time())):
            self.cancel(self._question(row, self._renaming()))

    def cancel(self, question: Question) -> None:
        link = {"order_number": question.order, "question": question.number, "closes": True}
        self._append("cancelled", replace(question, seconds=0), **link)
