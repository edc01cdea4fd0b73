"""Recognising the boxes that come back as they were shown."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from ..formats.records import Box

# Formats round coordinates, at worst to whole pixels.
ROUNDING_PIXELS = 0.51


def lies_as_shown(box: Box, shown: Iterable[Box]) -> bool:
    """Whether it has the corners of one of them, of whatever class."""
    return any(all(map(_is_unmoved, box.corners, other.corners)) for other in shown)


def _is_unmoved(returned: float, shown: float) -> bool:
    # LabelImg saves 0 as 1, so a side at the second pixel is read as lying on the image's edge.
    return abs(returned - shown) <= ROUNDING_PIXELS or (returned == 0 and round(shown) == 1)


def marked_like(boxes: Iterable[Box], shown: Iterable[Box]) -> tuple[Box, ...]:
    """The boxes, with those marked that a model had placed and the annotator left where they were."""
    placed = [box for box in shown if box.by_model]
    return tuple(replace(box, by_model=True) if lies_as_shown(box, placed) else box for box in boxes)
