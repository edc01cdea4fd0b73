"""`partly_known.json`: the answers that an export's boxes and tags cannot hold, and their way back into a campaign."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ..annotators.files.matching import Matcher
from ..budget import Knowledge, Point
from ..budget.knowledge import Renaming
from ..budget.questions import Answer
from ..errors import InputError
from ..files import require_version, write_text
from ..formats.annotations.own_exports import PARTLY_KNOWN
from ..formats.annotations.scanning import absolute
from ..formats.documents import first_bytes, interpreting, parse_json
from ..formats.limits import MAX_IMAGES, require_at_most
from ..formats.records import BY_MODEL, Box, Entry, Image, Problems, clean_name, number
from .answering import accept
from .store import Store

FORMAT_VERSION = 1
TRAIN = "train"
# The ledger's action for these answers, whose questions another campaign asked.
_IMPORTED = "imported"
_LISTS_OF_BOXES = ("boxes", "rejected", "loose")
_SETS_OF_CLASSES = ("present", "searched", "boxed", "clicked")

PartlyKnown = tuple[Entry, Knowledge]


def _box_fields(box: Box) -> dict[str, Any]:
    flags = {"difficult": box.difficult, "crowd": box.crowd, BY_MODEL: box.by_model}
    fields = {"class": box.name, "corners": box.corners} | ({} if box.score is None else {"score": box.score})
    return fields | {name: True for name, is_set in flags.items() if is_set}


def _fields(file_name: str, image: Image, split: str, known: Knowledge) -> dict[str, Any]:
    return {
        "image": file_name,
        "key": image.key,
        "split": split,
        "width": image.width,
        "height": image.height,
        "points": [{"class": point.name, "x": point.x, "y": point.y} for point in known.points],
        **{name: list(map(_box_fields, getattr(known, name))) for name in _LISTS_OF_BOXES},
        **{name: sorted(getattr(known, name)) for name in _SETS_OF_CLASSES},
    }


def write_partly_known(path: Path, images: Iterable[tuple[Image, str, Knowledge]], names: Mapping[str, str]) -> None:
    """Write each image's split and what is known of it, under the name that `names` has for its key."""
    rows = [_fields(names[image.key], image, split, known) for image, split, known in images]
    write_text(path, json.dumps({"version": FORMAT_VERSION, PARTLY_KNOWN: rows}))


def is_partly_known_file(location: str) -> bool:
    path = absolute(location)
    return path.suffix == ".json" and path.is_file() and f'"{PARTLY_KNOWN}":'.encode() in first_bytes(str(path), 100)


def _box(fields: dict[str, Any]) -> Box:
    x0, y0, x1, y1 = (number(value, "a corner") for value in fields["corners"])
    difficult, crowd, by_model = (fields.get(name) is True for name in ("difficult", "crowd", BY_MODEL))
    score = number(fields["score"], "a score") if "score" in fields else None
    return Box(clean_name(fields["class"]), x0, y0, x1, y1, difficult, crowd, by_model, score)


def _facts(row: dict[str, Any]) -> Knowledge:
    boxes, rejected, loose = (tuple(map(_box, row[name])) for name in _LISTS_OF_BOXES)
    points = (Point(clean_name(one["class"]), number(one["x"], "x"), number(one["y"], "y")) for one in row["points"])
    present, searched, boxed, clicked = (frozenset(map(clean_name, row[name])) for name in _SETS_OF_CLASSES)
    return Knowledge(boxes, tuple(points), rejected, present, searched, boxed, clicked, loose)


def read_partly_known(location: str, problems: Problems) -> list[PartlyKnown]:
    path, found = absolute(location), []
    document = parse_json(source := str(path))
    with interpreting(source):
        require_version(path, document["version"], FORMAT_VERSION)
        require_at_most(source, len(rows := document[PARTLY_KNOWN]), MAX_IMAGES, "images")
        for row in (row for row in rows if row["split"] == TRAIN):
            name, size = str(row["image"]), (int(row["width"]), int(row["height"]))
            beside = os.path.join(path.parent, name)
            entry = Entry(source, name, None, size, beside if os.path.isfile(beside) else None, row["key"])
            found.append((entry, _facts(row)))
    if held_out := len(rows) - len(found):
        problems.warnings.append(f"{source}: {held_out} evaluation images are left out, so that nothing trains on them")
    return found


def _require_inside(entry: Entry, facts: Knowledge, image: Image) -> None:
    boxes = [box.corners for name in _LISTS_OF_BOXES for box in getattr(facts, name)]
    if entry.size != (image.width, image.height) or not (
        all(0 <= x0 < x1 <= image.width and 0 <= y0 < y1 <= image.height for x0, y0, x1, y1 in boxes)
        and all(0 <= point.x <= image.width and 0 <= point.y <= image.height for point in facts.points)
    ):
        raise InputError(
            f"{entry.source}: what it says of {entry.name} does not fit {image.path}, of {image.width} x "
            f"{image.height} pixels. Give the original image, or export the labels again."
        )


def take_in_partly_known(store: Store, matcher: Matcher, found: Iterable[PartlyKnown]) -> int:
    """Returns for how many images it was news. The caller holds the transaction."""
    ledger, count = store.ledger, 0
    for entry, facts in found:
        image = matcher.image(entry)
        _require_inside(entry, facts, image)
        names = facts.searched.union(box.name for box in (*facts.rejected, *facts.loose))
        facts = Renaming({name: now for name in sorted(names) if (now := matcher.class_of(name, entry.source))})(facts)
        history = ledger.history(image.key)
        # A state that the image has been in must not undo what was answered since.
        if facts and facts not in (*history.states(), *(answer.facts for answer in history.answers)):
            accept(ledger, Answer(image.key, _IMPORTED, facts, source=entry.source, seen=history.version), history)
            count += 1
    return count
