"""Which files lie in a folder, by kind, and the messages for those that BAOD sees and does not read."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import InputError
from .images.reading import SUFFIXES, partly_shown
from .limits import MAX_IMAGES, require_at_most
from .records import Problems
from .video import VIDEO_SUFFIXES

IMAGE_FOLDERS = ("jpegimages", "images", "imgs", "img")
ANNOTATION_FOLDERS = ("annotations", "annotation", "labels", "xmls", "xml")
MASK_FOLDERS = ("segmentationclass", "segmentationobject")
TABLE_SUFFIXES = (".csv", ".tsv")
OTHER_ARCHIVES = (".tar", ".tgz", ".gz", ".bz2", ".xz", ".7z", ".rar")
OTHER_LABEL_SUFFIXES = (
    *(".jsonl", ".ndjson", ".geojson", ".xlsx", ".xls", ".ods", ".parquet", ".tfrecord", ".record", ".mat", ".odgt"),
    *OTHER_ARCHIVES,
)
_LABEL_SUFFIXES = (".xml", ".json", ".txt", ".zip", *TABLE_SUFFIXES, *OTHER_LABEL_SUFFIXES)
_OTHER_PICTURES = (
    *(".gif", ".avif", ".jxl", ".jp2", ".ppm", ".pgm", ".tga", ".exr", ".psd", ".svg", ".dcm"),
    *(".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".raf", ".rw2"),
)
# Text that comes with a data set and holds no label: prose, and class names.
_ACCOMPANYING_TEXT = re.compile(r"(readme.*|licen[cs]e|requirements|(predefined_)?classes|labelmap)\.txt")
_SPLITS_FOLDER = re.compile(r"[/\\]imagesets([/\\]|$)", re.IGNORECASE)
_FILES_NAMED = 3
# In a folder of pictures with boxes drawn on them, which must not pass for the images that the boxes belong to.
_DRAWINGS_MARK = ".drawn-by-baod"


class NotReadError(InputError):
    """A file that may be sound, in a form that BAOD does not read. Among other files it is only a warning."""

    def __init__(self, path: object, reason: str) -> None:
        super().__init__(f"{path}: is not read: {reason}")
        self.reason = reason


@dataclass
class Listing:
    """Absolute paths, in a fixed order."""

    images: list[str] = field(default_factory=list)
    videos: list[str] = field(default_factory=list)
    label_files: list[str] = field(default_factory=list)  # By their suffix; none has been opened.
    other_pictures: list[str] = field(default_factory=list)


def accompanies_a_data_set(file_name: str) -> bool:
    return bool(_ACCOMPANYING_TEXT.fullmatch(file_name.lower()))


def mark_as_drawings(folder: Path) -> None:
    """Have `folder` passed over when labels are paired with images, unless it is named itself."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _DRAWINGS_MARK).touch()


def _holds_drawings(folder: str | Path) -> bool:
    return os.path.exists(os.path.join(folder, _DRAWINGS_MARK))


def _all_files(root: str, problems: Problems, without: Collection[str] = ()) -> Iterator[tuple[str, str]]:
    """Folders and names, without hidden files, segmentation masks and drawn predictions."""

    def unreadable(error: OSError) -> None:
        if error.filename == root:
            raise InputError(f"{root}: cannot be read ({error.strerror}). Check the path and its permissions.")
        problems.warnings.append(f"{error.filename}: this folder cannot be read ({error.strerror}), and is left out")

    visited = set(map(os.path.realpath, without))
    for folder, subfolders, names in os.walk(root, onerror=unreadable, followlinks=True):
        visited.add(os.path.realpath(folder))
        subfolders[:] = [
            name
            for name in sorted(subfolders)
            if not name.startswith(".")
            and name.lower() not in ("__macosx", *MASK_FOLDERS)
            and os.path.realpath(os.path.join(folder, name)) not in visited
            and not _holds_drawings(os.path.join(folder, name))
        ]
        names.sort()
        yield from ((folder, name) for name in names if not name.startswith("."))


def walk(root: str, suffixes: tuple[str, ...], problems: Problems | None = None) -> Iterator[str]:
    paths = (os.path.join(*file) for file in _all_files(root, problems or Problems()))
    for count, path in enumerate((path for path in paths if path.lower().endswith(suffixes)), 1):
        require_at_most(root, count, MAX_IMAGES, "images")
        yield path


def list_files(root: str | Path, problems: Problems, without: Collection[str] = ()) -> Listing:
    """The files under `root`, except those in the folders `without`."""
    found = Listing()
    kinds = (
        (SUFFIXES, found.images, "images"),
        (_LABEL_SUFFIXES, found.label_files, "label files"),
        (VIDEO_SUFFIXES, found.videos, "videos"),
        (_OTHER_PICTURES, found.other_pictures, "images"),
    )
    for folder, name in _all_files(str(root), problems, without):
        path, name = os.path.join(folder, name), name.lower()
        if name.endswith(".txt") and (_ACCOMPANYING_TEXT.fullmatch(name) or _SPLITS_FOLDER.search(folder)):
            continue
        for suffixes, paths, what in kinds:
            if name.endswith(suffixes):
                paths.append(path)
                require_at_most(root, len(paths), MAX_IMAGES, what)
                break
        else:
            if not os.path.exists(path):
                problems.warnings.append(f"{path}: cannot be reached, as when a link's target is gone, and is left out")
    return found


def _counterparts(folder: Path, kind: tuple[str, ...], other: tuple[str, ...]) -> list[Path]:
    """Where `folder` is `x/annotations` or `x/annotations/train`, the same place under `x/images`; or the reverse."""
    for named, below in ((folder, ""), (folder.parent, folder.name)):
        if named.name.lower() in kind:
            places = (sibling / below for sibling in sorted(named.parent.iterdir()) if sibling.name.lower() in other)
            return [place for place in places if place.is_dir() and not _holds_drawings(place)]
    return []


def list_near(folder: Path, problems: Problems) -> Listing:
    """The files under `folder`, with the images of a folder of labels, or the labels of a folder of images."""
    found = list_files(folder, problems)
    for place in _counterparts(folder, ANNOTATION_FOLDERS, IMAGE_FOLDERS):
        found.images += list_files(place, problems).images
    for place in _counterparts(folder, IMAGE_FOLDERS, ANNOTATION_FOLDERS):
        found.label_files += list_files(place, problems).label_files
    return found


def some_of(names: Sequence[str]) -> str:
    more = f" and {len(names) - _FILES_NAMED:,} more" if names[_FILES_NAMED:] else ""
    return ", ".join(names[:_FILES_NAMED]) + more


def warn_of_partly_shown(images: Iterable[str], problems: Problems) -> None:
    """Warn, once for each cause, of images that hold more bands or planes than their picture shows."""
    problems.warnings += [f"{some_of(paths)}: {reason}" for reason, paths in partly_shown(images).items()]


class Unread:
    """Files that were seen and not read. A thousand with one reason make one warning."""

    def __init__(self) -> None:
        self._by_reason: dict[tuple[str, str], list[str]] = {}

    def add(self, reason: str, *paths: str) -> None:
        for path in paths:
            self._by_reason.setdefault((reason, os.path.splitext(path)[1].lower()), []).append(path)

    def add_other_pictures(self, found: Listing) -> None:
        self.add("BAOD opens JPEG, PNG, BMP, WebP, TIFF and HEIC. Convert other images", *found.other_pictures)

    def __contains__(self, reason: str) -> bool:
        return any(reason == known for known, _ in self._by_reason)

    def messages(self) -> list[str]:
        return [f"{some_of(paths)}: not read: {reason}" for (reason, _), paths in self._by_reason.items()]
