"""Tags in a spreadsheet: a column of images, and either a column of class names or one column for each class."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable

from ..errors import InputError
from .documents import interpreting
from .records import NO_OBJECTS, Entry, Label, Problems, clean_name, folded, mark_of
from .tables import heading, read_table

_IMAGE_HEADINGS = {"image", "images", "image name", "file", "filename", "file name", "path"}
_TAG_HEADINGS = {"tags", "tag", "classes", "class", "labels", "label"}
_PRESENT, _ABSENT = {"1", "x", "y", "yes", "true"}, {"", "0", "-1", "n", "no", "false"}


def join_tags(names: Iterable[str]) -> str:
    """One cell that reads back as these names. A name that could be taken apart is quoted, as in CSV."""
    return ", ".join(
        '"{}"'.format(name.replace('"', '""')) if re.search(r"""[,;|"\[\]]|^'""", name) else name for name in names
    )


def _table(source: str) -> tuple[list[str], list[tuple[int, list[str]]]]:
    advice = "Head the file names 'image', and the classes present 'tags'."
    return read_table(source, lambda headings: bool(_IMAGE_HEADINGS & headings), advice)


def _ticked(header: list[str], cells: list[str], columns: list[int]) -> set[str] | None:
    for column in columns:
        if folded(cells[column]) not in _PRESENT | _ABSENT:
            raise ValueError(
                f"{cells[column]!r} under {header[column]!r} is not 1, x or 0, and no column is headed 'tags'"
            )
    if not any(cells[column] for column in columns):
        return None
    return {clean_name(header[column]) for column in columns if folded(cells[column]) in _PRESENT}


def read_tags_csv(source: str, problems: Problems) -> list[Entry] | None:
    header, rows = _table(source)
    headings = list(map(heading, header))
    if {"action", "seconds", "key"} <= set(headings):
        return None  # An order's own order.csv.
    if "xmin" in headings:
        raise InputError(f"{source}: holds boxes, and BAOD reads only tags from CSV. Give the VOC or COCO files.")
    image_columns = [column for column, name in enumerate(headings) if name in _IMAGE_HEADINGS]
    tag_columns = [column for column, name in enumerate(headings) if name in _TAG_HEADINGS]
    if image_columns[1:] or tag_columns[1:]:
        twins = ", ".join(repr(header[column]) for column in (image_columns if image_columns[1:] else tag_columns))
        raise InputError(f"{source}: the columns {twins} mean the same. Keep one.")
    class_columns = [column for column, name in enumerate(header) if name and column not in image_columns]
    covers = None if tag_columns else frozenset(clean_name(header[c]) for c in class_columns if not mark_of(header[c]))
    found: dict[str, set[str] | None] = {}
    for line, cells in rows:
        cells += [""] * (len(header) - len(cells))
        if not any(cells) or list(map(heading, cells)) == headings:
            continue
        with problems.collecting(), interpreting(f"{source}: row {line}"):
            if not (name := cells[image_columns[0]]):
                raise ValueError("names no image")
            if tag_columns:
                # Classes typed with the separator between them spill into the cells that have no heading.
                spilled = [cell for title, cell in itertools.zip_longest(header, cells) if not title]
                parts = re.split(r"[,;|\n]", ",".join([cells[tag_columns[0]], *spilled]))
                names = {clean_name(part) for part in parts if part.strip()} or None
            else:
                names = _ticked(header, cells, class_columns)
            # A row left blank was skipped: it does not say that the image is empty.
            found[name] = found.get(name) if names is None else names | (found.get(name) or set())
    return [_entry(source, name, names, covers) for name, names in found.items()]


def _entry(source: str, name: str, names: set[str] | None, covers: frozenset[str] | None) -> Entry:
    if names is None:
        return Entry(source, name, None)
    tags = frozenset(name for name in names if not mark_of(name))
    entry = Entry(source, name, Label(tags, None, covers), confirmed=True)
    if tags and NO_OBJECTS in map(mark_of, names):
        entry.withheld = f"it is marked {NO_OBJECTS}, yet has tags"
    return entry
