"""A detector that BAOD exported to ONNX, run by onnxruntime."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image

from ..data.predictions import Detections
from ..errors import InputError
from ..formats.images.reading import read_upright
from ..formats.records import Image

ONNX_FILE = "model.onnx"


def open_session(content: bytes, path: Path) -> Any:
    """Return an onnxruntime session on the CPU. It takes as many threads as torch would."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    threads = os.environ.get("OMP_NUM_THREADS", "")
    options.intra_op_num_threads = int(threads) if threads.isdigit() else 0
    options.log_severity_level = 3
    try:
        return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # noqa: BLE001  (onnxruntime's errors share no base class)
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"{path}: is damaged, or not an ONNX model ({cause}). Export it again.") from None


def metadata_of(session: Any) -> dict[str, str]:
    return dict(session.get_modelmeta().custom_metadata_map)


class OnnxNetwork:
    """Does what `Network` does, from an exported file."""

    batch_size = 1

    def __init__(self, content: bytes, path: Path) -> None:
        self._session = open_session(content, path)
        metadata = metadata_of(self._session)
        if "classes" not in metadata or [one.name for one in self._session.get_inputs()] != ["image"]:
            raise InputError(f"{path}: is an ONNX model that BAOD did not export. Give one of `baod export --to onnx`.")
        self.classes: list[str] = json.loads(metadata["classes"])
        self.thresholds: dict[str, float] = json.loads(metadata.get("thresholds", "{}"))

    def detect(self, images: Sequence[Image]) -> Iterator[tuple[int, Detections]]:
        for position, image in enumerate(images):
            yield position, self.detect_in_pictures([read_upright(image.path)])[0]

    def detect_in_pictures(self, pictures: Sequence[PIL.Image.Image]) -> list[Detections]:
        outputs = (self._session.run(None, {"image": np.asarray(picture)}) for picture in pictures)
        return [Detections.of(boxes, scores, classes) for boxes, scores, classes in outputs]
