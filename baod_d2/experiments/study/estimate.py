"""How long a study will take."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import torch
from detectron2.config import CfgNode

from ...data.catalog import registered, to_records
from ...engine.inference import detect_all
from ...engine.round import training_length
from ...engine.trainer import HybridTrainer
from ...engine.trials import trial_iterations
from ...formats.dataset import Dataset
from ...formats.records import Box, Label
from ...report.results import RESULT_FILE, round_folder
from .plan import Cell

_PROBE_IMAGES, _PROBE_STEPS = 8, 4


def _speeds(cfg: CfgNode, pool: Dataset) -> tuple[float, float]:
    """The seconds for a training step, and for an image's detections. The boxes are made up: none is paid for."""
    images = list(pool.images.values())[:_PROBE_IMAGES]
    boxes = {image.key: Box(pool.classes[0], 0, 0, image.width / 2, image.height / 2) for image in images}
    records = to_records(images, {key: Label.boxed([box]) for key, box in boxes.items()}, pool.classes)
    cfg = cfg.clone()
    cfg.MODEL.ROI_HEADS.NUM_CLASSES, cfg.SOLVER.MAX_ITER, cfg.BAOD.HOOKS = len(pool.classes), _PROBE_STEPS, ()
    cfg.DATALOADER.NUM_WORKERS = cfg.BAOD.FEATURES.WINDOWS = 0
    with registered("baod_probe", records, pool.classes) as name:
        cfg.DATASETS.TRAIN = (name,)
        # The first pass pays for what happens only once.
        for _ in range(2):
            with tempfile.TemporaryDirectory() as cfg.OUTPUT_DIR:
                trainer, start = HybridTrainer(cfg, pool.classes, "Timing"), time.perf_counter()
                trainer.run()
            trained = time.perf_counter()
            detect_all(cfg, trainer.detector, records, "Timing")
    return (trained - start) / _PROBE_STEPS, (time.perf_counter() - trained) / len(records)


def work_left(cells: Sequence[Cell], pool_size: int, test_size: int) -> tuple[int, int]:
    """The training steps, and the images to run a detector on."""
    steps = images = 0
    counted: set[object] = set()
    for cell in cells:
        cfg, strategy = cell.cfg, cell.cfg.BAOD.STRATEGY.NAME
        for number, budget in enumerate(cfg.BAOD.BUDGETS, 1):
            if (round_folder(Path(cfg.OUTPUT_DIR), number) / RESULT_FILE).exists():
                continue
            length = training_length(cfg, budget / 100 * pool_size)
            training = (cfg.SEED, budget, length) if number == 1 else (cell.key, number)
            if training not in counted:
                counted.add(training)
                steps, images = steps + length, images + test_size
            if number < len(cfg.BAOD.BUDGETS):
                images += round(pool_size * (1 - budget / 100)) * (strategy != "RandomSampling")
                steps += trial_iterations(cfg) * (strategy in ("LearnedGain", "LearnedSplit"))
    return steps, images


def estimated_seconds(cells: Sequence[Cell], pool: Dataset, test: Dataset, jobs: int, threads: int) -> float:
    """From the speed of the first cell's detector."""
    cores = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        step, image = _speeds(cells[0].cfg, pool)
    finally:
        torch.set_num_threads(cores)
    steps, images = work_left(cells, len(pool.images), len(test.images))
    return (steps * step + images * image) / min(jobs, len(cells))
