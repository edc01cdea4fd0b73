"""How many corrections a model's labels of an image will need, going by its scores. Nothing here imports torch."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from ..budget.offer import Floats
from ..data.predictions import Detections

# Scores are stretched so that each class's threshold lies at 1, and certainty at 2.
_EDGES = (0.25, 0.5, 0.75, 1, 4 / 3, 5 / 3, 2)
# What is assumed counts for as much as so many images.
_IMAGES_OF_THE_ASSUMPTION = 5


def _histogram(found: Detections, thresholds: Floats) -> Floats:
    """Return a 1, and the numbers of detections in each range of scores."""
    least, scores = thresholds[found.classes].clip(0.01, 0.99), found.scores
    stretched = np.where(scores < least, scores / least, 1 + (scores - least) / (1 - least))
    return np.append(1.0, np.histogram(stretched.clip(max=2), _EDGES)[0])


@dataclass(frozen=True)
class ErrorModel:
    """A linear fit to the histogram of an image's scores.

    Attributes:
        thresholds: (classes,) the score from which a detection becomes a label.
        weights: the errors of any image, and those for each detection in three ranges below the threshold and three
            above it. Until answers show better, the doubt is taken to be greatest at the threshold.
    """

    thresholds: Floats
    weights: tuple[float, ...] = (0.3, 0.03, 0.12, 0.3, 0.45, 0.25, 0.08)

    def __call__(self, found: Detections) -> float:
        return float(_histogram(found, self.thresholds) @ self.weights)

    def fitted(self, examples: Iterable[tuple[Detections, float]]) -> ErrorModel:
        """Return the model that fits these detections, each with the number of errors that a person found in them."""
        rows = [np.append(_histogram(found, self.thresholds), errors) for found, errors in examples]
        table = np.reshape(rows, (-1, len(self.weights) + 1))
        # Counts vary by about their mean, so a crowded image must not outweigh the others.
        table = table / np.sqrt(1 + table[:, :-1] @ self.weights)[:, None]
        assumed = np.sqrt(_IMAGES_OF_THE_ASSUMPTION) * np.column_stack([np.eye(len(self.weights)), self.weights])
        table = np.vstack([table, assumed])
        return ErrorModel(self.thresholds, tuple(nnls(table[:, :-1], table[:, -1])[0].tolist()))
