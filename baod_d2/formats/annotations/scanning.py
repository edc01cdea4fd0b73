"""Recognising the labels at a path that a user names, and finding their images."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from ...errors import InputError
from ..documents import parse_xml
from ..images.index import FileIndex
from ..images.reading import SUFFIXES
from ..listing import ANNOTATION_FOLDERS, MASK_FOLDERS, TABLE_SUFFIXES, Unread, list_files, list_near, some_of
from ..records import Entry, Problems
from ..video import VIDEO_SUFFIXES
from .exports import accompanies_labels, is_headed_as_labels, read_document, read_each, why_unknown
from .labelme import starts_like_labelme
from .layout import ONE_SOURCE, class_lists, read_folder, read_split
from .own_exports import coverage_file, is_counts_file, is_marks_file, within_coverage, without_mined
from .repeats import without_repeats
from .yolo import NO_CLASS_NAMES, YAML_SUFFIXES, YoloReader, split_places, starts_like_yolo


def absolute(location: str | os.PathLike[str]) -> Path:
    return Path(os.path.abspath(os.path.expanduser(location)))


def scan(location: str | os.PathLike[str], problems: Problems, videos: list[str] | None = None) -> Iterator[Entry]:
    """What the annotation files at `location` say, one image at a time.

    By the end, `problems` names every label file that was seen and not read. So it does videos, unless the caller
    gives a list to take them.
    """
    path = absolute(location)
    if not path.exists():
        raise InputError(f"{path}: does not exist. Give a folder, a split such as ImageSets/Main/train.txt, or a JSON.")
    return _Scan(problems, videos).entries(path)


def _is_voc(path: str) -> bool:
    try:
        return parse_xml(path).tag == "annotation"
    except InputError:  # Reading it as VOC reports the fault, along with those of the other files.
        return os.path.basename(path).lower() != "annotations.xml"


def _is_one_image_file(path: str) -> bool:
    with contextlib.suppress(InputError):
        return path.lower().endswith(".txt") or (path.lower().endswith(".json") and starts_like_labelme(path))
    return False


def _image_root(document: Path) -> Path:
    return document.parent.parent if document.parent.name.lower() in ANNOTATION_FOLDERS else document.parent


class _Scan:
    def __init__(self, problems: Problems, videos: list[str] | None) -> None:
        self._problems, self._videos, self._unread = problems, videos, Unread()

    def entries(self, path: Path) -> Iterator[Entry]:
        labelled = False
        entries = self._folder(path, YoloReader(path)) if path.is_dir() else self._file(path)
        for entry in within_coverage(entries, coverage_file(path)):
            labelled |= entry.label is not None
            yield entry
        # A YOLO set that lacks its names must not pass for a folder of images that nobody has annotated.
        failed = NO_CLASS_NAMES in self._unread and not labelled
        if failed:
            self._problems.errors += [message for message in self._unread.messages() if NO_CLASS_NAMES in message]
        shown = [message for message in self._unread.messages() if not (failed and NO_CLASS_NAMES in message)]
        # These go first, since a run shows only its first few warnings. A fault that many files share is told once.
        self._problems.warnings[:] = dict.fromkeys(shown + self._problems.warnings)
        self._problems.errors[:] = dict.fromkeys(self._problems.errors)

    def _note_videos(self, paths: list[str]) -> None:
        if self._videos is None:
            self._unread.add("a video holds no labels. A campaign's --images draws frames from it", *paths)
        else:
            self._videos += paths

    def _file(self, path: Path) -> Iterator[Entry]:
        source, suffix, problems = str(path), path.suffix.lower(), self._problems
        if suffix in VIDEO_SUFFIXES:
            self._note_videos([source])
        elif suffix in SUFFIXES:
            yield Entry(source, path.name, None, path=source)
        elif suffix in YAML_SUFFIXES:
            yolo = YoloReader(path.parent, source)
            for place in split_places(source, problems) or [path.parent]:
                is_list = place.is_file()
                yield from (
                    read_split(place, problems, self._unread, yolo) if is_list else self._yolo_folder(place, yolo)
                )
        elif suffix == ".txt" and not starts_like_yolo(source):
            yield from read_split(path, problems, self._unread)
        elif _is_one_image_file(source) or (suffix == ".xml" and parse_xml(source).tag == "annotation"):
            found = replace(list_near(path.parent, problems), label_files=[source])
            yield from read_folder(path.parent, found, problems, self._unread, YoloReader(path.parent), whole=False)
        elif (entries := read_document(path, problems)) is not None:
            yield from self._with_images(entries, path)
        else:
            raise InputError(f"{path}: accompanies labels, but holds none itself. Give its folder.")

    def _yolo_folder(self, folder: Path, yolo: YoloReader) -> Iterator[Entry]:
        found = list_near(folder, self._problems)
        self._unread.add(ONE_SOURCE, *(path for path in found.label_files if not path.lower().endswith(".txt")))
        found.label_files = [path for path in found.label_files if path.lower().endswith(".txt")]
        return read_folder(folder, found, self._problems, self._unread, yolo)

    def _folder(self, folder: Path, yolo: YoloReader) -> Iterator[Entry]:
        """Its labels are the first of these: VOC files, a JSON or XML export, LabelMe or YOLO files, a table."""
        problems, unread = self._problems, self._unread
        found, coverage = without_mined(list_near(folder, problems), folder, unread), coverage_file(folder)
        self._note_videos(found.videos)
        unread.add_other_pictures(found)
        has_voc = any(_is_voc(path) for path in found.label_files if path.lower().endswith(".xml"))
        singles, exports, tables = [], [], []
        for path in found.label_files:
            if path == coverage or is_marks_file(path) or is_counts_file(path):
                continue
            if _is_one_image_file(path) or (has_voc and path.lower().endswith(".xml")):
                singles.append(path)
            elif path.lower().endswith((".xml", ".json")):
                exports.append(path)
            elif path.lower().endswith(TABLE_SUFFIXES):
                tables.append(path)
            elif path.lower().endswith(".zip"):
                unread.add("in a folder, an archive is not unpacked. To read it, name it", path)
            else:
                unread.add(why_unknown(path), path)
        if has_voc:
            unread.add(ONE_SOURCE, *(path for path in exports if not accompanies_labels(path)))
        elif not (folder / "labelmap.txt").exists():
            unread.add("a class list holds the tags of one class. To read it, name it", *map(str, class_lists(folder)))
            masks = (str(one) for one in sorted(folder.iterdir()) if one.name.lower() in MASK_FOLDERS)
            unread.add("pictures of masks give no boxes. Export the labels as COCO", *masks)
        documents = {} if has_voc else dict(read_each(exports, problems, unread))
        apart = _lie_apart(documents)
        # Reading stops at the first label, and what it finds wrong is reported by the reading that counts.
        has_singles = has_voc or (not apart and any(read_each(singles, Problems(), Unread(), yolo)))
        if has_singles:
            unread.add(ONE_SOURCE, *documents)
            documents = {}
        elif not documents:
            documents = dict(read_each(filter(is_headed_as_labels, tables), problems, unread))
        unread.add(
            "in a folder, a table is read only if it holds the only labels, and is headed so. To read it, name it",
            *(path for path in tables if path not in documents),
        )
        if not documents:
            yield from read_folder(folder, replace(found, label_files=singles), problems, unread, yolo)
            return
        if not _lie_apart(documents):
            raise InputError(
                f"{folder}: holds several annotation files ({some_of(list(documents))}). Name one of them."
            )
        unread.add(ONE_SOURCE, *(path for path in singles if not accompanies_labels(path)))
        yield from self._documents(documents, found.images)

    def _documents(self, documents: dict[str, list[Entry]], images: list[str]) -> Iterator[Entry]:
        unlisted = dict.fromkeys(images)
        for path, entries in documents.items():
            for entry in self._with_images(entries, Path(path)):
                unlisted.pop(entry.path or "", None)
                yield entry
        # An export lists every image of its data set. A table lists only those that someone has come to.
        if any(path.lower().endswith(TABLE_SUFFIXES) for path in documents):
            yield from (Entry(image, os.path.basename(image), None, path=image) for image in unlisted)
        else:
            self._unread.add(f"{some_of(list(documents))} lists no such image", *unlisted)

    def _with_images(self, entries: list[Entry], path: Path) -> list[Entry]:
        """Look beside the file, then below it; from `annotations/instances_x.json`, in the sibling folder `x` first."""
        split, problems = path.stem.rpartition("_")[2], self._problems
        index, located = None, []
        for entry in entries:
            with problems.collecting():
                beside = os.path.join(path.parent, entry.name)
                if os.path.isfile(beside):
                    entry.path = os.path.normpath(beside)
                else:
                    index = index or FileIndex(list_files(_image_root(path), problems).images)
                    in_split = index.candidates(f"{split}/{entry.name}")
                    entry.path = in_split[0] if len(in_split) == 1 else index.find(entry.name, entry.source)
                located.append(entry)
        located = without_repeats(located, lambda entry: (entry.path or id(entry), entry.key), problems)
        blank = (entry for entry in located if entry.label and not entry.label.tags and not entry.withheld)
        if unproven := [entry.name for entry in blank if not entry.proves_absence]:
            problems.warnings.append(
                f"{path}: {len(unproven):,} images without a box are taken as empty ({some_of(unproven)}). "
                "If nobody has looked at them, remove them from the file"
            )
        return located


def _lie_apart(documents: Collection[str]) -> bool:
    """Whether each has a folder of images to itself, as the splits of a Roboflow export have."""
    roots = {_image_root(Path(path)) for path in documents}
    return 0 < len(roots) == len(documents) and not any(roots.intersection(root.parents) for root in roots)
