"""Fitting a label to the image that it belongs to."""

from __future__ import annotations

import cmath
import math
from dataclasses import replace

from .records import Box, Entry, Image, Label, Problems


def around_rotated(box: Box, degrees: float, pivot: tuple[float, float]) -> Box:
    """The upright box around `box` turned clockwise about `pivot`."""
    if not degrees:
        return box
    centre, turn = complex(*pivot), cmath.rect(1, math.radians(degrees))
    corners = [centre + (complex(x, y) - centre) * turn for x in (box.x0, box.x1) for y in (box.y0, box.y1)]
    xs, ys = [corner.real for corner in corners], [corner.imag for corner in corners]
    return box.moved(min(xs), min(ys), max(xs), max(ys))


def _upright(box: Box, orientation: int, width: int, height: int) -> Box:
    """From stored pixels to the upright picture of `width` x `height`, for the EXIF orientations that swap the axes."""
    x0, y0, x1, y1 = box.y0, box.x0, box.y1, box.x1
    if orientation in (6, 7):
        x0, x1 = width - x0, width - x1
    if orientation in (7, 8):
        y0, y1 = height - y0, height - y1
    return box.moved(x0, y0, x1, y1)


def fit_label(entry: Entry, image: Image | None, orientation: int, problems: Problems) -> Label | None:
    """The entry's label with its boxes upright, inside the image, and of some area."""
    label = entry.label
    if label is None or not label.boxes:
        return label
    where = entry.source if entry.source.lower().endswith(".xml") else f"{entry.source}: {entry.name}"
    boxes = label.boxes
    width, height = float("inf"), float("inf")
    if image:
        width, height = image.width, image.height
        if entry.size and entry.size != (width, height):
            if entry.size == (height, width) and orientation in (5, 6, 7, 8):
                # The tool ignored the EXIF rotation, which shows in the size that it wrote.
                boxes = tuple(_upright(box, orientation, image.width, image.height) for box in boxes)
            elif entry.scalable:
                across, down = width / entry.size[0], height / entry.size[1]
                boxes = tuple(
                    box.moved(box.x0 * across, box.y0 * down, box.x1 * across, box.y1 * down) for box in boxes
                )
            else:
                problems.warnings.append(
                    f"{where}: states the size {entry.size}, but {image.path} has {(width, height)}; "
                    "the boxes are taken as pixels of the image as it is now"
                )
    kept = []
    for box in boxes:
        x0, y0, x1, y1 = max(box.x0, 0), max(box.y0, 0), min(box.x1, width), min(box.y1, height)
        if x0 >= x1 or y0 >= y1:
            problems.warnings.append(f"{where}: a box of {box.name!r} has no area inside the image, and is left out")
            continue
        if max(x0 - box.x0, y0 - box.y0, box.x1 - x1, box.y1 - y1) > 1:
            problems.warnings.append(f"{where}: a box of {box.name!r} sticks out of the image, and is cut to it")
        kept.append(box.moved(x0, y0, x1, y1))
    return replace(label, tags=frozenset(box.name for box in kept), boxes=tuple(kept))
