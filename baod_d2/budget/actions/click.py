"""`click`: put a point on every object. The reply is a list of (class, x, y)."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from ..knowledge import Classes, Knowledge, Point
from ..questions import Question
from .action import Action
from .box import true_boxes
from .person import SimulatedPerson

if TYPE_CHECKING:
    from ..costs import Costs


def _is_located(known: Knowledge, classes: Classes) -> bool:
    """Return whether every object of these classes has a box or a point."""
    return classes <= known.complete | known.clicked


def _price(costs: Costs, objects: float | None) -> float:
    return costs.look + costs.click * (costs.objects_an_image if objects is None else objects)


def _facts(question: Question, clicks: Iterable[Any]) -> Knowledge:
    points = tuple(click if isinstance(click, Point) else Point(*click) for click in clicks)
    return Knowledge(points=points, clicked=question.classes)


def _simulate(question: Question, person: SimulatedPerson) -> list[Point]:
    points = []
    for box in true_boxes(question, person.truth):
        centre = Point.at_centre_of(box)
        offset = person.rng("click", box.corners).normal(0, person.errors.scatter, 2)
        place = np.array([centre.x, centre.y]) + offset * (box.x1 - box.x0, box.y1 - box.y0)
        points.append(Point(box.name, *place.clip(0, (person.image.width, person.image.height)).tolist()))
    return points


CLICK = Action(
    "click",
    "Click each object.",
    on_sale=lambda known, classes: not _is_located(known, classes),
    price=_price,
    adds=_facts,
    charge=lambda costs, _, facts: _price(costs, len(facts.points)),
    settled=_is_located,
    simulate_errors=_simulate,
)
