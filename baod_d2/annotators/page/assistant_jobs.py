"""What the assistant's worker does. The models are imported there, and stay loaded between its jobs."""

from __future__ import annotations

import functools
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...detector import Detector
from ...formats.images.reading import read_upright
from ...formats.records import Image
from .errors import UnavailableError
from .pictures import Crop
from .replies import box_fields

if TYPE_CHECKING:
    from ...modeling.segmenter import Segmenter

_LEAST_SCORE = 0.1


@functools.lru_cache(maxsize=1)
def _segmenter(settings: str) -> Segmenter:
    """Load the segmenter. Only a failure here is an `UnavailableError`: a later one concerns a single image."""
    try:
        from ...config_file import build_config
        from ...modeling.segmenter import open_segmenter

        cfg = build_config([(key, value, "the campaign") for key, value in json.loads(settings).items()])
        segmenter = open_segmenter(cfg)
        segmenter.load()
    except Exception as error:
        raise UnavailableError(str(error)) from error
    return segmenter


def warm(image: Image, settings: str) -> None:
    _segmenter(settings).embed(image)


def outlines(image: Image, click: tuple[float, float], crop: Crop | None, settings: str) -> list[dict[str, float]]:
    segmenter = _segmenter(settings)
    rows = segmenter.outlines_within(image, crop, click) if crop else segmenter.outlines(image, [click])[0]
    return [dict(zip(("x0", "y0", "x1", "y1", "score"), row, strict=True)) for row in rows.tolist()]


@functools.lru_cache(maxsize=1)
def _detector(path: Path, written: int, device: str | None) -> Detector:
    return Detector.load(path, device)


def detect(model: Path, device: str | None, photo: str) -> dict[str, Any]:
    from ...detector.found import scored_boxes

    detector = _detector(model, model.stat().st_mtime_ns, device)
    found = detector.predict(read_upright(photo), min(_LEAST_SCORE, *detector.thresholds.values()))
    return {"boxes": [box_fields(box, score) for box, score in scored_boxes(found)], "thresholds": detector.thresholds}
