"""A campaign's labels as a data set: people's alone, or every image with a model's boxes where people's are missing."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ..budget.actions import task_of
from ..budget.knowledge import NOTHING_KNOWN, Classes, Knowledge
from ..budget.ledger import EVALUATION, POOL
from ..budget.questions import A_MODEL, classes_from_a_model
from ..detector import Detector
from ..errors import InputError
from ..files import new_folder
from ..formats.annotations.export_names import ExportNames
from ..formats.annotations.label_sets import (
    LABEL_WRITERS,
    place_partly_known,
    write_coverage,
    write_label_set,
    write_tags,
)
from ..formats.annotations.model_labels import require_score
from ..formats.annotations.own_exports import COVERAGE_FILE, HELD_OUT, MINED, PARTIAL_FILE
from ..formats.annotations.tags_csv import join_tags
from ..formats.records import BY_MODEL, Box, Image, Label
from .filling_in import Completed, FilledIn, complete
from .image_files import LocatedImages, locate_images
from .partly_known import TRAIN, write_partly_known
from .store import Store

_VAL = "val"


@dataclass(frozen=True)
class LabelExport:
    """A written data set. `images` and `boxes` count those of its splits, and `warnings` are for the caller to show."""

    folder: Path
    images: int
    boxes: int
    filled_in: FilledIn | None
    warnings: list[str]

    def __str__(self) -> str:
        written = f"{self.images:,} images with {self.boxes:,} boxes."
        return f"{written} {self.filled_in}" if self.filled_in else written


@dataclass
class _Contents:
    """What goes into an export.

    Attributes:
        filled_keys: those of the images where the campaign's model looked for some class.
        imported: by an image's key, the classes whose label was taken in from a model's output.
    """

    splits: dict[str, list[tuple[Image, Label]]] = field(default_factory=lambda: {TRAIN: [], _VAL: []})
    tagged: list[tuple[Image, Label]] = field(default_factory=list)
    partly_known: list[tuple[Image, str, Knowledge]] = field(default_factory=list)
    filled_keys: set[str] = field(default_factory=set)
    imported: dict[str, Classes] = field(default_factory=dict)
    filled_in: FilledIn | None = None
    warnings: list[str] = field(default_factory=list)

    @property
    def boxed(self) -> list[tuple[Image, Label]]:
        return [pair for split, pairs in self.splits.items() if split != MINED for pair in pairs]

    @property
    def boxes(self) -> list[Box]:
        return [box for _, label in self.boxed for box in label.boxes or ()]


def _counts_as_boxed(known: Knowledge, classes: Classes) -> bool:
    """A box format would pass one verified box off as all objects of its class, and a clicked one as background."""
    objects = {*(box.name for box in known.boxes), *(point.name for point in known.points)}
    return classes <= known.complete or (bool(known.boxed) and objects <= known.complete)


def _has_fragments(known: Knowledge) -> bool:
    """Whether it says something of single objects that neither a boxed image nor its tags would say."""
    named = {*(box.name for box in (*known.boxes, *known.rejected, *known.loose)), *(one.name for one in known.points)}
    return not named <= known.complete


def _counts_as_tagged(store: Store, image: Image, known: Knowledge, classes: Classes) -> bool:
    """In tags.csv, a no to one box or one class would read as "no objects"."""
    if classes <= known.searched:
        return True
    answers = () if _has_fragments(known) else store.ledger.history(image.key).answers
    return any(task_of(answer.action) for answer in answers)


def _peoples_labels(
    store: Store, located: LocatedImages, known: Mapping[str, Knowledge], classes: Classes
) -> _Contents:
    contents = _Contents()
    for split, images in ((TRAIN, located.pool), (_VAL, located.evaluation)):
        for image, facts in ((image, known[image.key]) for image in images if image.key in known):
            if is_boxed := _counts_as_boxed(facts, classes):
                contents.splits[split].append((image, Label.boxed(facts.boxes, facts.complete)))
            # What the boxes of an image leave unsaid stays in its tags, unless something might then train on it.
            has_more = bool(facts.present - facts.complete) or not is_boxed
            if is_tagged := has_more and split == TRAIN and _counts_as_tagged(store, image, facts, classes):
                contents.tagged.append((image, Label(facts.present, None, facts.searched)))
            if _has_fragments(facts) or (has_more and not is_tagged):
                contents.partly_known.append((image, split, facts))
    if not (contents.tagged or contents.partly_known or contents.boxed):
        raise InputError(f"{store.folder}: has no labels yet.")
    if contents.partly_known:
        contents.warnings.append(
            f"{len(contents.partly_known)} images are only partly known, which a format of boxes cannot say. Their "
            f"single boxes, points, rejected boxes and tags are in {PARTIAL_FILE}"
        )
    return contents


def _all_labels(located: LocatedImages, known: Mapping[str, Knowledge], completed: Completed) -> _Contents:
    contents = _Contents(filled_keys=completed.filled_keys, filled_in=completed.filled_in, warnings=completed.warnings)
    labels, wanted = completed.labels, completed.classes
    contents.splits[TRAIN] = [(image, labels[image.key]) for image in located.pool]
    # In `val`, a model's labels would flatter its pupils; in `train`, these images would give `val`'s scenes away.
    for image in located.evaluation:
        is_boxed = _counts_as_boxed(known.get(image.key, NOTHING_KNOWN), wanted)
        contents.splits.setdefault(_VAL if is_boxed else HELD_OUT, []).append((image, labels[image.key]))
    if mixed := sum(image.key in contents.filled_keys for image, _ in contents.splits[_VAL]):
        contents.warnings.append(
            f"in {mixed} images of `val` the model filled in classes, whose scores there only show agreement with it"
        )
    return contents


def imported_classes(store: Store) -> dict[str, Classes]:
    """Return, by an image's key, the classes whose label is still the one that a model's output gave."""
    histories = ((key, store.ledger.history(key)) for key in store.ledger.images_labelled_by(A_MODEL))
    return {key: classes for key, history in histories if (classes := classes_from_a_model(history.answers))}


def _notes(contents: _Contents, classes: Classes, kind: str) -> list[str]:
    """Return warnings of what a program that reads only the boxes would get wrong."""
    notes, accepted, imported = [], 0, 0
    for image, label in contents.boxed:
        imported += image.key in contents.imported
        unchecked = contents.imported.get(image.key, ())
        accepted += sum(box.by_model and box.score is None and box.name not in unchecked for box in label.boxes or ())
    if accepted:
        notes.append(f"{accepted} boxes were placed by a model and accepted by a person, and are marked {BY_MODEL}")
    if imported:
        notes.append(f"{imported} images have labels that were taken in from a model's output, and keep their marks")
    if crowds := kind == "yolo" and sum(box.crowd for box in contents.boxes):
        notes.append(f"{crowds} boxes are crowds or to be ignored, which YOLO cannot say. They become background")
    gaps = [classes - (label.covers or set()) for pairs in contents.splits.values() for _, label in pairs]
    if partial := sum(map(bool, gaps)):
        notes.append(
            f"{partial} images were not annotated for every class ({join_tags(sorted(set().union(*gaps))[:5])}), which "
            f"only {COVERAGE_FILE} can say: other programs take such objects for background"
        )
    return notes


def _write(folder: Path, kind: str, contents: _Contents, classes: list[str], names: ExportNames) -> None:
    model_labelled = contents.filled_keys.union(contents.imported)
    write_label_set(folder, LABEL_WRITERS[kind], contents.splits, classes, names, model_labelled)
    beside = [image for image, _ in contents.tagged] + [image for image, _, _ in contents.partly_known]
    placed = place_partly_known(folder, beside, names)
    if contents.partly_known:
        write_partly_known(folder / PARTIAL_FILE, contents.partly_known, placed)
    write_tags(folder, contents.tagged, placed)
    labelled = [pair for pairs in (*contents.splits.values(), contents.tagged) for pair in pairs]
    write_coverage(folder, labelled, classes, names)


def export_labels(
    source: Path,
    kind: str,
    out: str | os.PathLike[str],
    *,
    all_images: bool = False,
    labels_only: bool = False,
    mined: bool = False,
    min_score: float | None = None,
    whole_paths: bool = False,
    detector: Detector | None = None,
) -> LabelExport:
    """Write a campaign's labels into a new folder, in one of `LABEL_WRITERS`. Nothing is printed but progress.

    Args:
        all_images: also write the images and classes that people have not labelled, with the model's boxes.
        labels_only: write no copies of the images.
        mined: also write the boxes that the model finds in tagged images, as a data set of their own.
        min_score: with `all_images`, one threshold in place of each class's own.
        whole_paths: name the originals in the tables beside the splits, which is for use on this machine alone.
        detector: with `all_images`, the model to use in place of the published one.
    """
    require_score(min_score)
    if all_images and mined:
        raise InputError("--all labels the tagged images too. Leave out --mined.")
    if min_score is not None and not all_images:
        raise InputError("--min-score is the threshold for the model's boxes. Add --all.")
    target = Path(os.path.abspath(os.path.expanduser(out)))
    with new_folder(target) as folder, Store.open(source) as store:
        located = locate_images(store)
        with store.ledger.snapshot():
            classes, known = store.classes, store.ledger.knowledge(POOL) | store.ledger.knowledge(EVALUATION)
            imported = imported_classes(store)
        if all_images:
            contents = _all_labels(located, known, complete(store, located, known, classes, min_score, detector))
        else:
            contents = _peoples_labels(store, located, known, frozenset(classes))
        contents.imported = imported
        if mined:
            from ..detector.mining import mine

            without_boxes = [(image, label) for image, label in contents.tagged if not known[image.key].has_boxes]
            contents.splits[MINED] = mine(Detector.load(store.folder), without_boxes, classes)
        names = ExportNames((*located.pool, *located.evaluation), not labels_only, store.folder, whole_paths)
        _write(folder, kind, contents, classes, names)
    warnings = [*located.warnings, *contents.warnings, *_notes(contents, frozenset(classes), kind)]
    boxes = sum(not (box.crowd and kind == "yolo") for box in contents.boxes)
    return LabelExport(target, len(contents.boxed), boxes, contents.filled_in, warnings)
