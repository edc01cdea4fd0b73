"""The questions that cost less than drawing, because a model has done part of the work."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from ..formats.records import Box
from .actions import ACTION_REGISTRY, BOX, Action
from .knowledge import Classes, Knowledge, Point
from .origins import lies_as_shown
from .questions import Question

if TYPE_CHECKING:
    from .costs import Costs

YES, NO, LOOSE, OTHER_CLASS = "yes", "no", "loose", "class"
MOST_CANDIDATES = 4


def _incomplete(known: Knowledge, classes: Classes) -> bool:
    return not classes <= known.complete


def _located(known: Knowledge, classes: Classes) -> bool:
    return classes <= known.complete | known.clicked


def _by_model(box: Box) -> Box:
    return replace(box, by_model=True)


def _from_verdict(question: Question, verdict: Any) -> Knowledge:
    [box] = question.suggested
    match verdict:
        case "yes" | True:
            return Knowledge((_by_model(box),))
        case "no" | False:
            return Knowledge(rejected=(box,))
        case "loose":
            return Knowledge(points=(Point.at_centre_of(box),), loose=(box,))
        case ("class", str(name)):
            return Knowledge((replace(box, name=name, by_model=True),), rejected=(box,) * (name != box.name))
    raise ValueError(f"a verdict is {YES!r}, {NO!r}, {LOOSE!r} or ({OTHER_CLASS!r}, name)")


def _from_clicks(question: Question, clicks: Iterable[Any]) -> Knowledge:
    points = tuple(click if isinstance(click, Point) else Point(*click) for click in clicks)
    return Knowledge(points=points, clicked=question.classes)


def _from_pick(question: Question, choice: int | None) -> Knowledge:
    if choice is None:
        return Knowledge(loose=question.suggested)
    if isinstance(choice, bool) or choice not in range(len(question.suggested)):
        raise ValueError(f"a pick is the position of one of the {len(question.suggested)} boxes, from 0, or None")
    return Knowledge((_by_model(question.suggested[choice]),))


def price_of_corrections(costs: Costs, suggested: float, drawn: float) -> float:
    return costs.base + costs.verdict * suggested + costs.each_box * drawn if costs.each_box else costs.box


def _charge_for_corrections(costs: Costs, question: Question, facts: Knowledge) -> float:
    judged = sum(box.by_model and box.name in question.classes for box in question.suggested)
    drawn = sum(not box.by_model and not lies_as_shown(box, question.suggested) for box in facts.boxes)
    return price_of_corrections(costs, judged, drawn)


def _guess_for_corrections(costs: Costs, objects: float | None) -> float:
    """With a suggestion for each object, of which half are kept."""
    return costs.box if objects is None else price_of_corrections(costs, objects, objects / 2)


def _price_of_clicks(costs: Costs, objects: float | None) -> float:
    return costs.look + costs.click * (costs.objects_an_image if objects is None else objects)


def _from_class_tag(question: Question, reply: bool | Iterable[str]) -> Knowledge:
    names = question.classes if reply is True else () if reply is False else reply
    return Knowledge(present=frozenset([names] if isinstance(names, str) else names), searched=question.classes)


VERIFY = ACTION_REGISTRY.register(
    Action("verify", "Is this box right?", _incomplete, lambda costs, _: costs.verdict, _from_verdict, of="object")
)
PICK = ACTION_REGISTRY.register(
    Action("pick", "Which box fits the object?", _incomplete, lambda costs, _: costs.pick, _from_pick, of="object")
)
CLICK = ACTION_REGISTRY.register(
    Action(
        "click",
        "Click each object.",
        lambda known, classes: not _located(known, classes),
        _price_of_clicks,
        _from_clicks,
        charge=lambda costs, _, facts: _price_of_clicks(costs, len(facts.points)),
        settled=_located,
    )
)
CORRECT = ACTION_REGISTRY.register(
    Action(
        "correct",
        "Keep, delete and add to the suggested boxes.",
        _incomplete,
        _guess_for_corrections,
        BOX.adds,
        task="box",
        charge=_charge_for_corrections,
    )
)
TAG_CLASS = ACTION_REGISTRY.register(
    Action(
        "tag_class",
        "Is this class in the image?",
        lambda known, classes: not classes <= known.searched,
        lambda costs, _: costs.class_tag,
        _from_class_tag,
        lambda question, truth: any(box.name in question.classes for box in truth),
        of="class",
    )
)


def require_askable(question: Question) -> None:
    """One that fails this could be ordered, but never answered."""
    shown = len(question.suggested)
    if question.action == VERIFY.name and shown != 1:
        raise InputError(f"A question to {VERIFY.name} needs one box in `suggested`, not {shown}.")
    if question.action == PICK.name and not 1 <= shown <= MOST_CANDIDATES:
        raise InputError(f"A question to {PICK.name} needs 1 to {MOST_CANDIDATES} boxes in `suggested`, not {shown}.")
    if question.action == TAG_CLASS.name and len(question.classes) != 1:
        raise InputError(f"A question to {TAG_CLASS.name} needs one class in `classes`, not {len(question.classes)}.")


WITH_SUGGESTIONS = (VERIFY.name, PICK.name, CORRECT.name)
