"""Which question an annotator gets next. It follows from the state and the plan, so a restart changes nothing."""

from __future__ import annotations

import collections
import contextlib
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ..budget import Box, Question
from ..budget.actions import BUILT_IN_ACTIONS, subject_of, task_of
from ..budget.questions import SECOND_OPINION
from ..errors import InputError
from ..seeds import derive_seed
from .asking import (
    Suggester,
    evaluation_questions,
    left_for_evaluation,
    on_sale,
    random_questions,
    refusals,
    with_suggestions,
)
from .neighbour_frames import NeighbourFrames
from .plan import PlannedQuestions, page_can_ask, plan_stamp
from .prediction_log import Prediction, PredictionLog
from .schedule import FIRST_BOXED_IMAGES
from .start_from.suggesting import StartSuggestions
from .state import State
from .store import Store

_GRID = 9
_SECONDS_OF_ONE_KIND = 150
_ONE_ASKED_AGAIN_IN = 25
# A second opinion is asked of an answer among so many last events, or never.
_EVENTS_FOR_A_SECOND_OPINION = 300
_SECONDS_BETWEEN_PRICE_FITS = 5


def group_of(question: Question) -> str:
    """Return a name that is equal for questions which can share a grid."""
    if subject_of(question.action) == "image":
        return question.action
    return f"{question.action}:{min((box.name for box in question.suggested), default=min(question.classes or ['']))}"


@dataclass
class _Streak:
    """The kind of question that an annotator has been getting, and for how long."""

    kind: str = ""
    seconds: float = 0.0


class Queue:
    """Puts in order the second opinions, the evaluation set, the plan, and random images.

    Args:
        suggesters: models that suggest boxes, the preferred one first. The plan comes after them.
    """

    def __init__(self, store: Store, suggesters: Sequence[Suggester] = ()) -> None:
        self._store = store
        self._suggesters = suggesters
        self.start = StartSuggestions(store)
        self._frames = NeighbourFrames(store)
        self._streaks = collections.defaultdict[str, _Streak](_Streak)
        self._priced_at = -math.inf
        # For each image that was asked: the model that had the newest suggestions for it then.
        self._suggested_by: dict[str, str | None] = {}
        # For each frame that was asked: the boxes that had been carried over from its neighbours then.
        self._carried: dict[str, Mapping[Box, float]] = {}
        self._read_plan()

    def close(self) -> None:
        self._frames.close()

    def _read_plan(self) -> None:
        self._plan = PlannedQuestions(self._store.folder)
        self._planned: dict[str, list[Question]] = {}
        for question in self._plan.questions:
            self._planned.setdefault(question.action, []).append(question)
        self._on_sale: dict[int, tuple[object, Question | None]] = {}

    @property
    def plan(self) -> PlannedQuestions:
        if plan_stamp(self._store.folder) != self._plan.stamp:
            self._read_plan()
        return self._plan

    @property
    def warnings(self) -> list[str]:
        return refusals("The page", page_can_ask, self._planned) + self.start.warnings

    def _fit_prices(self) -> None:
        if self._store.clock() >= self._priced_at + _SECONDS_BETWEEN_PRICE_FITS:
            self._priced_at = self._store.clock()
            self._costs = self._store.costs
            self._evaluation_has_time = left_for_evaluation(self._store) > 0

    def _as_of_now(self, state: State, planned: Question) -> Question | None:
        """Return `on_sale` for a question of the plan. It is worked out again only once its image has changed."""
        stamp = state.generation, state.changed_at.get(planned.image)
        if self._on_sale.get(id(planned), (None,))[0] != stamp:
            question = on_sale(self._store, state, planned) if planned.image in state.images.readable else None
            if question and question.action not in BUILT_IN_ACTIONS:
                # A user's own action may stay on sale once it is answered.
                answers = self._store.ledger.history(planned.image).answers
                question = None if any(answer.action == planned.action for answer in answers) else question
            self._on_sale[id(planned)] = stamp, question
        return self._on_sale[id(planned)][1]

    def _unasked(self, state: State) -> dict[str, list[Question]]:
        """Return, for each action, the plan's questions that can be asked now."""
        actions = dict.fromkeys(filter(page_can_ask, self._planned if self.plan.questions else ()))
        return {
            action: list(filter(None, (self._as_of_now(state, one) for one in self._planned[action])))
            for action in actions
        }

    def _unskipped(self, questions: Iterable[Question]) -> Iterator[Question]:
        """Yield the questions whose images nobody has skipped. The others may stay on sale for good."""
        return (question for question in questions if not self._store.ledger.skips(question.image))

    def share_of_plan_left(self) -> float:
        """Return the share of the plan's questions that anybody could still be asked."""
        unasked = self._unasked(self._store.state)
        left = sum(1 for _ in self._unskipped(itertools.chain.from_iterable(unasked.values())))
        return left / max(sum(len(self._planned[action]) for action in unasked), 1)

    def _second_opinions(self, state: State, annotator: str) -> Iterator[Question]:
        ledger = self._store.ledger
        for number, first_annotator in ledger.answered_in_leases(state.last_event - _EVENTS_FOR_A_SECOND_OPINION):
            if first_annotator != annotator and not derive_seed(0, "second opinion", number) % _ONE_ASKED_AGAIN_IN:
                question = ledger.question(number)
                if question and question.classes and question.image in state.images.readable:
                    yield replace(question, action=SECOND_OPINION)

    def _evaluation_is_due(self, state: State) -> bool:
        """Return whether the set is behind its pace, which makes it whole halfway through the budget or the pool."""
        if not self._evaluation_has_time or state.labels.to_learn_from < FIRST_BOXED_IMAGES:
            return False
        budget, finished = state.budget, state.labels.finished
        progress = max(budget.spent / budget.total, len(finished) / max(len(state.images.readable), 1))
        asked = sum(key in finished or key in state.waiting for key in state.evaluation_to_box)
        return asked < 2 * progress * len(state.evaluation_to_box)

    def _sources(self, state: State, annotator: str) -> Iterator[tuple[str, Iterable[Question]]]:
        """Yield each kind of question that the annotator could get, the most urgent first."""
        streak = self._streaks[annotator]
        yield streak.kind, self._second_opinions(state, annotator)
        unasked = self._unasked(state)
        if streak.kind in unasked and streak.seconds < _SECONDS_OF_ONE_KIND:
            yield streak.kind, unasked[streak.kind]
        if self._evaluation_is_due(state):
            yield "evaluation", evaluation_questions(state, self._costs)
        # A plan is seldom finished before the next one comes, so its kinds advance together.
        yield from sorted(unasked.items(), key=lambda pair: -len(pair[1]) / len(self._planned[pair[0]]))
        yield "random", random_questions(state, self._costs)
        yield "evaluation", evaluation_questions(state, self._costs)

    def _log(self, state: State, question: Question, is_random: bool) -> None:
        """Log a quick model's suggestions, and that an image was drawn at random. The detector's jobs log its own."""
        key, suggestions, predictions = question.image, question.suggestions, {}
        if suggestions and not suggestions.model.startswith("round ") and not state.labels.of(key).has_boxes:
            predictions[key] = Prediction.of_suggestions(suggestions, state.classes, state.labels.worth)
        # Images that are known to show something are put first, which is no draw.
        drawn = [key] if is_random and key not in state.labels.known else []
        if predictions or drawn:
            # Annotation goes on without the log, and the status says what is wrong with it.
            with contextlib.suppress(InputError):
                PredictionLog(self._store.folder).add(predictions, False, drawn)

    def _newest_model_for(self, state: State, question: Question) -> str | None:
        bare = replace(question, suggestions=None)
        newest = with_suggestions(bare, state, self._suggesters).suggestions
        return newest.model if newest else None

    def has_newer_suggestions(self, question: Question) -> bool:
        """Return whether a model or a neighbouring frame has suggested anew for an open question since it was asked."""
        state = self._store.state
        if question.image not in state.images.readable:
            return False
        if self._frames.ready_for(state, question) not in (None, self._carried.get(question.image, {})):
            return True
        newest = self._newest_model_for(state, question)
        return bool(newest) and newest != self._suggested_by.get(question.image)

    def renewed(self, cancelled: Question) -> Question:
        """Return a question with the newest suggestions, to be asked again."""
        state, again = self._store.state, replace(cancelled, order=None, number=None)
        # The old suggestions may be merged from several sources, and must not be logged as one model's.
        bare = on_sale(self._store, state, replace(again, suggested=(), suggestions=None))
        return self._with_suggestions(state, bare or again)

    def _with_suggestions(self, state: State, question: Question, is_random: bool = False) -> Question:
        self._suggested_by[question.image] = self._newest_model_for(state, question)
        suggesters = self._suggesters if question.suggestions else (*self._suggesters, self._plan)
        suggested = with_suggestions(question, state, suggesters)
        self._log(state, suggested, is_random)
        if suggested is not question:
            question = on_sale(self._store, state, suggested) or question
        question = self.start.added_to(state, question)
        # These come last, so that the log and the handover judge each model by its own boxes.
        if (carried := self._frames.ready_for(state, question)) is None:
            carried = self._carried.get(question.image, {})
        if carried or question.image in self._carried:
            self._carried[question.image] = carried
        return self._frames.added_to(state, question, carried)

    def upcoming(self, count: int) -> Iterator[Question]:
        """Yield the first questions of each kind that is asked of the pool. The caller is `reading()` meanwhile."""
        self._fit_prices()
        state = self._store.state
        for questions in (*self._unasked(state).values(), random_questions(state, self._costs)):
            yield from itertools.islice(self._unskipped(questions), count)

    def next_for(self, annotator: str) -> list[Question]:
        """Return the annotator's next question or, of those that take one key, a grid. It reserves nothing."""
        self._fit_prices()
        state = self._store.state
        for kind, questions in self._sources(state, annotator):
            offered = (question for question in questions if annotator not in self._store.ledger.skips(question.image))
            if first := next(offered, None):
                batch = [self._with_suggestions(state, first, kind == "random" and not first.value)]
                if task_of(first.action) != "box" and first.action != SECOND_OPINION:
                    batch += itertools.islice((one for one in offered if group_of(one) == group_of(first)), _GRID - 1)
                streak = self._streaks[annotator]
                streak.seconds = sum(one.seconds for one in batch) + streak.seconds * (kind == streak.kind)
                streak.kind = kind
                return batch
        return []
