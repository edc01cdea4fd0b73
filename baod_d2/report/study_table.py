"""`study.csv`: one row for each round of each cell. It is all that a study needs to resume, and to report."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..budget.costs import PRICE_LISTS, price_list
from ..errors import InputError
from ..files import require_version
from ..formats.documents import interpreting
from ..formats.tables import heading, read_table, write_csv
from .results import COLUMNS as ROUND_COLUMNS

FORMAT_VERSION = 1
STUDY_FILE = "study.csv"
EACH_BOX = "each box"  # In the name of a cost ratio that charges boxes one by one.
_TEXTS = ("method", "cost_ratio", "fingerprint")
_NEEDED = (*_TEXTS, "seed", "budget_percent", "round", "spent_seconds", "tagged_images", "map", "version")
COLUMNS = (
    *("method", "seed", "cost_ratio", "budget_percent"),
    *ROUND_COLUMNS,
    *("mined_precision", "mined_recall", "fingerprint", "version"),
)

Row = dict[str, Any]


class CellKey(NamedTuple):
    method: str
    cost_ratio: str
    seed: int

    def __str__(self) -> str:
        return f"{self.method}, {self.cost_ratio}, seed {self.seed}"

    def folder_in(self, study: Path) -> Path:
        return study / "cells" / self.method / self.cost_ratio / f"seed_{self.seed}"


def is_by_the_object(cost_ratio: str) -> bool:
    """Whether the prices of this name charge for each box. A list's name comes first, before any changed prices."""
    name = cost_ratio.partition(" ")[0]
    return EACH_BOX in cost_ratio or (name in PRICE_LISTS and price_list(name, 1).each_box > 0)


def cell_of(row: Mapping[str, Any]) -> CellKey:
    return CellKey(*(row[field] for field in CellKey._fields))


def _value(column: str, cell: str) -> Any:
    if not cell and column in _NEEDED:
        raise ValueError(f"has no {column}")
    if column in _TEXTS or not (column in COLUMNS or column.startswith(("map/", "coco_ap/", "seconds/"))):
        return cell
    if not cell:
        return None
    try:
        # A spreadsheet may have saved it with decimal commas.
        number = float(cell.replace(",", "."))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f"{cell!r:.40} under {column} is not a number")
    return int(number) if number.is_integer() else number


def read_study(folder: Path) -> list[Row]:
    path = folder / STUDY_FILE
    if not path.exists():
        return []
    names = {heading(column): column for column in COLUMNS}
    header, lines = read_table(
        str(path), lambda headings: {"method", "seed"} <= headings, "It needs 'method' and 'seed'."
    )
    header = [names.get(heading(cell), cell) for cell in header]
    if faulty := [
        column for column in COLUMNS if header.count(column) > 1 or (column in _NEEDED and column not in header)
    ]:
        raise InputError(f"{path}: needs exactly one column headed {faulty[0]!r}. Restore it.")
    rows: dict[tuple[CellKey, int], Row] = {}
    for line, cells in lines:
        if not any(cells) or list(map(heading, cells)) == list(map(heading, header)):
            continue
        with interpreting(f"{path}: row {line}"):
            if any(cells[len(header) :]):
                raise ValueError("has more cells than the header")
            found = dict(zip(header, cells + [""] * len(header), strict=False))
            numbers = "".join(found[column] for column in COLUMNS if column in found and column not in _TEXTS)
            if "," in numbers and "." in numbers:
                raise ValueError("has both commas and points in its numbers, so one of them separates thousands")
            require_version(path, _value("version", found["version"]), FORMAT_VERSION)
            row = {column: _value(column, cell) for column, cell in found.items() if column}
            if rows.setdefault((cell_of(row), row["round"]), row) != row:
                raise ValueError(f"is a second result for round {row['round']} of {cell_of(row)}")
    return list(rows.values())


def add_rows(folder: Path, new: Iterable[Row]) -> None:
    """A round that was run again replaces its row. Columns that someone added stay."""
    rows = {(cell_of(row), row["round"]): row for row in read_study(folder)}
    for row in new:
        key = cell_of(row), row["round"]
        rows[key] = rows.get(key, {}) | row | {"version": FORMAT_VERSION}
    rank = {series: place for place, series in enumerate(dict.fromkeys(cell[:2] for cell, _ in rows))}
    ordered = [rows[key] for key in sorted(rows, key=lambda key: (rank[key[0][:2]], key))]
    write_csv(folder / STUDY_FILE, list(dict.fromkeys([*COLUMNS, *(name for row in ordered for name in row)])), ordered)
