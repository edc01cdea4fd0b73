"""From which score on a suggestion saves time, going by what became of earlier ones."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from enum import Enum

import numpy as np

from ...budget import Box, Costs
from ...budget.knowledge import iou

LEAST_SCORE = 0.1
_IOU_OF_A_KEPT_BOX, _IOU_OF_ONE_OBJECT = 0.7, 0.55
_THRESHOLDS = np.linspace(LEAST_SCORE, 0.95, 18).round(2)
# Until the log says otherwise, a suggestion is right as often as its score squared. At each threshold, that belief
# weighs as much as so many suggestions.
_WEIGHT_OF_THE_BELIEF = 0.5


class Fate(Enum):
    """What an annotator does with a suggestion."""

    KEPT = "kept"
    RENAMED = "renamed"
    DELETED = "deleted"


def is_new_object(box: Box, others: Iterable[Box]) -> bool:
    """Return whether no other box, of whatever class, lies on the same object."""
    return all(iou(box, other) < _IOU_OF_ONE_OBJECT for other in others)


def fates(scores: Mapping[Box, float], objects: Sequence[Box]) -> list[tuple[float, Fate]]:
    """Return each suggestion's score and its fate, given the image's final boxes.

    Hidden suggestions have the fate that they would have had, so a high threshold can come down again.
    """
    unclaimed, judged = list(objects), []
    for box in sorted(scores, key=scores.__getitem__, reverse=True):
        overlap, nearest = max(((iou(box, one), row) for row, one in enumerate(unclaimed)), default=(0.0, 0))
        if overlap < _IOU_OF_A_KEPT_BOX:
            judged.append((scores[box], Fate.DELETED))
        else:
            judged.append((scores[box], Fate.KEPT if unclaimed.pop(nearest).name == box.name else Fate.RENAMED))
    return judged


def threshold_that_saves_most(log: Sequence[tuple[float, Fate]], costs: Costs) -> float:
    """Return the score from which showing these suggestions would have saved the most seconds.

    Each one that is shown costs a verdict, and renaming it another. One that stays saves drawing a box.
    """
    drawing = costs.each_box or costs.box / costs.objects_an_image
    saved = {
        Fate.KEPT: drawing - costs.verdict,
        Fate.RENAMED: drawing - 2 * costs.verdict,
        Fate.DELETED: -costs.verdict,
    }
    scores = np.append(_THRESHOLDS, [score for score, _ in log])
    believed = _WEIGHT_OF_THE_BELIEF * (_THRESHOLDS**2 * drawing - costs.verdict)
    seconds = np.append(believed, [saved[fate] for _, fate in log])
    return float(_THRESHOLDS[((scores >= _THRESHOLDS[:, None]) @ seconds).argmax()])
