"""One method's margin over each of the others, with an interval that counts the luck of the test set too."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...engine.evaluation import MATCHES_FILE, Matches
from ...report.results import round_folder
from ...report.study_statistics import CONFIDENCE, Series
from ...report.study_summaries import Summary, margin_summary, series_row
from ...report.study_table import Row, cell_of

_TEST_SETS, _SEED_DRAWS_FOR_EACH = 300, 20


def resampled_maps(matches: Matches) -> NDArray[np.float64]:
    """The mAP on reweighted test sets, which are the same for every model."""
    # Smooth weights, unlike draws with replacement, never lose a rare class from a resample.
    weights = np.random.default_rng(0).exponential(size=(_TEST_SETS, len(matches.objects)))
    return np.array([np.nanmean(matches.average_precisions(own)) for own in weights])


def paired_interval(differences: NDArray[np.float64]) -> tuple[float, float]:
    """From (seeds, test sets) margins, for their mean over the seeds, which are drawn with replacement."""
    seeds, test_sets = differences.shape
    drawn = np.random.default_rng(0).integers(seeds, size=(seeds, _SEED_DRAWS_FOR_EACH, test_sets))
    low, high = np.quantile(
        differences[drawn, np.arange(test_sets)].mean(axis=0), np.array([-1, 1]) * CONFIDENCE / 2 + 0.5
    )
    return float(low), float(high)


def _pairs(own: Series, other: Series) -> Iterator[tuple[float, list[tuple[Row, Row]]]]:
    theirs = {(row["budget_percent"], row["seed"]): row for row in other.rows}
    for budget in own.means():
        rows = (row for row in own.rows if row["budget_percent"] == budget)
        if pairs := [(row, theirs[budget, row["seed"]]) for row in rows if (budget, row["seed"]) in theirs]:
            yield budget, pairs


def margins_of(subject: str, study: Sequence[Series], folder: Path) -> Summary:
    def path_of(row: Row) -> Path:
        return round_folder(cell_of(row).folder_in(folder), row["round"]) / MATCHES_FILE

    maps = functools.cache(lambda path: resampled_maps(Matches.load(path)))
    by_ratio = {series.cost_ratio: series for series in study if series.method == subject}
    rows = []
    for other in study:
        if other.method == subject or other.cost_ratio not in by_ratio:
            continue
        for budget, pairs in _pairs(by_ratio[other.cost_ratio], other):
            ends: tuple[float, float] | tuple[None, None] = None, None
            if len(pairs) > 1 and all(path_of(row).exists() for pair in pairs for row in pair):
                ends = paired_interval(np.array([maps(path_of(own)) - maps(path_of(their)) for own, their in pairs]))
            mean = float(np.mean([own["map"] - their["map"] for own, their in pairs]))
            rows.append(
                series_row(other, budget_percent=budget, seeds=len(pairs), mean=mean, low=ends[0], high=ends[1])
            )
    note = (
        f"Paired by seed, with a {CONFIDENCE:.0%} bootstrap interval over seeds and test images. It needs two seeds, "
        "and the cells' folders."
    )
    return margin_summary("subject_margins", f"Margin of {subject} over each method", note, rows)
