"""LabelMe's JSON for one image, which AnyLabeling and X-AnyLabeling write too."""

from __future__ import annotations

import math
import re
from dataclasses import replace
from typing import Any

from ..documents import first_bytes, interpreting
from ..records import SCORED, Box, Entry, Label, Problems, clean_name, mark_of, number, with_score
from .geometry import NO_USABLE_BOX, around_ellipse, around_points
from .voc import stated_size

Json = dict[str, Any]
_WITHOUT_AREA = ("point", "points", "line", "linestrip")
_ITS_FIELDS = re.compile(rb'"(?:shapes|imagePath|imageData)"\s*:')


def is_labelme(document: Any) -> bool:
    return isinstance(document, dict) and "shapes" in document


def starts_like_labelme(path: str) -> bool:
    """Spares parsing a large file of another format."""
    return bool(_ITS_FIELDS.search(first_bytes(path, 2**16).replace(b"\0", b"")))


def _box(shape: Json) -> Box:
    """A rectangle has two or four corners, a mask those of its box, a turned box its four as they lie."""
    if not (name := clean_name(str(shape["label"] or ""))):
        raise ValueError("has no label")
    box = around_points(name, shape["points"])
    if shape.get("shape_type") == "circle":
        (x, y), on_rim = ([number(value, "a point") for value in point] for point in shape["points"])
        box = around_ellipse(name, (x, y), (radius := math.dist((x, y), on_rim), radius))
    box = replace(box, difficult=shape.get("difficult") is True)
    return box if shape.get("score") is None else with_score(box, shape["score"])


def read_labelme(document: Json, source: str, problems: Problems) -> Entry:
    boxes: list[Box] = []
    left_out, scored = set(), False
    # Polygons of one group and class are the visible parts of one object.
    parts: dict[tuple[str, str], int] = {}
    with interpreting(source):
        for position, shape in enumerate(document["shapes"], 1):
            with interpreting(f"{source}: shape {position}"):
                scored |= shape.get("score") is not None
                if (kind := shape.get("shape_type") or "polygon") in _WITHOUT_AREA:
                    left_out.add(kind)
                    continue
                box, place = _box(shape), len(boxes)
                if kind == "polygon" and shape.get("group_id") is not None:
                    place = parts.setdefault((box.name, str(shape["group_id"])), place)
                if place == len(boxes):
                    boxes.append(box)
                else:
                    both = (box.corners, boxes[place].corners)
                    whole = around_points(box.name, (point for one in both for point in (one[:2], one[2:])))
                    boxes[place] = box.moved(*whole.corners)
        flags = {clean_name(name) for name, ticked in (document.get("flags") or {}).items() if ticked is True}
        name = str(document.get("imagePath") or "").replace("\\", "/")
    tags = frozenset(flag for flag in flags if not mark_of(flag))
    # X-AnyLabeling keeps a model's scores after a person's review, which only `checked` shows.
    confirmed = document.get("checked") is True or tags != flags
    boxes = [replace(box, score=None) for box in boxes] if confirmed else boxes
    size = stated_size(document.get("imageWidth"), document.get("imageHeight"))
    entry = Entry(source, name, Label(tags) if tags and not boxes else Label.boxed(boxes), size, one_image_file=True)
    entry.confirmed = confirmed
    entry.model_labelled = SCORED if scored and not entry.confirmed else None
    if left_out:
        problems.warnings.append(f"{source}: has shapes without an area ({', '.join(sorted(left_out))}), left out")
        entry.withheld = None if boxes or tags else NO_USABLE_BOX
    return entry
