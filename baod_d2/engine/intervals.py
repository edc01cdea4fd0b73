"""90% intervals for VOC07 AP, which hold on small evaluation sets too.

A plain bootstrap knows only the mistakes that it has seen: eleven images without one give "100 to 100". So the lower
end is taken with one more image of each class on which the detector fails, and the upper end with one on which it
succeeds. For a plain proportion, this is the Clopper-Pearson interval. Classes are not all unlucky at once, so in
a mean over several the added images weigh half.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .evaluation import Matches

_RESAMPLES = 200
_CELLS_AT_ONCE = 2**22
_RECALL_LEVELS = np.arange(0.0, 1.1, 0.1)

Interval = list[float] | None


def _average_precision(found: NDArray[Any], detected: NDArray[Any], objects: NDArray[Any]) -> NDArray[np.float64]:
    """(resamples,), from the running weights (resamples, ranks) of hits and of detections, and that of all objects."""
    precision = np.divide(found, detected, out=np.zeros_like(found), where=detected > 0)
    best_from_here = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
    # Sums of fractional weights may fall a hair short of their own total.
    levels_reached = np.searchsorted(_RECALL_LEVELS, found / objects * (1 + 1e-12), side="right")
    return 100 * (best_from_here * np.diff(levels_reached, prepend=0)).sum(axis=1) / len(_RECALL_LEVELS)


def ranked_ends(
    ranked: NDArray[Any], hits: NDArray[np.bool_], counts: NDArray[Any], weights: NDArray[Any], added: NDArray[Any]
) -> NDArray[np.float64]:
    """(2, resamples): the AP of a ranking with a failed image added, and with a successful one.

    `ranked` (resamples, detections) weighs the detections, `weights` (resamples, images) the images, which have
    `counts` objects, and `added` (resamples, 1) the added one.
    """
    # Mistakes come by the image, so the added one has as many objects as that of a random object.
    added = added * (counts**2).sum() / counts.sum()
    objects = (weights @ counts)[:, None] + added
    # Precision peaks at hits, so only their ranks are kept, after a first one for the added image.
    found = np.cumsum(np.hstack([0 * added, ranked[:, hits]]), axis=1)
    detected = np.hstack([0 * added, np.cumsum(ranked, axis=1)[:, hits]])
    return np.array([_average_precision(found + gain, detected + added, objects) for gain in (0, added)])


def resampled_ends(matches: Matches, category: int, weights: NDArray[Any], added: NDArray[Any]) -> NDArray[np.float64]:
    """`ranked_ends` of one class."""
    own = matches.classes == category
    return ranked_ends(weights[:, matches.images[own]], matches.hits[own], matches.objects[:, category], weights, added)


def resampling_weights(matches: Matches, detections: int, rng: np.random.Generator) -> Iterator[NDArray[np.float64]]:
    """(resamples, images), in batches for which a ranking of so many detections fits in memory."""
    cells = _RESAMPLES * max(len(matches.objects), detections)
    for batch in np.array_split(np.arange(_RESAMPLES), min(cells // _CELLS_AT_ONCE + 1, _RESAMPLES)):
        # Smooth weights, unlike draws with replacement, never lose a rare class from a resample.
        yield rng.exponential(size=(len(batch), len(matches.objects)))


def central(ends: NDArray[Any]) -> list[float]:
    return [round(float(np.percentile(samples, rank)), 1) for samples, rank in zip(ends, (5, 95), strict=True)]


def intervals(matches: Matches) -> tuple[Interval, list[Interval]]:
    """The interval of the mean over the classes that have objects, and that of each class; `None` without objects."""
    rng, present = np.random.default_rng(0), matches.objects.any(axis=0)
    if not present.any():
        return None, [None] * len(present)
    categories, alone, in_the_mean = np.flatnonzero(present).tolist(), [], []
    for weights in resampling_weights(matches, int(np.bincount(matches.classes, minlength=1).max()), rng):
        added = rng.exponential(size=(len(present), len(weights), 1))
        alone.append([resampled_ends(matches, one, weights, added[one]) for one in categories])
        added /= min(len(categories), 2)
        in_the_mean.append([resampled_ends(matches, one, weights, added[one]) for one in categories])
    by_class = dict(zip(categories, map(central, np.concatenate(alone, axis=2)), strict=True))
    return central(np.concatenate(in_the_mean, axis=2).mean(axis=0)), list(map(by_class.get, range(len(present))))


def with_intervals(scores: dict[str, Any], matches: Matches, classes: Sequence[str]) -> dict[str, Any]:
    """What `evaluate` gave, with the intervals and the numbers of images that they rest on."""
    overall, by_class = intervals(matches)
    shown = matches.objects > 0
    return scores | {
        "map_interval": overall,
        "images_with_objects": int(shown.any(axis=1).sum()),
        "classes": {
            name: scores["classes"][name] | {"interval": interval, "images": images}
            for name, interval, images in zip(classes, by_class, shown.sum(axis=0).tolist(), strict=True)
        },
    }
