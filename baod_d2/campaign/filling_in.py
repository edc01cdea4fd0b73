"""Completing what people know of an image with a model's boxes. Nothing here is written to the ledger."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..budget.knowledge import NOTHING_KNOWN, Classes, Knowledge, holds, iou, is_among
from ..detector import Detector
from ..detector.detector import detect_in_images
from ..detector.found import scored_boxes
from ..errors import InputError
from ..formats.annotations.tags_csv import join_tags
from ..formats.records import BY_MODEL, Box, Image, Label, folded
from .image_files import LocatedImages
from .models import expectation, expected_quality
from .store import Store

# A detection that overlaps a person's box this much shows the same object: of its class, or mistaken for another.
_IOU_WITH_ITS_CLASS, _IOU_WITH_ANOTHER_CLASS = 0.5, 0.7


def _repeats(box: Box, known: Sequence[Box]) -> bool:
    return any(
        iou(box, other) >= (_IOU_WITH_ITS_CLASS if box.name == other.name else _IOU_WITH_ANOTHER_CLASS)
        for other in known
    )


def fill_in(known: Knowledge, detected: Sequence[Box], thresholds: Mapping[str, float]) -> Label:
    """Return people's boxes, with the model's for the classes of `thresholds` whose objects are not all known.

    People's answers overrule the thresholds. A rejected box is left out, and a click or a tag gets the best box that
    fits it, however faint. A class that people saw and the model did not find is left out of the label's `covers`.

    Args:
        known: what people have said of the image.
        detected: the model's boxes with their scores, best first, faint ones included.
        thresholds: the score from which a detection of each class counts.
    """
    open_classes = thresholds.keys() - known.complete
    candidates = [
        box
        for box in detected
        if box.name in open_classes and not _repeats(box, known.boxes) and not is_among(box, known.rejected)
    ]
    taken: dict[Box, None] = {}
    unfound = set()
    for point in known.points:
        if box := next((box for box in candidates if holds(box, point) and box not in taken), None):
            taken[box] = None
        else:
            unfound.add(point.name)
    # Where every object has been clicked, any other detection is wrong.
    taken |= {
        box: None for box in candidates if box.name not in known.clicked and (box.score or 0) >= thresholds[box.name]
    }
    for name in sorted(known.present.difference(box.name for box in (*known.boxes, *taken))):
        if name not in unfound and (box := next((box for box in candidates if box.name == name), None)):
            taken[box] = None
        else:
            unfound.add(name)
    return Label.boxed((*known.boxes, *taken), known.complete | (open_classes - unfound))


class Filler:
    """A detector under the campaign's class names, which may have changed since it was trained.

    Attributes:
        thresholds: for each class that it fills in, the score from which a detection counts.
    """

    def __init__(
        self, detector: Detector, current_names: Mapping[str, str], classes: Collection[str], min_score: float | None
    ) -> None:
        """`current_names` gives today's name for each folded name that a class has had. Only `classes` are filled."""
        self._detector = detector
        named = ((name, current_names.get(folded(name), "")) for name in detector.classes)
        self._names = {name: current for name, current in named if current in classes}
        if lacking := sorted(set(classes).difference(self._names.values())):
            raise InputError(
                f"{detector.path}: was trained before the campaign had {join_tags(lacking)}. Run `baod train` first."
            )
        own = detector.thresholds
        self.thresholds = {now: own[name] if min_score is None else min_score for name, now in self._names.items()}

    def labels(self, images: Sequence[Image], known: Mapping[str, Knowledge]) -> Iterator[tuple[Image, Label]]:
        """Yield each image with its completed label."""
        for image, found in detect_in_images(self._detector, images, "Labelling"):
            detected = [
                replace(box, name=self._names[box.name], by_model=True, score=score)
                for box, score in scored_boxes(found)
                if box.name in self._names and box.x0 < box.x1 and box.y0 < box.y1
            ]
            yield image, fill_in(known.get(image.key) or Knowledge(), detected, self.thresholds)


def learnable(classes: Classes, known: Collection[Knowledge]) -> Classes:
    """Return the classes of which the training images have an example. Of others, finding nothing says nothing."""
    return classes & frozenset().union(*(facts.present for facts in known))


@dataclass(frozen=True)
class FilledIn:
    """What a model added to an export.

    Attributes:
        images: the number of images in which it looked for some class.
        boxes: the number of its boxes, by class.
        thresholds: the score from which a detection of each class counted.
        expected: `precision`, `recall`, their intervals and `quality`, as `expected_quality` gives them.
    """

    images: int
    boxes: dict[str, int]
    thresholds: dict[str, float]
    expected: dict[str, Any]

    def __str__(self) -> str:
        total = (
            f"The model labelled {self.images:,} of them, with {sum(self.boxes.values()):,} boxes marked {BY_MODEL}:"
        )
        rows = (f"{self.boxes[name]:>9,}  {name} (score from {least:g})" for name, least in self.thresholds.items())
        return "\n".join([total, *rows, expectation(self.expected)])


@dataclass(frozen=True)
class Completed:
    """A label for every image, by its key.

    Attributes:
        classes: those that a model can label.
        filled_keys: those of the images where the model looked for some class.
        filled_in: what it added, or `None` if people have finished every image.
    """

    labels: dict[str, Label]
    classes: Classes
    filled_keys: set[str]
    filled_in: FilledIn | None
    warnings: list[str]


def complete(
    store: Store,
    located: LocatedImages,
    known: Mapping[str, Knowledge],
    classes: list[str],
    min_score: float | None = None,
    detector: Detector | None = None,
) -> Completed:
    """Have a model, by default the published one, label all that people have not."""
    wanted = learnable(frozenset(classes), [known[image.key] for image in located.pool if image.key in known])
    if not wanted:
        raise InputError(f"{store.folder}: has no labelled objects yet, from which a model could label the rest.")
    warnings = []
    if unlearnable := [name for name in classes if name not in wanted]:
        warnings.append(f"the model cannot label {join_tags(unlearnable)}: no training image has an example")
    labels = {key: Label.boxed(facts.boxes, facts.complete) for key, facts in known.items()}
    unfinished = [one for one in located.readable.values() if not wanted <= known.get(one.key, NOTHING_KNOWN).complete]
    if not unfinished:
        return Completed(labels, wanted, set(), None, warnings)
    filler = Filler(detector or Detector.load(store.folder), store.class_named(), wanted, min_score)
    added = Counter[str]()
    for image, label in filler.labels(unfinished, known):
        labels[image.key] = label
        added.update(box.name for box in (label.boxes or ())[len(known.get(image.key, NOTHING_KNOWN).boxes) :])
    thresholds = {name: filler.thresholds[name] for name in classes if name in wanted}
    boxes = {name: added[name] for name in thresholds}
    filled_in = FilledIn(len(unfinished), boxes, thresholds, expected_quality(store, thresholds))
    return Completed(labels, wanted, {image.key for image in unfinished}, filled_in, warnings)
