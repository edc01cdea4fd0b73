"""What annotation costs."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from ..errors import InputError
from .actions import ACTION_REGISTRY
from .knowledge import Knowledge
from .questions import Question

# Sums of prices are compared with this slack, so that rounding never refuses an order that fits exactly.
TOLERANCE_SECONDS = 1e-6
# On average in PASCAL VOC, for which the paper's price of an image holds.
_USUAL_OBJECTS = 3.14


@dataclass(frozen=True)
class Costs:
    """Seconds to box, and to tag, one image.

    With `each_box`, boxing costs `base` and that much for each box; `box` is then the guess for an unknown image.
    The rest are for a verdict on one box, a click on one object, a pick among a few boxes, and a tag for one class.
    """

    box: float = 34.5
    tag: float = 1.6
    each_box: float = 0.0
    base: float = 3.0
    verdict: float = field(default=1.8, repr=False)
    click: float = field(default=2.4, repr=False)
    pick: float = field(default=2.5, repr=False)
    class_tag: float = field(default=1.0, repr=False)

    def __post_init__(self) -> None:
        if not 0 < self.tag < self.box < math.inf:
            raise InputError(
                f"A tag must cost more than nothing and less than a box, but BAOD.COST.TAG is {self.tag:g} s "
                f"and BAOD.COST.BOX is {self.box:g} s."
            )

    @classmethod
    def from_settings(cls, cost: Mapping[str, Any], class_count: int = 1) -> Costs:
        """Return the prices of a config's `BAOD.COST`. Those not at their defaults overrule the ones of its `LIST`."""
        defaults = asdict(cls())
        own = {
            name: cost[name.upper()] for name in defaults if cost.get(name.upper(), defaults[name]) != defaults[name]
        }
        return replace(price_list(cost.get("LIST") or "paper", class_count), **own)

    def as_settings(self) -> dict[str, Any]:
        """Return the values under `BAOD.COST` that give these prices."""
        return {"LIST": "", **{name.upper(): float(seconds) for name, seconds in asdict(self).items()}}

    @property
    def upgrade(self) -> float:
        """Seconds to box an image whose tags are known."""
        return self.box - self.tag

    @property
    def look(self) -> float:
        """Seconds to search an image for every class."""
        return self.base if self.each_box else self.tag

    @property
    def objects_an_image(self) -> float:
        """The average number of objects in an image that these prices assume."""
        return max(self.box - self.base, 0) / self.each_box if self.each_box else _USUAL_OBJECTS

    @property
    def prices(self) -> tuple[float, float, float]:
        """The seconds for box, tag and upgrade."""
        return self.box, self.tag, self.upgrade

    def price(self, action: str, objects: float | None = None) -> float:
        """Return the seconds for a registered action on an image with so many objects."""
        return ACTION_REGISTRY.get(action).price(self, objects)

    def charge(self, question: Question, facts: Knowledge) -> float:
        """Return the seconds for the work that an answer took."""
        action = ACTION_REGISTRY.get(question.action)
        if not self.each_box:
            return question.seconds
        if action.charge:
            return action.charge(self, question, facts)
        return action.price(self, len(facts.boxes)) if action.task == "box" else question.seconds


PRICE_LISTS = ("paper", "by_object", "dear_tags", "fast_boxes")


def price_list(name: str, class_count: int) -> Costs:
    if name not in PRICE_LISTS:
        raise InputError(f"BAOD.COST.LIST cannot be {name!r:.80}. Choose from {', '.join(PRICE_LISTS)}.")
    if name == "paper":
        return Costs()
    look, each_box = float(class_count) if name == "dear_tags" else 3.1, 4.0 if name == "fast_boxes" else 10.0
    return Costs(round(look + _USUAL_OBJECTS * each_box, 1), look, each_box, look)


# The paper's three settings. It does not give the medium price of a box: this is the geometric mean of the others.
RATIOS = {"high": Costs(34.5, 1.6), "medium": Costs(15.5, 1.6), "low": Costs(7.0, 1.6)}
