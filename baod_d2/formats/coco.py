"""COCO detection JSON."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .documents import interpreting
from .image_index import ANNOTATION_FOLDERS, FileIndex, walk
from .images import SUFFIXES
from .limits import MAX_IMAGES, require_at_most
from .records import Box, Entry, Label, Problems, clean_name, number
from .voc import stated_size


def is_coco(document: Any) -> bool:
    return isinstance(document, dict) and "images" in document


def read_coco(document: dict[str, Any], source: str, problems: Problems) -> list[Entry]:
    with interpreting(source):
        require_at_most(source, len(document["images"]), MAX_IMAGES, "images")
        # Ids are compared as text: some exporters quote them in one list and not in another.
        names = {str(row["id"]): clean_name(str(row["name"])) for row in document.get("categories", ())}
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


def locate_images(entries: list[Entry], path: Path, problems: Problems) -> Iterator[Entry]:
    """Look beside the file, then below it; from `annotations/instances_x.json`, in the sibling folder `x` first."""
    root = path.parent.parent if path.parent.name.lower() in ANNOTATION_FOLDERS else path.parent
    split = path.stem.rpartition("_")[2]
    index = None
    for entry in entries:
        with problems.collecting():
            beside = os.path.join(path.parent, entry.name)
            if os.path.isfile(beside):
                entry.path = os.path.normpath(beside)
            else:
                index = index or FileIndex(walk(str(root), SUFFIXES))
                in_split = index.candidates(f"{split}/{entry.name}")
                entry.path = in_split[0] if len(in_split) == 1 else index.find(entry.name, entry.source)
            yield entry
