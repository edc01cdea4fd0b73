"""Writing labels, with copies of their images or alone, as a VOC, COCO or YOLO data set."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from ...files import write_json, write_text
from ..images.reading import copy_upright
from ..records import FILLED_IN, NO_OBJECTS, Image, Label
from ..tables import write_csv
from .export_names import ExportNames
from .own_exports import COVERAGE_FILE, HELD_OUT, MARKS_FILE, NOT_LOOKED_FOR, PARTLY_KNOWN
from .own_exports import MINED as MINED
from .tags_csv import join_tags
from .voc import write_voc
from .writers import writing_coco, writing_yolo

_MINED_MARK = "model-labelled: mined from tags"

Labelled = Sequence[tuple[Image, Label]]


@dataclass(frozen=True)
class LabelSet:
    """A data set to write. `filled_in` has the keys of the images where a model looked for some class."""

    root: Path
    splits: Mapping[str, Labelled]
    classes: Sequence[str]
    names: ExportNames
    filled_in: Collection[str] = field(default_factory=frozenset)

    def file_name(self, image: Image, folder: str) -> str:
        """Return what the labels call the image, after copying it into `folder` if the set holds its images."""
        if not self.names.copies:
            return self.names.original(image)
        (self.root / folder).mkdir(parents=True, exist_ok=True)
        stem = str(self.root / folder / self.names.stem(image))
        return os.path.basename(copy_upright(image.path, stem, keep_suffix=True))


def _as_voc(labels: LabelSet) -> None:
    for split, labelled in labels.splits.items():
        for image, label in labelled:
            source = _MINED_MARK if split == MINED else FILLED_IN if image.key in labels.filled_in else "BAOD"
            path = labels.root / "Annotations" / f"{labels.names.stem(image)}.xml"
            path.parent.mkdir(parents=True, exist_ok=True)
            write_voc(path, labels.file_name(image, "JPEGImages"), image, label.boxes or (), source)
        stems = "".join(f"{labels.names.stem(image)}\n" for image, _ in labelled)
        write_text(labels.root / "ImageSets" / "Main" / f"{split}.txt", stems)
    # Datumaro knows only the twenty VOC classes otherwise. Its other list, labelmap.txt, cannot hold a colon.
    write_json(labels.root / "dataset_meta.json", {"labels": list(labels.classes)})


def _as_coco(labels: LabelSet) -> None:
    for split, labelled in labels.splits.items():
        path = labels.root / "annotations" / f"instances_{split}.json"
        with writing_coco(path, labels.classes, _MINED_MARK if split == MINED else None) as write:
            for image, label in labelled:
                mark = {"source": FILLED_IN} if image.key in labels.filled_in else {}
                write(labels.file_name(image, split), image, label.boxes or (), **mark)


def _as_yolo(labels: LabelSet) -> None:
    with writing_yolo(labels.root, labels.classes) as write:
        for split, labelled in labels.splits.items():
            for image, label in labelled:
                labels.file_name(image, f"images/{split}")
                file = f"labels/{split}/{labels.names.stem(image)}.txt"
                write(file, image, label.boxes or (), image.key in labels.filled_in)
    write_text(labels.root / "data.yaml", _data_yaml(labels))


def _data_yaml(labels: LabelSet) -> str:
    """Return the text of data.yaml. Ultralytics needs `train` and `val`, and cannot train unless `val` has images."""
    mined = MINED in labels.splits
    folders = (f"images/{MINED}", "../images/val") if mined else ("images/train", "images/val")
    train, val = (one if (labels.root / one.replace("images", "labels")).is_dir() else None for one in folders)
    held_out = {HELD_OUT: f"images/{HELD_OUT}"} if HELD_OUT in labels.splits else {}
    fields = {"train": train, "val": val or train, **held_out, "names": dict(enumerate(labels.classes))}
    note = "" if val else "# There are no evaluation images, so `val` repeats `train`, and its scores are too high.\n"
    if not labels.names.copies:
        note += "# Put each image at its label's place, with images/ for labels/.\n"
    if (labels.root / MARKS_FILE).exists():
        note += f"# {MARKS_FILE} lists the boxes that a model placed. Those with a score were checked by nobody.\n"
    return note + yaml.safe_dump(fields | ({"model_labelled": True} if mined else {}), sort_keys=False)


LabelWriter = Callable[[LabelSet], None]
LABEL_WRITERS: dict[str, LabelWriter] = {"voc": _as_voc, "coco": _as_coco, "yolo": _as_yolo}


def write_label_set(
    root: Path,
    write: LabelWriter,
    splits: Mapping[str, Labelled],
    classes: Sequence[str],
    names: ExportNames | None = None,
    filled_in: Collection[str] = frozenset(),
) -> None:
    """Write the splits below `root`. Without `names`, their images are copied."""
    names = names or ExportNames({image for labelled in splits.values() for image, _ in labelled})
    if checked := {split: labelled for split, labelled in splits.items() if labelled and split != MINED}:
        write(LabelSet(root, checked, classes, names, filled_in))
    if splits.get(MINED):
        # A data set of its own, so that no tool which reads a whole folder takes mined boxes for people's.
        write(LabelSet(root / MINED, {MINED: splits[MINED]}, classes, names))


def place_partly_known(root: Path, images: Iterable[Image], names: ExportNames) -> dict[str, str]:
    """Return, by key, what the files beside the splits call these images, and copy those that they name as copies.

    The copies are the files as they are, so that a campaign knows them for the originals.
    """
    placed = {}
    for image in images:
        placed[image.key] = image.path if names.whole_paths else names.original(image)
        if names.copies and not names.whole_paths:
            placed[image.key] = f"{PARTLY_KNOWN}/{names.stem(image)}{Path(image.path).suffix}"
            (root / PARTLY_KNOWN).mkdir(parents=True, exist_ok=True)
            shutil.copyfile(image.path, root / placed[image.key])
    return placed


def write_tags(root: Path, tagged: Labelled, placed: Mapping[str, str]) -> None:
    """Write `tags.csv`, given the names that `place_partly_known` returned."""
    if tagged:
        rows = (
            {"image": placed[one.key], "tags": join_tags(sorted(label.tags)) or NO_OBJECTS} for one, label in tagged
        )
        write_csv(root / "tags.csv", ("image", "tags"), rows)


def write_coverage(root: Path, labelled: Labelled, classes: Sequence[str], names: ExportNames) -> None:
    """Write which classes nobody looked for in an image, which no box format can say."""

    def name_of(image: Image) -> str:
        if names.whole_paths:
            return image.path
        return names.stem(image) + Path(image.path).suffix if names.copies else names.original(image)

    gaps = [
        {"image": name_of(image), NOT_LOOKED_FOR: join_tags(unknown)}
        for image, label in labelled
        if (unknown := [name for name in classes if label.covers is not None and name not in label.covers])
    ]
    if gaps:
        write_csv(root / COVERAGE_FILE, ("image", NOT_LOOKED_FOR), gaps)
