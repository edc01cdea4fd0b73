"""What leaves a campaign: its labels as a data set, or its detector."""

from __future__ import annotations

import os
from pathlib import Path

from ... import terminal
from ...budget import Knowledge
from ...budget.ledger import EVALUATION, POOL
from ...errors import InputError
from ...files import new_folder
from ...formats.label_sets import LABEL_WRITERS, MINED, write_label_set, write_tags
from ...formats.records import Image, Label
from ..detector import Detector
from .image_files import locate_images
from .store import Store

KINDS = (*LABEL_WRITERS, "detector", "onnx")


def _export_labels(store: Store, kind: str, folder: Path, mined: bool) -> list[str]:
    """Returns warnings."""
    located = locate_images(store)
    with store.ledger.snapshot():
        names, known = store.classes, store.ledger.knowledge(POOL) | store.ledger.knowledge(EVALUATION)
    classes, warnings = frozenset(names), located.warnings

    def labelled(images: list[Image]) -> list[tuple[Image, Knowledge]]:
        return [(image, known[image.key]) for image in images if image.key in known]

    def boxed(images: list[Image]) -> list[tuple[Image, Label]]:
        pairs = (pair for pair in labelled(images) if pair[1].has_boxes or classes <= pair[1].complete)
        return [(image, Label.boxed(facts.boxes, facts.complete)) for image, facts in pairs]

    sets = {"train": boxed(located.pool), "val": boxed(located.evaluation)}
    # What the boxes of an image leave unsaid stays in its tags.
    tagged = [
        (image, Label(facts.present, None, facts.searched))
        for image, facts in labelled(located.pool)
        if facts.present - facts.boxed or not (facts.has_boxes or classes <= facts.complete)
    ]
    if not tagged and not any(sets.values()):
        raise InputError(f"{store.folder}: has no labels yet.")
    if held_out := len(labelled(located.evaluation)) - len(sets["val"]):
        warnings.append(f"the tags of {held_out} evaluation images are left out, so that nothing trains on them")
    if mined:
        from ..detector.mining import mine

        without_boxes = [(image, label) for image, label in tagged if not known[image.key].has_boxes]
        sets[MINED] = mine(Detector.load(store.folder), without_boxes, names)
    if partial := sum(not classes <= (label.covers or set()) for pairs in sets.values() for _, label in pairs):
        warnings.append(f"{partial} images were not annotated for every class, which only coverage.csv can say")
    write_label_set(folder, LABEL_WRITERS[kind], sets, names)
    write_tags(folder, tagged, [pair for pairs in sets.values() for pair in pairs], names)
    return warnings


def export(source: Path, kind: str, out: str | os.PathLike[str], mined: bool) -> Path:
    """The detector can also be that of a simulation."""
    if kind not in KINDS:
        raise InputError(f"--to cannot be {kind!r}. Choose from {', '.join(KINDS)}.")
    target = Path(os.path.abspath(os.path.expanduser(out)))
    with new_folder(target) as folder:
        if kind in LABEL_WRITERS:
            with Store.open(source) as store:
                for warning in _export_labels(store, kind, folder, mined):
                    terminal.warn(warning)
        else:
            detector = Detector.load(source)
            from ..detector.exports import export_detector, export_to_onnx

            if kind == "onnx":
                export_to_onnx(detector, folder)
            else:
                export_detector(detector, folder, target)
    return target
