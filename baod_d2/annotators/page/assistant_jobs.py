"""What the assistant's process does. The models stay loaded between its jobs."""

from __future__ import annotations

import functools
import json
from pathlib import Path
from typing import Any

from ...config_file import build_config
from ...detector import Detector
from ...detector.found import scored_boxes
from ...formats.images.reading import read_upright
from ...formats.records import Image
from ...modeling.segmenter import Segmenter, open_segmenter
from .replies import box_fields

_LEAST_SCORE = 0.1


@functools.lru_cache(maxsize=1)
def _segmenter(settings: str) -> Segmenter:
    return open_segmenter(build_config([(key, value, "the campaign") for key, value in json.loads(settings).items()]))


def warm(settings: str, image: Image) -> None:
    _segmenter(settings).embed(image)


def outlines(settings: str, image: Image, x: float, y: float) -> list[dict[str, float]]:
    [rows] = _segmenter(settings).outlines(image, [(x, y)])
    return [dict(zip(("x0", "y0", "x1", "y1", "score"), row, strict=True)) for row in rows.tolist()]


@functools.lru_cache(maxsize=1)
def _detector(path: Path, written: int, device: str | None) -> Detector:
    return Detector.load(path, device)


def detect(model: Path, device: str | None, photo: str) -> list[dict[str, Any]]:
    found = _detector(model, model.stat().st_mtime_ns, device).predict(read_upright(photo))
    return [box_fields(box, score) for box, score in scored_boxes(found[found.scores >= _LEAST_SCORE])]
