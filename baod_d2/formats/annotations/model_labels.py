"""Taking a model's output as labels: above a threshold, and still marked as the model's."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from ...errors import InputError
from ..records import FILLED_IN, Box, Entry, Label

DEFAULT_MIN_SCORE = 0.5
_PERCENT = 100


def require_score(min_score: float | None) -> None:
    if min_score is not None and not 0 <= min_score <= 1:
        raise InputError(f"--min-score takes a number from 0 to 1, such as 0.5, and got {min_score:g}.")


def _marked(entry: Entry, boxes: tuple[Box, ...], scale: float) -> list[Box]:
    """Return the boxes with scores from 0 to 1. Unless the file tells people's boxes apart, all are the model's."""
    tells_apart = entry.model_labelled == FILLED_IN or any(box.score is not None for box in boxes)
    return [
        replace(box, by_model=box.by_model or not tells_apart, score=None if box.score is None else box.score / scale)
        for box in boxes
    ]


def above_threshold(entries: Iterable[Entry], min_score: float | None = None) -> tuple[list[Entry], str | None]:
    """Return one source's entries without a model's faint boxes, and a sentence on what was taken of a model's, if any.

    Without `min_score`, the threshold is `DEFAULT_MIN_SCORE`, except for what `baod export --all` has filled in: those
    boxes have passed their classes' own thresholds.
    """
    require_score(min_score)
    entries = list(entries)
    by_model = [(row, entry) for row, entry in enumerate(entries) if entry.model_labelled and entry.label]
    if not by_model:
        return entries, None
    scores = [box.score for _, one in by_model if one.label for box in one.label.boxes or () if box.score is not None]
    scale = _PERCENT if max(scores, default=0) > 1 else 1
    threshold = DEFAULT_MIN_SCORE if min_score is None else min_score
    taken = left_out = 0
    for row, entry in by_model:
        if entry.label and entry.label.boxes:
            least = 0 if min_score is None and entry.model_labelled == FILLED_IN else threshold
            boxes = [box for box in _marked(entry, entry.label.boxes, scale) if box.score is None or box.score >= least]
            entries[row] = replace(entry, label=Label.boxed(boxes, entry.label.covers))
            taken += sum(box.by_model for box in boxes)
            left_out += len(entry.label.boxes) - len(boxes)
    told = f"{taken:,} boxes of a model on {len(by_model):,} images are taken, and stay marked as model-labelled"
    if not scores:
        return entries, f"{told}. They have no scores, so no threshold applies"
    if min_score is None and all(entry.model_labelled == FILLED_IN for _, entry in by_model):
        return entries, f"{told}. They have passed the thresholds of their export; --min-score sets a higher one"
    return entries, f"{told}. {left_out:,} that score below {threshold:g} are left out; --min-score changes that"
