"""VOC07 mAP and COCO AP, from dataset dicts and detections. All figures are from 0 to 100."""

from __future__ import annotations

import contextlib
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from ..data.catalog import Record, corners_of
from ..data.predictions import Detections
from ..files import replacing, require_version

MATCHES_FILE, FORMAT_VERSION = "matches.npz", 1
_IOU = 0.5
# As in the devkit's Python ports, rounding included: 0.3 here is a hair above 3/10.
_RECALL_LEVELS = np.arange(0.0, 1.1, 0.1)


@dataclass(frozen=True)
class Matches:
    """The detections that count, best first, with their images; and each image's number of objects by class."""

    images: NDArray[np.int64]
    classes: NDArray[np.int64]
    hits: NDArray[np.bool_]
    objects: NDArray[np.int64]

    def save(self, path: Path) -> None:
        with replacing(path) as partial, partial.open("wb") as stream:
            np.savez_compressed(stream, version=FORMAT_VERSION, **vars(self))

    @classmethod
    def load(cls, path: Path) -> Matches:
        with np.load(path) as stored:
            require_version(path, int(stored["version"]), FORMAT_VERSION)
            return cls(stored["images"], stored["classes"], stored["hits"], stored["objects"])

    def average_precisions(self, weights: NDArray[Any] | None = None) -> NDArray[np.float64]:
        """The 11-point AP of each class, or NaN where it has no objects. `weights`, all above 0, weigh the images."""
        weights = np.ones(len(self.objects)) if weights is None else weights
        result = np.full(self.objects.shape[1], np.nan)
        for category, total in enumerate(weights @ self.objects):
            if total:
                own = self.classes == category
                counted = weights[self.images[own]]
                found = np.cumsum(counted * self.hits[own])
                precision = found / np.cumsum(counted)
                # Sums of fractional weights may fall a hair short of their own total.
                recall = np.where(np.isclose(found, total, rtol=1e-12), 1, found / total)
                result[category] = 100 * np.mean(
                    [precision[recall >= level].max(initial=0) for level in _RECALL_LEVELS]
                )
        return result


def _areas(boxes: NDArray[Any]) -> NDArray[Any]:
    return np.prod(boxes[..., 2:] - boxes[..., :2], axis=-1)


def of_searched_classes(record: Record, found: Detections) -> Detections:
    """A class that nobody looked for in this image can be neither right nor wrong there."""
    return found[~np.isin(found.classes, record.get("unknown_classes", ()))]


def match_image(annotations: list[Record], found: Detections) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """For each detection: whether it is a hit, and whether it counts at all."""
    hits, counts = np.zeros(len(found), dtype=bool), np.ones(len(found), dtype=bool)
    if not annotations:
        return hits, counts
    truth, boxes = np.array([corners_of(annotation) for annotation in annotations]), found.boxes.astype(float)[:, None]
    crowd = np.array([bool(annotation.get("iscrowd")) for annotation in annotations])
    sides = np.minimum(boxes[..., 2:], truth[:, 2:]) - np.maximum(boxes[..., :2], truth[:, :2])
    shared = sides.clip(min=0).prod(axis=-1)
    shared *= found.classes[:, None] == [annotation["category_id"] for annotation in annotations]
    overlap = ~crowd * shared / (_areas(boxes) + _areas(truth) - shared)
    in_crowd = (crowd * shared > _IOU * _areas(boxes)).any(axis=1)
    taken = set()
    for row in np.argsort(-found.scores, kind="stable"):
        nearest = overlap[row].argmax()
        if overlap[row, nearest] <= _IOU:
            counts[row] = not in_crowd[row]
        elif annotations[nearest].get("difficult"):
            counts[row] = False
        else:
            hits[row] = nearest not in taken
            taken.add(nearest)
    return hits, counts


def match(records: Sequence[Record], detections: Sequence[Detections], class_count: int) -> Matches:
    objects = np.zeros((len(records), class_count), dtype=np.int64)
    columns = []
    for position, (record, everything) in enumerate(zip(records, detections, strict=True)):
        for annotation in record["annotations"]:
            objects[position, annotation["category_id"]] += not (
                annotation.get("difficult") or annotation.get("iscrowd")
            )
        found = of_searched_classes(record, everything)
        hits, counts = match_image(record["annotations"], found)
        columns.append((found.scores[counts], np.full(counts.sum(), position), found.classes[counts], hits[counts]))
    scores, images, classes, hits = map(np.concatenate, zip(*columns, strict=True))
    ranking = np.argsort(-scores, kind="stable")
    return Matches(images[ranking], classes[ranking], hits[ranking], objects)


def _coco_object(image: int, category: int, corners: Sequence[float], **more: float) -> dict[str, Any]:
    x0, y0, x1, y1 = corners
    box = {"bbox": [x0, y0, x1 - x0, y1 - y0], "area": (x1 - x0) * (y1 - y0)}
    return {"image_id": image, "category_id": category, **box, **more}


def _coco_set(objects: list[dict[str, Any]], images: int, class_count: int) -> COCO:
    dataset = COCO()
    dataset.dataset = {
        "images": [{"id": number} for number in range(images)],
        "categories": [{"id": number} for number in range(class_count)],
        "annotations": [{"id": number, **fields} for number, fields in enumerate(objects, 1)],
    }
    dataset.createIndex()
    return dataset


def coco_precisions(
    records: Sequence[Record], detections: Sequence[Detections], class_count: int
) -> NDArray[np.float64]:
    """(10 IoU thresholds, classes): pycocotools' AP, or NaN where a class has no objects."""
    truth, found = [], []
    for image, (record, everything) in enumerate(zip(records, detections, strict=True)):
        for annotation in record["annotations"]:
            crowd = annotation.get("iscrowd", 0)
            truth.append(_coco_object(image, annotation["category_id"], corners_of(annotation), iscrowd=crowd))
            if annotation.get("difficult"):
                # pycocotools overwrites an "ignore" flag, but does ignore objects outside its range of areas.
                truth[-1]["area"] = -1
        for *corners, score, category, _ in of_searched_classes(record, everything).rows.tolist():
            found.append(_coco_object(image, int(category), corners, score=score))
    with contextlib.redirect_stdout(io.StringIO()):
        evaluation = COCOeval(*(_coco_set(objects, len(records), class_count) for objects in (truth, found)), "bbox")
        params = evaluation.params
        params.areaRng, params.areaRngLbl, params.maxDets = params.areaRng[:1], params.areaRngLbl[:1], [100]
        evaluation.evaluate()
        evaluation.accumulate()
    precision = evaluation.eval["precision"][..., 0, 0].mean(axis=1)
    return np.where(precision < 0, np.nan, 100 * precision)


def _mean(values: NDArray[Any]) -> float | None:
    known = values[~np.isnan(values)]
    return round(float(known.mean()), 3) if known.size else None


def evaluate(records: Sequence[Record], detections: Sequence[Detections], classes: Sequence[str]) -> dict[str, Any]:
    """A class with no objects in the evaluation set has no AP, and stays out of the means."""
    matches = match(records, detections, len(classes))
    voc, coco = matches.average_precisions(), coco_precisions(records, detections, len(classes))
    by_class = {
        name: {
            "objects": int(matches.objects[:, number].sum()),
            "map": _mean(voc[number : number + 1]),
            "coco_ap": _mean(coco[:, number]),
        }
        for number, name in enumerate(classes)
    }
    overall = {"map": _mean(voc), "coco_ap": _mean(coco), "coco_ap50": _mean(coco[0]), "coco_ap75": _mean(coco[5])}
    return {**overall, "classes": by_class}
