"""Fitting a label to the image that it belongs to."""

from __future__ import annotations

import cmath
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from ...errors import InputError
from ..records import SIZE_UNKNOWN, Box, Entry, Image, Label, Problems, number

NO_USABLE_BOX = "none of its shapes gives a box with an area inside the image"
_QUARTER_TURNS = (5, 6, 7, 8)  # The EXIF orientations that swap the axes.
_SAME_PROPORTIONS = 0.01


class NoUsableBoxError(InputError):
    """An image has shapes and none gives a box. It holds something, so it must be left out, not taken as empty."""


def around_points(name: str, points: Iterable[Sequence[object]]) -> Box:
    """The upright box around (x, y) pairs."""
    pairs = [(number(point[0], "a point's x"), number(point[1], "a point's y")) for point in points]
    if not pairs:
        raise ValueError("a shape has no points")
    xs, ys = zip(*pairs, strict=True)
    return Box(name, min(xs), min(ys), max(xs), max(ys))


def around_ellipse(name: str, centre: tuple[float, float], radii: tuple[float, float], degrees: float = 0) -> Box:
    (x, y), turn = centre, cmath.rect(1, math.radians(degrees))
    across, down = (math.hypot(a * turn.real, b * turn.imag) for a, b in (radii, radii[::-1]))
    return Box(name, x - across, y - down, x + across, y + down)


def around_rotated(box: Box, degrees: float, pivot: tuple[float, float]) -> Box:
    """The upright box around `box` turned clockwise about `pivot`."""
    if not degrees:
        return box
    centre, turn = complex(*pivot), cmath.rect(1, math.radians(degrees))
    corners = [centre + (complex(x, y) - centre) * turn for x in (box.x0, box.x1) for y in (box.y0, box.y1)]
    xs, ys = [corner.real for corner in corners], [corner.imag for corner in corners]
    return box.moved(min(xs), min(ys), max(xs), max(ys))


def _cut(box: Box, width: float, height: float) -> Box | None:
    x0, y0, x1, y1 = max(box.x0, 0), max(box.y0, 0), min(box.x1, width), min(box.y1, height)
    return box.moved(x0, y0, x1, y1) if x0 < x1 and y0 < y1 else None


def withhold_if_unusable(entry: Entry) -> Entry:
    """What `fit_label` would find, as far as it shows before the image is opened."""
    size = entry.size if entry.size and entry.scalable else (math.inf, math.inf)
    if entry.label and entry.label.boxes and not any(_cut(box, *size) for box in entry.label.boxes):
        entry.withheld = entry.withheld or NO_USABLE_BOX
    return entry


def _upright(box: Box, orientation: int, width: int, height: int) -> Box:
    """From stored pixels to the upright picture of `width` x `height`, for the EXIF orientations that swap the axes."""
    x0, y0, x1, y1 = box.y0, box.x0, box.y1, box.x1
    if orientation in (6, 7):
        x0, x1 = width - x0, width - x1
    if orientation in (7, 8):
        y0, y1 = height - y0, height - y1
    return box.moved(x0, y0, x1, y1)


def _scaled(boxes: Iterable[Box], across: float, down: float) -> tuple[Box, ...]:
    return tuple(box.moved(box.x0 * across, box.y0 * down, box.x1 * across, box.y1 * down) for box in boxes)


def scale_if_in_fractions(entries: Iterable[Entry]) -> None:
    """Scale the boxes of a file's entries if they are fractions. No file of pixels keeps within the first two."""
    boxed = [(entry, entry.label.boxes) for entry in entries if entry.label and entry.label.boxes]
    if all(box.x1 < 2 and box.y1 < 2 for _, boxes in boxed for box in boxes):
        for entry, boxes in boxed:
            entry.size, entry.scalable = SIZE_UNKNOWN, True
            entry.label = Label.boxed(_scaled(boxes, *SIZE_UNKNOWN))


def _reach_beyond(boxes: Iterable[Box], width: int, height: int) -> bool:
    return any(box.x1 > width + 1 or box.y1 > height + 1 for box in boxes)


def _in_pixels_of(
    image: Image, orientation: int, entry: Entry, boxes: tuple[Box, ...], warn: Callable[[str], None]
) -> tuple[Box, ...]:
    """Return the boxes on the upright image, from an entry that may state another size."""
    if entry.size is None or entry.size == (image.width, image.height):
        return boxes
    width, height = entry.size
    sideways = math.isclose(width / height, image.height / image.width, rel_tol=_SAME_PROPORTIONS)
    upright = math.isclose(width / height, image.width / image.height, rel_tol=_SAME_PROPORTIONS)
    if sideways and not upright and orientation in _QUARTER_TURNS:
        # The tool ignored the EXIF rotation, which shows in the size that it wrote.
        width, height = height, width
        boxes = boxes if entry.upright else tuple(_upright(box, orientation, width, height) for box in boxes)
    if not entry.scalable and (width, height) != (image.width, image.height):
        stated = f"states the size {entry.size}, but {image.path} has {(image.width, image.height)}"
        # Scripts swap the two sides, or write one size for all images.
        if entry.size == (image.height, image.width) or (
            _reach_beyond(boxes, width, height) and not _reach_beyond(boxes, image.width, image.height) and not upright
        ):
            warn(f"{stated}; the boxes are taken as pixels of the image as it is now")
            return boxes
        warn(f"{stated}; the boxes are scaled to fit")
    return _scaled(boxes, image.width / width, image.height / height)


def fit_label(entry: Entry, image: Image | None, orientation: int, problems: Problems) -> Label | None:
    """Return the entry's label with its boxes upright, scaled to the image, inside it, and of some area.

    Raises `NoUsableBoxError` if it has boxes and none is left.
    """
    label = entry.label
    if label is None or not label.boxes:
        return label
    where = entry.source if entry.one_image_file else f"{entry.source}: {entry.name}"
    boxes = label.boxes
    width, height = float("inf"), float("inf")
    if image:
        width, height = image.width, image.height
        boxes = _in_pixels_of(
            image, orientation, entry, boxes, lambda text: problems.warnings.append(f"{where}: {text}")
        )
    kept = []
    for box in boxes:
        if not (cut := _cut(box, width, height)):
            problems.warnings.append(f"{where}: a box of {box.name!r} has no area inside the image, and is left out")
            continue
        if max(abs(before - after) for before, after in zip(box.corners, cut.corners, strict=True)) > 1:
            problems.warnings.append(f"{where}: a box of {box.name!r} sticks out of the image, and is cut to it")
        kept.append(cut)
    if not kept:
        raise NoUsableBoxError(f"{where}: {NO_USABLE_BOX}, so its label cannot be used")
    return replace(label, tags=frozenset(box.name for box in kept), boxes=tuple(kept))
