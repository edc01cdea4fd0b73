"""The ledger as a server holds it: open for hours, with leases, and with no query that grows with its history."""

from __future__ import annotations

import contextlib
import json
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..formats.records import Box
from .ledger import _IS_ANSWER, _IS_LABEL, Ledger, _now
from .ledger_schema import SECOND_OPINION
from .questions import Answer, Question

# The action of an answer that says nothing, for which only the time is charged.
SKIP = "skip"
_MILLISECONDS_TO_WAIT = 3000
_BY_ANNOTATOR = "annotator = (SELECT id FROM shared WHERE value = ?)"


class LiveLedger(Ledger):
    """A lease is an order with a negative number, whose details name its `annotator` and when it `ends`."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._spent, self._spent_up_to = 0.0, 0

    @contextlib.contextmanager
    def serving(self) -> Iterator[None]:
        """With a write-ahead log, so that a training that reads the whole ledger holds up no answer."""
        self._db.execute("PRAGMA journal_mode = WAL")
        self._db.execute("PRAGMA synchronous = FULL")
        self._db.execute(f"PRAGMA busy_timeout = {_MILLISECONDS_TO_WAIT}")
        try:
            yield
        finally:
            # Back to a single file, which can be copied or archived. That fails while another command has it open.
            with contextlib.suppress(sqlite3.OperationalError):
                self._db.execute("PRAGMA journal_mode = DELETE")

    def outside_changes(self) -> int:
        """A number that changes whenever another connection has written."""
        return int(self._scalar("PRAGMA data_version"))

    @property
    def rows_written(self) -> int:
        """By this connection, also in transactions that were rolled back."""
        return self._db.total_changes

    def count_files(self) -> int:
        return int(self._scalar("SELECT COUNT(*) FROM files"))

    def spent_so_far(self) -> float:
        """Adds up only the new events. Call it before a transaction writes, since that could be rolled back."""
        query = "SELECT TOTAL(seconds) FILTER (WHERE kind = 'delivered'), MAX(id) FROM events WHERE id > ?"
        seconds, last = self._db.execute(query, (self._spent_up_to,)).fetchone()
        self._spent, self._spent_up_to = self._spent + seconds, last or self._spent_up_to
        return round(self._spent, 6)

    def ordered_by_tools(self) -> float:
        return round(self._scalar("SELECT TOTAL(seconds) FROM open_questions WHERE order_number > 0"), 6)

    def labelled_since(self, event: int) -> dict[str, int]:
        """The images with a later answer, each with the number of its last, in the order of those."""
        query = f"SELECT image, id FROM events WHERE id > ? AND {_IS_LABEL} ORDER BY id"
        last = dict(map(tuple, self._db.execute(query, (event,))))
        return dict(sorted(last.items(), key=lambda pair: pair[1]))

    def start_lease(self, details: dict[str, Any]) -> int:
        number = int(self._scalar("SELECT MIN(IFNULL(MIN(number), 0), 0) - 1 FROM orders"))
        self._db.execute("INSERT INTO orders VALUES (?, ?, ?)", (number, _now(), json.dumps(details)))
        return number

    def lease(self, question: Question, lease: int) -> int:
        """Returns its number. The caller has made sure that it `can_order` it."""
        return self._ask(question, lease)

    def lease_again(self, question: Question, lease: int) -> int:
        """For a second opinion on a question that is answered."""
        return self._ask(replace(question, action=SECOND_OPINION), lease, question=question.number)

    def leased(self) -> list[int]:
        """The numbers of the open questions of all leases."""
        return [row[0] for row in self._db.execute("SELECT id FROM open_questions WHERE order_number < 0 ORDER BY id")]

    def is_open(self, question: int) -> bool:
        return bool(self._scalar("SELECT 1 FROM open_questions WHERE id = ?", question))

    def question(self, number: int) -> Question | None:
        row = next(self._rows("events WHERE id = ? AND kind = 'ordered'", number), None)
        return self._question(row, self._renaming()) if row else None

    def renamed(self, boxes: Iterable[Box]) -> tuple[Box, ...]:
        """With today's class names, and without the classes that were removed."""
        return self._renaming().of_boxes(boxes)

    def first_asked_as(self, number: int) -> int:
        """The question that a second opinion repeats; any other question's own number."""
        return int(self._scalar("SELECT IFNULL(question, id) FROM events WHERE id = ?", number))

    def replies_to(self, question: Question) -> list[Answer]:
        """Oldest first, without what came from files."""
        source = f"events WHERE image = ? AND question = ? AND {_IS_ANSWER} AND source IS NULL"
        return [self._answer(row, self._renaming()) for row in self._rows(source, question.image, question.number)]

    def last_answered_by(self, annotator: str, count: int) -> list[int]:
        """The numbers of their questions, the newest first."""
        query = (
            f"SELECT question FROM events WHERE kind = 'delivered' AND {_BY_ANNOTATOR} AND source IS NULL "
            "AND question IS NOT NULL ORDER BY id DESC LIMIT ?"
        )
        return list(dict.fromkeys(row[0] for row in self._db.execute(query, (json.dumps(annotator), count))))

    def skips(self) -> list[tuple[str, str]]:
        """Annotators and images."""
        rows = self._db.execute("SELECT annotator, image FROM events WHERE action = ?", (SKIP,)).fetchall()
        return [(self._reader.shared(annotator), image) for annotator, image in rows]

    def second_opinions(self) -> list[int]:
        """The numbers of their questions."""
        query = "SELECT DISTINCT question FROM events WHERE kind = 'delivered' AND action = ?"
        return [row[0] for row in self._db.execute(query, (SECOND_OPINION,))]

    def work(self) -> list[tuple[str | None, str, int, float]]:
        """For each annotator and action, the number of paid answers and their seconds."""
        query = (
            "SELECT annotator, action, COUNT(*), TOTAL(seconds) FROM events WHERE kind = 'delivered' AND seconds > 0 "
            "GROUP BY annotator, action"
        )
        return [(self._reader.shared(who), *rest) for who, *rest in self._db.execute(query).fetchall()]  # type: ignore[misc]
