"""What leaves a campaign: its labels as a data set, or its detector."""

from __future__ import annotations

import os
from pathlib import Path

from .. import terminal
from ..budget import Knowledge
from ..budget.actions import task_of
from ..budget.knowledge import Classes
from ..budget.ledger import EVALUATION, POOL
from ..detector import Detector
from ..detector.detector import MODEL_FORMATS, export_model, require_fit_for_small
from ..errors import InputError
from ..files import new_folder
from ..formats.annotations.export_names import ExportNames
from ..formats.annotations.label_sets import (
    LABEL_WRITERS,
    MINED,
    place_partly_known,
    write_coverage,
    write_label_set,
    write_tags,
)
from ..formats.annotations.own_exports import PARTIAL_FILE
from ..formats.records import BY_MODEL, Image, Label
from .image_files import locate_images
from .partly_known import TRAIN, write_partly_known
from .store import Store

KINDS = (*LABEL_WRITERS, *MODEL_FORMATS)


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


def _export_labels(store: Store, kind: str, folder: Path, mined: bool) -> list[str]:
    """Returns warnings."""
    located = locate_images(store)
    with store.ledger.snapshot():
        names, known = store.classes, store.ledger.knowledge(POOL) | store.ledger.knowledge(EVALUATION)
    classes, warnings = frozenset(names), located.warnings
    sets: dict[str, list[tuple[Image, Label]]] = {TRAIN: [], "val": []}
    tagged, partly_known = [], []
    for split, images in zip(sets, (located.pool, located.evaluation), strict=True):
        for image, facts in ((image, known[image.key]) for image in images if image.key in known):
            if is_boxed := _counts_as_boxed(facts, classes):
                sets[split].append((image, Label.boxed(facts.boxes, facts.complete)))
            # What the boxes of an image leave unsaid stays in its tags, unless something might then train on it.
            has_more = bool(facts.present - facts.complete) or not is_boxed
            if is_tagged := has_more and split == TRAIN and _counts_as_tagged(store, image, facts, classes):
                tagged.append((image, Label(facts.present, None, facts.searched)))
            if _has_fragments(facts) or (has_more and not is_tagged):
                partly_known.append((image, split, facts))
    if not (tagged or partly_known or any(sets.values())):
        raise InputError(f"{store.folder}: has no labels yet.")
    file_names = ExportNames((*located.pool, *located.evaluation))
    placed = place_partly_known(folder, (image for image, *_ in (*tagged, *partly_known)), file_names)
    if partly_known:
        write_partly_known(folder / PARTIAL_FILE, partly_known, placed)
        warnings.append(
            f"{len(partly_known)} images are only partly known, which {kind} cannot say. Their single boxes, points, "
            f"rejected boxes and tags are in {PARTIAL_FILE}"
        )
    if accepted := sum(box.by_model for pairs in sets.values() for _, label in pairs for box in label.boxes or ()):
        warnings.append(f"{accepted} boxes were placed by a model and accepted by a person, and are marked {BY_MODEL}")
    if mined:
        from ..detector.mining import mine

        without_boxes = [(image, label) for image, label in tagged if not known[image.key].has_boxes]
        sets[MINED] = mine(Detector.load(store.folder), without_boxes, names)
    if partial := sum(not classes <= (label.covers or set()) for pairs in sets.values() for _, label in pairs):
        warnings.append(f"{partial} images were not annotated for every class, which only coverage.csv can say")
    write_label_set(folder, LABEL_WRITERS[kind], sets, names, file_names)
    write_tags(folder, tagged, placed)
    write_coverage(folder, [pair for pairs in (*sets.values(), tagged) for pair in pairs], names, file_names)
    return warnings


def _boxed_for_scoring(source: Path) -> list[tuple[Image, Label]]:
    """Return a campaign's boxed evaluation images or, without any, its other boxed ones. Other sources have none."""
    try:
        with Store.open(source) as store:
            located, known = locate_images(store), store.ledger.knowledge(POOL) | store.ledger.knowledge(EVALUATION)
    except InputError:
        return []

    def boxed(images: list[Image]) -> list[tuple[Image, Label]]:
        answered = ((image, known[image.key]) for image in images if image.key in known)
        return [(image, Label.boxed(facts.boxes, facts.complete)) for image, facts in answered if facts.boxed]

    return boxed(located.evaluation) or boxed(located.pool)


def export(
    source: Path,
    kind: str,
    out: str | os.PathLike[str],
    mined: bool,
    small: bool = False,
    val: str | os.PathLike[str] | None = None,
) -> Path:
    """Write a campaign's labels or its detector. The detector can also be that of a simulation."""
    if kind not in KINDS:
        raise InputError(f"--to cannot be {kind!r}. Choose from {', '.join(KINDS)}.")
    require_fit_for_small(kind, small, val)
    if kind in MODEL_FORMATS:
        boxed = _boxed_for_scoring(source) if small and not val else []
        return export_model(Detector.load(source), kind, out, small, val, boxed)
    target = Path(os.path.abspath(os.path.expanduser(out)))
    with new_folder(target) as folder, Store.open(source) as store:
        for warning in _export_labels(store, kind, folder, mined):
            terminal.warn(warning)
    return target
