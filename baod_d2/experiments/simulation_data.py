"""A simulation's pool and test set."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from detectron2.config import CfgNode

from ..budget.costs import TOLERANCE_SECONDS
from ..budget.ledger import Ledger
from ..data.catalog import open_sources
from ..errors import InputError
from ..formats.dataset import Dataset, with_classes
from ..formats.images.similarity import near_copies
from ..formats.records import folded
from ..report.results import LEDGER_FILE
from .run_folder import data_fingerprint


def _boxed_part(cfg: CfgNode, key: str) -> Dataset:
    dataset = open_sources(cfg.DATASETS[key], f"DATASETS.{key}")
    labels = {image: label for image, label in dataset.labels.items() if label.boxes is not None}
    if not any(label.boxes for label in labels.values()):
        raise InputError(
            f"{', '.join(map(str, cfg.DATASETS[key]))}: has images but no boxes. A simulation needs boxed images in "
            f"DATASETS.{key}; `baod check` shows what a path holds."
        )
    if unboxed := len(dataset.images) - len(labels):
        dataset.warnings.insert(0, f"DATASETS.{key}: {unboxed} images are not boxed, and are left out")
    return replace(dataset, images={image: dataset.images[image] for image in labels}, labels=labels)


def open_test_set(cfg: CfgNode, classes: list[str]) -> Dataset:
    test = _boxed_part(cfg, "TEST")
    known = set(map(folded, classes))
    foreign = [name for name in test.classes if folded(name) not in known]
    if foreign == test.classes:
        raise InputError(
            f"{', '.join(map(str, cfg.DATASETS.TEST))}: shares no class with the pool. It has "
            f"{', '.join(foreign[:10])}; the pool has {', '.join(classes[:10])}. "
            "Check DATASETS.TRAIN and DATASETS.TEST."
        )
    if foreign:
        test.warnings.insert(0, f"DATASETS.TEST: the pool lacks the classes {', '.join(foreign)}, which are not scored")
    test = with_classes(test, classes)
    if all(box.difficult or box.crowd for label in test.labels.values() for box in label.boxes or ()):
        raise InputError("DATASETS.TEST: every object is marked difficult or crowd, which leaves nothing to score.")
    return test


def data_of_run(folder: Path) -> str | None:
    """The `data_fingerprint` that the run in `folder` was started on, if there is a run."""
    if not (folder / LEDGER_FILE).exists():
        return None
    with Ledger(folder / LEDGER_FILE) as ledger:
        return str(ledger.setting("data"))


def _settle_near_copies(pool: Dataset, test: Dataset, keep: bool) -> None:
    twins = near_copies(pool.images.values(), test.images.values())
    if not twins:
        return
    pairs = [f"{pool.images[key].path} is a near-copy of {twin.path}" for key, twin in twins.items()]
    if keep:
        fate = "stay in it because the run was started with them. They may flatter its scores"
    else:
        fate = "are left out of it"
        pool.images = {key: image for key, image in pool.images.items() if key not in twins}
    pool.warnings.insert(0, f"{len(twins)} near-copies of test images are in the pool, and {fate}: {pairs[0]}")
    pool.warnings += pairs[1:]


def open_pool_and_test_set(
    cfg: CfgNode, was_started_on: Callable[[str], bool] | None = None
) -> tuple[Dataset, Dataset]:
    """Copies and near-copies of test images leave the pool, but work that was started with near-copies keeps them.

    `was_started_on` tells that from a `data_fingerprint`. By default, the run in OUTPUT_DIR is asked.
    """
    pool = _boxed_part(cfg, "TRAIN")
    test = open_test_set(cfg, pool.classes)
    if shared := [pool.images.pop(key).path for key in test.images if key in pool.images]:
        names = ", ".join(shared[:3]) + (", ..." if shared[3:] else "")
        pool.warnings.insert(0, f"{len(shared)} test images are also in the pool, and are left out of it: {names}")
    data = data_fingerprint(pool, test)
    _settle_near_copies(
        pool, test, was_started_on(data) if was_started_on else data_of_run(Path(cfg.OUTPUT_DIR)) == data
    )
    if not pool.images:
        raise InputError(
            "Every image of DATASETS.TRAIN is also in DATASETS.TEST, or is a copy of one. Give a separate test set."
        )
    return pool, test


def require_a_first_image(cfg: CfgNode, pool: Dataset) -> None:
    if cfg.BAOD.BUDGETS[0] / 100 * len(pool.images) < 1 - TOLERANCE_SECONDS:
        raise InputError(
            f"The first of BAOD.BUDGETS, {cfg.BAOD.BUDGETS[0]:g}% of {len(pool.images)} images, does not pay for "
            "boxing one image. Raise it."
        )
