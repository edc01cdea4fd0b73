"""`pick`: choose which of a few suggested boxes fits an object. The reply is its position, or `None`."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...errors import InputError
from ..knowledge import Knowledge, iou
from ..questions import Question
from .action import Action, is_incomplete
from .person import SimulatedPerson

MOST_CANDIDATES = 4


def _facts(question: Question, choice: int | None) -> Knowledge:
    if choice is None:
        return Knowledge(loose=question.suggested)
    if isinstance(choice, bool) or choice not in range(len(question.suggested)):
        raise ValueError(f"a pick is the position of one of the {len(question.suggested)} boxes, from 0, or None")
    return Knowledge((replace(question.suggested[choice], by_model=True),))


def _check(question: Question) -> None:
    if not 1 <= (shown := len(question.suggested)) <= MOST_CANDIDATES:
        raise InputError(f"A question to pick needs 1 to {MOST_CANDIDATES} boxes in `suggested`, not {shown}.")


def _simulate(question: Question, person: SimulatedPerson) -> int | None:
    boxes = question.suggested
    rng = person.rng([(box.name, box.corners) for box in boxes])
    if rng.random() < person.errors.error_rate:
        return int(rng.integers(len(boxes)))
    overlaps = [max((iou(box, one) for one in person.truth if one.name == box.name), default=0) for box in boxes]
    return int(np.argmax(overlaps)) if max(overlaps) >= person.errors.accepted_iou else None


PICK = Action(
    "pick",
    "Which box fits the object?",
    on_sale=is_incomplete,
    price=lambda costs, _: costs.pick,
    adds=_facts,
    of="object",
    simulate_errors=_simulate,
    check=_check,
)
