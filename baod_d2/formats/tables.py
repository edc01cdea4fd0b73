"""CSV files: written so that they are safe to open in a spreadsheet, and read as a spreadsheet saves them."""

from __future__ import annotations

import csv
import io
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from ..errors import InputError
from ..files import replacing
from .documents import read_text
from .records import folded, readable

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_ROWS_ABOVE_HEADER = 50


def heading(cell: str) -> str:
    return folded(cell).replace("_", " ")


def _plain(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running the cell as a formula."""
    cell = cell.strip()
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(FORMULA_STARTS) else cell


def read_table(
    source: str, is_header: Callable[[set[str]], bool], advice: str
) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The header, and the numbered rows below it. The separator is the one that yields a header."""
    text = read_text(source)
    for separator in ",;\t|":
        rows = enumerate(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True), 1)
        try:
            for _, row in itertools.islice(rows, _ROWS_ABOVE_HEADER):
                if is_header(set(map(heading, row))) and sum(bool(cell.strip()) for cell in row) > 1:
                    return list(map(_plain, row)), [(line, list(map(_plain, cells))) for line, cells in rows]
        except csv.Error as error:
            raise InputError(f"{source}: is not well-formed CSV ({error}). Check its quotation marks.") from None
    raise InputError(f"{source}: has no header row. {advice}")


def _as_text(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    return readable(f"'{cell}" if cell.startswith(FORMULA_STARTS) else cell)


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(map(_as_text, columns))
        writer.writerows([_as_text(row.get(column)) for column in columns] for row in rows)
