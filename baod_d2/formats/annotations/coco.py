"""COCO detection JSON."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Any

from ..documents import interpreting
from ..limits import MAX_IMAGES, require_at_most
from ..listing import some_of
from ..records import (
    BY_MODEL,
    FILLED_IN,
    SCORED,
    Box,
    Entry,
    Label,
    Problems,
    clean_name,
    folded,
    mark_of,
    number,
    with_score,
)
from .geometry import NO_USABLE_BOX, around_points, around_rotated, scale_if_in_fractions
from .repeats import with_parts_joined, without_repeats
from .voc import stated_as_model_labelled, stated_size

Json = dict[str, Any]
# Without a box, these categories mark a frame that holds nothing.
_EMPTY = ("empty", "blank", "nothing", "none", "background", "false trigger")
# By these fields of its images COCO Camera Traps is known, where an annotation without a box is a tag.
_CAMERA_TRAP_FIELDS = {"location", "seq_id"}
_NAME_FIELDS = ("file_name", "filename", "coco_url", "path", "url")
_CORNERS_MODE = 0  # Detectron2's BoxMode.XYXY_ABS.


def is_coco(document: Any) -> bool:
    return isinstance(document, dict) and "images" in document


def is_coco_results(document: Any) -> bool:
    return isinstance(document, list) and any(isinstance(row, dict) and "image_id" in row for row in document[:1])


def _around_mask(name: str, mask: Json) -> Box:
    from pycocotools import mask as masks

    height, width = map(int, mask["size"])
    if min(height, width) < 1:
        raise ValueError("a mask has no size")
    encoded = {"size": [height, width], "counts": mask["counts"]}
    if not isinstance(mask["counts"], str):
        encoded = masks.frPyObjects(encoded, height, width)
    x, y, width, height = masks.toBbox(encoded).tolist()
    return Box(name, x, y, x + width, y + height)


def _box(annotation: Json, name: str) -> Box | None:
    """`None` for an annotation that has only keypoints."""
    bbox, outline = annotation.get("bbox") or (), annotation.get("segmentation")
    if outline and not (len(bbox) == 4 and all(bbox[2:])):
        if isinstance(outline, dict):
            return _around_mask(name, outline)
        values = list(itertools.chain(*outline)) if isinstance(outline[0], list) else outline
        return around_points(name, zip(values[::2], values[1::2], strict=True))
    if not bbox and annotation.get("keypoints"):
        return None
    if len(annotation["bbox"] or ()) != 4:
        raise ValueError("bbox is not [x, y, width, height]")
    x, y, width, height = (number(value, "a bbox value") for value in bbox)
    if annotation.get("bbox_mode") == _CORNERS_MODE:
        width, height = width - x, height - y
    # CVAT stores a turned box as it was before the turn.
    attributes = annotation.get("attributes")
    degrees = number(attributes.get("rotation") or 0, "rotation") if isinstance(attributes, dict) else 0
    box = Box(name, 0, 0, 0, 0).moved(x, y, x + width, y + height)
    return around_rotated(box, degrees, (x + width / 2, y + height / 2))


def _is_set(annotation: Json, flag: str) -> bool:
    return annotation.get(flag) in (1, "1", "true", "True")


def _score_of(annotation: Json) -> object:
    score = annotation.get("score")
    return annotation.get("confidence") if score is None else score


def _with_flags(box: Box, annotation: Json) -> Box:
    attributes, score = annotation.get("attributes"), _score_of(annotation)
    by_model = isinstance(attributes, dict) and attributes.get(BY_MODEL) is True
    crowd = _is_set(annotation, "iscrowd") or _is_set(annotation, "ignore")
    difficult = _is_set(annotation, "difficult")
    if crowd or difficult or by_model:
        box = replace(box, difficult=difficult, crowd=crowd, by_model=by_model)
    return box if score is None else with_score(box, score)


def _id_text(value: object) -> str:
    """Return an id as text: exporters quote ids in one list and not in another, and pandas makes them floats."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


@dataclass
class _Listed:
    """One row of `images`, with what the annotations say of it. A shape is `None` if it has only keypoints."""

    entry: Entry
    shapes: list[Box | None] = field(default_factory=list)
    tags: set[str] = field(default_factory=set)


class _Reading:
    """The images and categories of a document by their ids, which are refused only where they leave a doubt."""

    def __init__(self, document: Json, source: str) -> None:
        self.images: list[_Listed] = []
        self._by_id: dict[str, dict[str, _Listed]] = {}
        self._names: dict[str, set[str]] = {}
        self._takes_tags = any(_CAMERA_TRAP_FIELDS & row.keys() for row in document["images"][:1])
        for row in document["images"]:
            name = str(next((row[key] for key in _NAME_FIELDS if row.get(key)), None) or row["file_name"])
            listed = _Listed(Entry(source, name, None, stated_size(row.get("width"), row.get("height"))))
            listed.entry.model_labelled = stated_as_model_labelled(row.get("source"))
            # Where an image has no id, annotations give its name.
            ids = [name, PurePosixPath(name).stem] if row.get("id") is None else [_id_text(row["id"])]
            if name not in self._by_id.get(ids[0], ()):
                self.images.append(listed)
                for one in ids:
                    self._by_id.setdefault(one, {})[name] = listed
        for row in document.get("categories", ()):
            name = clean_name("" if row["name"] is None else str(row["name"]))
            self._names.setdefault(_id_text(row.get("id", name)), set()).add(name)

    def _image(self, annotation: Json) -> _Listed:
        image_id = _id_text(annotation["image_id"])
        if not (by_name := self._by_id.get(image_id)):
            raise ValueError(f"image_id {image_id} is not among the images")
        if len(by_name) > 1:
            raise ValueError(f"the images {some_of(list(by_name))} share one id, {image_id}")
        return next(iter(by_name.values()))

    def _class(self, annotation: Json) -> str:
        has_choice = "category_id" in annotation or len(self._names) != 1
        category = _id_text(annotation["category_id"]) if has_choice else next(iter(self._names))
        names = sorted(filter(None, self._names.get(category, ())))
        if not names:
            raise ValueError(f"category_id {category} is not among the named categories")
        if names[1:] and len(set(map(folded, names))) > 1:
            raise ValueError(f"the categories {some_of(names)} share one id, {category}")
        return names[0]

    def add(self, annotation: Json) -> None:
        listed, name = self._image(annotation), self._class(annotation)
        entry = listed.entry
        has_shape = any(annotation.get("bbox") or ()) or annotation.get("segmentation") or annotation.get("keypoints")
        if not has_shape and (folded(name) in _EMPTY or mark_of(name)):
            entry.confirmed = True
        elif not has_shape and self._takes_tags and not annotation.get("bbox"):
            listed.tags.add(name)
            if _is_set(annotation, "sequence_level_annotation"):
                entry.withheld = "its class is that of its whole sequence, and may be absent from this frame"
        else:
            box = _box(annotation, name)
            listed.shapes.append(box and _with_flags(box, annotation))
        scored = None if _score_of(annotation) is None else SCORED
        entry.model_labelled = entry.model_labelled or scored or stated_as_model_labelled(annotation.get("source"))
        entry.annotator = str(annotation.get("annotator") or "") or entry.annotator


def _set_labels(images: list[_Listed], problems: Problems) -> None:
    # Where empty images are marked as such, an image without annotations is one that nobody has looked at.
    marks_empty = any(listed.entry.confirmed for listed in images)
    for listed in images:
        entry, boxed = listed.entry, Label.boxed(filter(None, listed.shapes))
        if listed.tags - boxed.tags:
            entry.label = Label(boxed.tags | listed.tags)
            if boxed.boxes:
                problems.warnings.append(
                    f"{entry.source}: {entry.name} has a class without a box, so it is only tagged"
                )
        elif listed.shapes or entry.confirmed or not marks_empty:
            entry.label = boxed
        if None in listed.shapes:
            problems.warnings.append(f"{entry.source}: {entry.name} has keypoints without a box, which are left out")
            entry.withheld = entry.withheld if boxed.boxes else NO_USABLE_BOX
    scale_if_in_fractions(listed.entry for listed in images)
    # Where a model made every box, it is also the model that found nothing in the other images.
    signs = [listed.entry.model_labelled for listed in images if listed.shapes]
    if signs and all(signs) and FILLED_IN not in signs:
        for listed in images:
            listed.entry.model_labelled = listed.entry.model_labelled or signs[0]


def read_coco(document: Json, source: str, problems: Problems) -> list[Entry]:
    """Return an entry for each image of a parsed COCO file."""
    with interpreting(source):
        require_at_most(source, len(document["images"]), MAX_IMAGES, "images")
        reading, ignored = _Reading(document, source), 0
        for position, annotation in enumerate(document.get("annotations", ()), 1):
            with problems.collecting(), interpreting(f"{source}: annotation {position}"):
                reading.add(annotation)
                ignored += _is_set(annotation, "ignore") and not _is_set(annotation, "iscrowd")
    if ignored:
        problems.warnings.append(f"{source}: {ignored:,} boxes marked `ignore` count as neither objects nor background")
    # An image list, such as COCO's test-dev, has no "annotations": its images are unknown, not empty.
    if "annotations" in document:
        _set_labels(reading.images, problems)
    entries = [listed.entry for listed in reading.images]
    if isinstance(document.get("info"), dict) and document["info"].get("contributor") == "Label Studio":
        # It lists an image once for each annotator.
        entries = without_repeats(entries, lambda entry: entry.name, problems)
        _as_label_studio_means(entries, source, problems)
        return entries
    return without_repeats(with_parts_joined(entries), lambda entry: entry.name, problems)


def _as_label_studio_means(entries: list[Entry], source: str, problems: Problems) -> None:
    """It states the size of the stored pixels with boxes on the upright picture, and lists tasks that nobody did."""
    blank = [entry for entry in entries if entry.label and not entry.label.boxes and not entry.withheld]
    for entry in entries:
        entry.upright = True
    for entry in blank:
        entry.label = None
    if blank:
        problems.warnings.append(
            f"{source}: {len(blank)} images have no box, and count as not annotated: Label Studio's COCO export writes "
            "empty images and unfinished tasks alike. Its JSON export tells them apart"
        )
