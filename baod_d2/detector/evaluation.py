"""`baod evaluate`: a detector's scores on boxed images, a threshold for each class, and its worst errors."""

from __future__ import annotations

import io
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
from rich.table import Table

from ..data.catalog import Record, to_records
from ..data.predictions import Detections
from ..engine.evaluation import evaluate
from ..engine.thresholds import Outcome, choose_threshold, judge
from ..errors import InputError
from ..formats.dataset import Dataset, read_dataset, with_classes
from ..formats.images.reading import read_upright
from ..formats.records import Box, folded
from .detector import Detector
from .drawing import drawn
from .found import Found, captioned

_WORST_IMAGES = 12


@dataclass(frozen=True)
class Evaluation:
    """Figures are from 0 to 100, and thresholds from 0 to 1."""

    images: int
    map: float
    coco_ap: float
    coco_ap50: float
    coco_ap75: float
    # For each name: objects, map, coco_ap, threshold, threshold_is_tuned, and the precision and recall at it.
    classes: dict[str, dict[str, Any]]
    # For each image: its path, the counts `missed` and `wrong`, and the name of its `picture`, if it was drawn.
    worst: list[dict[str, Any]]
    warnings: list[str]

    def as_dict(self) -> dict[str, Any]:
        return dict(vars(self))

    def __str__(self) -> str:
        def figure(value: float | None) -> str:
            return "-" if value is None else f"{value:.1f}"

        table = Table(
            "class", "objects", "mAP", "COCO AP", "threshold", "precision", "recall", box=None, pad_edge=False
        )
        for column in table.columns[1:]:
            column.justify = "right"
        for name, row in self.classes.items():
            threshold = f"{row['threshold']:.3f}{' ' if row['threshold_is_tuned'] else '*'}"
            figures = [figure(row[key]) for key in ("map", "coco_ap", "precision", "recall")]
            table.add_row(name, str(row["objects"]), *figures[:2], threshold, *figures[2:])
        text = io.StringIO()
        Console(file=text, markup=False, emoji=False, highlight=False, width=200, color_system=None).print(table)
        lines = [f"{self.images} images: mAP {self.map:.1f}, COCO AP {self.coco_ap:.1f}\n", text.getvalue()]
        if not all(row["threshold_is_tuned"] for row in self.classes.values()):
            lines.append("* Too few objects were found to tune this threshold.\n")
        if self.worst:
            lines.append("Most errors:")
            lines += [f"  {row['image']}: {row['missed']} missed, {row['wrong']} wrong" for row in self.worst]
        return "\n".join(lines).rstrip()


def _boxed_images(location: str | os.PathLike[str], classes: list[str]) -> Dataset:
    """In the detector's classes. One that the data never names was not looked for, and is not scored."""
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


def evaluate_detector(detector: Detector, location: str | os.PathLike[str], pictures: Path | None = None) -> Evaluation:
    """Score the detector on boxed images in any format. The folder `pictures` gets those with the most errors."""
    classes = detector.classes
    dataset = _boxed_images(location, classes)
    records = to_records(dataset.images.values(), dataset.labels, classes)
    by_position = dict(detector._network.detect(records, "Evaluating"))
    found = [by_position[position] for position in range(len(records))]
    scores, outcomes = evaluate(records, found, classes), list(map(judge, records, found))
    counted = Detections(np.concatenate([outcome.found.rows for outcome in outcomes]))
    hits, numbers = np.concatenate([outcome.hits for outcome in outcomes]), counted.classes
    default = detector._network.cfg.BAOD.CAMPAIGN.SUGGESTION_THRESH
    for number, row in enumerate(scores["classes"].values()):
        row |= choose_threshold(counted.scores[numbers == number], hits[numbers == number], row["objects"], default)
    thresholds = np.array([row["threshold"] for row in scores["classes"].values()])
    worst = _worst(records, [outcome.above(thresholds) for outcome in outcomes], classes, pictures)
    return Evaluation(len(records), **scores, worst=worst, warnings=dataset.warnings)
