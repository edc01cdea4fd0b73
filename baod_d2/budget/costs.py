"""What annotation costs."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..errors import InputError
from .actions import ACTION_REGISTRY

# Sums of prices are compared with this slack, so that rounding never refuses an order that fits exactly.
TOLERANCE_SECONDS = 1e-6


@dataclass(frozen=True)
class Costs:
    """Seconds to box, and to tag, one image.

    With `each_box`, boxing costs `base` and that much for each box; `box` is then the guess for an unknown image.
    """

    box: float = 34.5
    tag: float = 1.6
    each_box: float = 0.0
    base: float = 3.0

    def __post_init__(self) -> None:
        if not 0 < self.tag < self.box < math.inf:
            raise InputError(
                f"A tag must cost more than nothing and less than a box, but BAOD.COST.TAG is {self.tag:g} s "
                f"and BAOD.COST.BOX is {self.box:g} s."
            )

    @classmethod
    def from_settings(cls, cost: Mapping[str, Any]) -> Costs:
        """From the config's `BAOD.COST`."""
        return cls(cost["BOX"], cost["TAG"], cost["EACH_BOX"], cost["BASE"])

    @property
    def upgrade(self) -> float:
        """Seconds to box an image whose tags are known."""
        return self.box - self.tag

    @property
    def prices(self) -> tuple[float, float, float]:
        """Of box, tag and upgrade."""
        return self.box, self.tag, self.upgrade

    def price(self, action: str, objects: float | None = None) -> float:
        """Seconds for a registered action on an image with so many objects."""
        return ACTION_REGISTRY.get(action).price(self, objects)


# The paper's three settings. It does not give the medium price of a box: this is the geometric mean of the others.
RATIOS = {"high": Costs(34.5, 1.6), "medium": Costs(15.5, 1.6), "low": Costs(7.0, 1.6)}
