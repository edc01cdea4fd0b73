"""The ledger: what was asked and answered about each image, when, and at what price. The only source of labels."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from ..errors import InputError
from .actions import can_ask, is_answered
from .costs import TOLERANCE_SECONDS
from .knowledge import NOTHING_KNOWN, Knowledge, Renaming
from .ledger_file import LedgerFile
from .ledger_schema import DELIVERIES, EVALUATION, POOL, decode_suggestions, encode_suggestions
from .questions import CONFIRM, SECOND_OPINION, SKIP, Answer, History, Question, known_from

__all__ = ["EVALUATION", "POOL", "Lease", "Ledger"]

_IS_LABEL = f"kind IN ('delivered', 'corrected', 'revised') AND action != '{SECOND_OPINION}' AND NOT set_aside"
_IS_OPEN = "EXISTS (SELECT 1 FROM waiting WHERE question = events.id)"
_PLAIN_FIELDS = ("image", "action", "seconds", "question", "took", "edited", "seen", "threshold")
_COPIED_FIELDS = ("question", "closes", "annotator", "took", "source", "edited", "seen", "set_aside", "threshold")


@dataclass(frozen=True)
class Lease:
    """An order with an end, for one annotator at the page. Its number is negative.

    Attributes:
        ends: the Unix time from which its questions may go to someone else.
        chosen_for: names the plan and the classes for which its questions were chosen.
    """

    number: int
    annotator: str
    ends: float
    chosen_for: str | None = None


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


class Ledger(LedgerFile):
    """Append-only events. They keep the class names of their day, and are read in today's."""

    def _rows(self, source: str, *parameters: object) -> Iterator[sqlite3.Row]:
        return self._db.execute(f"SELECT * FROM {source} ORDER BY id", parameters)

    def _question(self, row: sqlite3.Row, renaming: Renaming) -> Question:
        return Question(
            **{name: row[name] for name in ("image", "action", "seconds", "value")},
            classes=renaming.of_classes(self._reader.classes(row["classes"])),
            suggested=renaming.of_boxes(self._reader.facts(row).boxes) if row["label"] else (),
            model=row["model"],
            order=row["order_number"],
            number=row["id"],
            suggestions=row["suggestions"] and decode_suggestions(row["suggestions"]).renamed(renaming),
        )

    def _questions(self, source: str, *parameters: object) -> list[Question]:
        return [self._question(row, self.renaming()) for row in self._rows(source, *parameters)]

    def _answer(self, row: sqlite3.Row, renaming: Renaming) -> Answer:
        return Answer(
            facts=renaming(self._reader.facts(row)),
            correction=row["kind"] != "delivered",
            replaces=row["kind"] == "revised",
            number=row["id"],
            closes=bool(row["closes"]),
            set_aside=bool(row["set_aside"]),
            annotator=self._reader.shared(row["annotator"]),
            source=self._reader.shared(row["source"]),
            **{name: row[name] for name in _PLAIN_FIELDS},
        )

    def _known(self, condition: str, *parameters: object) -> dict[str, Knowledge]:
        renaming = self.renaming()
        known: dict[str, Knowledge] = {}
        for row in self._rows(f"events WHERE {_IS_LABEL} AND {condition}", *parameters):
            key = row["image"]
            if row["kind"] == "revised":
                so_far = self._rows(f"events WHERE {_IS_LABEL} AND image = ? AND id <= ?", key, row["id"])
                known[key] = known_from([self._answer(one, renaming) for one in so_far])
            else:
                known[key] = known.get(key, NOTHING_KNOWN).plus(renaming(self._reader.facts(row)))
        return {key: known[key] for key in sorted(known) if known[key]}

    def knowledge(self, role: str, up_to_order: int | None = None) -> dict[str, Knowledge]:
        """Return what is known of each image of a role; optionally as it stood when an earlier order was done."""
        in_time = "(?2 IS NULL OR IFNULL(order_number, 0) <= ?2)"
        return self._known(f"(SELECT role FROM images WHERE key = image) = ?1 AND {in_time}", role, up_to_order)

    def known(self, key: str) -> Knowledge:
        return self._known("image = ?", key).get(key, NOTHING_KNOWN)

    def history(self, key: str) -> History:
        """Return an image's events, with the classes that were removed, whose labels are kept and may be corrected."""
        renaming = self.renaming(with_removed=True)
        history = History()
        for row in self._rows("events WHERE image = ?", key):
            if row["kind"] == "cancelled":
                history.open.discard(row["question"])
            elif row["kind"] != "ordered":
                history.add(self._answer(row, renaming))
            else:
                history.open.add(row["id"])
                if row["action"] != SECOND_OPINION:
                    history.questions.append(self._question(row, renaming))
        return history

    def last_event(self) -> int:
        return int(self._scalar("SELECT IFNULL(MAX(id), 0) FROM events"))

    def events_since(self, event: int) -> list[sqlite3.Row]:
        """Return the `id`, `image`, `action` and `charged` seconds of each later event, and whether it `is_label`."""
        columns = f"id, image, action, IIF(kind = 'delivered', seconds, 0) AS charged, {_IS_LABEL} AS is_label"
        return self._db.execute(f"SELECT {columns} FROM events WHERE id > ? ORDER BY id", (event,)).fetchall()

    def versions(self) -> dict[str, int]:
        """Return the number of each image's last answer, oldest first."""
        return dict(self._db.execute(f"SELECT image, MAX(id) FROM events WHERE {_IS_LABEL} GROUP BY 1 ORDER BY 2"))

    def confirmations(self) -> list[tuple[str, int]]:
        """Return the image and the number of each event in which someone saved a label unchanged."""
        return list(map(tuple, self._db.execute("SELECT image, id FROM events WHERE action = ?", (CONFIRM,))))

    def images_labelled_by(self, annotator: str) -> list[str]:
        """Return the keys of the images whose labels an annotator has added to or changed."""
        query = f"SELECT image FROM events WHERE {_IS_LABEL} AND annotator = (SELECT id FROM shared WHERE value = ?)"
        return sorted({key for (key,) in self._db.execute(query, (json.dumps(annotator),))})

    def skips(self, key: str) -> frozenset[str]:
        """Return the annotators who have skipped an image."""
        rows = self._db.execute("SELECT annotator FROM events WHERE image = ? AND action = ?", (key, SKIP))
        return frozenset(self._reader.shared(annotator) for (annotator,) in rows.fetchall())

    def skipped_images(self) -> frozenset[str]:
        """Return the keys of the images that anybody has skipped."""
        return frozenset(key for (key,) in self._db.execute("SELECT image FROM events WHERE action = ?", (SKIP,)))

    def deliveries(self, first: int) -> list[tuple[Any, ...]]:
        """Return the rows of `DELIVERIES`, from the event with the number `first` on."""
        return list(map(tuple, self._db.execute(DELIVERIES, (first,))))

    def work_by_annotator(self) -> list[tuple[str | None, str, int, float]]:
        """Return, for each annotator and action, the number of paid answers and their seconds."""
        paid = "events WHERE kind = 'delivered' AND seconds > 0"
        rows = self._db.execute(f"SELECT annotator, action, COUNT(*), TOTAL(seconds) FROM {paid} GROUP BY 1, 2")
        return [(self._reader.shared(who), action, count, seconds) for who, action, count, seconds in rows.fetchall()]

    def spent_seconds(self, up_to_order: int | None = None) -> float:
        query = "SELECT TOTAL(seconds) FROM events WHERE kind = 'delivered' AND (?1 IS NULL OR order_number <= ?1)"
        return round(self._scalar(query, up_to_order), 6)

    def seconds_by_action(self, up_to_order: int) -> dict[str, float]:
        query = "SELECT action, TOTAL(seconds) FROM events WHERE kind = 'delivered' AND order_number <= ? GROUP BY 1"
        return {action: round(seconds, 6) for action, seconds in self._db.execute(query, (up_to_order,))}

    def open_orders(self) -> dict[int, tuple[int, float]]:
        """Return, for each order or lease with open questions, their number and the seconds that they reserve."""
        rows = self._db.execute("SELECT order_number, COUNT(*), TOTAL(seconds) FROM open_questions GROUP BY 1")
        return {order: (count, seconds) for order, count, seconds in rows}

    def ordered_seconds(self) -> float:
        """Return the seconds that are reserved for work which has not come back."""
        return round(sum(seconds for _, seconds in self.open_orders().values()), 6)

    def last_order(self) -> int:
        """Return the number of the last order. Leases do not count."""
        return int(self._scalar("SELECT IFNULL(MAX(number), 0) FROM orders WHERE number > 0"))

    def order(self, number: int) -> list[Question]:
        return self._questions("events WHERE kind = 'ordered' AND order_number = ?", number)

    def question(self, number: int) -> Question | None:
        return next(iter(self._questions("events WHERE id = ? AND kind = 'ordered'", number)), None)

    def open_questions(self, order: int | None = None) -> list[Question]:
        if order is None:
            return self._questions("open_questions")
        return self._questions(f"events WHERE kind = 'ordered' AND order_number = ? AND {_IS_OPEN}", order)

    def waiting_for(self, key: str) -> list[Question]:
        """Return an image's open questions."""
        return self._questions(f"events WHERE image = ? AND {_IS_OPEN}", key)

    def order_details(self, number: int) -> Any:
        return json.loads(self._scalar("SELECT details FROM orders WHERE number = ?", number))

    def set_order_details(self, number: int, details: object) -> None:
        self._db.execute("UPDATE orders SET details = ? WHERE number = ?", (json.dumps(details), number))

    def _start_order(self, number: int, details: object) -> int:
        self._db.execute("INSERT INTO orders VALUES (?, ?, ?)", (number, _now(), json.dumps(details)))
        return number

    def place_order(self, questions: Iterable[Question], budget_seconds: float, details: object = None) -> int:
        """Reserve the questions and return the order's number. Nothing is ordered twice, or past `budget_seconds`."""
        with self.transaction():
            left = max(0.0, budget_seconds - self.spent_seconds() - self.ordered_seconds())
            number = self._start_order(self.last_order() + 1, details)
            cost = 0.0
            for question in questions:
                key = question.image
                if not can_ask(question, self.known(key), self.waiting_for(key), self.renaming().classes):
                    raise InputError(f"{self.image(key).path}: cannot be ordered for {question.action!r}.")
                self.ask(question, number)
                cost += question.seconds
            if cost > left + 2 * TOLERANCE_SECONDS:
                raise InputError(f"The order costs {cost:g} s, but only {left:g} s of the budget are left.")
        return number

    def start_lease(self, annotator: str, ends: float, chosen_for: str | None = None) -> int:
        """Enter a lease without questions, and return its number."""
        number = self._scalar("SELECT MIN(IFNULL(MIN(number), 0), 0) - 1 FROM orders")
        return self._start_order(number, {"annotator": annotator, "ends": ends, "chosen_for": chosen_for})

    def lease(self, number: int) -> Lease:
        return Lease(number, **self.order_details(number))

    def open_leases(self) -> list[Lease]:
        """Return the leases that have open questions, oldest first."""
        numbers = "SELECT order_number FROM open_questions WHERE order_number < 0"
        rows = self._db.execute(f"SELECT number, details FROM orders WHERE number IN ({numbers}) ORDER BY number DESC")
        return [Lease(number, **json.loads(details)) for number, details in rows]

    def ask(self, question: Question, order: int) -> int:
        """Add a question to an order or a lease, and return its number.

        One that names no classes asks about all that are not boxed yet. A second opinion comes with the number of
        the question that it repeats.
        """
        asked = question.classes or self.renaming().classes - self.known(question.image).boxed
        columns = self._writer.facts(Knowledge(question.suggested)) | {"classes": asked}
        if question.action == SECOND_OPINION:
            columns["question"] = question.number
        elif question.suggestions:
            columns["suggestions"] = encode_suggestions(question.suggestions)
        return self._append(
            "ordered", question, order_number=order, value=question.value, model=question.model, **columns
        )

    def first_asked_as(self, number: int) -> int:
        """Return the number of the question that a second opinion repeats, or any other question's own."""
        return int(self._scalar("SELECT IFNULL(question, id) FROM events WHERE id = ?", number))

    def second_opinions(self) -> list[int]:
        """Return the numbers of the second opinions that are answered."""
        query = "SELECT DISTINCT question FROM events WHERE kind = 'delivered' AND action = ?"
        return [number for (number,) in self._db.execute(query, (SECOND_OPINION,))]

    def answered_in_leases(self, since: int) -> list[tuple[int, str]]:
        """Return the question and the annotator of each later answer in a lease, unless it has been asked again."""
        asked_again = f"""SELECT 1 FROM events AS again WHERE image = answer.image AND question = answer.question
            AND action = '{SECOND_OPINION}'
            AND NOT EXISTS (SELECT 1 FROM events WHERE question = again.id AND closes AND kind = 'cancelled')"""
        query = f"""SELECT question, annotator FROM events AS answer WHERE id > ? AND kind = 'delivered'
            AND +order_number < 0 AND took AND NOT set_aside AND NOT EXISTS ({asked_again}) ORDER BY id"""
        return [(number, self._reader.shared(who)) for number, who in self._db.execute(query, (since,)).fetchall()]

    def last_answered_by(self, annotator: str, count: int) -> list[int]:
        """Return the numbers of the questions that an annotator has answered last, the newest first."""
        query = """SELECT question FROM events WHERE kind = 'delivered' AND source IS NULL AND question IS NOT NULL
            AND annotator = (SELECT id FROM shared WHERE value = ?) ORDER BY id DESC LIMIT ?"""
        return list(dict.fromkeys(number for (number,) in self._db.execute(query, (json.dumps(annotator), count))))

    def _append(self, kind: str, entry: Question | Answer, **columns: object) -> int:
        return self._writer.append(
            time=_now(), kind=kind, image=entry.image, action=entry.action, seconds=entry.seconds, **columns
        )

    def record(self, answer: Answer) -> int:
        """Keep an answer, charge its seconds, and return its number. A question can be closed only once."""
        with self.transaction():
            order = None
            if answer.closes:
                query = f"SELECT order_number FROM events WHERE id = ? AND image = ? AND {_IS_OPEN}"
                if (order := self._scalar(query, answer.question, answer.image)) is None:
                    raise ValueError(f"Question {answer.question} about {answer.image} is closed already.")
            columns = {name: getattr(answer, name) for name in _COPIED_FIELDS} | self._writer.facts(answer.facts)
            kind = "revised" if answer.replaces else "corrected" if answer.correction else "delivered"
            return self._append(kind, answer, order_number=order, **columns)

    def cancel_if_answered(self, questions: Iterable[Question]) -> None:
        """Cancel those of these open questions to which today's classes and what is known leave nothing to ask."""
        classes = self.renaming().classes
        for question in questions:
            if is_answered(replace(question, classes=question.classes & classes), self.known(question.image)):
                self.cancel(question)

    def cancel(self, question: Question) -> None:
        link = {"order_number": question.order, "question": question.number, "closes": True}
        self._append("cancelled", replace(question, seconds=0), **link)
