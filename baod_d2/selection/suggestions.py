"""Detections as the boxes that an annotator is shown."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ..data.predictions import Detections
from ..formats.records import Box


def in_whole_pixels(name: str, boxes: Iterable[Iterable[float]]) -> tuple[Box, ...]:
    """Whole pixels pass through every format unchanged, which is how an untouched suggestion is recognised."""
    rounded = (map(round, map(float, corners)) for corners in boxes)
    return tuple(Box(name, x0, y0, x1, y1, by_model=True) for x0, y0, x1, y1 in rounded if min(x1 - x0, y1 - y0) >= 2)


def suggestions(found: Detections, classes: Sequence[str]) -> tuple[Box, ...]:
    return tuple(box for row in found.rows for box in in_whole_pixels(classes[int(row[5])], [row[:4]]))
