"""`order.csv`: an order as people and programs read it."""

from __future__ import annotations

import csv
from collections.abc import Iterable, Mapping
from pathlib import Path

from ..formats.tables import write_csv
from .ledger import Item

COLUMNS = ("image", "action", "seconds", "value", "key")


def write_order(path: Path, items: Iterable[Item], names: Mapping[str, str]) -> None:
    """`names` gives the file name for each image key."""
    rows = ((names[item.image], item.action, item.seconds, item.value, item.image) for item in items)
    write_csv(path, COLUMNS, (dict(zip(COLUMNS, row, strict=True)) for row in rows))


def read_order(path: Path) -> list[Item]:
    with path.open(encoding="utf-8", newline="") as stream:
        rows = csv.DictReader(stream)
        return [Item(row["key"], row["action"], float(row["seconds"]), float(row["value"])) for row in rows]
