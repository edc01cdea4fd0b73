"""Writing labels, with copies of their images, as a VOC, COCO or YOLO data set."""

from __future__ import annotations

import csv
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import yaml

from ...files import write_json, write_text
from ..images.reading import copy_upright
from ..records import BY_MODEL, NO_OBJECTS, Box, Image, Label
from ..tables import write_csv
from .coco import coco_document
from .copy_names import unique_stem
from .own_exports import COVERAGE_FILE, MARKED_ROW, MARKS_FILE, NOT_LOOKED_FOR
from .own_exports import MINED as MINED
from .tags_csv import join_tags
from .voc import write_voc

_MINED_MARK = "model-labelled: mined from tags"

Labelled = Sequence[tuple[Image, Label]]
SplitWriter = Callable[[Path, str, Labelled, Sequence[str]], None]


def _copied(folder: Path, labelled: Labelled) -> Iterable[tuple[Path, Image, tuple[Box, ...]]]:
    folder.mkdir(parents=True, exist_ok=True)
    for image, label in labelled:
        yield Path(copy_upright(image.path, str(folder / unique_stem(image)))), image, label.boxes or ()


def _as_voc(root: Path, split: str, labelled: Labelled, classes: Sequence[str]) -> None:
    (root / "Annotations").mkdir(parents=True, exist_ok=True)
    stems = []
    for copy, image, boxes in _copied(root / "JPEGImages", labelled):
        source = _MINED_MARK if split == MINED else "BAOD"
        write_voc(root / "Annotations" / f"{copy.stem}.xml", copy.name, image, boxes, source)
        stems.append(f"{copy.stem}\n")
    write_text(root / "ImageSets" / "Main" / f"{split}.txt", "".join(stems))
    # Datumaro knows only the twenty VOC classes otherwise. Its other list, labelmap.txt, cannot hold a colon.
    write_json(root / "dataset_meta.json", {"labels": list(classes)})


def _as_coco(root: Path, split: str, labelled: Labelled, classes: Sequence[str]) -> None:
    def mark(box: Box) -> dict[str, object]:
        return {"source": _MINED_MARK} if split == MINED else {"attributes": {BY_MODEL: True}} if box.by_model else {}

    copies = _copied(root / split, labelled)
    images = ((copy.name, image, [(box, mark(box)) for box in boxes]) for copy, image, boxes in copies)
    write_json(root / "annotations" / f"instances_{split}.json", coco_document(classes, images))


def _yolo_row(box: Box, number: int, image: Image) -> str:
    return (
        f"{number} {(box.x0 + box.x1) / 2 / image.width:.6f} {(box.y0 + box.y1) / 2 / image.height:.6f} "
        f"{(box.x1 - box.x0) / image.width:.6f} {(box.y1 - box.y0) / image.height:.6f}"
    )


def _as_yolo(root: Path, split: str, labelled: Labelled, classes: Sequence[str]) -> None:
    numbers, marks = {name: number for number, name in enumerate(classes)}, []
    (root / "labels" / split).mkdir(parents=True)
    for copy, image, boxes in _copied(root / "images" / split, labelled):
        file = f"labels/{split}/{copy.stem}.txt"
        rows = [(_yolo_row(box, numbers[box.name], image), box.by_model) for box in boxes if not box.crowd]
        (root / file).write_text("".join(f"{row}\n" for row, _ in rows))
        marks += [(file, line, row) for line, (row, by_model) in enumerate(rows, 1) if by_model]
    if marks:
        # The splits share the table. Its cells are BAOD's own names and numbers.
        with open(root / MARKS_FILE, "a", encoding="utf-8", newline="") as stream:
            csv.writer(stream).writerows([("file", "line", MARKED_ROW)] * (stream.tell() == 0) + marks)
    write_text(root / "data.yaml", _data_yaml(root, split == MINED, classes))


def _data_yaml(root: Path, mined: bool, classes: Sequence[str]) -> str:
    """Ultralytics refuses a file that lacks `train` or `val`, and cannot train unless `val` has images."""
    folders = (f"images/{MINED}", "../images/val") if mined else ("images/train", "images/val")
    train, val = (folder if (root / folder).is_dir() else None for folder in folders)
    fields = {"train": train, "val": val or train, "names": dict(enumerate(classes))}
    note = "" if val else "# There are no evaluation images, so `val` repeats `train`, and its scores are too high.\n"
    if (root / MARKS_FILE).exists():
        note += f"# {MARKS_FILE} lists the boxes that a model placed and a person accepted.\n"
    return note + yaml.safe_dump(fields | ({"model_labelled": True} if mined else {}), sort_keys=False)


LABEL_WRITERS: dict[str, SplitWriter] = {"voc": _as_voc, "coco": _as_coco, "yolo": _as_yolo}


def write_label_set(root: Path, write: SplitWriter, splits: Mapping[str, Labelled], classes: Sequence[str]) -> None:
    # Mined boxes come last, since their YOLO set refers to the evaluation images.
    for split, labelled in sorted(splits.items(), key=lambda pair: pair[0] == MINED):
        if labelled:
            # A data set of its own, so that no tool which reads a whole folder takes mined boxes for people's.
            write(root / MINED if split == MINED else root, split, labelled, classes)


def write_tags(root: Path, tagged: Labelled, boxed: Labelled, classes: Sequence[str]) -> None:
    """What box formats cannot hold: tags, and the classes that nobody looked for in an image."""
    if tagged:
        rows = ({"image": image.path, "tags": join_tags(sorted(label.tags)) or NO_OBJECTS} for image, label in tagged)
        write_csv(root / "tags.csv", ("image", "tags"), rows)
    gaps = [
        {"image": image.path, NOT_LOOKED_FOR: join_tags(unknown)}
        for image, label in (*boxed, *tagged)
        if (unknown := [name for name in classes if label.covers is not None and name not in label.covers])
    ]
    if gaps:
        write_csv(root / COVERAGE_FILE, ("image", NOT_LOOKED_FOR), gaps)
