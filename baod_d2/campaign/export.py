"""What leaves a campaign: its labels as a data set, or its detector."""

from __future__ import annotations

import os
from pathlib import Path

from .. import terminal
from ..budget.ledger import EVALUATION, POOL
from ..detector import Detector
from ..detector.detector import MODEL_FORMATS, export_model, require_fit_for_small
from ..errors import InputError
from ..formats.annotations.label_sets import LABEL_WRITERS
from ..formats.records import Image, Label
from .image_files import locate_images
from .label_export import export_labels
from .store import Store

KINDS = (*LABEL_WRITERS, *MODEL_FORMATS)


def boxed_for_scoring(source: Path) -> tuple[list[tuple[Image, Label]], bool]:
    """Return a campaign's boxed evaluation images or else its boxed training images, and whether they are the latter.

    Other sources have none.
    """
    try:
        with Store.open(source) as store:
            located, known = locate_images(store), store.ledger.knowledge(POOL) | store.ledger.knowledge(EVALUATION)
    except InputError:
        return [], False

    def boxed(images: list[Image]) -> list[tuple[Image, Label]]:
        answered = ((image, known[image.key]) for image in images if image.key in known)
        return [(image, Label.boxed(facts.boxes, facts.complete)) for image, facts in answered if facts.boxed]

    held_out = boxed(located.evaluation)
    return held_out or boxed(located.pool), not held_out


def export(
    source: Path,
    kind: str,
    out: str | os.PathLike[str],
    mined: bool,
    small: bool = False,
    val: str | os.PathLike[str] | None = None,
    all_images: bool = False,
    labels_only: bool = False,
    min_score: float | None = None,
    whole_paths: bool = False,
) -> Path:
    """Write a campaign's labels or its detector. The detector can also be that of a simulation."""
    if kind not in KINDS:
        raise InputError(f"--to cannot be {kind!r}. Choose from {', '.join(KINDS)}.")
    require_fit_for_small(kind, small, val)
    if kind in MODEL_FORMATS:
        if all_images or labels_only or min_score is not None:
            raise InputError(f"--all, --labels-only and --min-score are for labels: --to {', '.join(LABEL_WRITERS)}.")
        boxed, trained_on = boxed_for_scoring(source) if small and not val else ([], False)
        return export_model(Detector.load(source), kind, out, small, val, boxed, trained_on)
    written = export_labels(
        source,
        kind,
        out,
        all_images=all_images,
        labels_only=labels_only,
        mined=mined,
        min_score=min_score,
        whole_paths=whole_paths,
    )
    terminal.say(str(written))
    for warning in written.warnings:
        terminal.warn(warning)
    return written.folder
