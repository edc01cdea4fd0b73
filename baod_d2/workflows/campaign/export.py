"""`baod export` and `baod predict`: what leaves a campaign, always into a new folder."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ... import terminal
from ...budget.ledger import EVALUATION, POOL
from ...errors import InputError
from ...formats.label_sets import LABEL_WRITERS, MINED, write_label_set, write_tags
from ...formats.records import Image, Label
from ..detector import Detector
from .state import Campaign, describe_lost


@contextmanager
def new_folder(location: str) -> Iterator[Path]:
    folder = Path(os.path.abspath(os.path.expanduser(location)))
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder}: is not empty, and BAOD overwrites nothing. Give another --out.")
    yield folder
    print(f"Written to {folder}")


def _export_labels(location: str, kind: str, target: Path, mined: bool) -> None:
    with Campaign.open(location) as campaign:
        (pool, evaluation), lost = campaign.survey(POOL, EVALUATION)
        classes, labels = campaign.classes, campaign.labels(POOL) | campaign.labels(EVALUATION)
    if lost:
        terminal.warn(describe_lost(lost))

    def labelled(images: list[Image]) -> list[tuple[Image, Label]]:
        return [(image, labels[image.key]) for image in images if image.key in labels]

    def is_boxed(label: Label) -> bool:
        return label.boxes is not None or (not label.tags and set(classes) <= (label.covers or set()))

    sets = {
        name: [pair for pair in labelled(images) if is_boxed(pair[1])]
        for name, images in (("train", pool), ("val", evaluation))
    }
    tagged = [pair for pair in labelled(pool) if not is_boxed(pair[1])]
    if not tagged and not any(sets.values()):
        raise InputError(f"{location}: has no labels yet.")
    if mined:
        from ..detector.mining import mine

        sets[MINED] = mine(Detector.load(location), tagged, classes)
    if partial := sum(not set(classes) <= (label.covers or set()) for pairs in sets.values() for _, label in pairs):
        terminal.warn(f"{partial} images were not annotated for every class, which only coverage.csv can say")
    write_label_set(target, LABEL_WRITERS[kind], sets, classes)
    write_tags(target, tagged, [pair for pairs in sets.values() for pair in pairs], classes)


def predict(folder: str, images: str, out: str, draw: bool) -> None:
    with new_folder(out) as target:
        from ..detector.predictions import write_predictions

        write_predictions(Detector.load(folder), images, target, draw)


def export(folder: str, kind: str, out: str, mined: bool) -> None:
    with new_folder(out) as target:
        if kind in LABEL_WRITERS:
            _export_labels(folder, kind, target, mined)
        else:
            from ..detector.exports import export_detector

            export_detector(Detector.load(folder), target, target)
