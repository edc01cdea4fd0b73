"""One PASCAL VOC annotation file, as the devkit or an annotation tool writes it."""

from __future__ import annotations

from xml.etree.ElementTree import Element

from .documents import interpreting
from .records import Box, Entry, Label, Problems, clean_name, number

_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def read_voc(root: Element, source: str, problems: Problems) -> Entry:
    # Only direct children are objects: a <part> has a name and a <bndbox> too.
    objects = root.findall("object")
    stored = [[element.findtext(f"bndbox/{corner}") for corner in _CORNERS] for element in objects]
    # The devkit and LabelImg count whole pixels from 1; CVAT writes decimals that count from 0.
    first_pixel = 0 if any("." in (text or "") for corners in stored for text in corners) else 1
    boxes = []
    for position, (element, corners) in enumerate(zip(objects, stored, strict=True), 1):
        with interpreting(f"{source}: object {position}"):
            name = clean_name(element.findtext("name") or "")
            if not name:
                raise ValueError("has no <name>")
            x0, y0, x1, y1 = (number(text, f"<{corner}>") for text, corner in zip(corners, _CORNERS, strict=True))
        if x0 == x1 or y0 == y1:
            problems.warnings.append(f"{source}: a box of {name!r} has no area, and is left out")
            continue
        left, top = (value - first_pixel if value > 0 else value for value in (min(x0, x1), min(y0, y1)))
        difficult = (element.findtext("difficult") or "").strip().lower() in ("1", "true", "yes")
        boxes.append(Box(name, left, top, max(x0, x1), max(y0, y1), difficult))
    name = (root.findtext("filename") or "").strip()
    return Entry(
        source, name, Label.boxed(boxes), stated_size(root.findtext("size/width"), root.findtext("size/height"))
    )


def stated_size(width: object, height: object) -> tuple[int, int] | None:
    """Tools leave the size out, or write 0, when they have not opened the image."""
    try:
        size = round(number(width, "width")), round(number(height, "height"))
    except ValueError:
        return None
    return size if min(size) > 0 else None
