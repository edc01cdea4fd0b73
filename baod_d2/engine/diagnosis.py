"""Which labels the model doubts."""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torchvision.ops import box_iou

from ..data.catalog import Record, corners_of
from ..data.predictions import Detections

_MOST_DOUBTS = 12
_SAME_OBJECT = 0.3


def _doubts_about(record: Record, found: Detections, classes: Sequence[str]) -> Iterator[tuple[float, str, list[Any]]]:
    found = found[~np.isin(found.classes, record.get("unknown_classes", ()))]
    annotations = record["annotations"]
    truth = torch.tensor([corners_of(annotation) for annotation in annotations]).reshape(-1, 4)
    overlapping = box_iou(torch.from_numpy(found.boxes), truth).numpy() > _SAME_OBJECT
    agreeing = overlapping & (
        found.classes[:, None] == np.array([annotation["category_id"] for annotation in annotations])
    )
    explained = np.isin(found.classes, record["tags"]) if "tags" in record else agreeing.any(axis=1)
    for *corners, score, category, _ in found[~explained].rows[:1].tolist():
        name = classes[int(category)]
        yield score, f"the model sees {name} ({score:.0%}), and the label does not", [name, *corners]
    for annotation, supporting in zip(annotations, agreeing.T, strict=True):
        if not (annotation["difficult"] or annotation["iscrowd"]):
            name = classes[annotation["category_id"]]
            # A miss is more often the model's fault than a confident detection is.
            doubt = 0.7 * (1 - float(found.scores[supporting].max(initial=0)))
            yield doubt, f"the model does not find the {name} that is boxed", [name, *corners_of(annotation)]


def doubts(records: Sequence[Record], detections: Sequence[Detections], classes: Sequence[str]) -> list[dict[str, Any]]:
    """The labelled images on which label and model disagree most, each with its strongest disagreement."""
    strongest = (
        (*max(_doubts_about(record, found, classes), default=(0.0, "", [])), record["image_key"])
        for record, found in zip(records, detections, strict=True)
    )
    return [
        {"key": key, "doubt": round(doubt, 3), "reason": reason, "box": box}
        for doubt, reason, box, key in heapq.nlargest(_MOST_DOUBTS, strongest)
        if doubt > 0.5
    ]
