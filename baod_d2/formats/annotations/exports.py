"""Recognising what an annotation tool exported: one document, a zip archive, or a folder of them."""

from __future__ import annotations

import calendar
import math
import os
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PureWindowsPath
from typing import Any

from ...errors import InputError
from ...files import naming
from ..documents import parse_json, parse_xml
from ..limits import MAX_ANNOTATION_BYTES, MAX_IMAGES, require_at_most
from ..listing import OTHER_ARCHIVES, OTHER_LABEL_SUFFIXES, TABLE_SUFFIXES, NotReadError, Unread, list_files, some_of
from ..records import Entry, Problems
from ..tables import IMAGE_HEADINGS, Rows, heading, read_table
from .box_csv import is_box_table, read_box_csv
from .coco import is_coco, is_coco_results, read_coco
from .cvat import read_cvat
from .geometry import withhold_if_unusable
from .label_studio import is_label_studio, read_label_studio
from .label_studio_flat import is_flat_record, read_flat_csv, read_flat_records
from .labelme import is_labelme, read_labelme
from .own_exports import (
    MARKED_ROW,
    NOT_LOOKED_FOR,
    PARTLY_KNOWN,
    coverage_file,
    is_counts_file,
    within_coverage,
    without_mined,
)
from .tags_csv import TAG_HEADINGS, read_tags_csv
from .voc import read_voc
from .yolo import YAML_SUFFIXES, YoloReader

_ZIP_EPOCH, _WIDEST_ZONE_SECONDS = 1980, 12 * 3600 + 2
DOCUMENT_SUFFIXES = (".xml", ".json", ".txt", ".zip", *TABLE_SUFFIXES, *YAML_SUFFIXES)
_IN_ARCHIVES = (*(suffix for suffix in DOCUMENT_SUFFIXES if suffix != ".zip"), ".names", ".labels", ".data")
_ACCOMPANYING = ("notes.json", "dataset_meta.json", "task.json", "train.txt", "val.txt", "valid.txt", "test.txt")


def why_unknown(path: str) -> str:
    if path.lower().endswith((".xlsx", ".xls", ".ods")):
        return "it is a spreadsheet's own format. Save it as CSV"
    if path.lower().endswith(OTHER_ARCHIVES):
        return "it is an archive other than a zip. Unpack it"
    return "it is in none of the formats VOC, COCO, YOLO, LabelMe, CVAT, Label Studio and CSV. Export it as one of them"


def accompanies_labels(path: str) -> bool:
    """Whether tools write a file of this name beside their labels."""
    return os.path.basename(path).lower() in _ACCOMPANYING


def _lists_classes(document: Any) -> bool:
    """As an order's labels.json for CVAT does."""
    return isinstance(document, list) and all(
        isinstance(row, dict) and row.keys() >= {"name", "type", "attributes"} for row in document
    )


def _read_xml(source: str, problems: Problems) -> list[Entry] | None:
    root = parse_xml(source)
    if root.tag == "annotation":
        return [read_voc(root, source, problems)]
    if root.tag == "annotations":
        return read_cvat(root, source, problems)
    if root.tag == "view":  # Label Studio's configuration.
        return None
    raise NotReadError(source, f"it starts with <{root.tag}>, not with VOC's <annotation> or CVAT's <annotations>")


def _read_json(source: str, problems: Problems) -> list[Entry] | None:
    document = parse_json(source)
    if isinstance(document, dict) and PARTLY_KNOWN in document:
        raise NotReadError(source, "only a campaign takes partly known images. Name the file in its --labels")
    if is_labelme(document):
        return [read_labelme(document, source, problems)]
    if is_coco(document):
        return read_coco(document, source, problems)
    if is_label_studio(document):
        return read_label_studio(document, source, problems)
    if isinstance(document, list) and all(map(is_flat_record, document)):
        return read_flat_records(document, source, problems)
    if is_coco_results(document):
        raise NotReadError(source, "it is a list of COCO results, which are model-labelled and name no image file")
    if accompanies_labels(source) or _lists_classes(document):
        return None
    raise NotReadError(source, why_unknown(source))


def _is_header(headings: set[str]) -> bool:
    return bool(IMAGE_HEADINGS & headings) or is_box_table(headings) or is_flat_record(headings)


def _table(source: str) -> tuple[set[str], list[str], Rows]:
    advice = (
        "Head the file names 'image', and the classes present 'tags'; for boxes, add class, xmin, ymin, xmax, ymax."
    )
    header, rows = read_table(source, _is_header, advice)
    return set(map(heading, header)), header, rows


def is_headed_as_labels(source: str) -> bool:
    """Whether a table surely holds labels. Columns of ones and zeros may just as well be facts about the photos."""
    try:
        headings, _, _ = _table(source)
    except InputError:
        return False
    return bool(headings & TAG_HEADINGS) or is_box_table(headings) or is_flat_record(headings)


def _read_csv(source: str, problems: Problems) -> list[Entry] | None:
    if is_counts_file(source):
        return None
    headings, header, rows = _table(source)
    if {"action", "seconds", "key"} <= headings or headings & {NOT_LOOKED_FOR, MARKED_ROW}:
        return None  # An order's order.csv, or what an export says about its labels.
    reader = read_flat_csv if is_flat_record(headings) else read_box_csv if is_box_table(headings) else read_tags_csv
    return reader(header, rows, source, problems)


def read_document(path: Path, problems: Problems, yolo: YoloReader | None = None) -> list[Entry] | None:
    """`None` for a file that accompanies labels, such as a list of classes.

    Raises `NotReadError` for a file in a form that BAOD does not know. `yolo` serves all the files of one folder.
    """
    source, suffix = str(path), path.suffix.lower()
    readers: dict[str, Callable[[str, Problems], list[Entry] | None]] = {
        ".xml": _read_xml,
        ".json": _read_json,
        ".txt": (yolo or YoloReader(path.parent)).read,
        ".zip": _read_archive,
        **dict.fromkeys(TABLE_SUFFIXES, _read_csv),
        **dict.fromkeys(YAML_SUFFIXES, _read_yolo_set),
    }
    if suffix not in readers:
        raise NotReadError(path, why_unknown(source))
    entries = readers[suffix](source, problems)
    written = path.stat().st_mtime
    for entry in entries or ():
        withhold_if_unusable(entry).exported = entry.exported or written
    return entries


def read_each(
    paths: Iterable[str], problems: Problems, unread: Unread, yolo: YoloReader | None = None
) -> Iterator[tuple[str, list[Entry]]]:
    """Each file that holds annotations, with its entries."""
    for path in paths:
        entries = None
        with problems.collecting():
            try:
                entries = read_document(Path(path), problems, yolo)
            except NotReadError as error:
                unread.add(error.reason, path)
        if entries:
            yield path, entries


def _read_all(folder: Path, problems: Problems, yolo: YoloReader, suffix: str = "") -> list[Entry]:
    unread = Unread()
    found = without_mined(list_files(folder, problems), folder, unread)
    paths = (path for path in found.label_files if path.lower().endswith(suffix))
    entries = [entry for _, entries in read_each(paths, problems, unread, yolo) for entry in entries]
    problems.warnings += unread.messages()
    return list(within_coverage(entries, coverage_file(folder)))


def read_documents(folder: Path, problems: Problems) -> list[Entry]:
    """Every annotation file under `folder`, of whatever format. Those that are not read get a warning."""
    return _read_all(folder, problems, YoloReader(folder))


def _read_yolo_set(source: str, problems: Problems) -> list[Entry]:
    """The label files under the folder of a data.yaml."""
    folder = Path(source).parent
    return _read_all(folder, problems, YoloReader(folder, source), ".txt")


def _read_archive(source: str, problems: Problems) -> list[Entry]:
    path = Path(source)
    inner = Problems()
    with tempfile.TemporaryDirectory() as folder:
        try:
            with zipfile.ZipFile(path) as archive, naming(Path(folder)):
                members = [member for member in archive.infolist() if member.filename.lower().endswith(_IN_ARCHIVES)]
                others = [name for name in archive.namelist() if name.lower().endswith((".zip", *OTHER_LABEL_SUFFIXES))]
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
    if others:
        inner.warnings.append(f"{path}: holds {some_of(others)}, not read. Unpack it, and give that folder")
    for entry in entries:
        entry.source = entry.source.replace(folder, str(path))
    problems.errors += [message.replace(folder, str(path)) for message in inner.errors]
    problems.warnings += [message.replace(folder, str(path)) for message in inner.warnings]
    return entries
