"""`order.csv`: an order as people and programs read it."""

from __future__ import annotations

import csv
from collections.abc import Iterable, Mapping
from pathlib import Path

from ..formats.tables import write_csv
from .ledger import Item

COLUMNS = ("image", "action", "seconds", "value", "key", "file")


def write_order(
    path: Path, items: Iterable[Item], names: Mapping[str, str], copies: Mapping[str, str] | None = None
) -> None:
    """For each image key, `names` gives its file, and `copies` the annotator's copy of it."""
    files = copies or {}
    rows = ((names[i.image], i.action, i.seconds, i.value, i.image, files.get(i.image)) for i in items)
    write_csv(path, COLUMNS, (dict(zip(COLUMNS, row, strict=True)) for row in rows))


def read_order(path: Path) -> list[Item]:
    with path.open(encoding="utf-8", newline="") as stream:
        rows = csv.DictReader(stream)
        return [Item(row["key"], row["action"], float(row["seconds"]), float(row["value"])) for row in rows]
