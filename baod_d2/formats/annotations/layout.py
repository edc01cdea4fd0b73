"""Label files that each describe one image (VOC, LabelMe, YOLO): pairing them with images, in folders and in splits."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from ..documents import read_text
from ..images.index import FileIndex, stem_of
from ..limits import MAX_IMAGES, require_at_most
from ..listing import Listing, Unread, list_near, walk
from ..records import Entry, Label, Problems, clean_name, mark_of
from .class_files import is_named_after_its_class, joined_by_image, lies_in_class_folder
from .exports import read_each
from .repeats import as_one
from .yolo import YoloReader

# Where an image has files of several formats, the first is read.
_FORMATS = (".xml", ".json", ".txt")
_BY_CLASS = "files named after their classes"
_CLASS_LIST_ROW = re.compile(r"(.*\S)\s+(-1|0|1)")
ONE_SOURCE = "the folder's labels come from other files. To read this one, name it"
_HAS_A_LABEL = "a nearer label file, or one of another format, is read for the same image"


def class_lists(folder: Path) -> list[Path]:
    """Such as `ImageSets/Main/cat_train.txt`."""
    return sorted(folder.glob("ImageSets/Main/[!.]*_*.txt"))


class _CvatExport:
    """CVAT's VOC export has no XML for an image without boxes, and keeps masks and tags in other files."""

    def __init__(self, folder: Path, problems: Problems) -> None:
        self.applies, self._problems = (folder / "labelmap.txt").exists(), problems
        masks = folder / "SegmentationClass"
        self._masks = FileIndex(walk(str(masks), (".png",)) if self.applies and masks.is_dir() else ())
        self._tags: dict[str, set[str]] = {}
        for path in class_lists(folder) if self.applies else ():
            for row in map(_CLASS_LIST_ROW.fullmatch, read_text(str(path)).splitlines()):
                if row and row[2] == "1":
                    self._tags.setdefault(stem_of(row[1]), set()).add(_class_of_list(path))

    def completed(self, entry: Entry) -> Entry:
        if not self.applies or entry.label is None:
            return entry
        image, advice = entry.path or entry.source, "Export it as COCO, or as CVAT for images"
        masked, tags = self._masks.candidates(image), frozenset(self._tags.get(stem_of(image), ()))
        if masked and entry.label.boxes:
            self._problems.warnings.append(f"{entry.source}: objects that are only in its mask are left out. {advice}")
        elif masked:
            entry.withheld = entry.withheld or f"it has a mask and no box. {advice}"
        elif not entry.label.boxes and (present := frozenset(name for name in tags if not mark_of(name))):
            entry.label = Label(present)
        return entry

    def without_label_file(self, name: str, image: str) -> Entry:
        entry = self.completed(Entry(image, name, Label.boxed(()) if self.applies else None, path=image))
        if entry.label and not entry.label.tags and not entry.withheld:
            self._problems.warnings.append(
                f"{image}: has no XML in this CVAT export, and is read as holding no objects"
            )
        return entry


def _class_of_list(path: Path) -> str:
    return clean_name(path.stem.rpartition("_")[0])


def _one_image_entries(paths: Iterable[str], problems: Problems, unread: Unread, yolo: YoloReader) -> Iterator[Entry]:
    for path, entries in read_each(paths, problems, unread, yolo):
        if entries[0].one_image_file or path.lower().endswith(".txt"):
            yield entries[0]
        else:
            unread.add(ONE_SOURCE, path)


def _doubt_if_contradicted(entry: Entry, others: Iterable[str], yolo: YoloReader) -> None:
    """A tool leaves its earlier file behind when its format is switched, and nothing says which file is meant."""
    if entry.label and not entry.label.tags and not entry.withheld:
        rivals = _one_image_entries(others, Problems(), Unread(), yolo)
        if rival := next((one for one in rivals if one.withheld or (one.label and one.label.tags)), None):
            entry.withheld = f"it is empty, yet {rival.source} has objects. Remove the wrong file"


def _named_beside(entry: Entry) -> str | None:
    """LabelMe stores the way from its file to the image."""
    if not entry.source.lower().endswith(".json"):
        return None
    path = os.path.normpath(os.path.join(os.path.dirname(entry.source), entry.name))
    return path if os.path.isfile(path) else None


def _image_by_stem(entry: Entry, images: FileIndex) -> str | None:
    if (beside := _named_beside(entry)) and stem_of(beside) == stem_of(entry.source):
        return beside
    candidates = images.candidates(entry.source)
    # With both a.jpg and a.png beside a.xml, the name in the file decides.
    named = FileIndex(candidates).candidates(entry.name) if candidates[1:] else candidates
    return named[0] if len(named) == 1 else images.find(entry.source, entry.source)


def _is_for(label_file: str, image: str, images: FileIndex) -> bool:
    return image in images.candidates(label_file)


def read_folder(
    folder: Path, found: Listing, problems: Problems, unread: Unread, yolo: YoloReader, whole: bool = True
) -> Iterator[Entry]:
    """Each of the label files with its image and then, for a `whole` folder, the images that have none."""
    images, cvat = FileIndex(found.images), _CvatExport(folder, problems)
    format_of: dict[str, str] = {}
    # Label files that may share their image with others wait until all are read.
    unpaired, shared = [], []
    by_format = {suffix: [path for path in found.label_files if path.lower().endswith(suffix)] for suffix in _FORMATS}
    indexes = {suffix: FileIndex(paths) for suffix, paths in by_format.items()}
    for suffix, paths in by_format.items():
        namesakes, others = indexes[suffix], [index for other, index in indexes.items() if other != suffix]
        for entry in _one_image_entries(paths, problems, unread, yolo):
            cvat.applies &= suffix == ".xml"
            with problems.collecting():
                if not (image := _image_by_stem(entry, images)):
                    unpaired.append(entry)
                    continue
                nearest, of_a_class = namesakes.candidates(image) or [entry.source], lies_in_class_folder(entry)
                is_read = of_a_class or entry.source in nearest or image == _named_beside(entry)
                if not is_read or format_of.setdefault(image, suffix) != suffix:
                    unread.add(_HAS_A_LABEL, entry.source)
                    continue
                entry.path, entry.name = image, entry.name or os.path.basename(image)
                rivals = (file for index in others for file in index.candidates(image))
                _doubt_if_contradicted(entry, (file for file in rivals if _is_for(file, image, images)), yolo)
                if of_a_class or namesakes.count(image) > 1:
                    shared.append(entry)
                else:
                    yield cvat.completed(entry)
    # The name in a file goes stale when files are renamed, so it may claim only an image that no stem has claimed.
    for entry in unpaired:
        with problems.collecting():
            image = _named_beside(entry) or images.find(entry.name, entry.source)
            if image and is_named_after_its_class(entry) and format_of.setdefault(image, _BY_CLASS) == _BY_CLASS:
                shared.append(replace(entry, path=image))
                continue
            if image and image not in format_of:
                entry.path, format_of[image] = image, ""
            entry.name = entry.name or stem_of(entry.source)
            yield entry
    yield from map(cvat.completed, joined_by_image(shared, problems))
    for image in images if whole else ():
        if image not in format_of:
            yield cvat.without_label_file(os.path.basename(image), image)


def root_of_split(path: Path) -> Path:
    return next((folder.parent for folder in path.parents[:2] if folder.name.lower() == "imagesets"), path.parent)


def _label_of_row(
    row: str, split: str, files: FileIndex, problems: Problems, unread: Unread, yolo: YoloReader
) -> Entry | None:
    """Return what the one label file of a split's row says, or its files for each class."""
    parts = list(_one_image_entries(files.candidates(row), problems, unread, yolo))
    if not all(lies_in_class_folder(part) or not (part.label and part.label.tags) for part in parts):
        files.find(row, split)  # Raises if there are several.
    return as_one(parts, problems) if parts else None


def read_split(path: Path, problems: Problems, unread: Unread, yolo: YoloReader | None = None) -> Iterator[Entry]:
    """A list of image ids or paths, such as `ImageSets/Main/train.txt`, or a class list such as `cat_train.txt`."""
    devkit = root_of_split(path)
    rows = [row for row in dict.fromkeys(map(str.strip, read_text(str(path)).splitlines())) if row]
    require_at_most(path, len(rows), MAX_IMAGES, "images")
    found = list_near(devkit, problems)
    images = FileIndex(found.images)
    # An id may end in " 1" too, but then an image has that name.
    if "_" in path.stem and all(_CLASS_LIST_ROW.fullmatch(row) and not images.candidates(row) for row in rows):
        yield from _read_class_list(path, rows, images)
        return
    others = [file for file in found.label_files if file != str(path)]
    indexes = [FileIndex(file for file in others if file.lower().endswith(suffix)) for suffix in _FORMATS]
    yolo, cvat = yolo or YoloReader(devkit), _CvatExport(devkit, problems)
    for row in rows:
        with problems.collecting():
            labels = (_label_of_row(row, str(path), index, problems, unread, yolo) for index in indexes)
            entry = next(filter(None, labels), None)
            image = images.find(row, str(path))
            if not image and os.path.isfile(elsewhere := os.path.join(path.parent, row)):
                image = os.path.normpath(elsewhere)
            if entry:
                # As in a folder, a stale name must not take an image that has a label file of its own.
                if not image and not any(index.candidates(entry.name) for index in indexes):
                    image = images.find(entry.name, entry.source)
                entry.name, entry.path = row, image
                _doubt_if_contradicted(entry, (file for index in indexes for file in index.candidates(row)), yolo)
                yield cvat.completed(entry)
            elif image:
                yield cvat.without_label_file(row, image)
            else:
                problems.warnings.append(f"{path}: the row {row!r} names no image and no label file, and is left out")


def _read_class_list(path: Path, rows: list[str], images: FileIndex) -> Iterator[Entry]:
    covers = frozenset([_class_of_list(path)])
    # 0 marks an image whose only such objects are difficult: it is neither a positive nor a negative.
    labels = {"1": Label(covers, None, covers), "-1": Label(frozenset(), None, covers), "0": None}
    for row in rows:
        name, mark = row.rsplit(maxsplit=1)
        yield Entry(str(path), name, labels[mark], path=images.find(name, str(path)))
