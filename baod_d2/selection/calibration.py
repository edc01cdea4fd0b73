"""What a detection's score means, from what the last model said of the images that were answered after it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import minimize
from scipy.special import expit

from ..budget.offer import Floats
from ..data.catalog import Record, classes_in, is_boxed, is_complete
from ..data.completion import as_detections, overlapping
from ..data.predictions import Detections

LEAST_SCORE = 0.1
_TIGHT, _SAME_BOX = 0.7, 0.9
# What is assumed counts for as much as so many images, or gives way as a normal prior with this spread does.
_IMAGES_OF_THE_ASSUMPTION, _SPREAD_OF_THE_ASSUMPTION = 5, 0.7


@dataclass(frozen=True)
class Curve:
    """A logistic curve: the logit of a chance is `level` at a score of a half, and rises by `slope`."""

    level: float
    slope: float

    def __call__(self, scores: ArrayLike) -> Floats:
        chances: Floats = expit(self.level + self.slope * (np.asarray(scores, dtype=float) - 0.5))
        return chances

    def updated(self, outcomes: Sequence[tuple[float, bool]]) -> Curve:
        scores, happened = np.array(outcomes, dtype=float).reshape(-1, 2).T
        assumed = np.array([self.level, self.slope])

        def surprise(parameters: Floats) -> float:
            logits = parameters[0] + parameters[1] * (scores - 0.5)
            prior = np.square((parameters - assumed) / (1, 3) / _SPREAD_OF_THE_ASSUMPTION).sum() / 2
            return float((np.logaddexp(0, logits) - happened * logits).sum() + prior)

        return Curve(*minimize(surprise, assumed).x.tolist())


@dataclass(frozen=True)
class Calibration:
    """The defaults are those of the default detector on PASCAL VOC, and hold until answers show better.

    Attributes:
        present: the chance that an image holds a class, by the best score of that class.
        tight: the chance that an annotator accepts a box, by its score.
        missed: the objects in an image beyond the sum of its scores, as a constant and as a share of that sum.
        overlooked: the chance that an image holds a class of which nothing was detected.
    """

    present: Curve = Curve(1.5, 6.0)
    tight: Curve = Curve(-1.1, 5.2)
    missed: tuple[float, float] = (0.0, 0.0)
    overlooked: float = 0.01

    @classmethod
    def fit(cls, answered: Iterable[tuple[Record, Detections]], missed: float, class_count: int) -> Calibration:
        """`answered` has what a model found in images before it learned from them. `missed` is a first guess."""
        present: list[tuple[float, bool]] = []
        tight: list[tuple[float, bool]] = []
        counts = [(1.0, 0.0, missed), (0.0, 1.0, 0.0)] * _IMAGES_OF_THE_ASSUMPTION
        unseen = _IMAGES_OF_THE_ASSUMPTION * class_count
        overlooked = unseen * cls.overlooked
        for record, found in answered:
            found, held = found[found.scores > LEAST_SCORE], classes_in(record)
            searched = found[~np.isin(found.classes, [*{*record.get("unknown_classes", ())} - held])]
            classes, first = np.unique(searched.classes, return_index=True)
            present += zip(searched.scores[first].tolist(), np.isin(classes, [*held]).tolist(), strict=True)
            if not record.get("unknown_classes"):
                unseen, overlooked = unseen + class_count - len(classes), overlooked + len(held.difference(classes))
            tight += _verdicts(record, found)
            if is_boxed(record) and is_complete(record):
                total = float(found.scores.sum())
                counts.append((1.0, total, len(record["annotations"]) - total))
        table = np.array(counts)
        constant, share = np.linalg.lstsq(table[:, :2], table[:, 2], rcond=None)[0]
        curves = cls.present.updated(present), cls.tight.updated(tight)
        return cls(*curves, (float(constant), float(share)), overlooked / unseen)


def _verdicts(record: Record, found: Detections) -> list[tuple[float, bool]]:
    """The score of each detection that the answers judge, and whether it was tight."""

    def matches(annotations: list[Record], iou: float) -> NDArray[np.bool_]:
        return overlapping(found, as_detections(annotations), iou)

    if is_boxed(record):
        right = matches(record["annotations"], _TIGHT)
        judged = ~np.isin(found.classes, record.get("unknown_classes", ()))
    else:
        right = matches(record.get("accepted", []), _SAME_BOX)
        judged = np.logical_or(right, matches([*record.get("rejected", ()), *record.get("loose", ())], _SAME_BOX))
    return list(zip(found.scores[judged].tolist(), right[judged].tolist(), strict=True))
