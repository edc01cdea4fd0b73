"""What can be said from a study's curves, each of which maps a budget to an mAP."""

from __future__ import annotations

import itertools
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from .study_table import Row, is_by_the_object

CONFIDENCE = 0.9

Curve = Mapping[float, float]


@dataclass(frozen=True)
class Series:
    """All seeds of one method at one cost ratio."""

    method: str
    cost_ratio: str
    rows: list[Row]

    @property
    def hybrid(self) -> bool:
        return any(row["tagged_images"] for row in self.rows)

    def curves(self) -> dict[int, Curve]:
        by_seed: dict[int, dict[float, float]] = {}
        for row in self.rows:
            by_seed.setdefault(row["seed"], {})[row["budget_percent"]] = row["map"]
        return dict(by_seed)

    def samples(self, column: str = "map") -> dict[float, list[float]]:
        """For each budget, rising, the values of the seeds that have one."""
        by_budget: dict[float, list[float]] = {}
        for row in sorted(self.rows, key=lambda row: row["budget_percent"]):
            if row.get(column) is not None:
                by_budget.setdefault(row["budget_percent"], []).append(row[column])
        return by_budget

    def means(self, column: str = "map") -> Curve:
        return {budget: statistics.fmean(values) for budget, values in self.samples(column).items()}


def series_of(rows: Iterable[Row]) -> list[Series]:
    found: dict[tuple[str, str], Series] = {}
    for row in rows:
        key = row["method"], row["cost_ratio"]
        found.setdefault(key, Series(*key, [])).rows.append(row)
    return list(found.values())


def baseline_at(cost_ratio: str, method: str, study: Sequence[Series]) -> Series | None:
    """A method that buys only boxes gets the same images for a percentage at any flat prices, so it serves them all."""
    runs = [series for series in study if series.method == method]
    same_prices = (series for series in runs if series.cost_ratio == cost_ratio)
    flat = (
        series for series in runs if not (series.hybrid or any(map(is_by_the_object, (cost_ratio, series.cost_ratio))))
    )
    return next(itertools.chain(same_prices, flat), None)


def spread(values: Sequence[float]) -> dict[str, float | None]:
    deviation = statistics.stdev(values) if len(values) > 1 else None
    return {"seeds": len(values), "mean": statistics.fmean(values), "sd": deviation}


def interval(values: Sequence[float]) -> dict[str, float | None]:
    """Student's, for the mean. One value has none."""
    mean = statistics.fmean(values)
    if len(values) == 1:
        return {"seeds": 1, "mean": mean, "low": None, "high": None}
    reach = float(stats.t.ppf((1 + CONFIDENCE) / 2, len(values) - 1) * stats.sem(values))
    return {"seeds": len(values), "mean": mean, "low": mean - reach, "high": mean + reach}


def margins(series: Series, baseline: Series) -> dict[float, dict[int, float]]:
    """For each budget, each shared seed's mAP less the baseline's; but not for a first round that the two share."""
    theirs, by_budget = baseline.curves(), dict[float, dict[int, float]]()
    for seed, curve in series.curves().items():
        for budget in curve.keys() & theirs.get(seed, {}).keys():
            by_budget.setdefault(budget, {})[seed] = curve[budget] - theirs[seed][budget]
    if not any(by_budget.get(first := min(series.means()), {}).values()):
        by_budget.pop(first, None)
    return dict(sorted(by_budget.items()))


def average_between(curve: Curve, low: float, high: float) -> float | None:
    """The mean height of the straight lines between the points, if they span the range."""
    budgets = sorted(curve)
    if not budgets[0] <= low < high <= budgets[-1]:
        return None
    knots = [low, *(budget for budget in budgets if low < budget < high), high]
    heights = np.interp(knots, budgets, [curve[budget] for budget in budgets])
    return float(np.average((heights[1:] + heights[:-1]) / 2, weights=np.diff(knots)))


def budget_to_reach(curve: Curve, target: float) -> float | None:
    """Where the straight lines between the points first reach the target."""
    points = sorted(curve.items())
    if points[0][1] >= target:
        return points[0][0]
    for (left, below), (right, above) in itertools.pairwise(points):
        if above >= target:
            return left + (right - left) * (target - below) / (above - below)
    return None
