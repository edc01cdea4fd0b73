"""What is on sale, the questions that need no model, and reserving time for questions."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Protocol

from ..budget import ACTION_REGISTRY, Box, Costs, Knowledge, Question
from ..budget.actions import BOX, BUILT_IN_ACTIONS, UPGRADE, can_ask, clash, subject_of, task_of
from ..budget.costs import TOLERANCE_SECONDS
from ..budget.questions import Suggestions
from ..budget.work import purchases, work_in
from ..formats.records import Image
from .state import State
from .store import Store

_EVALUATION_OVERRUN = 1.5


class Suggester(Protocol):
    """A model that suggests boxes: the trained detector through its plan, or any other."""

    def suggest(self, image: Image) -> Suggestions | None:
        """Return its boxes for an image; or `None`, to leave that image to the next model. Annotators wait for it."""


def as_exported(box: Box) -> Box:
    """Return the box in the whole pixels that every format carries, so that it is recognised when it comes back."""
    x1 = max(math.floor(box.x1 + 0.5), 2)
    y1 = max(math.floor(box.y1 + 0.5), 2)
    return Box(box.name, min(round(box.x0), x1 - 2), min(round(box.y0), y1 - 2), x1, y1, by_model=box.by_model)


def on_sale(store: Store, state: State, proposed: Question) -> Question | None:
    """Return a proposed question as it can be asked now, or `None` if it cannot.

    It gets today's class names. A question to box shows the boxes that the image has, so that nobody draws them again.
    """
    renaming = store.ledger.renaming()
    known = state.labels.of(proposed.image)
    suggested = renaming.of_boxes(proposed.suggested)
    suggestions = proposed.suggestions and proposed.suggestions.renamed(renaming)
    if task_of(proposed.action) == "box":
        suggested = (*map(as_exported, known.boxes), *(box for box in suggested if not known.has_judged(box)))
        if suggestions:
            scores = {box: score for box, score in suggestions.scores.items() if not known.has_judged(box)}
            suggestions = replace(suggestions, scores=scores)
    classes = renaming.of_classes(proposed.classes)
    if (proposed.classes and not classes) or (subject_of(proposed.action) == "object" and not suggested):
        return None
    question = replace(proposed, classes=classes, suggested=suggested, suggestions=suggestions)
    return question if can_ask(question, known, state.waiting.get(question.image, ()), state.all_classes) else None


def takes_suggestions(question: Question, state: State) -> bool:
    """Return whether it is a question to box an image of the pool. On the evaluation set, they would flatter models."""
    return task_of(question.action) == "box" and question.image not in state.evaluation


def with_suggestions(question: Question, state: State, suggesters: Iterable[Suggester]) -> Question:
    """Return a question with the boxes of the first model that has any to say of its image, if it takes them."""
    if takes_suggestions(question, state):
        for suggester in suggesters:
            if suggestions := suggester.suggest(state.images.readable[question.image]):
                return replace(question, suggested=suggestions.shown, suggestions=suggestions)
    return question


def question_to_box(key: str, known: Knowledge, costs: Costs) -> Question:
    """Return the question that finishes an image which no model has chosen."""
    action = (UPGRADE if known.searched else BOX).name
    return Question(key, action, costs.price(action), 0.0)


def _to_box(state: State, keys: Iterable[str], costs: Costs) -> Iterator[Question]:
    """Yield a question to box each of these images, unless it is finished, waiting for an answer, or missing."""
    labels, waiting, readable = state.labels, state.waiting, state.images.readable
    for key in keys:
        if key not in labels.finished and key not in waiting and key in readable:
            yield question_to_box(key, labels.of(key), costs)


def evaluation_questions(state: State, costs: Costs) -> Iterator[Question]:
    """Yield the questions that the evaluation set still needs."""
    return _to_box(state, state.evaluation_to_box, costs)


def random_questions(state: State, costs: Costs) -> Iterator[Question]:
    """Yield the pool's images to box, in the order in which they are asked while no model has chosen any.

    In a sparse pool, tags that show an object are the way to a first detector, so those images come first. Images that
    lack only a new class come last.
    """
    begun, evaluation = state.labels.begun, state.evaluation
    showing = {key for key, known in begun.items() if known.present and not known.boxed and key not in evaluation}
    # By their keys, which is random too, and the same after a restart.
    yield from _to_box(state, sorted(showing), costs)
    is_unboxed = (key for key in state.images.pool if key not in showing and not (key in begun and begun[key].boxed))
    yield from _to_box(state, is_unboxed, costs)
    yield from _to_box(state, sorted(key for key in begun.keys() - evaluation if begun[key].boxed), costs)


def left_for_evaluation(store: Store) -> float:
    """Return the seconds that the evaluation set may still take.

    The number of its images was set before any was seen. If they turn out crowded, they must not eat the budget.
    """
    state = store.state
    spent = purchases(work_in(store.ledger)).get("evaluation", {}).get("seconds", 0)
    ordered = sum(question.seconds for key in state.evaluation_to_box for question in state.waiting.get(key, ()))
    most = _EVALUATION_OVERRUN * store.settings.BAOD.CAMPAIGN.EVALUATION_SHARE * state.budget.total
    return float(max(most - spent - ordered, 0))


def refusals(annotator: str, can_be_asked: Callable[[str], object], actions: Iterable[str] = ()) -> list[str]:
    """Return a warning for each of the user's own actions, registered or in `actions`, that an annotator cannot ask."""
    own = {*actions, *(name for name, _ in ACTION_REGISTRY)}.difference(BUILT_IN_ACTIONS)
    advice = 'Register it with task="box" or task="tag", or give its replies to `Campaign.submit`.'
    return [
        f"{annotator} cannot ask {name!r}, which is left out. {advice}"
        for name in sorted(own)
        if not can_be_asked(name)
    ]


def reserve(store: Store, proposed: Sequence[Question], budget: float, details: object = None) -> int:
    """Order those of the questions that are still on sale, as far as a total of `budget` seconds goes.

    Work may have come in after they were proposed. Returns the number of the order, which may be empty.
    """
    with store.ledger.transaction():
        state = store.state
        left = replace(state.budget, total=budget).unreserved + 2 * TOLERANCE_SECONDS
        taken: dict[str, list[Question]] = {}
        in_order = []
        for question in filter(None, (on_sale(store, state, question) for question in proposed)):
            others = taken.setdefault(question.image, [])
            if question.seconds <= left and not any(clash(question, other) for other in others):
                others.append(question)
                in_order.append(question)
                left -= question.seconds
        return store.ledger.place_order(in_order, budget, details)
