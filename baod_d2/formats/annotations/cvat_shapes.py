"""The upright box around each kind of shape that CVAT draws."""

from __future__ import annotations

from collections.abc import Callable
from xml.etree.ElementTree import Element

from ..records import Box, number
from .geometry import around_ellipse, around_points, around_rotated

BOX_CORNERS = ("xtl", "ytl", "xbr", "ybr")


def _numbers(shape: Element, *attributes: str) -> list[float]:
    return [number(shape.get(attribute), attribute) for attribute in attributes]


def _degrees(shape: Element) -> float:
    return number(shape.get("rotation", 0), "rotation")


def _points(shape: Element) -> list[tuple[str, ...]]:
    return [pair.partition(",")[::2] for pair in shape.attrib["points"].split(";")]


def _rectangle(shape: Element, name: str) -> Box:
    x0, y0, x1, y1 = _numbers(shape, *BOX_CORNERS)
    return around_rotated(around_points(name, [(x0, y0), (x1, y1)]), _degrees(shape), ((x0 + x1) / 2, (y0 + y1) / 2))


def _ellipse(shape: Element, name: str) -> Box:
    x, y, across, down = _numbers(shape, "cx", "cy", "rx", "ry")
    return around_ellipse(name, (x, y), (across, down), _degrees(shape))


def _mask(shape: Element, name: str) -> Box:
    # CVAT stores a mask cropped to its pixels, so the runs need no decoding.
    left, top, width, height = _numbers(shape, "left", "top", "width", "height")
    return around_points(name, [(left, top), (left + width, top + height)])


def _cuboid(shape: Element, name: str) -> Box:
    vertices = (f"{corner}{face}" for corner in ("tl", "bl", "tr", "br") for face in (1, 2))
    return around_points(name, (_numbers(shape, f"x{vertex}", f"y{vertex}") for vertex in vertices))


def _outline(shape: Element, name: str) -> Box:
    return around_points(name, _points(shape))


def _skeleton(shape: Element, name: str) -> Box | None:
    visible = [point for joint in shape.findall("points") if joint.get("outside") != "1" for point in _points(joint)]
    return around_points(name, visible) if visible else None


_BOX_AROUND: dict[str, Callable[[Element, str], Box | None]] = {
    "box": _rectangle,
    "ellipse": _ellipse,
    "mask": _mask,
    "cuboid": _cuboid,
    "polygon": _outline,
    "skeleton": _skeleton,
}


def upright_box(shape: Element, name: str) -> Box | None:
    """`None` for a shape without an extent, and for lines and points, which do not outline an object."""
    box = _BOX_AROUND[shape.tag](shape, name) if shape.tag in _BOX_AROUND else None
    return box if box and box.x0 < box.x1 and box.y0 < box.y1 else None
