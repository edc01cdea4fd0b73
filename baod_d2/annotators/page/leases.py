"""Who holds which questions, and until when."""

from __future__ import annotations

import functools
import math
import os
import time
from collections.abc import Collection, Iterable
from dataclasses import astuple, dataclass, field, replace
from typing import Any

from ...budget import ACTION_REGISTRY, Box, Knowledge, Question
from ...budget.live_ledger import LiveLedger
from ...campaign.ordering import as_of_now
from ...campaign.store import Store
from .backlog import Backlog
from .mirror import Mirror
from .plan import Planned

LEASE_SECONDS = 300
_SECONDS_BETWEEN_RENEWALS = 20
_LEAST_QUESTIONS, _ENOUGH_QUESTIONS, _SECONDS_OF_WORK = 3, 18, 60


@dataclass(frozen=True)
class Asked:
    """A leased question. `entry` is as the ledger has it, and `shown` as it was first asked, with what was known then.

    They differ for a second opinion.
    """

    number: int
    entry: Question
    shown: Planned
    known: Knowledge

    @property
    def is_second_opinion(self) -> bool:
        return self.entry.number != self.shown.question.number


def read_asked(ledger: LiveLedger, number: int) -> Asked | None:
    """`None` unless it is the number of a leased question."""
    entry = ledger.question(number)
    if entry is None or (entry.order or 0) >= 0:
        return None
    first = ledger.first_asked_as(number)
    question = entry if first == number else ledger.question(first)
    assert question
    assert question.order
    threshold, scores = ledger.order_details(question.order)["scores"].get(str(first), (0.0, ()))
    scored = {box: score for *fields, score in scores for box in ledger.renamed([Box(*fields)])}
    hidden = (box for box, score in scored.items() if score < threshold)
    question = replace(question, suggested=(*question.suggested, *hidden))
    known = ledger.history(entry.image).known_when_asked(question).about(ledger.classes())
    return Asked(number, entry, Planned(question, scored, threshold), known)


@dataclass
class _Holder:
    """`chosen_for` are the plan and the classes for which each of their questions was chosen."""

    questions: dict[int, Asked] = field(default_factory=dict)
    chosen_for: dict[int, object] = field(default_factory=dict)
    ends: float = 0.0


class Leases:
    """The ledger has the last word: a question that another command has closed is no longer held."""

    def __init__(self, store: Store, ledger: LiveLedger, mirror: Mirror, backlog: Backlog) -> None:
        self._store, self._ledger, self._mirror, self._backlog = store, ledger, mirror, backlog
        self.plans = 0
        self._holders: dict[str, _Holder] = {}
        self.reload()

    def reload(self) -> None:
        """At the start, and after a transaction was rolled back."""
        ledger, self._holders = self._ledger, {}
        self.skipped = set(ledger.skips())
        for asked in filter(None, (read_asked(ledger, number) for number in ledger.leased())):
            details = ledger.order_details(asked.entry.order or 0)
            holder = self._holders.setdefault(details["annotator"], _Holder())
            holder.questions[asked.number], holder.ends = asked, max(holder.ends, details["ends"])
            holder.chosen_for[asked.number] = self._choice

    @property
    def _choice(self) -> tuple[int, int]:
        return self.plans, self._mirror.generation

    @property
    def annotators(self) -> list[str]:
        return sorted(name for name, holder in self._holders.items() if holder.questions)

    def asked(self, annotator: str, number: int) -> Asked | None:
        holder = self._holders.get(annotator)
        if holder and number in holder.questions and holder.chosen_for[number] == self._choice:
            return holder.questions[number]
        return read_asked(self._ledger, number)

    def _release(self, holder: _Holder, numbers: Iterable[int], ask_next: bool) -> None:
        returned = []
        for number in list(numbers):
            asked = holder.questions.pop(number)
            del holder.chosen_for[number]
            if self._ledger.is_open(number):
                self._ledger.cancel(asked.entry)
                if not asked.is_second_opinion:
                    returned.append(asked.shown)
        self._backlog.give_back(returned, ask_next)

    def leave(self, annotator: str) -> None:
        if holder := self._holders.pop(annotator, None):
            self._release(holder, holder.questions, ask_next=True)

    def closed(self, asked: Asked) -> None:
        """It has been answered or skipped, by whoever."""
        for holder in self._holders.values():
            if holder.questions.pop(asked.number, None):
                del holder.chosen_for[asked.number]

    def overdue(self) -> list[str]:
        return [name for name, holder in self._holders.items() if holder.ends < time.time()]

    def everyone(self) -> list[str]:
        return list(self._holders)

    def _renew(self, holder: _Holder) -> None:
        if holder.ends < time.time() + LEASE_SECONDS:
            holder.ends = time.time() + LEASE_SECONDS + _SECONDS_BETWEEN_RENEWALS
            for lease in {asked.entry.order or 0 for asked in holder.questions.values()}:
                self._ledger.set_order_details(lease, self._ledger.order_details(lease) | {"ends": holder.ends})

    def held_by(self, annotator: str, keep: Collection[int]) -> list[Asked]:
        """Their questions, topped up as far as the budget goes. The caller holds a transaction."""
        ledger, holder = self._ledger, self._holders.setdefault(annotator, _Holder())
        self._release(holder, [number for number in holder.questions if not ledger.is_open(number)], ask_next=False)
        outdated = [number for number, choice in holder.chosen_for.items() if choice != self._choice]
        self._release(holder, set(outdated).difference(keep), ask_next=False)
        for number in holder.questions.keys() & outdated:
            holder.questions[number] = read_asked(ledger, number) or holder.questions[number]
        if not self._mirror.left:
            self._release(holder, holder.questions, ask_next=True)
        self._renew(holder)
        self._top_up(annotator, holder)
        return list(holder.questions.values())

    def _as_it_can_be_asked(self, planned: Planned) -> Question | None:
        chosen, image = planned.question, self._mirror.images.get(planned.question.image)
        if image is None or image.key in self._mirror.finished:
            return None
        question = as_of_now(self._store, chosen, self._mirror.renaming)
        lost_its_class = chosen.classes and not question.classes
        lost_its_box = ACTION_REGISTRY.get(question.action).of == "object" and not question.suggested
        if lost_its_class or lost_its_box or not self._ledger.can_order(question) or not os.path.exists(image.path):
            return None
        return question

    def _top_up(self, annotator: str, holder: _Holder) -> None:
        """With one new lease, which starts with its first question."""
        ledger, held = self._ledger, holder.questions.values()
        room = self._mirror.left - sum(
            asked.entry.seconds for other in self._holders.values() for asked in other.questions.values()
        )
        details: dict[str, Any] = {"annotator": annotator, "ends": holder.ends, "scores": {}}
        lease = functools.cache(lambda: ledger.start_lease(details))

        def hold(number: int) -> bool:
            nonlocal room
            asked = read_asked(ledger, number)
            assert asked
            holder.questions[number], holder.chosen_for[number] = asked, self._choice
            room -= asked.entry.seconds
            return True

        def take(planned: Planned) -> bool | None:
            if room <= 0 or (annotator, planned.question.image) in self.skipped:
                return None
            if not (question := self._as_it_can_be_asked(planned)):
                return False
            scored = {box: planned.scores[box] for box in question.suggested if box.by_model and box in planned.scores}
            # Prices are fitted to the suggestions that the ledger has, and nobody spends time on hidden ones.
            visible = tuple(box for box in question.suggested if scored.get(box, math.inf) >= planned.threshold)
            number = ledger.lease(replace(question, suggested=visible), lease())
            if scored:
                scores = [[*astuple(box), score] for box, score in scored.items()]
                details["scores"][number] = planned.threshold, scores
                ledger.set_order_details(lease(), details)
            return hold(number)

        def take_again(answered: Planned) -> bool:
            is_new_to_them = (annotator, answered.question.image) not in self.skipped
            return is_new_to_them and hold(ledger.lease_again(answered.question, lease()))

        def wants_more() -> bool:
            seconds = sum(asked.entry.seconds for asked in held)
            return len(held) < _LEAST_QUESTIONS or (len(held) < _ENOUGH_QUESTIONS and seconds < _SECONDS_OF_WORK)

        while room > 0 and wants_more() and self._backlog.next_for(annotator, take, take_again):
            pass
