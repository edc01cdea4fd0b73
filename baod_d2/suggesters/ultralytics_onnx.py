"""A YOLO model that Ultralytics exported to ONNX, run by onnxruntime alone."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from ..data.predictions import Detections
from ..detector.onnx_network import metadata_of
from ..errors import InputError
from ..formats.images.reading import read_upright
from ..formats.records import Image, clean_name
from .model import LEAST_SCORE, without_repeats

# As Ultralytics predicts.
_THRESHOLD, _PADDING_GREY, _DEFAULT_SIZE = 0.25, (114, 114, 114), "[640, 640]"
_TASKS_WITH_UPRIGHT_BOXES = ("detect", "segment", "pose")
_INSTEAD = "Let it predict on the images, and start from those predictions."


class UltralyticsOnnx:
    def __init__(self, session: Any, path: Path) -> None:
        self._session, metadata = session, metadata_of(session)
        if metadata.get("task", "detect") not in _TASKS_WITH_UPRIGHT_BOXES:
            raise InputError(f"{path}: is a model for the task {metadata['task']!r}, which gives no upright boxes.")
        if "rtdetr" in f"{metadata.get('head')} {metadata.get('description')}".lower():
            raise InputError(f"{path}: is an RT-DETR, and of Ultralytics' models only YOLO is read. {_INSTEAD}")
        try:
            # Ultralytics writes each value as Python prints it.
            names, size = ast.literal_eval(metadata["names"]), ast.literal_eval(metadata.get("imgsz", _DEFAULT_SIZE))
            self.classes = [clean_name(str(names[number])) for number in range(len(names))]
            [self._input] = session.get_inputs()
            sides = zip(self._input.shape, (1, 3, *size), strict=True)
            self._shape: list[int] = [fixed if isinstance(fixed, int) else int(usual) for fixed, usual in sides]
        except (KeyError, SyntaxError, TypeError, ValueError):
            raise InputError(f"{path}: is an ONNX model of neither BAOD nor Ultralytics. {_INSTEAD}") from None
        self.thresholds = dict.fromkeys(self.classes, _THRESHOLD)
        # The repository of YOLOv5 names no task.
        self._has_objectness = "task" not in metadata
        self._suppresses = metadata.get("end2end") == "True" or "'nms': True" in metadata.get("args", "")

    def detect(self, images: Sequence[Image]) -> Iterator[Detections]:
        batch, channels, height, width = self._shape
        for image in images:
            # The picture keeps its proportions, in the middle of a grey canvas.
            scale = min(width / image.width, height / image.height)
            size = max(round(image.width * scale), 1), max(round(image.height * scale), 1)
            corner = (width - size[0]) // 2, (height - size[1]) // 2
            canvas = PIL.Image.new("RGB", (width, height), _PADDING_GREY)
            canvas.paste(read_upright(image.path, max(size)).resize(size, PIL.Image.Resampling.BILINEAR), corner)
            levels = np.asarray(canvas.convert("L") if channels == 1 else canvas)
            pixels = np.atleast_3d(levels).transpose(2, 0, 1) / 255
            dtype = np.float16 if self._input.type == "tensor(float16)" else np.float32
            output = self._session.run(None, {self._input.name: np.stack([pixels.astype(dtype)] * batch)})[0][0]
            found = self._decoded(output.astype(np.float32))
            yield Detections.of((found.boxes - corner * 2) / scale, found.scores, found.classes)

    def _decoded(self, output: NDArray[np.float32]) -> Detections:
        """Return the detections in the canvas' pixels. Any masks and keypoints, which come last, are passed over."""
        count = len(self.classes)
        if self._has_objectness:
            places, chances = output[:, :4], output[:, 5 : 5 + count] * output[:, 4:5]
        elif self._suppresses or output.shape[1] == 6:
            rows = output[output[:, 4] >= LEAST_SCORE]
            return Detections.of(rows[:, :4], rows[:, 4], rows[:, 5])
        else:
            places, chances = output[:4].T, output[4 : 4 + count].T
        kept = chances.max(axis=1) >= LEAST_SCORE
        centres, sizes, chances = places[kept, :2], places[kept, 2:], chances[kept]
        boxes = np.hstack([centres - sizes / 2, centres + sizes / 2])
        return without_repeats(Detections.of(boxes, chances.max(axis=1), chances.argmax(axis=1)))
