"""`baod evaluate`: a detector's scores on boxed images, a threshold for each class, and its worst errors."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..data.catalog import Record, to_records
from ..data.predictions import Detections
from ..engine.evaluation import evaluate
from ..engine.thresholds import Outcome, choose_threshold, judge
from ..errors import InputError
from ..formats.dataset import Dataset, read_dataset, with_classes
from ..formats.images.reading import read_upright
from ..formats.records import Box, folded
from .confusion import confusion_as_text, confusion_matrix
from .detector import Detector, detections_in
from .drawing import drawn
from .found import Found, captioned
from .text_table import text_table

_WORST_IMAGES = 12


@dataclass(frozen=True)
class Evaluation:
    """A detector's scores on boxed images. Figures are from 0 to 100, and thresholds from 0 to 1."""

    images: int
    map: float
    coco_ap: float
    coco_ap50: float
    coco_ap75: float
    # These four are at the model's own thresholds, or at `min_score`, and so hold for what `baod predict` counts.
    precision: float | None
    recall: float | None
    # For each name: its threshold, the objects `found`, their precision and their recall.
    counted: dict[str, dict[str, Any]]
    # A row for each true class and a column for each found one, in the order of `classes`, and last for "nothing".
    confusion: list[list[int]]
    # For each name: objects, map, coco_ap; the best threshold on these images, and the precision and recall at that.
    classes: dict[str, dict[str, Any]]
    # For each image: its path, the counts `missed` and `wrong`, and the name of its `picture`, if it was drawn.
    worst: list[dict[str, Any]]
    warnings: list[str]

    def as_dict(self) -> dict[str, Any]:
        return dict(vars(self))

    def __str__(self) -> str:
        headings = ("class", "objects", "mAP", "COCO AP", "threshold", "found", "precision", "recall", "best threshold")
        rows = []
        for name, row in self.classes.items():
            counted = self.counted[name]
            rows.append(
                [
                    *(name, row["objects"], _figure(row["map"]), _figure(row["coco_ap"])),
                    *(f"{counted['threshold']:.2f}", counted["found"]),
                    *(_figure(counted["precision"]), _figure(counted["recall"])),
                    f"{row['threshold']:.3f}" if row["threshold_is_tuned"] else "-",
                ]
            )
        parts = [
            f"{self.images} images: mAP {self.map:.1f}, COCO AP {self.coco_ap:.1f}, "
            f"precision {_figure(self.precision)}, recall {_figure(self.recall)}",
            text_table(headings, rows),
            confusion_as_text(self.confusion, list(self.classes)),
        ]
        if self.worst:
            lines = (f"  {row['image']}: {row['missed']} missed, {row['wrong']} wrong" for row in self.worst)
            parts.append("\n".join(["Most errors:", *lines]))
        return "\n\n".join(parts)


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.1f}"


def boxed_images(location: str | os.PathLike[str], classes: list[str]) -> Dataset:
    """Read the boxed images, in the detector's classes. A class that the data never names is not scored."""
    dataset = read_dataset(location)
    warnings, known = list(dataset.warnings), set(map(folded, classes))
    if not any(label.boxes for label in dataset.labels.values()):
        raise InputError(f"{location}: has no boxes to score against. `baod check` shows what a path holds.")
    if foreign := [name for name in dataset.classes if folded(name) not in known]:
        warnings.insert(0, f"{location}: the detector lacks the classes {', '.join(foreign)}, which are not scored")
    everything = frozenset(dataset.classes)
    labels = {
        key: label if label.covers is not None else replace(label, covers=everything)
        for key, label in dataset.labels.items()
        if label.complete
    }
    if unboxed := len(dataset.images) - len(labels):
        warnings.insert(0, f"{location}: {unboxed} images are not boxed, and are left out")
    images = {key: dataset.images[key] for key in sorted(labels)}
    boxed = with_classes(Dataset(images, labels, dataset.classes, warnings), classes)
    if all(box.difficult or box.crowd for label in boxed.labels.values() for box in label.boxes or ()):
        raise InputError(
            f"{location}: has no object to score, other than difficult ones and crowds, of the detector's classes "
            f"({', '.join(classes[:10])}). Its own are {', '.join(dataset.classes[:10])}."
        )
    return boxed


def _draw_errors(record: Record, outcome: Outcome, classes: list[str], path: Path) -> None:
    picture = read_upright(record["file_name"])
    right, wrong = (Found.of(outcome.found[rows], classes) for rows in (outcome.hits, ~outcome.hits))
    missed = [Box(classes[annotation["category_id"]], *annotation["bbox"]) for annotation in outcome.missed()]
    picture = drawn(picture, [(box, "") for box, _ in captioned(right)], "lime")
    picture = drawn(picture, [(box, f"wrong: {caption}") for box, caption in captioned(wrong)], "red")
    path.parent.mkdir(parents=True, exist_ok=True)
    drawn(picture, [(box, f"missed: {box.name}") for box in missed], "gold").save(path, quality=90)


def _worst(records: list[Record], outcomes: list[Outcome], classes: list[str], folder: Path | None) -> list[Any]:
    counts = np.array([(len(outcome.missed()), (~outcome.hits).sum()) for outcome in outcomes])
    worst = []
    for rank, row in enumerate(np.argsort(-counts.sum(axis=1), kind="stable")[:_WORST_IMAGES], 1):
        missed, wrong = counts[row].tolist()
        if missed or wrong:
            path = records[row]["file_name"]
            name = "{:02d}-{}.jpg".format(rank, re.sub(r"[^\w-]+", "_", Path(path).stem)[:50])
            worst.append({"image": path, "missed": missed, "wrong": wrong, "picture": name if folder else None})
            if folder:
                _draw_errors(records[row], outcomes[row], classes, folder / name)
    return worst


def _rates(right: int, found: int, objects: int) -> dict[str, float | None]:
    return {
        "precision": round(100 * right / found, 3) if found else None,
        "recall": round(100 * right / objects, 3) if objects else None,
    }


def _at_thresholds(outcomes: list[Outcome], thresholds: dict[str, float]) -> dict[str, Any]:
    """Return the fields of `Evaluation` that hold for one choice of thresholds."""
    least = np.array(list(thresholds.values()), dtype=np.float32)
    confusion = confusion_matrix((outcome.above(least) for outcome in outcomes), len(thresholds))
    right, found, objects = (
        counts[:-1].tolist() for counts in (confusion.diagonal(), confusion.sum(axis=0), confusion.sum(axis=1))
    )
    counted = {
        name: {"threshold": threshold, "found": found[row], **_rates(right[row], found[row], objects[row])}
        for row, (name, threshold) in enumerate(thresholds.items())
    }
    return {**_rates(sum(right), sum(found), sum(objects)), "counted": counted, "confusion": confusion.tolist()}


def evaluate_detector(
    detector: Detector, location: str | os.PathLike[str], pictures: Path | None = None, min_score: float | None = None
) -> Evaluation:
    """Score the detector on boxed images in any format. The folder `pictures` gets those with the most errors."""
    classes, own_thresholds = detector.classes, detector._thresholds_or(min_score)
    dataset = boxed_images(location, classes)
    images = list(dataset.images.values())
    records, found = to_records(images, dataset.labels, classes), list(detections_in(detector, images, "Evaluating"))
    scores, outcomes = evaluate(records, found, classes), list(map(judge, records, found))
    counted = Detections(np.concatenate([outcome.found.rows for outcome in outcomes]))
    hits = np.concatenate([outcome.hits for outcome in outcomes])
    for number, (name, row) in enumerate(scores["classes"].items()):
        own = counted.classes == number
        row |= choose_threshold(counted.scores[own], hits[own], row["objects"], own_thresholds[name])
    thresholds = np.array([row["threshold"] for row in scores["classes"].values()])
    worst = _worst(records, [outcome.above(thresholds) for outcome in outcomes], classes, pictures)
    scores |= _at_thresholds(outcomes, own_thresholds)
    return Evaluation(len(records), **scores, worst=worst, warnings=dataset.warnings)
