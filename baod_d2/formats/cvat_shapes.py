"""The upright box around each kind of shape that CVAT draws."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from xml.etree.ElementTree import Element

from .geometry import around_rotated
from .records import Box, number

Corners = tuple[float, float, float, float]
BOX_CORNERS = ("xtl", "ytl", "xbr", "ybr")


def _numbers(shape: Element, *attributes: str) -> list[float]:
    return [number(shape.get(attribute), attribute) for attribute in attributes]


def _around(xs: Sequence[float], ys: Sequence[float]) -> Corners | None:
    return (min(xs), min(ys), max(xs), max(ys)) if xs else None


def _rectangle(shape: Element) -> Corners:
    x0, y0, x1, y1 = _numbers(shape, *BOX_CORNERS)
    degrees, centre = number(shape.get("rotation", 0), "rotation"), ((x0 + x1) / 2, (y0 + y1) / 2)
    return around_rotated(Box("", x0, y0, x1, y1), degrees, centre).corners


def _ellipse(shape: Element) -> Corners:
    x, y, across, down = _numbers(shape, "cx", "cy", "rx", "ry")
    angle = math.radians(number(shape.get("rotation", 0), "rotation"))
    half_width = math.hypot(across * math.cos(angle), down * math.sin(angle))
    half_height = math.hypot(across * math.sin(angle), down * math.cos(angle))
    return x - half_width, y - half_height, x + half_width, y + half_height


def _mask(shape: Element) -> Corners:
    # CVAT stores a mask cropped to its pixels, so the runs need no decoding.
    left, top, width, height = _numbers(shape, "left", "top", "width", "height")
    return left, top, left + width, top + height


def _cuboid(shape: Element) -> Corners | None:
    vertices = [f"{corner}{face}" for corner in ("tl", "bl", "tr", "br") for face in (1, 2)]
    return _around(*(_numbers(shape, *(axis + vertex for vertex in vertices)) for axis in "xy"))


def _vertices(*shapes: Element) -> Corners | None:
    pairs = [pair.partition(",") for shape in shapes for pair in shape.attrib["points"].split(";")]
    return _around([number(x, "a point's x") for x, _, _ in pairs], [number(y, "a point's y") for _, _, y in pairs])


def _skeleton(shape: Element) -> Corners | None:
    return _vertices(*(joint for joint in shape.findall("points") if joint.get("outside") != "1"))


_CORNERS_OF: dict[str, Callable[[Element], Corners | None]] = {
    "box": _rectangle,
    "ellipse": _ellipse,
    "mask": _mask,
    "cuboid": _cuboid,
    "polygon": _vertices,
    "polyline": _vertices,
    "points": _vertices,
    "skeleton": _skeleton,
}


def upright_box(shape: Element, name: str) -> Box | None:
    """`None` for a shape without an extent, such as a single point, and for a kind that is not known."""
    corners = _CORNERS_OF[shape.tag](shape) if shape.tag in _CORNERS_OF else None
    if corners is None or corners[0] == corners[2] or corners[1] == corners[3]:
        return None
    return Box(name, 0, 0, 0, 0).moved(*corners)
