"""Recognising what an annotation tool exported: one document, a zip archive, or a folder of them."""

from __future__ import annotations

import calendar
import math
import os
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

from ..errors import InputError
from .coco import is_coco, read_coco
from .cvat import read_cvat
from .documents import parse_json, parse_xml
from .image_index import ANNOTATION_FOLDERS, FileIndex, walk
from .images import SUFFIXES
from .label_studio import is_label_studio, read_label_studio
from .limits import MAX_ANNOTATION_BYTES, MAX_IMAGES, require_at_most
from .records import Entry, Problems
from .tags_csv import read_tags_csv
from .voc import read_voc

_ZIP_EPOCH, _WIDEST_ZONE_SECONDS = 1980, 12 * 3600 + 2
_IN_ARCHIVES = (".xml", ".json", ".csv", ".tsv")
DOCUMENT_SUFFIXES = (*_IN_ARCHIVES, ".zip")


def read_document(path: Path, problems: Problems) -> list[Entry] | None:
    """`None` for a well-formed file that holds something other than annotations."""
    source, suffix = str(path), path.suffix.lower()
    entries = None
    if suffix == ".zip":
        entries = _read_archive(path, problems)
    elif suffix == ".xml":
        root = parse_xml(source)
        if root.tag == "annotation":
            entries = [read_voc(root, source, problems)]
        elif root.tag == "annotations":
            entries = read_cvat(root, source, problems)
    elif suffix == ".json":
        document = parse_json(source)
        if is_coco(document):
            entries = read_coco(document, source, problems)
        elif is_label_studio(document):
            entries = read_label_studio(document, source, problems)
    else:
        entries = read_tags_csv(source, problems)
    for entry in entries or ():
        entry.exported = entry.exported or path.stat().st_mtime
    return entries


def read_documents(folder: Path, problems: Problems) -> list[Entry]:
    entries = []
    for path in walk(str(folder), DOCUMENT_SUFFIXES):
        with problems.collecting():
            entries += read_document(Path(path), problems) or []
    return entries


def _read_archive(path: Path, problems: Problems) -> list[Entry]:
    inner = Problems()
    with tempfile.TemporaryDirectory() as folder:
        try:
            with zipfile.ZipFile(path) as archive:
                members = [member for member in archive.infolist() if member.filename.lower().endswith(_IN_ARCHIVES)]
                require_at_most(path, len(members), MAX_IMAGES, "files")
                # zipfile stops at a member's declared size, so the declared sizes can be trusted.
                require_at_most(
                    path, sum(member.file_size for member in members), MAX_ANNOTATION_BYTES, "unpacked bytes"
                )
                for name in archive.namelist():
                    if PureWindowsPath(name).anchor or ".." in PureWindowsPath(name).parts:
                        raise InputError(f"{path}: its member {name!r} points outside the archive. Export it again.")
                for member in members:
                    # A member's time has no zone, so it only bounds how late the file can have been written.
                    latest = calendar.timegm((member.date_time[0], member.date_time[1] or 1, *member.date_time[2:]))
                    known = member.date_time[0] > _ZIP_EPOCH
                    written = min(path.stat().st_mtime, latest + _WIDEST_ZONE_SECONDS if known else math.inf)
                    os.utime(archive.extract(member, folder), (written, written))
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise InputError(f"{path}: is not a readable zip archive ({error}). Export it again.") from None
        entries = read_documents(Path(folder), inner)
    for entry in entries:
        entry.source = entry.source.replace(folder, str(path))
    problems.errors += [message.replace(folder, str(path)) for message in inner.errors]
    problems.warnings += [message.replace(folder, str(path)) for message in inner.warnings]
    return entries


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
