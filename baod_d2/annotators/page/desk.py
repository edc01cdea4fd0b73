"""The annotators' side of a live campaign: questions out, answers in. Any thread may call it."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict
from typing import Any

from ...budget import ACTION_REGISTRY
from ...budget.actions import task_of
from ...budget.durations import Amount, seconds_of
from ...budget.live_ledger import LiveLedger
from ...campaign.classes import change_classes
from ...campaign.ordering import left_for_evaluation
from ...campaign.store import Store
from ...errors import InputError
from ...formats.records import Image
from ...seeds import derive_seed
from . import labels
from .answers import Receipt, take_answer
from .backlog import Backlog, group_of
from .leases import LEASE_SECONDS, Asked, Leases, read_asked
from .mirror import Mirror
from .plan import plan_stamp, read_plan
from .replies import Reply, box_fields, lies_as, point_fields, reply_from

_ONE_ASKED_AGAIN_IN = 25


class Desk:
    def __init__(self, store: Store, ledger: LiveLedger) -> None:
        self.folder, self._store, self._ledger = store.folder, store, ledger
        self.id: str = ledger.setting("id")
        self._lock = threading.RLock()
        self._mirror = Mirror(store, ledger)
        self._backlog = Backlog(self._mirror, store.costs)
        self._leases = Leases(store, ledger, self._mirror, self._backlog)
        self._plan_stamp: object = None
        self._take_up_plan()

    @contextlib.contextmanager
    def reading(self) -> Iterator[Mirror]:
        with self._lock:
            self._mirror.update()
            yield self._mirror

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        """Once the block has ended, what it wrote is on disk."""
        with self._lock:
            written = self._ledger.rows_written
            try:
                with self._ledger.transaction():
                    self._mirror.update()
                    yield
            except BaseException:
                if self._ledger.rows_written != written:
                    self._leases.reload()
                raise
            self._mirror.update()

    def _take_up_plan(self) -> None:
        if (stamp := plan_stamp(self.folder)) != self._plan_stamp:
            self._plan_stamp = stamp
            self._backlog.follow(read_plan(self.folder) if stamp else [])
            self._leases.plans += 1

    @property
    def plan_left(self) -> float:
        with self._lock:
            self._take_up_plan()
            return self._backlog.plan_left

    @property
    def annotators(self) -> list[str]:
        with self._lock:
            return self._leases.annotators

    def take_stock(self, store: Store) -> None:
        """What takes long to work out, from a connection that holds up nobody."""
        self._backlog.costs, self._backlog.evaluation_has_time = store.costs, left_for_evaluation(store) > 0

    def budget(self) -> dict[str, Any]:
        with self.reading() as mirror:
            amounts = {"total": mirror.budget, "spent": mirror.spent, "ordered": mirror.ordered_by_tools}
            return amounts | {"left": mirror.left, "hourly_rate": mirror.hourly_rate}

    def image(self, key: str) -> Image:
        """Without waiting for a turn."""
        return self._mirror.image(key)

    def _fields(self, asked: Asked) -> dict[str, Any]:
        planned, question = asked.shown, asked.shown.question
        of_object = ACTION_REGISTRY.get(question.action).of == "object"
        boxes = []
        for box in question.suggested if of_object or task_of(question.action) == "box" else ():
            is_known = not of_object and any(lies_as(box, known) for known in asked.known.boxes)
            # A strategy may suggest boxes without saying how sure it is.
            boxes.append(box_fields(box, None if is_known else planned.scores.get(box, 1.0)))
        return {
            "id": asked.number,
            "action": question.action,
            "group": group_of(question),
            "image": labels.image_fields(self._mirror.image(question.image)),
            "classes": sorted({box.name for box in question.suggested})
            if of_object
            else [name for name in self._mirror.classes if name in question.classes],
            "boxes": list(map(box_fields, asked.known.boxes)) if question.action == "click" else boxes,
            "threshold": planned.threshold,
            "points": point_fields(asked.known.points),
            "present": sorted(asked.known.present),
            "evaluation": question.image in self._mirror.evaluation,
            "seconds": question.seconds,
        }

    def lease(self, annotator: str, keep: Collection[int] = ()) -> dict[str, Any]:
        with self._writing():
            self._take_up_plan()
            for absent in self._leases.overdue():
                if absent != annotator:
                    self._leases.leave(absent)
            questions = [self._fields(asked) for asked in self._leases.held_by(annotator, keep)]
            empty = "budget" if not self._mirror.left else "waiting" if self._leases.annotators else "done"
        return {
            "questions": questions,
            "empty": None if questions else empty,
            "ends_in": LEASE_SECONDS,
            "budget": self.budget(),
        }

    def leave(self, annotator: str) -> None:
        with self._writing():
            self._leases.leave(annotator)

    def end_leases(self, only_overdue: bool) -> None:
        with self._lock:
            for annotator in self._leases.overdue() if only_overdue else self._leases.everyone():
                self.leave(annotator)

    def _take(self, annotator: str, reply: Reply) -> Receipt:
        if not (asked := self._leases.asked(annotator, reply["question"])):
            return Receipt(reply["question"], "refused", message="This page has not asked such a question.")
        image, was_open = self._mirror.image(asked.entry.image), self._ledger.is_open(asked.number)
        try:
            receipt = take_answer(self._store, self._ledger, asked, annotator, reply, image)
        except InputError as error:
            return Receipt(asked.number, "refused", message=str(error).removeprefix(f"{image.path}: "))
        self._leases.closed(asked)
        if receipt.outcome == "skipped":
            self._leases.skipped.add((annotator, image.key))
        if asked.is_second_opinion:
            return receipt
        if receipt.outcome == "skipped" and was_open:
            self._backlog.give_back([asked.shown], ask_next=True)
        elif receipt.outcome == "saved" and not derive_seed(0, "second opinion", asked.number) % _ONE_ASKED_AGAIN_IN:
            self._backlog.ask_someone_else(annotator, asked.shown)
        return receipt

    def answer(self, annotator: str, replies: Sequence[Reply]) -> dict[str, Any]:
        with self._writing():
            receipts = [asdict(self._take(annotator, reply)) for reply in replies]
        return {"receipts": receipts, "budget": self.budget()}

    def history(self, annotator: str, count: int) -> list[dict[str, Any]]:
        answered = []
        with self.reading():
            for number in self._ledger.last_answered_by(annotator, count):
                asked = read_asked(self._ledger, number)
                # A question about a class that has been removed can no longer be shown.
                if asked and (fields := self._fields(asked))["classes"]:
                    last = self._ledger.replies_to(asked.entry)[-1]
                    answered.append(
                        {"question": fields, "reply": reply_from(asked, last.facts), "made_at": last.edited or 0}
                    )
        return answered

    def set_budget(self, total: Amount) -> None:
        with self._lock:
            with self._writing():
                self._ledger.set("budget", seconds_of(total, self._mirror.hourly_rate))
            self._mirror.read_settings()

    def add_class(self, name: str) -> None:
        with self._lock:
            with self._writing():
                change_classes(self._store, None, [name], ())
            self._mirror.read_settings()

    def correct(self, key: str, annotator: str, correction: Reply) -> None:
        with self._lock:
            with self._writing():
                labels.correct(self._store, self._mirror, key, annotator, correction)
            # It may have answered a question that another tool had on order.
            self._mirror.read_settings()
