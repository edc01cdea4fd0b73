"""Tags in a spreadsheet: a column of images, and either a column of class names or one column for each class."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Callable, Iterable

from ...errors import InputError
from ..documents import interpreting, read_text
from ..limits import MAX_CLASSES, MAX_IMAGES, require_at_most
from ..records import NO_OBJECTS, Entry, Label, Problems, clean_name, folded, mark_of
from ..tables import IMAGE_HEADINGS, Rows, column_of, filled_rows, heading

TAG_HEADINGS = {"tags", "tag", "classes", "class", "labels", "label"}
_SCORE_HEADINGS = {"score", "scores", "confidence", "conf", "probability"}
_ABOUT_THE_ROW = re.compile(
    r"(?:remark|comment|note)s?|description|annotator|date|id|index|#|no\.?|unnamed: \d+|width|height|split"
)
_PRESENT = re.compile(r"\+?1(?:[.,]0+)?(?:e\+?0+)?|x|y|yes|true|[✓✔]")
_ABSENT = re.compile(r"|(?:[-+]?0|-1)(?:[.,]0+)?(?:e\+?0+)?|-|n|no|false")
_SEPARATORS = ",;|\n"
# A name in quotation marks, as `join_tags` or Python's lists write it, or else a bare one.
_NAME = re.compile(rf"""\s*(?:"((?:[^"]|"")*)"|'([^']*)')\s*(?=[{_SEPARATORS}]|$)|([^{_SEPARATORS}]+)""")

# From a row's cells to the classes that it names, or to `None` if it was left blank.
RowReader = Callable[[list[str]], set[str] | None]


def join_tags(names: Iterable[str]) -> str:
    """One cell that reads back as these names. A name that could be taken apart is quoted, as in CSV."""
    quoted = (
        '"{}"'.format(name.replace('"', '""')) if re.search(r"""[,;|"\[\]]|^'""", name) else name for name in names
    )
    return ", ".join(quoted)


def split_tags(cell: str) -> list[str]:
    """The names in a cell, which makesense.ai and Python put in brackets."""
    cell = cell.strip(f"{_SEPARATORS} ")
    matches = _NAME.finditer(cell[1:-1] if cell.startswith("[") and cell.endswith("]") else cell)
    names = (clean_name(match[2] or match[3] or (match[1] or "").replace('""', '"')) for match in matches)
    return [name for name in names if name]


def _classes_with_separators(source: str) -> dict[tuple[str, ...], str]:
    """From the classes.txt of an order, by the parts that such a name falls into when it is typed without quotes."""
    path = os.path.join(os.path.dirname(source), "classes.txt")
    names = map(clean_name, read_text(path).splitlines() if os.path.isfile(path) else ())
    return {parts: name for name in names if (parts := tuple(map(folded, split_tags(name))))[1:]}


def _named(header: list[str], column: int, source: str) -> RowReader:
    whole = _classes_with_separators(source)
    lengths = sorted({len(parts) for parts in whole}, reverse=True)

    def read(cells: list[str]) -> set[str] | None:
        # Classes typed with the separator between them spill into the cells that have no heading.
        spilled = [cell for title, cell in itertools.zip_longest(header[column:], cells[column:]) if not title]
        parts, names, start = split_tags(",".join([cells[column], *spilled])), set(), 0
        while start < len(parts):
            runs = (tuple(map(folded, parts[start : start + length])) for length in lengths)
            run = next((run for run in runs if run in whole), None)
            # A spreadsheet may give a class's number a decimal point.
            names.add(whole[run] if run else re.sub(r"^(\d+)\.0$", r"\1", parts[start]))
            start += len(run) if run else 1
        return names or None

    return read


def _is_tick(cell: str) -> bool:
    return bool(_PRESENT.fullmatch(cell := cell.lower()) or _ABSENT.fullmatch(cell))


def _class_columns(header: list[str], table: list[list[str]], source: str, problems: Problems) -> list[int]:
    """Those that are neither headed like a remark, nor filled with text alone."""
    columns, ignored = [], []
    for column, title in enumerate(header):
        if not title or heading(title) in IMAGE_HEADINGS:
            continue
        used = {cells[column] for cells in table} - {""}
        remark = _ABOUT_THE_ROW.fullmatch(heading(title)) or heading(title) in _SCORE_HEADINGS
        if not remark and (not used or any(map(_is_tick, used))):
            columns.append(column)
        elif used:
            ignored.append(repr(title))
    if not columns:
        raise InputError(f"{source}: no column is headed 'tags', and none is a class with 1, x or 0 under it.")
    if ignored:
        problems.warnings.append(f"{source}: the columns {', '.join(ignored)} are not taken for classes")
    return columns


def _ticked(header: list[str], columns: list[int]) -> RowReader:
    def read(cells: list[str]) -> set[str] | None:
        for column in columns:
            if not _is_tick(cells[column]):
                raise ValueError(
                    f"{cells[column]!r} under {header[column]!r} is not 1, x or 0, and no column is headed 'tags'"
                )
        if not any(cells[column] for column in columns):
            return None
        return {clean_name(header[column]) for column in columns if _PRESENT.fullmatch(cells[column].lower())}

    return read


def read_tags_csv(header: list[str], rows: Rows, source: str, problems: Problems) -> list[Entry]:
    image_column, tag_column = (column_of(header, headings, source) for headings in (IMAGE_HEADINGS, TAG_HEADINGS))
    assert image_column is not None
    require_at_most(source, sum(map(bool, header)) - 1, MAX_CLASSES, "classes")
    rows, covers = filled_rows(header, rows, source, MAX_IMAGES), None
    if tag_column is None:
        listed = list(rows)
        rows, columns = iter(listed), _class_columns(header, [cells for _, cells in listed], source, problems)
        read = _ticked(header, columns)
        covers = frozenset(clean_name(header[column]) for column in columns if not mark_of(header[column]))
    else:
        read = _named(header, tag_column, source)
    annotator_column = column_of(header, {"annotator"}, source)
    score_columns = [column for column, title in enumerate(header) if heading(title) in _SCORE_HEADINGS]
    entries: dict[str, Entry] = {}
    classes: set[str] = set()
    for row, cells in rows:
        with problems.collecting(), interpreting(f"{source}: row {row}"):
            if not (name := cells[image_column]):
                raise ValueError("names no image")
            entry = entries.setdefault(name, Entry(source, name, None))
            # A row left blank was skipped: it does not say that the image is empty.
            if (names := read(cells)) is not None:
                entry.label = Label(frozenset(names).union(entry.label.tags if entry.label else ()), None, covers)
                entry.annotator = None if annotator_column is None else cells[annotator_column] or None
                classes.update(folded(name) for name in names if not mark_of(name))
            if any(cells[column] for column in score_columns):
                entry.model_labelled = "its tags have a model's scores"
        require_at_most(source, len(classes), MAX_CLASSES, "classes")
    if tag_column is not None and classes and classes <= {"0", "1"}:
        problems.warnings.append(
            f"{source}: 0 and 1 under {header[tag_column]!r} are read as the names of two classes. If they mean "
            "absent and present, head the column with the class's name"
        )
    return list(map(_without_marks, entries.values()))


def _without_marks(entry: Entry) -> Entry:
    if entry.label:
        names, tags = entry.label.tags, frozenset(name for name in entry.label.tags if not mark_of(name))
        entry.label, entry.confirmed = Label(tags, None, entry.label.covers), True
        if tags and NO_OBJECTS in map(mark_of, names):
            entry.withheld = f"it is marked {NO_OBJECTS}, yet has tags"
    return entry
