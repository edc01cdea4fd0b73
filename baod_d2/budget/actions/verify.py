"""`verify`: judge one suggested box. The reply is "yes", "no", "loose" or ("class", name)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ...errors import InputError
from ...formats.records import Box
from ..knowledge import Knowledge, Point, iou
from ..questions import Question
from .action import Action, is_incomplete
from .person import SimulatedPerson

YES, NO, LOOSE, OTHER_CLASS = "yes", "no", "loose", "class"
_IOU_OF_THE_SAME_OBJECT = 0.3


def _facts(question: Question, verdict: Any) -> Knowledge:
    [box] = question.suggested
    match verdict:
        case "yes" | True:
            return Knowledge((replace(box, by_model=True),))
        case "no" | False:
            return Knowledge(rejected=(box,))
        case "loose":
            return Knowledge(points=(Point.at_centre_of(box),), loose=(box,))
        case ("class", str(name)):
            return Knowledge((replace(box, name=name, by_model=True),), rejected=() if name == box.name else (box,))
    raise ValueError(f"a verdict is {YES!r}, {NO!r}, {LOOSE!r} or ({OTHER_CLASS!r}, name)")


def _check(question: Question) -> None:
    if len(question.suggested) != 1:
        raise InputError(f"A question to verify needs one box in `suggested`, not {len(question.suggested)}.")


def judge(person: SimulatedPerson, box: Box, objects: Sequence[Box]) -> tuple[Any, Box | None]:
    """Return a simulated person's verdict on a box, and which of the true `objects` they take it for."""
    own = max((one for one in objects if one.name == box.name), key=lambda one: iou(box, one), default=None)
    nearest = max(objects, key=lambda one: iou(box, one), default=None)
    overlap = iou(box, own) if own else 0.0
    errs = person.rng(box.name, box.corners).random() < person.errors.error_rate
    if overlap >= person.errors.accepted_iou:
        return NO if errs else YES, own
    near = own if overlap >= _IOU_OF_THE_SAME_OBJECT else None
    if errs:
        return YES, near
    if nearest and iou(box, nearest) >= person.errors.accepted_iou:
        return (OTHER_CLASS, nearest.name), nearest
    return LOOSE if near else NO, near


VERIFY = Action(
    "verify",
    "Is this box right?",
    on_sale=is_incomplete,
    price=lambda costs, _: costs.verdict,
    adds=_facts,
    of="object",
    simulate_errors=lambda question, person: judge(person, question.suggested[0], person.truth)[0],
    check=_check,
)
