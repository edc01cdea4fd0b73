"""Tuning the score from which a detection of each class counts as an object."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..data.catalog import Record
from ..data.predictions import Detections
from ..engine.thresholds import judge

_CANDIDATES = np.arange(5, 96) / 100
# With this many right detections, a threshold lies halfway between its own best value and the one it is shrunk toward.
_PRIOR_HITS = 20
# F1 is flat around its peak, where the very best candidate is chance.
_F1_TOLERANCE = 0.01


def _shrunk_best(scores: NDArray[np.float32], hits: NDArray[np.bool_], objects: int, prior: float) -> float:
    """Return the middle one of the thresholds with about the best F1, moved toward `prior` where hits are few."""
    if not hits.any():
        return prior
    kept, right = (len(part) - np.searchsorted(np.sort(part), _CANDIDATES) for part in (scores, scores[hits]))
    f1 = 2 * right / (kept + objects)
    # Below the faintest detection, nothing is known of what a lower threshold would let in.
    f1[scores.min() - 0.01 > _CANDIDATES] = -1
    best = np.median(_CANDIDATES[f1 >= f1.max() - _F1_TOLERANCE])
    return float((hits.sum() * best + _PRIOR_HITS * prior) / (hits.sum() + _PRIOR_HITS))


def tune_thresholds(
    records: Sequence[Record], detections: Sequence[Detections], classes: Sequence[str], default: float = 0.5
) -> dict[str, float]:
    """Return for each class the score that best balances missed objects and wrong detections, by F1 at an IoU of 0.5.

    A class with few objects is shrunk toward the best threshold of all classes together, and that toward `default`.

    Args:
        records: people's labels, from `data.catalog.to_records`. Only boxed images count, and in each only the classes
            that were looked for.
        detections: for each record, what a model found that **had not been trained on that image**, faint detections
            included. On its training images a model is too sure, and the thresholds would come out too high.
    """
    outcomes = [
        judge(record, found)
        for record, found in zip(records, detections, strict=True)
        if "annotations" in record and "tags" not in record
    ]
    if not outcomes:
        return dict.fromkeys(classes, default)
    found = Detections(np.concatenate([outcome.found.rows for outcome in outcomes]))
    hits = np.concatenate([outcome.hits for outcome in outcomes])
    missed = np.array([one["category_id"] for outcome in outcomes for one in outcome.missed()], dtype=int)
    objects = np.bincount(np.concatenate([missed, found.classes[hits]]), minlength=len(classes))
    common = _shrunk_best(found.scores, hits, int(objects.sum()), default)
    thresholds = {}
    for number, name in enumerate(classes):
        own = found.classes == number
        thresholds[name] = round(_shrunk_best(found.scores[own], hits[own], int(objects[number]), common), 2)
    return thresholds
