"""COCO detection JSON."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from ..documents import interpreting
from ..limits import MAX_IMAGES, require_at_most
from ..records import BY_MODEL, SCORED, Box, Entry, Image, Label, Problems, clean_name, number, readable
from .geometry import NO_USABLE_BOX, around_points, around_rotated
from .repeats import without_repeats
from .voc import stated_as_model_labelled, stated_size

Json = dict[str, Any]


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
    # CVAT stores a turned box as it was before the turn.
    attributes = annotation.get("attributes")
    degrees = number(attributes.get("rotation") or 0, "rotation") if isinstance(attributes, dict) else 0
    by_model = isinstance(attributes, dict) and attributes.get(BY_MODEL) is True
    box = Box(name, 0, 0, 0, 0, by_model=by_model).moved(x, y, x + width, y + height)
    return around_rotated(box, degrees, (x + width / 2, y + height / 2))


def _model_sign(annotation: Json) -> str | None:
    scored = any(annotation.get(field) is not None for field in ("score", "confidence"))
    return SCORED if scored else stated_as_model_labelled(annotation.get("source"))


def read_coco(document: Json, source: str, problems: Problems) -> list[Entry]:
    with interpreting(source):
        require_at_most(source, len(document["images"]), MAX_IMAGES, "images")
        # Ids are compared as text: some exporters quote them in one list and not in another.
        names = {
            str(row["id"]): clean_name("" if row["name"] is None else str(row["name"]))
            for row in document.get("categories", ())
        }
        entries = {
            str(row["id"]): Entry(source, str(row["file_name"]), None, stated_size(row.get("width"), row.get("height")))
            for row in document["images"]
        }
        if len(entries) < len(document["images"]):
            raise ValueError("two images share one id")
        shapes: dict[str, list[Box | None]] = {image_id: [] for image_id in entries}
        for position, annotation in enumerate(document.get("annotations", ()), 1):
            with problems.collecting(), interpreting(f"{source}: annotation {position}"):
                image_id, category = str(annotation["image_id"]), str(annotation["category_id"])
                if image_id not in entries:
                    raise ValueError(f"image_id {image_id} is not among the images")
                if not names.get(category):
                    raise ValueError(f"category_id {category} is not among the named categories")
                box, entry = _box(annotation, names[category]), entries[image_id]
                crowd, difficult = (annotation.get(flag) in (1, "1") for flag in ("iscrowd", "difficult"))
                shapes[image_id].append(
                    replace(box, difficult=difficult, crowd=crowd) if box and (crowd or difficult) else box
                )
                entry.model_labelled = entry.model_labelled or _model_sign(annotation)
                entry.annotator = str(annotation.get("annotator") or "") or entry.annotator
    # An image list, such as COCO's test-dev, has no "annotations": its images are unknown, not empty.
    for image_id, entry in entries.items() if "annotations" in document else ():
        entry.label = Label.boxed(filter(None, shapes[image_id]))
        if None in shapes[image_id]:
            problems.warnings.append(f"{source}: {entry.name} has keypoints without a box, which are left out")
            entry.withheld = None if entry.label.boxes else NO_USABLE_BOX
    # Where a model made every box, it is also the model that found nothing in the other images.
    signs = [entry.model_labelled for image_id, entry in entries.items() if shapes[image_id]]
    for entry in entries.values() if signs and all(signs) else ():
        entry.model_labelled = entry.model_labelled or signs[0]
    # Label Studio lists an image once for each annotator.
    listed = without_repeats(entries.values(), lambda entry: entry.name, problems)
    if isinstance(document.get("info"), dict) and document["info"].get("contributor") == "Label Studio":
        _as_label_studio_means(listed, source, problems)
    return listed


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


def coco_document(
    classes: Sequence[str], images: Iterable[tuple[str, Image, Iterable[tuple[Box, dict[str, Any]]]]]
) -> dict[str, Any]:
    """From each image's file name, record, and boxes with any further fields, such as a score."""
    numbers = {name: number for number, name in enumerate(classes, 1)}
    listed: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for image_id, (file_name, image, boxes) in enumerate(images, 1):
        listed.append({"id": image_id, "file_name": readable(file_name), "width": image.width, "height": image.height})
        for box, more in boxes:
            x, y, width, height = (round(value, 2) for value in (box.x0, box.y0, box.x1 - box.x0, box.y1 - box.y0))
            place = {"bbox": [x, y, width, height], "area": round(width * height, 2), "segmentation": []}
            kind = {"category_id": numbers[box.name], "iscrowd": int(box.crowd), "difficult": int(box.difficult)}
            annotations.append({"id": len(annotations) + 1, "image_id": image_id, **kind, **place, **more})
    categories = [{"id": number, "name": name, "supercategory": ""} for name, number in numbers.items()]
    return {"info": {}, "licenses": [], "images": listed, "annotations": annotations, "categories": categories}
