"""`correct`: keep, delete and add to the suggested boxes. The reply is that of `box`."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from ...formats.records import Box
from ..knowledge import Knowledge
from ..origins import ShownBoxes
from ..questions import Question
from .action import Action, is_incomplete
from .box import BOX, true_boxes
from .person import SimulatedPerson
from .verify import LOOSE, NO, YES, judge

if TYPE_CHECKING:
    from ..costs import Costs


def price_of_corrections(costs: Costs, suggested: float, drawn: float) -> float:
    """Return the seconds to judge so many suggestions and to draw so many boxes in one image."""
    return costs.base + costs.verdict * suggested + costs.each_box * drawn if costs.each_box else costs.box


def _price(costs: Costs, objects: float | None) -> float:
    """Return an estimate that assumes a suggestion for each object, of which half are kept."""
    return costs.box if objects is None else price_of_corrections(costs, objects, objects / 2)


def _charge(costs: Costs, question: Question, facts: Knowledge) -> float:
    judged = sum(box.by_model and box.name in question.classes for box in question.suggested)
    shown = ShownBoxes(question.suggested)
    drawn = sum(not box.by_model and box not in shown for box in facts.boxes)
    return price_of_corrections(costs, judged, drawn)


def _simulate(question: Question, person: SimulatedPerson) -> list[Box]:
    """Return the suggestions that pass a verdict, and a true box for each object that none of them stands for."""
    kept = []
    undrawn = true_boxes(question, person.truth)
    for box in (box for box in question.suggested if box.name in question.classes):
        verdict, taken_for = judge(person, box, undrawn)
        if verdict not in (NO, LOOSE):
            kept.append(box if verdict == YES else replace(box, name=verdict[1]))
            if taken_for:
                undrawn.remove(taken_for)
    return kept + undrawn


CORRECT = Action(
    "correct",
    "Keep, delete and add to the suggested boxes.",
    on_sale=is_incomplete,
    price=_price,
    adds=BOX.adds,
    task="box",
    charge=_charge,
    simulate_errors=_simulate,
)
