"""The tables of a study's report."""

from __future__ import annotations

import statistics
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .study_statistics import (
    CONFIDENCE,
    Series,
    average_between,
    baseline_at,
    budget_to_reach,
    interval,
    margins,
    spread,
)
from .study_table import Row

_RANGES = ((10, 30), (30, 50), (50, 100))
_OVERALL = "mean"
_METRICS = {"map": "mAP", "coco_ap": "COCO AP"}

# mAP points over RS at budgets of 20 and 30%, worked out from Table 1 of the supplement to Pardo et al., arXiv
# 1904.05443. Its budgets are 20.8 and 30.8%; RL's curve has others, and is interpolated.
_PAPER_BUDGETS = (20, 30)
_PAPER_MARGINS = {
    ("us", "high"): (-2.8, 0.2),
    ("sus", "high"): (-0.1, 0.5),
    ("lal", "high"): (-0.2, -1.7),
    ("rs_hybrid", "high"): (2.9, 1.5),
    ("us_hybrid", "high"): (3.9, 4.1),
    ("opt_us", "high"): (4.7, 4.6),
    ("opt_lal", "high"): (4.3, 4.1),
    ("rl", "high"): (2.5, 1.6),
    ("rs_hybrid", "medium"): (2.9, 2.3),
    ("opt_us", "medium"): (3.5, 3.5),
    ("rs_hybrid", "low"): (-2.8, -5.8),
    ("us_hybrid", "low"): (-3.8, -2.4),
    ("opt_us", "low"): (0.1, 1.2),
}


@dataclass(frozen=True)
class Summary:
    """`rows` are the CSV file's, one for each cell of the grid. `cell` gives a row's column heading and its text."""

    name: str
    title: str
    note: str
    rows: list[Row]
    cell: Callable[[Row], tuple[str, str]]
    order: Callable[[Row], Any]

    def grid(self) -> list[list[str]]:
        """A header, and a line for each method and ratio."""
        headings = list(dict.fromkeys(self.cell(row)[0] for row in sorted(self.rows, key=self.order)))
        lines: dict[tuple[str, ...], dict[str, str]] = {}
        for row in self.rows:
            lines.setdefault((row["method"], row["hybrid"], row["cost_ratio"]), {}).update([self.cell(row)])
        body = [[*lead, *(cells.get(heading, "") for heading in headings)] for lead, cells in lines.items()]
        return [["method", "hybrid", "ratio", *headings], *body]


def series_row(series: Series, **values: object) -> Row:
    hybrid = "yes" if series.hybrid else "no"
    return {"method": series.method, "hybrid": hybrid, "cost_ratio": series.cost_ratio, **values}


def _budget(row: Row) -> float:
    return np.inf if row["budget_percent"] == _OVERALL else float(row["budget_percent"])


def _budget_heading(row: Row) -> str:
    return _OVERALL if row["budget_percent"] == _OVERALL else f"{row['budget_percent']:g}%"


def _with_spread(row: Row) -> str:
    return f"{row['mean']:.1f}" + ("" if row["sd"] is None else f" ± {row['sd']:.1f} ({row['seeds']})")


def scores(study: Sequence[Series], column: str = "map") -> Summary:
    return Summary(
        column,
        f"{_METRICS[column]} at each budget",
        "The layout of the paper's Table 1: mean ± standard deviation (seeds). A lone number is one seed. Budgets are "
        "in percent of the cost of boxing the whole pool.",
        [
            series_row(series, budget_percent=budget, **spread(values))
            for series in study
            for budget, values in series.samples(column).items()
        ],
        lambda row: (_budget_heading(row), _with_spread(row)),
        _budget,
    )


def _range_averages(study: Sequence[Series]) -> Summary:
    [(usual, _)] = Counter((min(series.means()), max(series.means())) for series in study).most_common(1)
    rows = []
    for series in study:
        for low, high in dict.fromkeys([*_RANGES, usual]):
            averages = [average_between(curve, low, high) for curve in series.curves().values()]
            if known := [average for average in averages if average is not None]:
                rows.append(series_row(series, from_percent=low, to_percent=high, **spread(known)))
    return Summary(
        "ranges",
        "mAP averaged over budget ranges",
        "The mean height of each seed's curve, drawn with straight lines.",
        rows,
        lambda row: (f"{row['from_percent']:g} to {row['to_percent']:g}%", _with_spread(row)),
        lambda row: (row["from_percent"], row["to_percent"]),
    )


def _margin_rows(study: Sequence[Series], baseline: str) -> Iterator[Row]:
    for series in study:
        other = baseline_at(series.cost_ratio, baseline, study)
        if other is None or series.method == baseline or not (by_budget := margins(series, other)):
            continue
        for budget, by_seed in by_budget.items():
            yield series_row(series, budget_percent=budget, **interval(list(by_seed.values())))
        # One seed's budgets are not independent, so they are averaged before the seeds are.
        if whole := set.intersection(*map(set, by_budget.values())):
            means = [statistics.fmean(by_seed[seed] for by_seed in by_budget.values()) for seed in sorted(whole)]
            yield series_row(series, budget_percent=_OVERALL, **interval(means))


def margin_summary(name: str, title: str, note: str, rows: list[Row]) -> Summary:
    def cell(row: Row) -> tuple[str, str]:
        ends = "" if row["low"] is None else f" [{row['low']:+.1f}, {row['high']:+.1f}]"
        return _budget_heading(row), f"{row['mean']:+.1f}{ends}"

    return Summary(name, title, note, rows, cell, _budget)


def _margins(study: Sequence[Series], baseline: str) -> Summary:
    note = f"Paired by seed, with Student's {CONFIDENCE:.0%} interval. One seed has no interval, and settles little."
    return margin_summary("margins", f"Margin over {baseline}", note, list(_margin_rows(study, baseline)))


def _beside_the_paper(study: Sequence[Series]) -> Summary:
    rows = []
    for row in _margin_rows(study, "rs"):
        published = _PAPER_MARGINS.get((row["method"], row["cost_ratio"]))
        if published and row["budget_percent"] in _PAPER_BUDGETS:
            rows.append(row | {"paper": published[_PAPER_BUDGETS.index(row["budget_percent"])]})
    return Summary(
        "paper_margins",
        "Margin over rs: here / in the paper",
        "The paper's are for a fine-tuned VGG-16 on VOC2007 (Pardo et al., arXiv 1904.05443), and compare only loosely "
        "with another detector's. The default backbone is much stronger, and its unlabelled training set was curated "
        "with VOC2007's training images as seeds.",
        rows,
        lambda row: (_budget_heading(row), f"{row['mean']:+.1f} / {row['paper']:+.1f}"),
        _budget,
    )


def _budgets_needed(study: Sequence[Series], baseline: str, targets: Sequence[float]) -> Summary:
    if not targets:
        reference = next((series for series in study if series.method == baseline), study[0])
        targets = list(reference.means().values())[1:]
    rows = []
    for series in study:
        budgets, seconds = zip(*series.means("spent_seconds").items(), strict=True)
        for target in targets:
            budget = budget_to_reach(series.means(), target)
            hours = None if budget is None else float(np.interp(budget, budgets, seconds)) / 3600
            rows.append(
                series_row(series, target_map=target, budget_percent=budget, hours=hours, at_once=budget == budgets[0])
            )

    def cell(row: Row) -> tuple[str, str]:
        heading = f"{row['target_map']:.1f} mAP"
        if row["hours"] is None:
            return heading, "not reached"
        return heading, f"{'≤ ' if row['at_once'] else ''}{row['budget_percent']:.1f}% ({row['hours']:.1f} h)"

    note = "Where the mean curve, drawn with straight lines, first gets there."
    return Summary("budget_needed", "The budget that reaches an mAP", note, rows, cell, lambda row: row["target_map"])


def _mining(study: Sequence[Series]) -> Summary:
    rows = []
    for series in study:
        recalls = series.means("mined_recall")
        for budget, precision in series.means("mined_precision").items():
            if budget in recalls:
                rows.append(series_row(series, budget_percent=budget, precision=precision, recall=recalls[budget]))
    return Summary(
        "mining",
        "Mined boxes: precision / recall",
        "In percent, against the tagged images' hidden boxes at IoU 0.5. They are measured for this report alone.",
        rows,
        lambda row: (_budget_heading(row), f"{row['precision']:.0f} / {row['recall']:.0f}"),
        _budget,
    )


def summarise(study: Sequence[Series], baseline: str, targets: Sequence[float]) -> list[Summary]:
    return [
        scores(study),
        scores(study, "coco_ap"),
        _range_averages(study),
        _margins(study, baseline),
        _beside_the_paper(study),
        _budgets_needed(study, baseline, targets),
        _mining(study),
    ]
