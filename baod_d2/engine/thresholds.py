"""Which detections are right, and the score above which to trust each class."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torchvision.ops import box_iou

from ..data.catalog import Record, corners_of
from ..data.predictions import Detections
from .evaluation import match_image, of_searched_classes

_ENOUGH_HITS = 10


@dataclass(frozen=True)
class Outcome:
    """One image's objects, the detections that count as mAP counts them, and which of those are hits."""

    annotations: list[Record]
    found: Detections
    hits: NDArray[np.bool_]

    def above(self, thresholds: NDArray[Any]) -> Outcome:
        """Only the detections that reach the threshold of their class."""
        kept = self.found.scores >= thresholds[self.found.classes]
        return Outcome(self.annotations, self.found[kept], self.hits[kept])

    def missed(self) -> list[Record]:
        objects = [one for one in self.annotations if not (one.get("difficult") or one.get("iscrowd"))]
        if not objects:
            return []
        right = self.found[self.hits]
        overlap = box_iou(torch.tensor(right.boxes), torch.tensor([corners_of(one) for one in objects])).numpy()
        taken = set((overlap * (right.classes[:, None] == [one["category_id"] for one in objects])).argmax(axis=1))
        return [one for position, one in enumerate(objects) if position not in taken]


def judge(record: Record, everything: Detections) -> Outcome:
    found = of_searched_classes(record, everything)
    hits, counts = match_image(record["annotations"], found)
    return Outcome(record["annotations"], found[counts], hits[counts])


def choose_threshold(scores: NDArray[Any], hits: NDArray[np.bool_], objects: int, default: float) -> dict[str, Any]:
    """The threshold with the best F1 for one class, or `default` where the hits are too few to tell.

    Precision and recall are those of the detections that reach it, from 0 to 100.
    """
    threshold, tuned = default, bool(hits.sum() >= _ENOUGH_HITS)
    if tuned:
        # Rounded down first, so that the figures hold for the threshold as it is printed.
        candidates = np.unique([math.floor(1000 * score) / 1000 for score in scores[hits].tolist()])
        kept, right = (len(part) - np.searchsorted(np.sort(part), candidates) for part in (scores, scores[hits]))
        threshold = float(candidates[np.argmax(2 * right / (kept + objects))])
    reached = hits[scores.astype(float) >= threshold]
    return {
        "threshold": threshold,
        "threshold_is_tuned": tuned,
        "precision": round(100 * float(reached.mean()), 3) if len(reached) else None,
        "recall": round(100 * int(reached.sum()) / objects, 3) if objects else None,
    }
