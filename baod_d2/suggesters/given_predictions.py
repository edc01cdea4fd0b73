"""Predictions that were made elsewhere, as a model that suggests."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from ..data.predictions import Detections
from ..formats.annotations.model_labels import DEFAULT_MIN_SCORE
from ..formats.records import Box, Image


class GivenPredictions:
    """Looks each image up, and finds nothing in one that it was not given. A box without a score is certain."""

    def __init__(self, boxes: Mapping[Image, Sequence[Box]]) -> None:
        self._boxes = {image.key: own for image, own in boxes.items()}
        self.classes = sorted({box.name for own in boxes.values() for box in own})
        self.thresholds = dict.fromkeys(self.classes, DEFAULT_MIN_SCORE)

    def detect(self, images: Sequence[Image]) -> Iterator[Detections]:
        numbers = {name: number for number, name in enumerate(self.classes)}
        for image in images:
            boxes = self._boxes.get(image.key, ())
            scores = [1 if box.score is None else box.score for box in boxes]
            yield Detections.of([box.corners for box in boxes], scores, [numbers[box.name] for box in boxes])
