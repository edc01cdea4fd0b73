"""Writing boxes as COCO or YOLO, one image at a time and in constant memory. VOC's writer is in `voc.py`."""

from __future__ import annotations

import itertools
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Protocol

from ...files import replacing
from ..documents import json_list_in
from ..records import BY_MODEL, SCORE_DIGITS, Box, Image, readable
from ..tables import writing_csv
from .own_exports import MARKED_ROW, MARKS_FILE

Json = dict[str, Any]


class CocoWriter(Protocol):
    def __call__(self, name: str, image: Image, boxes: Iterable[Box], **fields: object) -> None:
        """Add an image, with any further fields of its row."""


def _annotation(box: Box) -> Json:
    x, y, width, height = (round(value, 2) for value in (box.x0, box.y0, box.x1 - box.x0, box.y1 - box.y0))
    row: Json = {"iscrowd": int(box.crowd), "difficult": int(box.difficult)}
    row |= {"bbox": [x, y, width, height], "area": round(width * height, 2), "segmentation": []}
    if box.score is not None:
        row["score"] = round(box.score, SCORE_DIGITS)
    if box.by_model:
        row["attributes"] = {BY_MODEL: True}  # Where CVAT and Datumaro keep an object's attributes.
    return row


@contextmanager
def writing_coco(path: Path, classes: Sequence[str], box_source: str | None = None) -> Iterator[CocoWriter]:
    """Yield a function that adds an image to a COCO file. Ids count from 1. Every box gets `box_source`, if given."""
    numbers = {name: number for number, name in enumerate(classes, 1)}
    image_ids, box_ids = itertools.count(1), itertools.count(1)
    source = {"source": box_source} if box_source else {}

    def write(name: str, image: Image, boxes: Iterable[Box], **fields: object) -> None:
        image_id = next(image_ids)
        add_image({"id": image_id, "file_name": readable(name), "width": image.width, "height": image.height, **fields})
        for box in boxes:
            ids = {"id": next(box_ids), "image_id": image_id, "category_id": numbers[box.name]}
            add_annotation(ids | _annotation(box) | source)

    # The annotations follow all images in the file, so they wait in a second one.
    with (
        replacing(path) as partial,
        partial.open("w", encoding="utf-8") as stream,
        tempfile.TemporaryFile("w+", encoding="utf-8", dir=path.parent) as waiting,
    ):
        stream.write('{"info": {}, "licenses": [], "images": ')
        with json_list_in(stream) as add_image, json_list_in(waiting) as add_annotation:
            yield write
        stream.write(', "annotations": ')
        waiting.seek(0)
        shutil.copyfileobj(waiting, stream)
        stream.write(', "categories": ')
        with json_list_in(stream) as add_category:
            for name, number in numbers.items():
                add_category({"id": number, "name": name, "supercategory": ""})
        stream.write("}")


def _yolo_row(box: Box, numbers: Mapping[str, int], image: Image) -> str:
    return (
        f"{numbers[box.name]} {(box.x0 + box.x1) / 2 / image.width:.6f} {(box.y0 + box.y1) / 2 / image.height:.6f} "
        f"{(box.x1 - box.x0) / image.width:.6f} {(box.y1 - box.y0) / image.height:.6f}"
    )


@contextmanager
def writing_yolo(root: Path, classes: Sequence[str]) -> Iterator[Callable[[str, Image, Iterable[Box], bool], None]]:
    """Yield a function that writes a label file below `root`, and is told whether a model filled in that image.

    Ultralytics refuses a row with a sixth number, so marks and scores go into a table beside the labels.
    """
    numbers = {name: number for number, name in enumerate(classes)}
    add_mark = None

    def write(file: str, image: Image, boxes: Iterable[Box], filled_in: bool) -> None:
        nonlocal add_mark
        rows = [(_yolo_row(box, numbers, image), box) for box in boxes if not box.crowd]
        (root / file).parent.mkdir(parents=True, exist_ok=True)
        (root / file).write_text("".join(f"{row}\n" for row, _ in rows))
        marks: list[tuple[object, ...]] = [(file, None, None, None)] if filled_in else []
        marks += [
            (file, line, row, None if box.score is None else round(box.score, SCORE_DIGITS))
            for line, (row, box) in enumerate(rows, 1)
            if box.by_model
        ]
        for mark in marks:
            add_mark = add_mark or stack.enter_context(
                writing_csv(root / MARKS_FILE, ("file", "line", MARKED_ROW, "score"))
            )
            add_mark(mark)

    with ExitStack() as stack:
        yield write
