"""COCO detection JSON."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from .documents import interpreting
from .limits import MAX_IMAGES, require_at_most
from .records import Box, Entry, Image, Label, Problems, clean_name, number
from .voc import stated_size


def is_coco(document: Any) -> bool:
    return isinstance(document, dict) and "images" in document


def read_coco(document: dict[str, Any], source: str, problems: Problems) -> list[Entry]:
    with interpreting(source):
        require_at_most(source, len(document["images"]), MAX_IMAGES, "images")
        # Ids are compared as text: some exporters quote them in one list and not in another.
        names = {
            str(row["id"]): clean_name("" if row["name"] is None else str(row["name"]))
            for row in document.get("categories", ())
        }
        boxes: dict[str, list[Box]] = {str(image["id"]): [] for image in document["images"]}
        if len(boxes) < len(document["images"]):
            raise ValueError("two images share one id")
        for position, annotation in enumerate(document.get("annotations", ()), 1):
            with problems.collecting(), interpreting(f"{source}: annotation {position}"):
                image_id, category = str(annotation["image_id"]), str(annotation["category_id"])
                if image_id not in boxes:
                    raise ValueError(f"image_id {image_id} is not among the images")
                if not names.get(category):
                    raise ValueError(f"category_id {category} is not among the named categories")
                if len(annotation["bbox"]) != 4:
                    raise ValueError("bbox is not [x, y, width, height]")
                x, y, width, height = (number(value, "a bbox value") for value in annotation["bbox"])
                crowd, difficult = (annotation.get(flag) in (1, "1") for flag in ("iscrowd", "difficult"))
                box = Box(names[category], 0, 0, 0, 0, difficult, crowd)
                boxes[image_id].append(box.moved(x, y, x + width, y + height))
        # An image list, such as COCO's test-dev, has no "annotations": its images are unknown, not empty.
        annotated = "annotations" in document
        return [
            Entry(
                source,
                str(image["file_name"]),
                Label.boxed(boxes[str(image["id"])]) if annotated else None,
                stated_size(image.get("width"), image.get("height")),
            )
            for image in document["images"]
        ]


def coco_document(
    classes: Sequence[str], images: Iterable[tuple[str, Image, Iterable[tuple[Box, dict[str, Any]]]]]
) -> dict[str, Any]:
    """From each image's file name, record, and boxes with any further fields, such as a score."""
    numbers = {name: number for number, name in enumerate(classes, 1)}
    listed: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for image_id, (file_name, image, boxes) in enumerate(images, 1):
        listed.append({"id": image_id, "file_name": file_name, "width": image.width, "height": image.height})
        for box, more in boxes:
            x, y, width, height = (round(value, 2) for value in (box.x0, box.y0, box.x1 - box.x0, box.y1 - box.y0))
            place = {"bbox": [x, y, width, height], "area": round(width * height, 2), "segmentation": []}
            kind = {"category_id": numbers[box.name], "iscrowd": int(box.crowd), "difficult": int(box.difficult)}
            annotations.append({"id": len(annotations) + 1, "image_id": image_id, **kind, **place, **more})
    categories = [{"id": number, "name": name, "supercategory": ""} for name, number in numbers.items()]
    return {"info": {}, "licenses": [], "images": listed, "annotations": annotations, "categories": categories}
