"""The upright box around each of Label Studio's regions: rectangles, polygons, ellipses and brush strokes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..records import SIZE_UNKNOWN, Box, clean_name, number
from .geometry import around_ellipse, around_points, around_rotated
from .voc import stated_size

Json = dict[str, Any]
_SHAPES = ("rectangle", "polygon", "ellipse", "brush")
_CHANNELS = 4


def _painted_runs(packed: list[int]) -> Iterator[tuple[int, int]]:
    """The first and last pixel of each painted run in a brush's RGBA values.

    The bits hold the number of values, their width, and four widths of a run's length. Each run then has a flag for
    whether one value repeats, a choice among those widths, its length, and its values. Numbers are stored less one.
    """
    bits, place = "".join(f"{byte:08b}" for byte in bytes(packed)), 0

    def take(count: int) -> int:
        nonlocal place
        if (place := place + count) > len(bits):
            raise ValueError("a brush's data ends early")
        return int(bits[place - count : place], 2)

    total, value_bits, start = take(32), take(5) + 1, 0
    length_bits = [take(4) + 1 for _ in range(4)]
    while start < total:
        repeats, length = take(1), take(length_bits[take(2)]) + 1
        for span in [length] if repeats else [1] * length:
            if take(value_bits):
                yield start // _CHANNELS, (start + span - 1) // _CHANNELS
            start += span


def _around_brush(packed: list[int], width: int) -> Box:
    points = []
    for first, last in _painted_runs(packed):
        (top, left), (bottom, right) = divmod(first, width), divmod(last, width)
        points += [(left, top), (right + 1, bottom + 1)] if top == bottom else [(0, top), (width, bottom + 1)]
    return around_points("", points or [(0, 0)])


def _shape(value: Json, size: tuple[int, int]) -> Box:
    def pixels(across: str, down: str) -> tuple[float, float]:
        return number(value[across], across) * size[0] / 100, number(value[down], down) * size[1] / 100

    if "rle" in value:
        if size == SIZE_UNKNOWN:
            raise KeyError("original_width")
        return _around_brush(value["rle"], size[0])
    if "points" in value:
        box = around_points("", value["points"])
        return box.moved(*(percent * side / 100 for percent, side in zip(box.corners, size * 2, strict=True)))
    (x, y), degrees = pixels("x", "y"), number(value.get("rotation") or 0, "rotation")
    if "radiusX" in value:
        return around_ellipse("", (x, y), pixels("radiusX", "radiusY"), degrees)
    width, height = pixels("width", "height")
    return around_rotated(Box("", 0, 0, 0, 0).moved(x, y, x + width, y + height), degrees, (x, y))


def upright_boxes(results: list[Json]) -> tuple[list[Box], tuple[int, int] | None, set[str]]:
    """The boxes, the size that they refer to, and the kinds of result that give none."""
    # With a plain <Rectangle> and the like, the class comes in a second result of the same id.
    classes = {result.get("id"): result["value"]["labels"] for result in results if result["type"] == "labels"}
    regions = [result for result in results if result["type"].removesuffix("labels") in _SHAPES]
    others = {result["type"] for result in results} - {result["type"] for result in regions}
    others -= {"labels"} if regions else set()
    stated = (stated_size(result.get("original_width"), result.get("original_height")) for result in regions)
    size = next(filter(None, stated), SIZE_UNKNOWN)
    boxes = []
    for result in regions:
        box = _shape(result["value"], size)
        if not (names := result["value"].get(result["type"]) or classes.get(result.get("id"))):
            raise ValueError(f"a {result['type'].removesuffix('labels')} has no label")
        boxes += [replace(box, name=clean_name(name)) for name in names]
    return boxes, size if regions else None, others
