"""Choosing the questions of an order for a tool or a program: the evaluation set's share, and the model's choice."""

from __future__ import annotations

import itertools
import math
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

from ..budget import ACTION_REGISTRY, Question
from ..budget.actions import WITH_SUGGESTIONS, task_of
from ..budget.costs import TOLERANCE_SECONDS
from ..errors import InputError
from ..jobs import Runner
from ..selection.first_order import first_order
from ..terminal import duration
from . import tasks
from .asking import evaluation_questions, left_for_evaluation, refusals
from .inputs import Inputs, read_inputs
from .neighbour_frames import NeighbourFrames
from .rounds import published_round
from .start_from.suggesting import StartSuggestions
from .store import Store
from .values import Proposal

_DEFAULT_PART_OF_BUDGET = 0.2


@dataclass(frozen=True)
class Request:
    """What to propose. `seconds` is by default a fifth of the budget. With a `tool`, only what it can ask is chosen."""

    seconds: float | None
    retrain: bool
    suggest: bool
    tool: str | None
    processes: int

    @property
    def actions(self) -> frozenset[str]:
        names = (name for name, _ in ACTION_REGISTRY if task_of(name) or not self.tool)
        return frozenset(names).difference(() if self.suggest else WITH_SUGGESTIONS)


def _share_of_evaluation(store: Store, inputs: Inputs, seconds: float) -> list[Question]:
    """Return twice its share of an order, so that the evaluation set is whole halfway through the budget."""
    state, costs = store.state, inputs.costs
    if state.labels.finished.issuperset(image.key for image in inputs.snapshot.unreserved):
        allowed = seconds
    else:
        share = min(2 * store.settings.BAOD.CAMPAIGN.EVALUATION_SHARE, 0.5)
        allowed = min(share * seconds, left_for_evaluation(store) if costs.each_box else math.inf)
    return list(itertools.islice(evaluation_questions(state, costs), int(allowed / costs.box + TOLERANCE_SECONDS)))


def propose(store: Store, request: Request, run: Runner) -> Proposal:
    """Choose questions, and reserve nothing."""
    budget = store.state.budget
    wanted = request.seconds or _DEFAULT_PART_OF_BUDGET * budget.total
    if budget.unreserved < store.costs.tag:
        raise InputError("The budget is spent or on order. Run `baod train`, or raise it with `baod set --budget`.")
    inputs = read_inputs(store)
    warnings = inputs.warnings + (refusals(request.tool, task_of) if request.tool else [])
    if request.seconds and budget.unreserved < wanted:
        warnings.append(f"only {duration(budget.unreserved)} of the budget are left to order")
    seconds = min(wanted, budget.unreserved)
    evaluation = _share_of_evaluation(store, inputs, seconds)
    seconds = max(0.0, seconds - sum(question.seconds for question in evaluation))
    retrain = request.retrain and inputs.snapshot.can_train
    if retrain or published_round(inputs):
        work = partial(tasks.propose, inputs, seconds, retrain, request.suggest, request.actions)
        questions = run(inputs.job(work, request.processes))
    else:
        questions = first_order(
            store.config, inputs.snapshot, seconds, lambda some: run(inputs.job(partial(tasks.describe, inputs, some)))
        )
    if request.suggest:
        start = StartSuggestions(store)
        with closing(NeighbourFrames(store)) as frames:
            questions = frames.added_to_order(start.added_to_order(questions, run))
        warnings += start.warnings
    paths = {image.key: image.path for image in (*inputs.snapshot.pool, *inputs.evaluation_images)}
    return Proposal([replace(one, path=paths[one.image]) for one in questions + evaluation], warnings)
