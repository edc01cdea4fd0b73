"""Between BAOD's records and Detectron2's dataset dicts.

A dict with `tags` (class numbers) is a tagged image, and its `annotations` are never read. Otherwise a dict with
`annotations` is boxed, and one without is not annotated. `unknown_classes` are never taught as absent. Those of them
that a boxed image is known to hold are its `present_classes`. `points` holds (x, y, class), and every object of the
`clicked_classes` has a point or a box. `rejected` annotations are known to be wrong, and `loose` ones to fit badly. A
tagged image's `accepted` annotations are single boxes that are known to be right.
"""

from __future__ import annotations

import functools
import os
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from detectron2.config import CfgNode
from detectron2.data import DatasetCatalog, MetadataCatalog
from detectron2.structures import BoxMode

from .. import terminal
from ..budget.knowledge import NO_CLASSES, NOTHING_KNOWN, Knowledge, Point
from ..errors import InputError
from ..formats.annotations.voc import stated_size
from ..formats.dataset import Dataset, collect, merged, read_dataset
from ..formats.documents import interpreting
from ..formats.images.reading import content_key
from ..formats.records import Box, Entry, Image, Label, Problems, clean_name

__all__ = ["register_dataset"]

Record = dict[str, Any]


def to_records(images: Iterable[Image], known: Mapping[str, Knowledge | Label], classes: Sequence[str]) -> list[Record]:
    numbers, everything = {name: number for number, name in enumerate(classes)}, frozenset(classes)
    records = []
    for image in images:
        record: Record = {"file_name": image.path, "height": image.height, "width": image.width}
        record["image_id"] = record["image_key"] = image.key
        record["perceptual_hash"] = image.perceptual_hash
        if facts := known.get(image.key):
            record |= _supervision(
                Knowledge.from_label(facts, everything) if isinstance(facts, Label) else facts, numbers
            )
        records.append(record)
    return records


def _supervision(known: Knowledge, numbers: Mapping[str, int]) -> Record:
    def numbered(names: Iterable[str]) -> list[int]:
        return sorted(numbers[name] for name in names)

    def annotations(boxes: Iterable[Box]) -> list[Record]:
        return [_annotation(box, numbers[box.name]) for box in boxes]

    # A few accepted suggestions leave the rest of an image to be mined, as its tags do.
    drawn = known.boxed or not all(box.by_model for box in known.boxes)
    boxed = drawn or (known.boxes and len(known.complete) == len(numbers))
    fields: Record = {"annotations": annotations(known.boxes)} if boxed else {"annotations": []}
    if not boxed:
        fields["tags"] = numbered(known.present)
    settled = known.complete if boxed else known.searched
    optional = {
        "unknown_classes": numbered(numbers.keys() - settled) if len(settled) < len(numbers) else (),
        "present_classes": numbered(known.present - settled),
        "clicked_classes": numbered(known.clicked),
        "points": [(point.x, point.y, numbers[point.name]) for point in known.points],
        "accepted": () if boxed else annotations(known.boxes),
        "rejected": annotations(known.rejected),
        "loose": annotations(known.loose),
    }
    return fields | {name: value for name, value in optional.items() if value}


def is_annotated(record: Record) -> bool:
    return "annotations" in record or "tags" in record


def is_tagged(record: Record) -> bool:
    """Whether it has tags and no boxes, so that its boxes are mined."""
    return "tags" in record


def is_boxed(record: Record) -> bool:
    return "annotations" in record and not is_tagged(record)


def is_complete(record: Record) -> bool:
    """Whether every object is known. Tags that name nothing verify a negative."""
    return is_annotated(record) and not record.get("tags") and not record.get("unknown_classes")


def known_of(record: Record, classes: Sequence[str]) -> Knowledge:
    """The reverse of `to_records`, for any dict."""
    if not is_annotated(record):
        return NOTHING_KNOWN
    settled = frozenset(classes).difference(classes[number] for number in record.get("unknown_classes", ()))
    drawn = record["annotations"] if is_boxed(record) else record.get("accepted", ())
    boxes, rejected, loose = (
        tuple(_box(annotation, classes) for annotation in part)
        for part in (drawn, record.get("rejected", ()), record.get("loose", ()))
    )
    return Knowledge(
        boxes,
        tuple(Point(classes[number], x, y) for x, y, number in record.get("points", ())),
        rejected,
        frozenset(classes[number] for number in classes_in(record)),
        settled,
        settled if is_boxed(record) else NO_CLASSES,
        frozenset(classes[number] for number in record.get("clicked_classes", ())),
        loose,
    )


def unanswered(record: Record, class_count: int) -> Record:
    """An image with no answer, in the form in which training takes it."""
    return record | {"annotations": [], "tags": [], "unknown_classes": list(range(class_count)), "unanswered": True}


def is_unanswered(record: Record) -> bool:
    return "unanswered" in record


def guesses_unknown_classes(cfg: CfgNode) -> bool:
    """Whether the teacher also predicts the classes that nobody has looked for."""
    return bool(cfg.BAOD.TRAIN.UNANSWERED or cfg.BAOD.MINING.UNKNOWN_THRESH < 1)


def _annotation(box: Box, category: int) -> Record:
    flags = {"iscrowd": int(box.crowd), "difficult": int(box.difficult)} | ({"by_model": 1} if box.by_model else {})
    return {"bbox": list(box.corners), "bbox_mode": BoxMode.XYXY_ABS, "category_id": category, **flags}


def corners_of(annotation: Record) -> list[float]:
    return [float(value) for value in BoxMode.convert(annotation["bbox"], annotation["bbox_mode"], BoxMode.XYXY_ABS)]


def classes_in(record: Record) -> set[int]:
    """Those that a boxed or tagged image is known to hold."""
    if is_tagged(record):
        return set(record["tags"])
    return {*(box["category_id"] for box in record.get("annotations", ())), *record.get("present_classes", ())}


@functools.lru_cache(maxsize=2**17)
def _key_of_file(path: str, modified: int) -> str:
    return content_key(path)


def key_of(record: Record) -> str:
    """The image's content key. Dicts that BAOD did not make have none, and their file is read for it."""
    path = record["file_name"]
    return record.get("image_key") or _key_of_file(path, os.stat(path).st_mtime_ns)


def image_of(record: Record) -> Image:
    return Image(key_of(record), record["file_name"], record["width"], record["height"])


def records_of(names: Iterable[str]) -> list[Record]:
    return [record for name in names for record in DatasetCatalog.get(name)]


def _register(name: str, records: list[Record], classes: Sequence[str]) -> None:
    DatasetCatalog.register(name, lambda: records)
    MetadataCatalog.get(name).thing_classes = list(classes)


def register_dataset(name: str, path: str | os.PathLike[str]) -> None:
    """Register the annotated images of a VOC split, a folder or a COCO JSON, with `thing_classes` from the data.

    A folder with no annotations at all registers its images as a pool to choose from.
    """
    if name in DatasetCatalog:
        raise InputError(f"A data set called {name!r} is registered already. Choose another name.")
    dataset = read_dataset(path)
    if dataset.labels:
        terminal.warn_all(dataset.warnings, f"`baod check {shlex.quote(str(path))}` lists them all")
    images = (image for key, image in dataset.images.items() if key in dataset.labels or not dataset.labels)
    _register(name, to_records(images, dataset.labels, dataset.classes), dataset.classes)


@contextmanager
def registered(name: str, records: list[Record], classes: Sequence[str]) -> Iterator[str]:
    """A catalog entry that lasts for one round."""
    _register(name, records, classes)
    try:
        yield name
    finally:
        DatasetCatalog.remove(name)
        MetadataCatalog.remove(name)


def _entries_of(name: str) -> Iterator[Entry]:
    with interpreting(f"The data set {name!r}"):
        try:
            records = DatasetCatalog.get(name)
        except OSError as error:
            raise InputError(f"The data set {name!r} is registered, but its files cannot be read: {error}") from None
        classes = [clean_name(class_name) for class_name in MetadataCatalog.get(name).thing_classes]
        for record in records:
            label = replace(known_of(record, classes).as_label(), covers=None) if is_annotated(record) else None
            path = os.path.abspath(record["file_name"])
            yield Entry(name, path, label, stated_size(record.get("width"), record.get("height")), path)


def _box(annotation: Record, classes: Sequence[str]) -> Box:
    flags = (bool(annotation.get(name)) for name in ("difficult", "iscrowd", "by_model"))
    return Box(classes[annotation["category_id"]], 0, 0, 0, 0, *flags).moved(*corners_of(annotation))


def _open_source(source: str) -> Dataset:
    if source not in DatasetCatalog:
        return read_dataset(source)
    metadata = MetadataCatalog.get(source)
    if all(metadata.get(field) for field in ("dirname", "split", "year")):
        # Detectron2's own VOC loader fails on numpy 2, and forgets which objects are difficult.
        return read_dataset(os.path.join(metadata.dirname, "ImageSets", "Main", f"{metadata.split}.txt"))
    return collect(_entries_of(source), source, Problems())


def open_sources(sources: Sequence[str], key: str) -> Dataset:
    """The registered names or paths under the config key `key`, as one data set."""
    if not sources:
        raise InputError(f"{key} is empty. Give a folder, a split such as ImageSets/Main/train.txt, or a COCO JSON.")
    return merged([_open_source(str(source)) for source in sources])
