"""One round: train on what is paid for, and evaluate."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from detectron2.config import CfgNode
from detectron2.utils import comm
from torch import nn

from ..budget.snapshot import Snapshot
from ..data.catalog import Record, is_tagged, key_of, registered, to_records, unanswered
from ..data.completion import completed
from ..data.mining import build_miner
from ..data.predictions import Detections, TeacherStore
from ..errors import InputError
from ..selection.trial_history import HISTORY_FILE
from .choosing import PREDICTIONS_FILE
from .evaluation import evaluate, match
from .inference import detect_all
from .trainer import MODEL_FILE, HybridTrainer

_REFERENCE_IMAGES = 250
_MINED_EXAMPLES = 8


def training_length(cfg: CfgNode, budget_in_boxed_images: float) -> int:
    train = cfg.BAOD.TRAIN
    # Whole images, so that a campaign, which knows only what it spent, trains as long as a simulation.
    images = math.floor(budget_in_boxed_images + 1e-6)
    grown = round(train.ITERATIONS * (images / _REFERENCE_IMAGES) ** train.GROWTH)
    return int(cfg.SOLVER.MAX_ITER or max(train.MIN_ITERATIONS, grown))


def round_config(cfg: CfgNode, folder: Path, previous: Path | None, seed: int, iterations: int) -> CfgNode:
    """The config of one round, whose teacher is the model in the folder `previous`."""
    cfg = cfg.clone()
    cfg.OUTPUT_DIR, cfg.SEED, cfg.SOLVER.MAX_ITER = str(folder), seed, iterations
    if previous:
        scored = previous / PREDICTIONS_FILE
        cfg.BAOD.TEACHER.WEIGHTS = str(previous / MODEL_FILE)
        cfg.BAOD.TEACHER.PREDICTIONS = str(scored) if scored.exists() else ""
        if (previous / HISTORY_FILE).exists():
            cfg.BAOD.LEARN.FROM = str(previous / HISTORY_FILE)
        if cfg.BAOD.TRAIN.WARM_START:
            cfg.MODEL.WEIGHTS = cfg.BAOD.TEACHER.WEIGHTS
    return cfg


def _unanswered(cfg: CfgNode, snapshot: Snapshot) -> list[Record]:
    """The first by their keys, which is a random choice that changes little from round to round."""
    images = [image for image in snapshot.pool if image.key not in snapshot.known][: cfg.BAOD.TRAIN.UNANSWERED]
    return [unanswered(record, len(snapshot.classes)) for record in to_records(images, {}, ())]


def train_round(cfg: CfgNode, snapshot: Snapshot, title: str) -> tuple[nn.Module, dict[str, Any]]:
    """Train into `OUTPUT_DIR`. Returns the model, and a summary of what was mined."""
    cfg = cfg.clone()
    labelled = to_records(snapshot.labelled, snapshot.known, snapshot.classes)
    records = labelled + _unanswered(cfg, snapshot)
    with registered("baod_labelled", records, snapshot.classes) as name:
        cfg.DATASETS.TRAIN, cfg.BAOD.ORDER.POOL = (name,), ()
        trainer = HybridTrainer(cfg, snapshot.classes, title)
        try:
            trainer.run()
        except FloatingPointError as error:
            raise InputError(f"Training diverged ({error}). Start again with a lower SOLVER.BASE_LR.") from None
    return trainer.detector, _mining_summary(cfg, records, snapshot.classes)


def mined_boxes(cfg: CfgNode, labelled: Iterable[Record]) -> Iterator[tuple[str, Detections]]:
    """Yield the boxes that the mapper mined for each image, at the end of the round in `OUTPUT_DIR`."""
    miner, teacher = build_miner(cfg), TeacherStore(cfg.OUTPUT_DIR)
    for record in filter(is_tagged, labelled):
        if (found := teacher.latest(key_of(record))) is not None:
            boxes, _ = completed(record, found, miner, cfg.BAOD.MINING.UNKNOWN_THRESH)
            # The boxes that people have accepted come first.
            yield key_of(record), boxes[np.arange(len(boxes)) >= len(record.get("accepted", ()))]


def _mining_summary(cfg: CfgNode, labelled: Sequence[Record], classes: list[str]) -> dict[str, Any]:
    summary: dict[str, Any] = {"mined_images": 0, "mined_boxes": 0, "mined_examples": {}}
    for key, mined in mined_boxes(cfg, labelled):
        if mined:
            summary["mined_images"] += 1
            summary["mined_boxes"] += len(mined)
            if summary["mined_images"] <= _MINED_EXAMPLES:
                boxes = [[classes[int(row[5])], *row[:4]] for row in mined.rows.tolist()]
                summary["mined_examples"][key] = boxes
    return summary


def evaluate_model(
    cfg: CfgNode, model: nn.Module, records: Sequence[Record], classes: list[str], matches_file: Path | None = None
) -> dict[str, Any]:
    found = detect_all(cfg, model, records, "Evaluating")
    if matches_file and comm.is_main_process():
        match(records, found, len(classes)).save(matches_file)
    return evaluate(records, found, classes)
