"""One PASCAL VOC annotation file, as the devkit or an annotation tool writes it."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

from .documents import add_fields, interpreting, write_xml
from .records import Box, Entry, Image, Label, Problems, clean_name, number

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
    size = stated_size(root.findtext("size/width"), root.findtext("size/height"))
    return Entry(
        source, name, Label.boxed(boxes), size, one_image_file=True, confirmed=root.get("verified", "").lower() == "yes"
    )


def write_voc(path: Path, file_name: str, image: Image, boxes: Iterable[Box], source: str = "BAOD") -> None:
    """Whole pixels counted from 1, as the devkit and LabelImg have them. A crowd becomes a difficult object."""
    root = add_fields(Element("annotation"), filename=file_name)
    add_fields(SubElement(root, "source"), annotation=source)
    add_fields(SubElement(root, "size"), width=image.width, height=image.height, depth=3)
    for box in boxes:
        flags = {"pose": "Unspecified", "truncated": 0, "difficult": int(box.difficult or box.crowd)}
        element = add_fields(SubElement(root, "object"), name=box.name, **flags)
        # Readers take equal corners for a box of no area, so the least is two pixels.
        left, top = min(round(box.x0) + 1, image.width - 1), min(round(box.y0) + 1, image.height - 1)
        right, bottom = max(round(box.x1), left + 1), max(round(box.y1), top + 1)
        add_fields(SubElement(element, "bndbox"), xmin=left, ymin=top, xmax=right, ymax=bottom)
    write_xml(path, root)


def stated_size(width: object, height: object) -> tuple[int, int] | None:
    """Tools leave the size out, or write 0, when they have not opened the image."""
    try:
        size = round(number(width, "width")), round(number(height, "height"))
    except ValueError:
        return None
    return size if min(size) > 0 else None
