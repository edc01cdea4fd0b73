"""Precision and recall with 90% intervals, from images that were predicted before they were learnt from.

The intervals come from a Bayesian bootstrap over whole images, since the objects of one image fail together.
`benchmarks/coverage_of_precision.py` checks how often they hold.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..data.mistakes import Comparison

Floats = NDArray[np.float64]
_DRAWS = 1000
# The images that count are those of models with at least this share of the newest one's labels, within these numbers.
_RECENT_SHARE, LEAST_RECENT, _MOST_RECENT = 0.5, 8, 300
# A bootstrap knows only the mistakes that it has seen. So the lower end has this much of an image added on which the
# model fails, and the upper end of one on which it succeeds.
_UNSEEN_IMAGE = 0.5
# People who are shown suggestions are taken to let up to this share of the mistakes pass. It has not been measured.
_MOST_LET_PASS = 0.3
# Mistakes may have fallen by this power of the labels since the scored models were trained. From 10 to 40 boxed
# images, they fall about so fast on three of the four small sets in `docs/results.md`.
_POWER_OF_LEARNING = 0.5
_LEAST_FOR_A_TREND, _SURE_OF_A_TREND = 5, 0.9
# More time does not pay once doubling the labels adds less than this to F1.
_GAIN_THAT_PAYS = 0.03


@dataclass(frozen=True)
class ScoredImage:
    """One image on which a model was scored.

    Attributes:
        labels: how much the model had learnt from, in boxes.
        kept: (classes,) the person's boxes that are suggestions which they left as they were.
        was_chosen: whether BAOD or a person chose the image, so that it was not drawn at random.
    """

    comparison: Comparison
    labels: float
    kept: NDArray[np.int64]
    was_chosen: bool = False


@dataclass(frozen=True)
class Estimate:
    """A figure with its 90% interval."""

    value: float
    low: float
    high: float


def recent_count(labels: Sequence[float]) -> int:
    """Return how many images stand for the newest model, given each one's `ScoredImage.labels`, highest first."""
    recent = sum(one >= _RECENT_SHARE * labels[0] for one in labels)
    return min(max(recent, LEAST_RECENT), _MOST_RECENT, len(labels))


def _counts(images: Sequence[ScoredImage], classes: int | slice = slice(None)) -> Floats:
    """Return each image's hits, wrong detections, unfound objects and kept suggestions, as (4, images)."""
    rows = ((one.comparison.hits, one.comparison.wrong, one.comparison.unfound, one.kept) for one in images)
    return np.array([[part[classes].sum() for part in row] for row in rows], dtype=float).reshape(-1, 4).T


def _log_of_labels(images: Sequence[ScoredImage]) -> float:
    return float(np.mean([math.log(max(one.labels, 1)) for one in images]))


def growth_of_labels(images: Sequence[ScoredImage], labels_now: float) -> float:
    """Return how many times as much the newest model has learnt from as those that were scored on these images."""
    return max(labels_now / math.exp(_log_of_labels(images)), 1)


def precision_and_recall(
    images: Sequence[ScoredImage], labels_now: float, class_number: int | None = None
) -> tuple[Estimate | None, Estimate | None]:
    """Return both from 0 to 100, for one class or all. Each is `None` if there is nothing to count.

    The values are as counted. The lower ends allow for mistakes that people let pass among suggestions, and the upper
    ends for what a model with `labels_now` has learnt since.
    """
    counts = _counts(images, slice(None) if class_number is None else class_number)
    matters = counts.any(axis=0)
    hits, wrong, unfound, kept = counts[:, matters]
    was_helped = np.array([one.kept.any() for one in images], dtype=bool)[matters]
    rng = np.random.default_rng(0)
    weights, unseen = rng.exponential(size=(_DRAWS, len(hits))), rng.gamma(_UNSEEN_IMAGE, size=_DRAWS)
    let_pass = rng.uniform(0, _MOST_LET_PASS, _DRAWS)
    passed_for_each_caught = let_pass / (1 - let_pass)
    false_hits = np.minimum(passed_for_each_caught * (weights @ (wrong * was_helped)), weights @ np.minimum(kept, hits))
    overlooked = passed_for_each_caught * (weights @ (unfound * was_helped))

    def estimate(totals: Floats, uncounted: Floats | float) -> Estimate | None:
        if not totals.any():
            return None
        added = unseen * totals[totals > 0].mean()
        right, total = weights @ hits, weights @ totals + added
        value = hits.sum() / totals.sum()
        low = min(np.quantile((right - false_hits) / (total + uncounted), 0.05), value)
        high = max(np.quantile((right + added) / total, 0.95), value)
        high = 1 - (1 - high) * growth_of_labels(images, labels_now) ** -_POWER_OF_LEARNING
        return Estimate(*(round(100 * float(share), 1) for share in (value, low, high)))

    return estimate(hits + wrong, 0.0), estimate(hits + unfound, overlooked)


def mistakes_in_an_image(images: Sequence[ScoredImage]) -> Estimate:
    """Return the mean number of corrections that an image needs."""
    mistakes = np.array([sum(one.comparison.mistakes) for one in images], dtype=float)
    was_helped = np.array([one.kept.any() for one in images])
    rng = np.random.default_rng(0)
    weights, unseen = rng.exponential(size=(_DRAWS, len(images))), rng.gamma(_UNSEEN_IMAGE, size=_DRAWS)
    with_passed = mistakes / (1 - rng.uniform(0, _MOST_LET_PASS, (_DRAWS, 1)) * was_helped)
    total, mean = weights.sum(axis=1) + unseen, float(mistakes.mean())
    low = np.quantile(weights @ mistakes / total, 0.05)
    high = np.quantile(((weights * with_passed).sum(axis=1) + unseen * (2 * mistakes.max() + 1)) / total, 0.95)
    return Estimate(mean, min(float(low), mean), max(float(high), mean))


def _draws_of_f1(images: Sequence[ScoredImage], rng: np.random.Generator) -> Floats:
    hits, wrong, unfound, _ = _counts(images)
    weights, totals = rng.exponential(size=(_DRAWS, len(images))), 2 * hits + wrong + unfound
    success, failure = rng.gamma(_UNSEEN_IMAGE, size=(2, _DRAWS)) * max(totals.mean(), 1)
    draws: Floats = (weights @ (2 * hits) + success) / (weights @ totals + success + failure)
    return draws


def more_time_pays(recent: Sequence[ScoredImage], earlier: Sequence[ScoredImage]) -> bool | None:
    """Return whether more labels still improve the model, or `None` if these images cannot tell."""
    rng = np.random.default_rng(0)
    now = _draws_of_f1(recent, rng)
    if np.mean(now > 1 - _GAIN_THAT_PAYS) >= _SURE_OF_A_TREND:
        return False
    if min(len(recent), len(earlier)) < _LEAST_FOR_A_TREND:
        return None
    if (doublings := (_log_of_labels(recent) - _log_of_labels(earlier)) / math.log(2)) <= 0:
        return None
    gains = (now - _draws_of_f1(earlier, rng)) / doublings
    if np.mean(gains < _GAIN_THAT_PAYS) >= _SURE_OF_A_TREND:
        return False
    return True if np.mean(gains > 0) >= _SURE_OF_A_TREND else None
