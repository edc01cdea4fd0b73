"""Which classes a detector takes for which."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import torch
from numpy.typing import NDArray
from torchvision.ops import box_iou

from ..data.catalog import corners_of
from ..engine.thresholds import Outcome
from .text_table import text_table

_IOU = 0.5
_MOST_CLASSES_IN_A_TABLE, _CONFUSIONS_LISTED = 12, 10
_NOTHING = "(nothing)"


def confusion_matrix(outcomes: Iterable[Outcome], class_count: int) -> NDArray[np.int64]:
    """Count the objects of each true class (rows) by the class that they were found as (columns).

    The last row holds detections of nothing, and the last column objects that were missed. The diagonal holds the hits
    as mAP counts them. Of the rest, a detection on a missed object of another class is a confusion, the surest first.
    """
    matrix = np.zeros((class_count + 1, class_count + 1), dtype=np.int64)
    for outcome in outcomes:
        right, wrong, missed = outcome.found[outcome.hits], outcome.found[~outcome.hits], outcome.missed()
        true_classes = np.array([one["category_id"] for one in missed], dtype=int)
        corners = torch.tensor([corners_of(one) for one in missed]).reshape(-1, 4)
        overlaps = box_iou(torch.tensor(wrong.boxes), corners).numpy() * (wrong.classes[:, None] != true_classes)
        unexplained = np.ones(len(missed), dtype=bool)
        for found_class, row in zip(wrong.classes, overlaps, strict=True):
            if (row * unexplained > _IOU).any():
                nearest = (row * unexplained).argmax()
                unexplained[nearest] = False
                matrix[true_classes[nearest], found_class] += 1
            else:
                matrix[-1, found_class] += 1
        np.add.at(matrix, (right.classes, right.classes), 1)
        np.add.at(matrix[:, -1], true_classes[unexplained], 1)
    return matrix


def confusion_as_text(matrix: list[list[int]], classes: list[str]) -> str:
    """Return the matrix as a table or, where that would be too wide to read, its largest entries off the diagonal."""
    names = [*classes, _NOTHING]
    if len(classes) <= _MOST_CLASSES_IN_A_TABLE:
        return text_table(["is \\ found as", *names], ([name, *row] for name, row in zip(names, matrix, strict=True)))
    errors = [
        (f"{names[row]} found as {names[column]}", matrix[row][column])
        for row, column in np.argwhere(matrix)
        if row != column
    ]
    return text_table(["commonest errors", "count"], sorted(errors, key=lambda error: -error[1])[:_CONFUSIONS_LISTED])
