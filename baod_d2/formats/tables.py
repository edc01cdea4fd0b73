"""CSV files: written so that they are safe to open in a spreadsheet, and read as a spreadsheet saves them."""

from __future__ import annotations

import csv
import itertools
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..errors import InputError
from ..files import replacing
from .documents import has_more_lines, read_lines
from .limits import MAX_BOX_ROWS, require_at_most
from .records import folded, number, readable

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
IMAGE_HEADINGS = {
    *("image", "images", "image name", "imagename", "image file", "image filename", "image path", "img"),
    *("file", "filename", "file name", "filepath", "file path", "path"),
}
_SEPARATORS = ",;\t|"
_ROWS_ABOVE_HEADER = 50
# With three digits after it, a comma may as well mark thousands.
_DECIMAL_COMMA = re.compile(r"-?(?:0,\d+|\d+,(?:\d{1,2}|\d{4,}))")
# Label Studio writes all of an image's shapes into one cell, past the 128 KiB that Python allows by default.
csv.field_size_limit(max(csv.field_size_limit(), 2**28))

Rows = Iterator[tuple[int, list[str]]]


def heading(cell: str) -> str:
    return folded(cell).replace("_", " ")


def number_in(cell: str, what: str) -> float:
    return number(cell.replace(",", ".") if _DECIMAL_COMMA.fullmatch(cell) else cell, what)


def _plain(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running the cell as a formula."""
    cell = cell.strip()
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(FORMULA_STARTS) else cell


def _rows(source: str, separator: str, strict: bool) -> Rows:
    # Unless the reader is strict, an open quotation mark swallows the rows after it. A space after a closing one is
    # harmless.
    spaced = re.compile(rf'(?<!")" +(?=[{separator}\n]|$)')
    lines = (spaced.sub('"', line) if '" ' in line else line for line in read_lines(source))
    row = 0
    try:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
        for row, cells in enumerate(reader, 1):
            yield row, list(map(_plain, cells))
    except csv.Error as error:
        raise InputError(
            f"{source}: row {row + 1}: is not well-formed CSV ({error}). Check its quotation marks."
        ) from None


def read_table(source: str, is_header: Callable[[set[str]], bool], advice: str) -> tuple[list[str], Rows]:
    """The header, and the rows below it with the numbers that a spreadsheet shows.

    The separator is the one that yields a header.
    """
    for separator in _SEPARATORS:
        for row, header in itertools.islice(_rows(source, separator, strict=False), _ROWS_ABOVE_HEADER):
            if is_header(set(map(heading, header))) and sum(map(bool, header)) > 1:
                return header, itertools.islice(_rows(source, separator, strict=True), row, None)
    raise InputError(f"{source}: has no header row. {advice}")


def rows_without_header(source: str) -> Iterator[list[str]]:
    """Return the rows of a table that may have no header, split by the separator that most of its first rows have."""

    def rows_split(separator: str) -> int:
        first_rows = itertools.islice(_rows(source, separator, strict=False), _ROWS_ABOVE_HEADER)
        return sum(len(cells) > 1 for _, cells in first_rows)

    return (cells for _, cells in _rows(source, max(_SEPARATORS, key=rows_split), strict=False))


def filled_rows(header: list[str], rows: Rows, source: str, limit: int = MAX_BOX_ROWS) -> Rows:
    """Without blank rows and repeats of the header, each as long as the header at least."""
    if has_more_lines(source, limit + _ROWS_ABOVE_HEADER):
        require_at_most(source, limit + 1, limit, "rows")
    headings = list(map(heading, header))

    def is_filled(cells: list[str]) -> bool:
        # A table that was copied from a chat or a page of Markdown ends with a fence.
        return "".join(cells) not in ("", "```") and not all(map(str.__eq__, map(heading, cells), headings))

    filled = ((row, cells) for row, cells in rows if is_filled(cells))
    for count, (row, cells) in enumerate(filled, 1):
        require_at_most(source, count, limit, "rows")
        yield row, cells + [""] * (len(header) - len(cells))


def column_of(header: list[str], headings: Collection[str], source: str) -> int | None:
    columns = [column for column, cell in enumerate(header) if heading(cell) in headings]
    if columns[1:]:
        twins = ", ".join(repr(header[column]) for column in columns)
        raise InputError(f"{source}: the columns {twins} mean the same. Keep one.")
    return columns[0] if columns else None


def _as_text(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    return readable(f"'{cell}" if cell.startswith(FORMULA_STARTS) else cell)


@contextmanager
def writing_csv(
    path: Path, columns: Sequence[str], encoding: str = "utf-8"
) -> Iterator[Callable[[Iterable[object]], None]]:
    """Yield a function that adds a row to a table, which appears once the block succeeds."""

    def add_row(cells: Iterable[object]) -> None:
        writer.writerow(map(_as_text, cells))

    with replacing(path) as partial, partial.open("w", encoding=encoding, newline="") as stream:
        writer = csv.writer(stream, lineterminator="\n")
        add_row(columns)
        yield add_row


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    with writing_csv(path, columns) as add_row:
        for row in rows:
            add_row(map(row.get, columns))
