"""How much more annotation a target mAP needs.

What mAP lacks of 100 is taken to fall as a power of the annotation time. A small evaluation set can hardly tell the
power, so it starts from those that were measured on public data, and the campaign's own rounds shift it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

_USUAL_POWER, _POWER_SPREAD = 0.2, 0.7  # The median, and the standard deviation of the logarithm.
# The standard deviation of mAP among trainings on as many labels.
_TRAINING_LUCK = 1.5
_FARTHEST = 10  # times the labels so far
_DRAWS, _EARLIER_ROUNDS, _HOUR = 4000, 4, 3600
_WIDTH_IN_DEVIATIONS = 3.29  # of a 90% interval
_LEAST_ERROR = 0.1


class Score(NamedTuple):
    """A round's mAP with its 90% interval, and what its labels are worth."""

    seconds: float
    map: float
    low: float
    high: float

    @property
    def deviation(self) -> float:
        return math.hypot((self.high - self.low) / _WIDTH_IN_DEVIATIONS, _TRAINING_LUCK)


def _growth_needed(scores: Sequence[Score], target: float) -> list[float]:
    """The logarithm of the factor by which the labels must grow: its 5th, 50th and 95th percentile."""
    rng, last = np.random.default_rng(0), scores[-1]
    powers = _USUAL_POWER * np.exp(_POWER_SPREAD * rng.normal(size=_DRAWS))
    errors = (100 - rng.normal(last.map, last.deviation, _DRAWS)).clip(_LEAST_ERROR, 100)
    # Rounds share evaluation images, and so their luck. Only their differences are new evidence.
    earlier, misfit = scores[:-1][-_EARLIER_ROUNDS:], np.zeros(_DRAWS)
    for score in earlier:
        rise = errors * ((last.seconds / score.seconds) ** powers - 1)
        misfit += ((last.map - score.map - rise) / math.hypot(score.deviation, _TRAINING_LUCK)) ** 2 / len(earlier)
    wanted = (100 - target + rng.normal(0, _TRAINING_LUCK, _DRAWS)).clip(_LEAST_ERROR)
    growth = np.log(errors / wanted) / powers
    order = np.argsort(growth)
    belief = np.cumsum(np.exp((misfit.min() - misfit[order]) / 2))
    return list(growth[order][np.searchsorted(belief, belief[-1] * np.array([0.05, 0.5, 0.95]))])


def no_forecast(target: float, reason: str) -> dict[str, Any]:
    return {"map": target, "hours": None, "hours_range": None, "withheld": reason}


def forecast(scores: Sequence[Score], target: float, pool_seconds: float) -> dict[str, Any]:
    """Hours beyond the last of `scores`, which rise in time. `pool_seconds` would box the whole pool.

    A number of hours that reaches past the pool, or too far to tell, is `None`.
    """
    last = scores[-1]
    if last.low >= target:
        return {"map": target, "hours": 0.0, "hours_range": [0.0, 0.0], "withheld": None}
    reach = math.log(min(max(pool_seconds / last.seconds, 1), _FARTHEST))
    low, hours, high = (
        round(math.expm1(max(growth, 0)) * last.seconds / _HOUR, 2) if growth <= reach else None
        for growth in _growth_needed(scores, target)
    )
    reason = None
    if hours is None and pool_seconds < _FARTHEST * last.seconds:
        reason = "probably more than boxing every image, so it takes more images or a stronger model"
    elif hours is None:
        reason = f"probably over {_FARTHEST} times the labels so far, which is too far to tell"
    return {"map": target, "hours": hours, "hours_range": None if low is None else [low, high], "withheld": reason}
