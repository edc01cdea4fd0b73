"""Comparing a model's detections with a person's boxes in one image. Nothing here imports torch."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .predictions import Detections, overlaps

_IOU_OF_A_HIT, _IOU_OF_A_NEAR_MISS = 0.5, 0.1


class Mistakes(NamedTuple):
    """Numbers of mistakes, by kind. Each takes one correction, so an object under a wrong name counts once."""

    missed: float = 0
    badly_placed: float = 0
    wrong_class: float = 0
    spurious: float = 0


# The mix that is assumed until answers show another. It counts for as many mistakes as it has.
ASSUMED_MISTAKES = Mistakes(missed=10, badly_placed=5, wrong_class=2, spurious=3)


@dataclass(frozen=True)
class Comparison:
    """What a model got right and wrong in one image.

    Attributes:
        hits, wrong, unfound: (classes,) the right detections, the other ones, and the objects without a right one.
        confusions: for each object under a wrong name, the numbers of its class and of the one that it was taken for.
    """

    hits: NDArray[np.int64]
    wrong: NDArray[np.int64]
    unfound: NDArray[np.int64]
    mistakes: Mistakes
    confusions: list[tuple[int, int]]


def compare(found: Detections, objects: Detections, class_count: int) -> Comparison:
    """Pair detections with objects one to one, the surest first: hits, then wrong names, then badly placed boxes.

    Args:
        found: the detections that reach their threshold, of the classes whose objects are all known.
        objects: the person's boxes of those classes.
    """
    ious = overlaps(found.boxes, objects.boxes)
    same_class = found.classes[:, None] == objects.classes
    unpaired, free = np.ones(len(found), dtype=bool), np.ones(len(objects), dtype=bool)

    def pair_off(allowed: NDArray[np.bool_]) -> list[tuple[int, int]]:
        pairs = []
        for row in np.flatnonzero(unpaired & allowed.any(axis=1)):
            if (candidates := allowed[row] & free).any():
                column = np.argmax(ious[row] * candidates)
                unpaired[row] = free[column] = False
                pairs.append((int(objects.classes[column]), int(found.classes[row])))
        return pairs

    pair_off(same_class & (ious >= _IOU_OF_A_HIT))
    hits = np.bincount(found.classes[~unpaired], minlength=class_count)
    wrong = np.bincount(found.classes[unpaired], minlength=class_count)
    unfound = np.bincount(objects.classes[free], minlength=class_count)
    confusions = pair_off(~same_class & (ious >= _IOU_OF_A_HIT))
    badly_placed = pair_off(same_class & (ious >= _IOU_OF_A_NEAR_MISS))
    mistakes = Mistakes(int(free.sum()), len(badly_placed), len(confusions), int(unpaired.sum()))
    return Comparison(hits, wrong, unfound, mistakes, confusions)
