"""How VOC files lie on disk: a devkit's splits and class lists, and folders of XML files and images."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from .documents import parse_xml, read_text
from .image_index import ANNOTATION_FOLDERS, IMAGE_FOLDERS, FileIndex, stem_of, walk
from .images import SUFFIXES
from .limits import MAX_IMAGES, require_at_most
from .records import Entry, Label, Problems, clean_name
from .voc import read_voc

_CLASS_LIST_ROW = re.compile(r"(.*\S)\s+(-1|0|1)")


def counterpart(folder: Path, kind: tuple[str, ...], other: tuple[str, ...]) -> list[Path]:
    """Where `folder` is `x/annotations` or `x/annotations/train`, the same place under `x/images`; or the reverse."""
    for named, below in ((folder, ""), (folder.parent, folder.name)):
        if named.name.lower() in kind:
            return [sibling / below for sibling in sorted(named.parent.iterdir()) if sibling.name.lower() in other]
    return []


def _files_near(
    folder: Path, suffixes: tuple[str, ...], kind: tuple[str, ...], other: tuple[str, ...]
) -> Iterator[str]:
    for root in (folder, *counterpart(folder, kind, other)):
        yield from walk(str(root), suffixes)


def images_near(folder: Path) -> FileIndex:
    return FileIndex(_files_near(folder, SUFFIXES, ANNOTATION_FOLDERS, IMAGE_FOLDERS))


def xml_near(folder: Path) -> Iterator[str]:
    return _files_near(folder, (".xml",), IMAGE_FOLDERS, ANNOTATION_FOLDERS)


def _read_annotation(path: str, problems: Problems) -> Entry | None:
    root = parse_xml(path)
    if root.tag == "annotation":
        entry = read_voc(root, path, problems)
        entry.exported = os.path.getmtime(path)
        return entry
    problems.warnings.append(f"{path}: starts with <{root.tag}>, not with VOC's <annotation>, and is left out")
    return None


def _without_xml(folder: Path, name: str, image: str | None, problems: Problems) -> Entry:
    if not (folder / "labelmap.txt").exists():
        return Entry(image or name, name, None, path=image)
    problems.warnings.append(f"{image or name}: has no XML in this CVAT export, and is read as holding no objects")
    return Entry(image or name, name, Label.boxed(()), path=image)


def read_folder(folder: Path, xml_files: Iterable[str], problems: Problems, whole: bool = True) -> Iterator[Entry]:
    """Each XML file with its image and then, for a `whole` folder, the images that no XML file names."""
    images = images_near(folder)
    paired: set[str] = set()
    unpaired = []
    for path in xml_files:
        with problems.collecting():
            candidates = images.candidates(path)
            entry = _read_annotation(path, problems)
            if entry and candidates:
                # With both a.jpg and a.png beside a.xml, <filename> decides.
                entry.path = FileIndex(candidates).find(entry.name, path) if candidates[1:] else None
                entry.path = entry.path or images.find(path, path)
                paired.add(entry.path or "")
                yield entry
            elif entry:
                unpaired.append(entry)
    # <filename> goes stale when files are renamed, so it may claim only an image that no stem has claimed.
    for entry in unpaired:
        with problems.collecting():
            image = images.find(entry.name, entry.source)
            if image and image not in paired:
                entry.path = image
                paired.add(image)
            entry.name = entry.name or stem_of(entry.source)
            yield entry
    for image in images if whole else ():
        if image not in paired:
            yield _without_xml(folder, os.path.basename(image), image, problems)


def read_split(path: Path, problems: Problems) -> Iterator[Entry]:
    """A list of image ids, such as `ImageSets/Main/train.txt`, or a class list such as `cat_train.txt`."""
    devkit = next((folder.parent for folder in path.parents[:2] if folder.name.lower() == "imagesets"), path.parent)
    rows = [row for row in dict.fromkeys(map(str.strip, read_text(str(path)).splitlines())) if row]
    require_at_most(path, len(rows), MAX_IMAGES, "images")
    images = images_near(devkit)
    # An id may end in " 1" too, but then an image has that name.
    if "_" in path.stem and all(_CLASS_LIST_ROW.fullmatch(row) and not images.candidates(row) for row in rows):
        yield from _read_class_list(path, rows, images)
        return
    xml_files = FileIndex(xml_near(devkit))
    for row in rows:
        with problems.collecting():
            xml = xml_files.find(row, str(path))
            entry = _read_annotation(xml, problems) if xml else None
            image = images.find(row, str(path))
            if entry:
                # As in a folder, a stale <filename> must not take an image that has an XML file of its own.
                if not image and not xml_files.candidates(entry.name):
                    image = images.find(entry.name, entry.source)
                entry.name, entry.path = row, image
                yield entry
            elif image:
                yield _without_xml(devkit, row, image, problems)
            else:
                problems.warnings.append(f"{path}: the row {row!r} names no image and no XML file, and is left out")


def _read_class_list(path: Path, rows: list[str], images: FileIndex) -> Iterator[Entry]:
    covers = frozenset([clean_name(path.stem.rpartition("_")[0])])
    # 0 marks an image whose only such objects are difficult: it is neither a positive nor a negative.
    labels = {"1": Label(covers, None, covers), "-1": Label(frozenset(), None, covers), "0": None}
    for row in rows:
        name, mark = row.rsplit(maxsplit=1)
        yield Entry(str(path), name, labels[mark], path=images.find(name, str(path)))
