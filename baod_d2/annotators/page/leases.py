"""Who holds which questions, and until when. All of it is in the ledger, and so outlives a restart."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Collection

from ...budget import Question
from ...budget.ledger import Lease
from ...budget.questions import SECOND_OPINION
from ...campaign.asking import on_sale
from ...campaign.queue import Queue
from ...campaign.store import Store

LEASE_SECONDS = 300
_SECONDS_BETWEEN_RENEWALS = 20
# Nobody can renew a lease while the server is down. Unless that was for hours, its holder gets time to come back.
_SECONDS_AFTER_A_START, _LONGEST_OUTAGE_SECONDS = 90, 4 * 3600
_LEAST_QUESTIONS, _ENOUGH_QUESTIONS, _SECONDS_OF_WORK = 3, 18, 60


def _is_enough(held: Collection[Question]) -> bool:
    seconds = sum(question.seconds for question in held)
    return len(held) >= _ENOUGH_QUESTIONS or (len(held) >= _LEAST_QUESTIONS and seconds >= _SECONDS_OF_WORK)


class Leases:
    """The caller of each method that writes holds a transaction."""

    def __init__(self, store: Store, queue: Queue) -> None:
        self._store = store
        self._ledger = store.ledger
        self._queue = queue

    @property
    def annotators(self) -> list[str]:
        """Those who hold questions."""
        return sorted({lease.annotator for lease in self._ledger.open_leases() if lease.ends >= self._store.clock()})

    def _of(self, annotator: str) -> list[Lease]:
        return [lease for lease in self._ledger.open_leases() if lease.annotator == annotator]

    def _extend(self, lease: Lease, seconds: float) -> None:
        if lease.ends < (ends := self._store.clock() + seconds):
            details = self._ledger.order_details(lease.number) | {"ends": ends + _SECONDS_BETWEEN_RENEWALS}
            self._ledger.set_order_details(lease.number, details)

    def resume(self) -> None:
        """Give those who held questions when the server stopped the time to ask for them again."""
        for lease in self._ledger.open_leases():
            if lease.ends > self._store.clock() - _LONGEST_OUTAGE_SECONDS:
                self._extend(lease, _SECONDS_AFTER_A_START)

    def leave(self, annotator: str) -> None:
        for lease in self._of(annotator):
            for question in self._ledger.open_questions(lease.number):
                self._ledger.cancel(question)

    def _current_choice(self) -> str:
        classes = hashlib.sha256(repr(self._store.state.classes).encode()).hexdigest()[:16]
        return f"{self._queue.plan.stamp} {classes}"

    def held_by(self, annotator: str, keep: Collection[int], renewable: Collection[int] = ()) -> list[Question]:
        """Renew an annotator's questions, top them up as far as the budget goes, and return them.

        Those that were chosen for another plan or other classes are given up, unless their numbers are in `keep`.
        One for which there are newer suggestions comes back with them under a new number, unless it is in `keep` and
        not `renewable`.
        """
        self._store.end_overdue_leases(but_of=annotator)
        state, choice = self._store.state, self._current_choice()
        if not state.budget.left_for_the_page:
            self.leave(annotator)
        held = []
        for lease in self._of(annotator):
            self._extend(lease, LEASE_SECONDS)
            for question in self._ledger.open_questions(lease.number):
                is_current = lease.chosen_for in (choice, None) and question.image in state.images.readable
                # The skip may have answered an earlier question, which this one has renewed.
                is_wanted = is_current and annotator not in self._ledger.skips(question.image)
                if not (is_wanted or question.number in keep):
                    self._ledger.cancel(question)
                elif question.number in keep and question.number not in renewable:
                    held.append(question)
                else:
                    held.append(self._with_newest_suggestions(question, lease))
        return held + self._top_up(annotator, held, choice)

    def _with_newest_suggestions(self, question: Question, lease: Lease) -> Question:
        """Ask it anew if need be, so that the ledger says what was really shown."""
        if not self._queue.has_newer_suggestions(question):
            return question
        self._ledger.cancel(question)
        return self._ledger.question(self._ledger.ask(self._queue.renewed(question), lease.number)) or question

    def _top_up(self, annotator: str, held: list[Question], choice: str) -> list[Question]:
        """Reserve more questions in one new lease, and return them. The last one may overrun the budget."""
        store = self._store
        room = store.state.budget.unreserved
        lease = None
        new: list[Question] = []
        while room > 0 and not _is_enough(held + new) and (batch := self._queue.next_for(annotator)):
            for question in batch:
                state = store.state
                if not os.path.exists(state.images.readable[question.image].path):
                    state.look_for_images()
                    break
                # Two questions of a grid may be about one object.
                is_free = question.action == SECOND_OPINION or question is batch[0] or on_sale(store, state, question)
                if room > 0 and is_free:
                    ends = store.clock() + LEASE_SECONDS + _SECONDS_BETWEEN_RENEWALS
                    lease = lease or self._ledger.start_lease(annotator, ends, choice)
                    self._ledger.ask(question, lease)
                    new.append(question)
                    room -= question.seconds
        return self._ledger.open_questions(lease) if lease else []
