"""`order.csv`: an order as people and their programs read it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path

from ..formats.annotations.tags_csv import join_tags
from ..formats.tables import write_csv
from .actions import subject_of
from .questions import Question

ORDER_FILE = "order.csv"
COLUMNS = ("image", "action", "seconds", "value", "key", "file", "about")


def _subject(question: Question) -> str:
    """What tells the questions about one image apart."""
    of = subject_of(question.action)
    if of == "object":
        return "; ".join(" ".join((box.name, *(f"{value:g}" for value in box.corners))) for box in question.suggested)
    return join_tags(sorted(question.classes)) if of == "class" else ""


def write_order(
    path: Path, questions: Iterable[Question], names: Mapping[str, str], copies: Mapping[str, str] | None = None
) -> None:
    """For each image key, `names` gives its file, and `copies` the annotator's copy of it."""
    files = copies or {}
    rows = (
        (names[one.image], one.action, one.seconds, one.value, one.image, files.get(one.image), _subject(one))
        for one in questions
    )
    write_csv(path, COLUMNS, (dict(zip(COLUMNS, row, strict=True)) for row in rows))
