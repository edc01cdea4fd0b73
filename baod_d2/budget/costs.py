"""What annotation costs."""

from __future__ import annotations

import math
from dataclasses import dataclass

from ..errors import InputError

ACTIONS = ("box", "tag", "upgrade")
# Sums of prices are compared with this slack, so that rounding never refuses an order that fits exactly.
TOLERANCE_SECONDS = 1e-6


@dataclass(frozen=True)
class Costs:
    """Seconds to box, and to tag, one image."""

    box: float = 34.5
    tag: float = 1.6

    def __post_init__(self) -> None:
        if not 0 < self.tag < self.box < math.inf:
            raise InputError(
                f"A tag must cost more than nothing and less than a box, but BAOD.COST.TAG is {self.tag:g} s "
                f"and BAOD.COST.BOX is {self.box:g} s."
            )

    @property
    def upgrade(self) -> float:
        """Seconds to box an image whose tags are known."""
        return self.box - self.tag

    @property
    def prices(self) -> tuple[float, float, float]:
        """In the order of `ACTIONS`."""
        return self.box, self.tag, self.upgrade


# The paper's three settings. It does not give the medium price of a box: this is the geometric mean of the others.
RATIOS = {"high": Costs(34.5, 1.6), "medium": Costs(15.5, 1.6), "low": Costs(7.0, 1.6)}
