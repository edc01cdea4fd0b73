"""A detector that BAOD trained, or its ONNX export, as a model that suggests."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..data.predictions import Detections
from ..detector.detector import Detector, detections_in
from ..formats.records import Image


class BaodDetector:
    def __init__(self, detector: Detector) -> None:
        self._detector, self.classes, self.thresholds = detector, detector.classes, detector.thresholds

    def detect(self, images: Sequence[Image]) -> Iterator[Detections]:
        return detections_in(self._detector, images, "Suggesting")
