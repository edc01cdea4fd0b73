"""Where a detector's errors are: by kind, and by the size of the object. `detector.py` prints it."""

import numpy as np

from baod_d2.data.catalog import corners_of
from baod_d2.data.completion import overlaps
from baod_d2.engine.evaluation import match, match_image

# An object's side is the root of its area, as a part of the root of the image's.
SIZES = {"small": (0, 0.1), "middling": (0.1, 0.25), "large": (0.25, np.inf)}
KINDS = ("absent class", "wrong class", "background", "badly placed", "repeated")
FOUND, TIGHT, TOUCHING = 0.5, 0.75, 0.1


def _objects(record):
    boxes = np.array([corners_of(known) for known in record["annotations"]], dtype=np.float32).reshape(-1, 4)
    return boxes, np.array([known["category_id"] for known in record["annotations"]], dtype=int)


def _kinds_of_error(record, found):
    """For each kind, which detections are such errors. The first kind overlaps the next two."""
    boxes, classes = _objects(record)
    hits, counts = match_image(record["annotations"], found)
    wrong, overlap = counts & ~hits, overlaps(found.boxes, boxes)
    own = (overlap * (found.classes[:, None] == classes)).max(axis=1, initial=0)
    nearest = overlap.max(axis=1, initial=0)
    kinds = [
        ~np.isin(found.classes, classes),
        (own < TOUCHING) & (nearest >= TOUCHING),
        nearest < TOUCHING,
        (own >= TOUCHING) & (own <= FOUND),
        own > FOUND,
    ]
    return {name: wrong & kind for name, kind in zip(KINDS, kinds, strict=True)} | {"all": wrong}


def map_without_errors(records, detections, class_count):
    """Return the mAP that is left when an oracle removes each kind of wrong detection."""
    errors = list(map(_kinds_of_error, records, detections))
    result = {}
    for kind in (*KINDS, "all"):
        kept = [found[~wrong[kind]] for found, wrong in zip(detections, errors, strict=True)]
        result[kind] = round(float(np.nanmean(match(records, kept, class_count).average_precisions())), 1)
    return result


def recall_by_size(records, detections):
    """Return, for each size, the number of objects and the percent that any detection finds, and finds tightly."""
    sides, best = [], []
    for record, found in zip(records, detections, strict=True):
        boxes, classes = _objects(record)
        counted = np.array([not known.get("difficult") for known in record["annotations"]], dtype=bool)
        overlap = overlaps(boxes, found.boxes) * (classes[:, None] == found.classes)
        best += overlap.max(axis=1, initial=0)[counted].tolist()
        areas = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1) / (record["width"] * record["height"])
        sides += np.sqrt(areas[counted]).tolist()
    sides, best, result = np.array(sides), np.array(best), {}
    for name, (least, most) in SIZES.items():
        if (own := best[(sides >= least) & (sides < most)]).size:
            result[name] = [own.size, *(round(100 * float(np.mean(own >= iou))) for iou in (FOUND, TIGHT))]
    return result
