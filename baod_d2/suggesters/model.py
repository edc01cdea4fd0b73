"""What every model that suggests offers, and the translation of its classes into a campaign's."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

import numpy as np

from ..data.predictions import Detections
from ..formats.records import Image

# Fainter detections are dropped at once, since nothing would ever show them.
LEAST_SCORE = 0.05
MOST_DETECTIONS = 300
# Of two boxes of one class that overlap by more than this, the fainter is the same object again.
_SAME_OBJECT_IOU = 0.6


class SuggestingModel(Protocol):
    """`classes` names the class numbers of its detections. From its class's threshold on, one is worth showing."""

    @property
    def classes(self) -> Sequence[str]: ...

    @property
    def thresholds(self) -> Mapping[str, float]: ...

    def detect(self, images: Sequence[Image]) -> Iterator[Detections]:
        """Yield the detections in each image, in order, faint ones included."""


def without_repeats(found: Detections) -> Detections:
    """Return the detections after non-maximum suppression within each class."""
    import torch
    from torchvision.ops import batched_nms

    parts = map(torch.tensor, (found.boxes, found.scores, found.classes))
    return found[batched_nms(*parts, _SAME_OBJECT_IOU).numpy()[:MOST_DETECTIONS]]


class Translated:
    """A model in a campaign's classes, with boxes that lie inside their image.

    `names` gives the campaign's class for each of the model's that has one. The model's other classes are dropped.
    """

    def __init__(self, model: SuggestingModel, classes: Sequence[str], names: Mapping[str, str]) -> None:
        self.classes, self.names, self._model = list(classes), dict(names), model
        self._numbers = np.array([self.classes.index(names[own]) if own in names else -1 for own in model.classes])
        own_thresholds = model.thresholds
        # Only the classes that the model can find have one.
        self.thresholds = {
            name: min(own_thresholds[own] for own in names if names[own] == name) for name in set(names.values())
        }

    def detect(self, images: Sequence[Image]) -> Iterator[Detections]:
        for image, found in zip(images, self._model.detect(images), strict=True):
            rows = found.rows.copy()
            rows[:, :4] = rows[:, :4].clip(0, [image.width, image.height] * 2)
            rows[:, 5] = self._numbers[found.classes]
            kept = Detections(rows[(rows[:, 5] >= 0) & (rows[:, 2:4] - rows[:, :2] >= 1).all(axis=1)])
            merges_classes = len(self.thresholds) < len(self.names)
            yield without_repeats(kept) if merges_classes else kept
