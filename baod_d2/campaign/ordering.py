"""Proposing questions, and reserving their time."""

from __future__ import annotations

import collections
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..budget import Box, Question
from ..budget.actions import BOX, UPGRADE, clash, task_of
from ..budget.costs import TOLERANCE_SECONDS
from ..budget.knowledge import NOTHING_KNOWN, Renaming
from ..budget.work import purchases, work_in
from ..errors import InputError
from ..jobs import Runner
from ..selection.first_order import first_order
from ..terminal import duration
from .inputs import Inputs, read_inputs
from .rounds import published_round
from .store import Store
from .values import Proposal

_DEFAULT_PART_OF_BUDGET = 0.2
_EVALUATION_OVERRUN = 1.5


@dataclass(frozen=True)
class Request:
    """`seconds` is by default a fifth of the budget. `tasks_only` leaves out what annotation tools cannot ask."""

    seconds: float | None
    retrain: bool
    suggest: bool
    tasks_only: bool
    processes: int


def left_for_evaluation(store: Store) -> float:
    """The number of images was set before any was seen. If they turn out crowded, they must not eat the budget."""
    ledger, keys = store.ledger, set(store.ledger.setting("evaluation_to_box"))
    spent = purchases(work_in(ledger)).get("evaluation", {}).get("seconds", 0)
    ordered = sum(question.seconds for question in ledger.open_questions() if question.image in keys)
    most = _EVALUATION_OVERRUN * store.config.BAOD.CAMPAIGN.EVALUATION_SHARE * ledger.setting("budget")
    return float(max(most - spent - ordered, 0))


def _evaluation_questions(store: Store, inputs: Inputs, seconds: float) -> list[Question]:
    """Twice its share of each order, so that the evaluation set is whole halfway through the budget."""
    snapshot, costs = inputs.snapshot, inputs.costs
    readable, classes = {image.key for image in inputs.evaluation_images}, frozenset(snapshot.classes)
    actions = {
        key: UPGRADE if key in inputs.evaluation_known else BOX for key in store.ledger.setting("evaluation_to_box")
    }
    wanted = (Question(key, one.name, costs.price(one.name), 0.0) for key, one in actions.items() if key in readable)
    share = min(2 * store.config.BAOD.CAMPAIGN.EVALUATION_SHARE, 0.5)
    if all(classes <= snapshot.known.get(image.key, NOTHING_KNOWN).complete for image in snapshot.unreserved):
        allowed = seconds
    else:
        allowed = min(share * seconds, left_for_evaluation(store) if costs.each_box else math.inf)
    return list(filter(store.ledger.can_order, wanted))[: int(allowed / costs.box + TOLERANCE_SECONDS)]


def propose(store: Store, request: Request, run: Runner) -> Proposal:
    left, wanted = store.left_seconds, request.seconds or _DEFAULT_PART_OF_BUDGET * store.ledger.setting("budget")
    if left < store.costs.tag:
        raise InputError("The budget is spent or on order. Run `baod train`, or raise it with `baod set --budget`.")
    inputs = read_inputs(store)
    short = [f"only {duration(left)} of the budget are left to order"] if request.seconds and left < wanted else []
    # The evaluation set gets no suggestions: accepted ones would flatter the model that made them.
    evaluation = _evaluation_questions(store, inputs, min(wanted, left))
    seconds = max(0.0, min(wanted, left) - sum(question.seconds for question in evaluation))
    retrain = request.retrain and inputs.snapshot.can_train
    if retrain or published_round(inputs):
        options = retrain, request.suggest, request.tasks_only
        questions = run(inputs.job("propose", seconds, *options, processes=request.processes))
    else:
        questions = first_order(store.config, inputs.snapshot, seconds, lambda some: run(inputs.job("describe", some)))
    questions = [question for question in questions if task_of(question.action) or not request.tasks_only]
    paths = {image.key: image.path for image in (*inputs.snapshot.pool, *inputs.evaluation_images)}
    return Proposal([replace(one, path=paths[one.image]) for one in questions + evaluation], inputs.warnings + short)


def _as_exported(box: Box) -> Box:
    """As every format carries a box unchanged, so that it can be recognised when it comes back."""
    x1, y1 = max(math.floor(box.x1 + 0.5), 2), max(math.floor(box.y1 + 0.5), 2)
    return Box(box.name, min(round(box.x0), x1 - 2), min(round(box.y0), y1 - 2), x1, y1, by_model=box.by_model)


def as_of_now(store: Store, question: Question, renaming: Renaming) -> Question:
    """In today's classes, and showing the boxes that the image has, so that nobody draws them again."""
    known, suggested = store.ledger.known(question.image), renaming.of_boxes(question.suggested)
    if task_of(question.action) == "box":
        undecided = (box for box in suggested if not known.has_judged(box))
        suggested = (*map(_as_exported, known.boxes), *undecided)
    return replace(question, classes=renaming.of_classes(question.classes), suggested=suggested)


def reserve(store: Store, questions: Sequence[Question], details: dict[str, object]) -> int:
    """Order those that are still on sale, since work may have come in after they were proposed."""
    with store.writing():
        classes = set(store.classes)
        renaming = Renaming({name: now for name, now in store.spellings.items() if now in classes})
        left, taken = store.left_seconds + TOLERANCE_SECONDS, list[Question]()
        of_image = collections.defaultdict[str, list[Question]](list)
        for question in (as_of_now(store, question, renaming) for question in questions):
            is_free = not any(clash(question, other) for other in of_image[question.image])
            if question.seconds <= left and is_free and store.ledger.can_order(question):
                taken.append(question)
                of_image[question.image].append(question)
                left -= question.seconds
        if not taken:
            raise InputError("Nothing can be ordered: every image is done or on order, or the amount buys none.")
        return store.ledger.place_order(
            taken, store.ledger.setting("budget"), details | {"classes": store.classes, "order_in_names": True}
        )
