"""An estimate of mAP from evaluation images that show some classes rarely or never.

The AP of a class with two objects is far too high on average, because few false alarms have had the chance to outrank
them. So the rare classes are ranked together and scored as one, and that AP stands for each of them, also for those
that no image shows. Where no class is rare, this is the plain mAP.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .evaluation import Matches
from .intervals import central, ranked_ends, resampled_ends, resampling_weights

_IMAGES_OF_A_COMMON_CLASS = 20
# An object weighs 1 / (its class's objects + this). Classes then count about alike, but one object is no whole class.
_DAMPING = 3
# The standard deviation of AP among classes, assumed. It is what remains unknown of a class that no image shows.
_CLASS_SPREAD = 20
# That of the difference between one ranking's AP and the mean of its classes' own, which no resampling shows.
_POOLING_ERROR = 2.5
# The weight of the failed or successful image that is added for each end; see `intervals.py`.
_ADDED = 0.15


def _pooled_ends(matches: Matches, units: NDArray[Any], weights: NDArray[Any], added: NDArray[Any]) -> NDArray[Any]:
    """`units` (classes,) is the weight of an object or detection, which is 0 outside the pool."""
    own = units[matches.classes] > 0
    ranked = weights[:, matches.images[own]] * units[matches.classes[own]]
    return ranked_ends(ranked, matches.hits[own], matches.objects @ units, weights, added)


def pooled_map(matches: Matches) -> dict[str, Any] | None:
    """The estimate, its 90% interval, and how many classes were pooled.

    `None` if no class is rare, or if no image shows any of the rare ones.
    """
    counts, is_rare = matches.objects.sum(axis=0), (matches.objects > 0).sum(axis=0) < _IMAGES_OF_A_COMMON_CLASS
    if not counts[is_rare].any():
        return None
    units, common, rare = is_rare / (counts + _DAMPING), np.flatnonzero(~is_rare).tolist(), int(is_rare.sum())

    def mean_ends(weights: NDArray[Any], added: NDArray[Any]) -> NDArray[Any]:
        own = sum(resampled_ends(matches, one, weights, added[one]) for one in common)
        return np.asarray(own + rare * _pooled_ends(matches, units, weights, added[-1])) / len(counts)

    estimate = float(mean_ends(np.ones((1, len(matches.objects))), np.zeros((len(counts) + 1, 1, 1)))[0, 0])
    rng = np.random.default_rng(0)
    ends = np.hstack(
        [
            mean_ends(weights, _ADDED * rng.exponential(size=(len(counts) + 1, len(weights), 1)))
            for weights in resampling_weights(matches, len(matches.images), rng)
        ]
    )
    # The pool holds its classes in other shares than the mean does.
    shares = (counts * units)[is_rare] / (counts @ units)
    spread = np.hypot(_CLASS_SPREAD * np.linalg.norm(1 - rare * shares), _POOLING_ERROR * (rare - 1)) / len(counts)
    low, high = central((ends + rng.normal(0, spread, ends.shape[1])).clip(0, 100))
    interval = [min(low, round(estimate, 1)), max(high, round(estimate, 1))]
    return {"map": round(estimate, 3), "interval": interval, "pooled_classes": rare}
