"""One PASCAL VOC annotation file, as the devkit or an annotation tool writes it."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

from ..documents import add_fields, interpreting, write_xml
from ..records import (
    BY_MODEL,
    FILLED_IN,
    SCORE_DIGITS,
    SCORED,
    Box,
    Entry,
    Image,
    Label,
    Problems,
    clean_name,
    number,
    with_score,
)
from .copy_names import key_in_name
from .geometry import NO_USABLE_BOX, around_points, around_rotated

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_SCORES = ("score", "confidence", "conf", "probability", "bndbox/score", "bndbox/confidence")
# How BAOD's exports begin their note of a source that is a model.
_MODEL_LABELLED = "model-labelled"


def stated_as_model_labelled(source: object) -> str | None:
    """Return what shows that a model made a label, if BAOD's note of its source says so."""
    if source == FILLED_IN:
        return FILLED_IN
    return f"its source is stated as {source!r}" if str(source).startswith(_MODEL_LABELLED) else None


def _is_set(element: Element, flag: str) -> bool:
    return (element.findtext(flag) or "").strip().lower() in ("1", "true", "yes")


def _score_of(element: Element) -> str | None:
    return next(filter(None, ((element.findtext(tag) or "").strip() for tag in _SCORES)), None)


def _outline(element: Element) -> list[tuple[str | None, str | None]]:
    """The points of a polygon or a turned box: <pt><x> as LabelMe's web tool has them, or <x1>, <y1> and so on."""
    parts = [part for tag in ("polygon", "bndbox") for shape in element.findall(tag) for part in shape.iter()]
    xs, ys = ([part.text for part in parts if re.fullmatch(rf"{axis}\d*", part.tag)] for axis in "xy")
    return list(zip(xs, ys, strict=False))


def _box(element: Element, name: str, first_pixel: int) -> Box | None:
    """`None` for a box of no area."""
    if element.find("robndbox") is not None:  # roLabelImg's: a centre, a size, and radians.
        parts = ("cx", "cy", "w", "h", "angle")
        x, y, width, height, angle = (number(element.findtext(f"robndbox/{part}"), f"<{part}>") for part in parts)
        level = Box(name, x - width / 2, y - height / 2, x + width / 2, y + height / 2)
        return around_rotated(level, math.degrees(angle), (x, y))
    if element.find("bndbox/xmin") is None and (points := _outline(element)):
        return around_points(name, points)
    x0, y0, x1, y1 = (number(element.findtext(f"bndbox/{corner}"), f"<{corner}>") for corner in _CORNERS)
    if x0 == x1 or y0 == y1:
        return None
    left, top = (value - first_pixel if value > 0 else value for value in (min(x0, x1), min(y0, y1)))
    by_model = _is_set(element, f"attributes/attribute[name='{BY_MODEL}']/value")
    box = Box(name, left, top, max(x0, x1), max(y0, y1), by_model=by_model)
    # CVAT keeps a box's rotation among its attributes.
    degrees = number(element.findtext("attributes/attribute[name='rotation']/value") or 0, "rotation")
    return around_rotated(box, degrees, ((box.x0 + box.x1) / 2, (box.y0 + box.y1) / 2))


def _is_order_saved_by_labelimg(root: Element) -> bool:
    """LabelImg counts whole pixels from 0. Other programs imitate its files, so only those of an order are sure."""
    return root.findtext("source/database") == "Unknown" and key_in_name(root.findtext("filename") or "") is not None


def read_voc(root: Element, source: str, problems: Problems) -> Entry:
    # Only direct children are objects: a <part> has a name and a <bndbox> too.
    objects = [element for element in root.findall("object") if not _is_set(element, "deleted")]
    stored = (element.findtext(f"bndbox/{corner}") for element in objects for corner in _CORNERS)
    # The devkit counts whole pixels from 1; CVAT writes decimals that count from 0.
    from_labelimg = _is_order_saved_by_labelimg(root)
    first_pixel = 0 if from_labelimg or any("." in (text or "") for text in stored) else 1
    verified, boxes = root.get("verified", "").lower() == "yes", []
    scores = list(map(_score_of, objects))
    for position, (element, score) in enumerate(zip(objects, scores, strict=True), 1):
        with interpreting(f"{source}: object {position}"):
            if not (name := clean_name(element.findtext("name") or "")):
                raise ValueError("has no <name>")
            box = _box(element, name, first_pixel)
        if box and from_labelimg:
            # It saves 1 for a box at the image's edge.
            box = box.moved(0 if box.x0 == 1 else box.x0, 0 if box.y0 == 1 else box.y0, box.x1, box.y1)
        if box and score:
            box = replace(box, by_model=True) if verified else with_score(box, score)
        if box:
            boxes.append(replace(box, difficult=True) if _is_set(element, "difficult") else box)
        else:
            problems.warnings.append(f"{source}: a box of {name!r} has no area, and is left out")
    size = stated_size(root.findtext("size/width"), root.findtext("size/height"))
    entry = Entry(source, (root.findtext("filename") or "").strip(), Label.boxed(boxes), size, one_image_file=True)
    entry.confirmed = verified
    if objects and not boxes:
        entry.withheld = NO_USABLE_BOX
    elif not objects and (_is_set(root, "segmented") or root.find(".//bndbox") is not None):
        entry.withheld = "its objects are masks, or lie outside <object>. Export it as COCO, or as CVAT for images"
    if not entry.confirmed:
        scored = SCORED if any(scores) else None
        entry.model_labelled = stated_as_model_labelled(root.findtext("source/annotation")) or scored
    return entry


def write_voc(
    path: Path, file_name: str, image: Image, boxes: Iterable[Box], source: str = "BAOD", first_pixel: int = 1
) -> None:
    """Whole pixels, counted from 1 as in the devkit or from 0 as in LabelImg. A crowd becomes a difficult object."""
    root = add_fields(Element("annotation"), filename=file_name)
    add_fields(SubElement(root, "source"), annotation=source)
    add_fields(SubElement(root, "size"), width=image.width, height=image.height, depth=3)
    for box in boxes:
        flags = {"pose": "Unspecified", "truncated": 0, "difficult": int(box.difficult or box.crowd)}
        element = add_fields(SubElement(root, "object"), name=box.name, **flags)
        # Readers take equal corners for a box of no area, so the least is two pixels.
        left, top = (
            min(round(box.x0) + first_pixel, image.width - 1),
            min(round(box.y0) + first_pixel, image.height - 1),
        )
        right, bottom = max(round(box.x1), left + 1), max(round(box.y1), top + 1)
        # Decimals tell a reader that they count from 0.
        corners = map(int if first_pixel else float, (left, top, right, bottom))
        add_fields(SubElement(element, "bndbox"), **dict(zip(_CORNERS, corners, strict=True)))
        if box.score is not None:
            add_fields(element, score=round(box.score, SCORE_DIGITS))
        if box.by_model:
            # Where CVAT and Datumaro keep an object's attributes.
            add_fields(SubElement(SubElement(element, "attributes"), "attribute"), name=BY_MODEL, value="True")
    write_xml(path, root)


def stated_size(width: object, height: object) -> tuple[int, int] | None:
    """Tools leave the size out, or write 0, when they have not opened the image."""
    try:
        size = round(number(width, "width")), round(number(height, "height"))
    except ValueError:
        return None
    return size if min(size) > 0 else None
