"""Between the replies of the page, which are plain JSON values, and the facts of the ledger."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ...budget import Box, Knowledge, Point
from ...budget.actions import task_of
from ...budget.knowledge import Classes, Renaming
from ...budget.origins import marked_like
from ...campaign.store import Store
from ...campaign.submission import facts_of
from ...errors import InputError
from ...formats.records import Image
from .leases import Asked

Reply = Mapping[str, Any]
_FIELDS = {"tag": "tags", "tag_class": "present", "verify": "verdict", "pick": "choice", "click": "points"}
# Boxes are shown in whole pixels.
_PIXELS = 0.51


def lies_as(first: Box, second: Box) -> bool:
    return all(abs(one - other) <= _PIXELS for one, other in zip(first.corners, second.corners, strict=True))


def _within(image: Image, x: float, y: float) -> tuple[float, float]:
    return min(max(x, 0), image.width), min(max(y, 0), image.height)


def read_boxes(given: Iterable[Reply], image: Image, known: Sequence[Box]) -> list[Box]:
    """Cut to the image. One that lies as a known box does is that box, with its flags and its exact corners."""
    boxes, by_place = [], dict[int, list[Box]]()
    for old in known:
        by_place.setdefault(round(old.x0), []).append(old)
    for one in given:
        corners = *_within(image, one["x0"], one["y0"]), *_within(image, one["x1"], one["y1"])
        box = Box(one["name"], *corners).moved(*corners)
        near = (old for step in (0, -1, 1) for old in by_place.get(round(box.x0) + step, ()))
        same = min((old for old in near if lies_as(old, box)), key=lambda old: old.name != box.name, default=None)
        boxes.append(replace(same, name=box.name) if same else box)
    return boxes


def changed_classes(before: Iterable[Box], after: Iterable[Box]) -> Classes:
    return frozenset(box.name for box in set(before) ^ set(after))


def facts_from(store: Store, asked: Asked, reply: Reply, image: Image) -> Knowledge:
    question = asked.shown.question
    field = _FIELDS.get(question.action, "boxes")
    if (said := reply.get(field)) is None:
        raise InputError(f"An answer to {question.action!r} needs `{field}`, or `skip`.")
    if field == "boxes":
        drawn = read_boxes(said, image, asked.known.boxes)
        if unknown := {box.name for box in drawn} - store.spellings.keys():
            raise InputError(f"{min(unknown)!r} is not among the classes.")
        boxes = marked_like(Renaming(store.spellings).of_boxes(drawn), question.suggested)
        # All the image's boxes were on screen, so a change to another class, such as a new one, is meant too.
        classes = question.classes | changed_classes(asked.known.boxes, boxes)
        question, said = replace(question, classes=classes), [box for box in boxes if box.name in classes]
    elif field == "points":
        said = [Point(one["name"], *_within(image, one["x"], one["y"])) for one in said]
    elif field == "choice" and said < 0:
        said = None
    elif said == "class":
        if not reply.get("name"):
            raise InputError('The verdict "class" needs the `name` of the right one.')
        said = "class", reply["name"]
    return facts_of(store, question, said, image)


def box_fields(box: Box, score: float | None = None) -> dict[str, Any]:
    return {"name": box.name, "x0": box.x0, "y0": box.y0, "x1": box.x1, "y1": box.y1, "score": score}


def point_fields(points: Iterable[Point]) -> list[dict[str, Any]]:
    return [{"name": point.name, "x": point.x, "y": point.y} for point in points]


def reply_from(asked: Asked, facts: Knowledge) -> dict[str, Any]:
    """The reply that gave these facts."""
    question = asked.shown.question
    if not facts:
        return {"skip": True}
    if task_of(question.action) == "box":
        untouched = (box for box in asked.known.boxes if box.name not in facts.boxed)
        return {"boxes": [box_fields(box) for box in (*untouched, *facts.boxes)]}
    match question.action:
        case "tag":
            return {"tags": sorted(facts.present)}
        case "tag_class":
            return {"present": bool(facts.present)}
        case "click":
            return {"points": point_fields(facts.points)}
        case "pick":
            return {"choice": question.suggested.index(facts.boxes[0]) if facts.boxes else -1}
    if facts.boxes and facts.rejected:
        return {"verdict": "class", "name": facts.boxes[0].name}
    return {"verdict": "yes" if facts.boxes else "no" if facts.rejected else "loose"}
