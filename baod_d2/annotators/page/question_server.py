"""The annotators' side of a live campaign: questions out, answers in."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

from ...budget import Knowledge
from ...budget.actions import subject_of, task_of
from ...budget.knowledge import NOTHING_KNOWN
from ...budget.questions import SKIP, Answer
from ...campaign.answering import Outcome, accept, version_seen
from ...campaign.queue import Queue
from ...campaign.state import State
from ...campaign.store import Store
from ...errors import InputError
from .labels import label_fields
from .leases import LEASE_SECONDS, Leases
from .replies import Asked, Reply, facts_from, image_of, question_fields, reply_from

_LEAST_SECONDS, _MINUTE = 0.1, 60.0


def chargeable_seconds(seconds: float, action: str, facts: Knowledge) -> float:
    """Return the seconds to charge. A night that a client mistakes for work must not spend the budget."""
    takes_one_key = subject_of(action) != "image"
    most = _MINUTE if takes_one_key else _MINUTE * (2 + len(facts.boxes) + len(facts.points))
    return round(min(max(seconds, _LEAST_SECONDS), most), 3)


def budget_fields(state: State) -> dict[str, Any]:
    budget = state.budget
    amounts = {"total": budget.total, "spent": budget.spent, "ordered": budget.ordered}
    return amounts | {"left": budget.left_for_the_page, "hourly_rate": state.hourly_rate}


class QuestionServer:
    """Leases questions and takes answers, as JSON values. Any thread may call it."""

    def __init__(self, store: Store, queue: Queue) -> None:
        self._store = store
        self._ledger = store.ledger
        self.leases = Leases(store, queue)
        with self.writing():
            self.leases.resume()

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """Take a turn to write. Once the block has ended, what it wrote is on disk."""
        with self._store.turn, self._ledger.transaction():
            yield

    def _why_empty(self, state: State) -> str:
        if not state.budget.left_for_the_page:
            return "budget"
        to_box = set(state.evaluation_to_box)
        lost = (image.key for image in state.images.located.lost if image.key not in state.labels.finished)
        if any(key not in state.evaluation or key in to_box for key in lost):
            return "missing"
        return "waiting" if self.leases.annotators else "done"

    def lease(self, annotator: str, keep: Collection[int] = (), renewable: Collection[int] = ()) -> dict[str, Any]:
        """Return all the questions that an annotator holds, after topping them up."""
        with self.writing():
            if self._store.state.images.some_are_back():
                self._store.state.look_for_images()
            held = self.leases.held_by(annotator, keep, renewable)
            state = self._store.state
            return {
                "questions": [question_fields(state, Asked.read(self._ledger, question)) for question in held],
                "empty": None if held else self._why_empty(state),
                "ends_in": LEASE_SECONDS,
                "budget": budget_fields(state),
            }

    def leave(self, annotator: str) -> None:
        with self.writing():
            self.leases.leave(annotator)

    def _asked(self, number: int) -> Asked | None:
        entry = self._ledger.question(number)
        return Asked.read(self._ledger, entry) if entry and (entry.order or 0) < 0 else None

    def _as_answer(self, asked: Asked, annotator: str, reply: Reply) -> Answer:
        """Return a reply as an answer, at the price of the time that it took. Raises `InputError` if it is none."""
        entry = asked.entry
        answer = Answer(entry.image, SKIP, NOTHING_KNOWN, question=entry.number, annotator=annotator)
        answer = replace(answer, edited=reply["made_at"], seen=reply.get("version"), threshold=reply.get("threshold"))
        if reply.get("skip"):
            names = {one.annotator for one in asked.history.replies_to(entry.number) if not one.set_aside}
            if annotator not in {self._ledger.lease(entry.order or 0).annotator, *names}:
                raise InputError("This question was put to someone else, so it is not yours to skip.")
            return replace(answer, seconds=chargeable_seconds(reply["seconds"], asked.shown.action, NOTHING_KNOWN))
        image = image_of(self._store.state, entry.image)
        seen = asked.shown.number or 0 if asked.is_second_opinion else version_seen(answer, asked.history)
        try:
            facts = facts_from(self._ledger, asked, reply, image, seen)
        except InputError as error:
            raise InputError(str(error).removeprefix(f"{image.path}: ")) from None
        seconds = chargeable_seconds(reply["seconds"], asked.shown.action, facts)
        took = None if asked.is_second_opinion else seconds
        return replace(answer, action=entry.action, facts=facts, seconds=seconds, took=took)

    def _take(self, annotator: str, reply: Reply) -> dict[str, Any]:
        receipt = {"question": reply["question"], "outcome": "refused", "charged": 0.0}
        if not (asked := self._asked(reply["question"])):
            return receipt | {"message": "This page has not asked such a question."}
        try:
            answer = self._as_answer(asked, annotator, reply)
        except InputError as error:
            return receipt | {"message": str(error)}
        decision = accept(self._ledger, answer, asked.history)
        receipt |= {"outcome": decision.outcome.value, "charged": decision.charged}
        if decision.outcome is Outcome.CONFLICT:
            label = label_fields(self._store, answer.image)
            who = label["annotator"] or "Someone"
            message = f"{who} has changed this image's label meanwhile. That stands, and this answer is kept aside."
            return receipt | {"message": message, "label": label, "version": label["version"]}
        return receipt | {"version": self._version_after(answer)}

    def _version_after(self, answer: Answer) -> int:
        """Return the version that the answer's sender knows. It never includes a later change by someone else."""
        history = self._ledger.history(answer.image)
        return history.up_to(version_seen(replace(answer, seen=None), history)).version

    def answer(self, annotator: str, replies: Sequence[Reply]) -> dict[str, Any]:
        """Take answers in their order, and return a receipt for each."""
        with self.writing():
            receipts = [self._take(annotator, reply) for reply in replies]
            return {"receipts": receipts, "budget": budget_fields(self._store.state)}

    def _answered(self, state: State, asked: Asked) -> dict[str, Any]:
        """Return a question with its reply. For boxes and tags, that is the label as it stands now."""
        history = asked.history
        last = history.replies_to(asked.entry.number)[-1]
        facts, version = last.facts, history.up_to(asked.shown.number if last.set_aside else last.number).version
        if asked.is_second_opinion:
            version = history.up_to(asked.shown.number).version
        elif facts and task_of(asked.shown.action):
            facts, version = history.known, history.version
        return {
            "question": question_fields(state, asked) | {"version": version},
            "reply": reply_from(asked, self._ledger.renaming()(facts)),
            "made_at": last.edited or 0,
        }

    def history(self, annotator: str, count: int) -> list[dict[str, Any]]:
        """Return an annotator's last questions with their replies, the newest first."""
        with self._store.reading() as state:
            asked = filter(None, map(self._asked, self._ledger.last_answered_by(annotator, count)))
            answered = [self._answered(state, one) for one in asked]
        # A question about a class that has been removed can no longer be shown.
        return [one for one in answered if one["question"]["classes"]]
