"""The boxes to train on in an image whose objects are not all known: what was answered, filled in by the teacher."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from .catalog import Record, corners_of
from .mining import Miner
from .predictions import Detections, overlaps

NO_DETECTIONS = Detections(np.zeros((0, 7), dtype=np.float32))
_IOU_OF_A_RIVAL, _IOU_OF_THE_SAME_BOX = 0.3, 0.7
# How far from its object's centre a point lies, in sides of the box; and what another class counts against a box.
_SCATTER, _PENALTY_OF_ANOTHER_CLASS = 0.15, 2.0
_LEAST_FITNESS = -5.0


def as_detections(annotations: list[Record]) -> Detections:
    rows = [[*corners_of(annotation), 1, annotation["category_id"], 0] for annotation in annotations]
    return Detections(np.array(rows, dtype=np.float32).reshape(-1, 7))


def overlapping(found: Detections, others: Detections, iou: float) -> NDArray[np.bool_]:
    """Whether each overlaps one of the others of its class by more than so much."""
    near = (overlaps(found.boxes, others.boxes) > iou) & (found.classes[:, None] == others.classes)
    return np.asarray(near.any(axis=1))


def apart_from(found: Detections, others: Detections, iou: float) -> Detections:
    return found[~overlapping(found, others, iou)] if len(found) and len(others) else found


def off_centre(x: float, y: float, boxes: NDArray[np.float32]) -> NDArray[np.float32]:
    """The negative log-likelihood of a click at this place, for each box."""
    offsets = ((x, y) - (boxes[:, :2] + boxes[:, 2:4]) / 2) / (boxes[:, 2:4] - boxes[:, :2]).clip(min=1)
    result: NDArray[np.float32] = np.square(offsets).sum(axis=1) / (2 * _SCATTER**2)
    return result


def detection_at(point: tuple[float, float, int], found: Detections) -> Detections:
    """The detection that best explains a point, under the point's class; or none."""
    x, y, number = point
    fitness = 2 * np.log(found.scores.clip(min=1e-6)) - off_centre(x, y, found.boxes)
    fitness -= _PENALTY_OF_ANOTHER_CLASS * (found.classes != number)
    best = found[np.flatnonzero(fitness >= fitness.max(initial=_LEAST_FITNESS))[:1]]
    best.rows[:, 5] = number
    return best


def completed(record: Record, found: Detections, miner: Miner, unknown_thresh: float) -> tuple[Detections, list[int]]:
    """A tagged image's boxes, and the classes of which it may hold more objects.

    Classes that nobody looked for are mined from detections above `unknown_thresh`.
    """
    accepted, unknown = as_detections(record.get("accepted", [])), [*record.get("unknown_classes", ())]
    points, clicked = record.get("points", ()), record.get("clicked_classes", ())
    found = apart_from(found, as_detections(record.get("rejected", [])), _IOU_OF_THE_SAME_BOX)
    free = apart_from(found, accepted, _IOU_OF_THE_SAME_BOX)
    pointed = [detection_at(point, free) for point in points]
    answered = Detections(np.concatenate([accepted.rows, *(one.rows for one in pointed)]))

    tags = [number for number in record["tags"] if number not in clicked and number not in answered.classes]
    mined = miner(found, tags) if tags and found else NO_DETECTIONS
    # Those of a class with single answers count too: nobody has said that they are all.
    open_classes = sorted({*unknown, *answered.classes.tolist()}.difference(clicked))
    sure = found[(found.scores > unknown_thresh) & np.isin(found.classes, open_classes)]
    guessed = miner(apart_from(sure, answered, _IOU_OF_A_RIVAL), open_classes) if sure else NO_DETECTIONS
    unplaced = (number for (_, _, number), box in zip(points, pointed, strict=True) if not box)
    boxes = Detections(np.concatenate([answered.rows, mined.rows, guessed.rows]))
    return boxes, sorted({*open_classes, *unplaced, *(() if mined else tags)})
