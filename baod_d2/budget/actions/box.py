"""`box`: draw every object. The reply is a list of (class, x0, y0, x1, y1)."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from ...formats.records import Box
from ..knowledge import Knowledge
from ..origins import marked_like
from ..questions import Question
from .action import Action, is_unsearched

if TYPE_CHECKING:
    from ..costs import Costs


def _price(costs: Costs, objects: float | None) -> float:
    return costs.base + costs.each_box * objects if costs.each_box and objects is not None else costs.box


def _facts(question: Question, boxes: Iterable[Any]) -> Knowledge:
    drawn = (box if isinstance(box, Box) else Box(*box) for box in boxes)
    return Knowledge(marked_like(drawn, question.suggested), boxed=question.classes)


def true_boxes(question: Question, truth: tuple[Box, ...]) -> list[Box]:
    """Return the true boxes of the classes that the question asks about."""
    return [box for box in truth if box.name in question.classes]


BOX = Action("box", "Box every object.", is_unsearched, _price, _facts, true_boxes, task="box")
