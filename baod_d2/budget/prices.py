"""What annotation really takes, from the annotators' timings.

An answer's time is taken to be a sum of prices, one for each piece of work in it, with noise in proportion.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .actions import task_of
from .costs import Costs
from .work import Work

# Flat prices of a tag and a boxed image are medians, and are used from so many timings on.
ENOUGH_TIMINGS = 20
# Annotators get faster, so the fit takes only the latest timings of each action.
_LATEST = 500
# An assumed price weighs as much as so many timings. In a measured price, it only settles what they leave open.
_ASSUMED_WEIGHT, _FAINT_WEIGHT = 5.0, 0.01
# An answer that took so many times as long as others like it had a break in it.
_BREAK = 5.0
_HUBER_DELTA = 0.5
_MOST_STEPS, _SETTLED = 30, 1e-3
_LEAST_PRICE = 0.01

_FITTED = ("base", "each_box", "tag", "verdict", "click", "pick", "class_tag")
# For each action, the prices that it is made of: each once, or as often as a column of `Work.rows` says.
_FLAT: dict[str, dict[str, str | None]] = {
    "tag": {"tag": None},
    "tag_class": {"class_tag": None},
    "verify": {"verdict": None},
    "pick": {"pick": None},
    "click": {"tag": None, "click": "points"},
}
_BY_OBJECT: dict[str, dict[str, str | None]] = _FLAT | {
    "click": {"base": None, "click": "points"},
    "box": {"base": None, "verdict": "suggested", "each_box": "drawn"},
    "upgrade": {"verdict": "suggested", "each_box": "drawn"},
    "correct": {"base": None, "verdict": "suggested", "each_box": "drawn"},
}


@dataclass(frozen=True)
class Prices:
    """`measured` is what the timings alone say, or `None`; `timings` counts those that bear on each price."""

    assumed: Costs
    measured: dict[str, float | None]
    planned: Costs
    timings: dict[str, int]


@dataclass(frozen=True)
class _Timings:
    """`amounts` (answers, prices) is how often each price is due."""

    took: NDArray[np.float64]
    amounts: NDArray[np.float64]
    is_upgrade: NDArray[np.bool_]

    def expected(self, prices: NDArray[np.float64]) -> NDArray[np.float64]:
        # An upgrade pays only for that part of the look which its tags have not.
        rest_of_look = max(prices[_FITTED.index("base")] - prices[_FITTED.index("tag")], 0)
        return np.asarray(self.amounts @ prices + self.is_upgrade * rest_of_look)


def _timings_of(latest: dict[str, NDArray[Any]], parts: dict[str, dict[str, str | None]]) -> _Timings:
    amounts = {action: np.zeros((len(rows), len(_FITTED))) for action, rows in latest.items()}
    for action, rows in latest.items():
        for price, column in parts[action].items():
            amounts[action][:, _FITTED.index(price)] = rows[column] if column else 1
    took = np.concatenate([[], *(rows["took"] for rows in latest.values())])
    stacked = np.vstack([np.zeros((0, len(_FITTED))), *amounts.values()])
    is_upgrade = np.repeat([action == "upgrade" for action in latest], list(map(len, latest.values())) or 0)
    has_work = stacked.any(axis=1)
    return _Timings(took[has_work], stacked[has_work], is_upgrade[has_work])


def _fit(timings: _Timings, assumed: NDArray[np.float64], weight: float) -> NDArray[np.float64]:
    """Gauss-Newton on the logarithms of the prices, in two passes.

    In the first, no timing can pull far, so it finds the usual time whatever the breaks. The second leaves the breaks
    out and fits the mean, which is above the usual time, and is what a budget pays.
    """
    shifts, is_work = np.zeros(len(assumed)), np.ones(len(timings.took), dtype=bool)
    for is_robust in (True, False):
        for _ in range(_MOST_STEPS):
            prices = assumed * np.exp(shifts)
            expected = timings.expected(prices)
            ratios, shares = timings.took / expected, timings.amounts * prices / expected[:, None] * is_work[:, None]
            pulls = np.log(ratios).clip(-_HUBER_DELTA, _HUBER_DELTA) if is_robust else ratios - 1
            curvature = shares.T @ shares + weight * np.eye(len(assumed))
            step = np.linalg.solve(curvature, shares.T @ pulls - weight * shifts).clip(-_HUBER_DELTA, _HUBER_DELTA)
            shifts += step
            if np.abs(step).max() < _SETTLED:
                break
        is_work = ratios < _BREAK
    return np.maximum(assumed * np.exp(shifts), _LEAST_PRICE)


def _fitted(timings: _Timings, objects: NDArray[Any], assumed: Costs, weight: float) -> dict[str, float]:
    """The prices that have timings. `objects` are the numbers of boxes in the images that were boxed."""
    start = np.maximum([getattr(assumed, name) for name in _FITTED], _LEAST_PRICE)
    fitted = zip(_FITTED, _fit(timings, start, weight).tolist(), timings.amounts.any(axis=0), strict=True)
    prices = {name: price for name, price, is_timed in fitted if is_timed}
    if assumed.each_box and ("base" in prices or len(objects)):
        usual = float(objects.sum() + weight * assumed.objects_an_image) / (len(objects) + weight)
        prices["box"] = prices.get("base", assumed.base) + prices.get("each_box", assumed.each_box) * usual
    return {name: round(price, 3) for name, price in prices.items()}


def _median(values: NDArray[Any]) -> float | None:
    return round(float(np.median(values)), 3) if len(values) else None


@functools.lru_cache(maxsize=4)
def learn_prices(work: Work, assumed: Costs, after: int = 0) -> Prices:
    """From the timings since the event with the number `after`."""
    parts = _BY_OBJECT if assumed.each_box else _FLAT
    latest = {action: rows for action, rows in work.latest_timed(after, _LATEST).items() if action in parts}
    timings = _timings_of(latest, parts)
    objects = np.concatenate([[], *(rows["boxes"] for action, rows in latest.items() if task_of(action) == "box")])
    planned = _fitted(timings, objects, assumed, _ASSUMED_WEIGHT)
    measured: dict[str, float | None] = dict.fromkeys((*_FITTED, "box"))
    measured |= _fitted(timings, objects, assumed, _FAINT_WEIGHT)
    counts = dict(zip(_FITTED, np.count_nonzero(timings.amounts, axis=0).tolist(), strict=True)) | {"box": len(objects)}
    if not assumed.each_box:
        took, boxes = work.rows["took"], work.rows["boxes"]
        is_timed, tasks = (took > 0) & (work.rows["number"] > after), np.array(list(map(task_of, work.actions)), object)
        timed = {task: is_timed & (tasks == task)[work.rows["action"]] for task in ("tag", "box")}
        for task, own in timed.items():
            measured[task], counts[task] = _median(took[own]), int(own.sum())
            planned[task] = (counts[task] >= ENOUGH_TIMINGS and measured[task]) or getattr(assumed, task)
        drawn = timed["box"] & (boxes > 0)
        measured["each_box"], counts["each_box"] = _median(took[drawn] / boxes[drawn]), int(drawn.sum())
    box, tag = planned.get("box", assumed.box), planned.get("tag", assumed.tag)
    # Where tags are no faster than boxes, a price just below the box's keeps them from being bought.
    planned["tag"] = tag if tag < box else 0.99 * box
    return Prices(assumed, measured, replace(assumed, **planned), counts)
