"""Figures in aligned columns."""

from __future__ import annotations

import io
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table


def text_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return the table as plain text, with its first column aligned left and the others right."""
    table = Table(*headings, box=None, pad_edge=False)
    for column in table.columns[1:]:
        column.justify = "right"
    for row in rows:
        table.add_row(*map(str, row))
    text = io.StringIO()
    Console(file=text, markup=False, emoji=False, highlight=False, width=400, color_system=None).print(table)
    return text.getvalue().rstrip()
