"""Predictions that were made elsewhere, as a model that suggests."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from ..data.predictions import Detections, Predictions
from ..formats.annotations.model_labels import DEFAULT_MIN_SCORE
from ..formats.records import Image


class StoredPredictions:
    """Looks each image up in a file of `write_predictions`, and finds nothing in one that the file lacks."""

    def __init__(self, path: Path, classes: Sequence[str]) -> None:
        self._stored, self.classes = Predictions(path), classes
        self.thresholds = dict.fromkeys(classes, DEFAULT_MIN_SCORE)
        self._stored.check()

    def detect(self, images: Sequence[Image]) -> Iterator[Detections]:
        for found in self._stored.get_all(image.key for image in images):
            yield Detections.of([], [], []) if found is None else found
