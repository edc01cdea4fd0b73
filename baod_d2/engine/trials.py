"""Short trainings for strategies that learn: their `fit_and_score`."""

from __future__ import annotations

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from detectron2.config import CfgNode
from detectron2.utils import comm

from ..data.catalog import Record, registered
from ..data.predictions import Detections
from ..seeds import derive_seed
from ..selection.candidates import Fit, FitAndScore
from .evaluation import match
from .inference import build_detector, detect_all
from .trainer import MODEL_FILE, HybridTrainer

# A trial that goes on from another is shorter, and gentler, or it would undo what it starts from.
_LENGTH_OF_A_SEQUEL, _RATE_OF_A_SEQUEL = 0.2, 0.3


@dataclass(frozen=True)
class Trial:
    """Holds no model, so that many trials take no more memory than one."""

    cfg: CfgNode
    score: float

    @property
    def weights(self) -> str:
        return str(Path(self.cfg.OUTPUT_DIR, MODEL_FILE))

    def detect(self, records: Sequence[Record]) -> list[Detections]:
        return detect_all(self.cfg, build_detector(self.cfg, self.weights), records, "Scoring a trial's pool")


def trial_iterations(cfg: CfgNode) -> int:
    """Of all the trials before one order."""
    learn = cfg.BAOD.LEARN
    return round(learn.ITERATIONS * (1 + _LENGTH_OF_A_SEQUEL * learn.TRIALS)) if learn.TRIALS else 0


def _clear(folder: Path) -> None:
    comm.synchronize()
    if comm.is_main_process():
        shutil.rmtree(folder, ignore_errors=True)
    comm.synchronize()


@contextmanager
def trials(cfg: CfgNode) -> Iterator[FitAndScore]:
    folder, count = Path(cfg.OUTPUT_DIR, "trials"), 0
    classes = [str(number) for number in range(cfg.MODEL.ROI_HEADS.NUM_CLASSES)]

    def fit_and_score(train: Sequence[Record], held_out: Sequence[Record], start: Fit | None = None) -> Fit:
        nonlocal count
        count += 1
        own = cfg.clone()
        own.defrost()
        # One seed for all, so that trials differ by their images alone.
        own.OUTPUT_DIR, own.SEED = str(folder / str(count)), derive_seed(cfg.SEED, "trial")
        own.SOLVER.MAX_ITER = cfg.BAOD.LEARN.ITERATIONS
        own.BAOD.HOOKS = ("KernelHook", "PresenceHook", "PseudoLabelHook", "HybridLossHook")
        own.BAOD.TEACHER.WEIGHTS = own.BAOD.TEACHER.PREDICTIONS = ""
        if isinstance(start, Trial):
            own.MODEL.WEIGHTS = start.weights
            own.SOLVER.MAX_ITER = max(1, round(_LENGTH_OF_A_SEQUEL * own.SOLVER.MAX_ITER))
            own.SOLVER.BASE_LR *= _RATE_OF_A_SEQUEL
            own.BAOD.TRAIN.BURN_IN = 0.0
        own.SOLVER.WARMUP_ITERS = own.SOLVER.MAX_ITER // 10
        with registered("baod_trial", list(train), classes) as name:
            own.DATASETS.TRAIN = (name,)
            trainer = HybridTrainer(own, classes, f"Trial {count}")
            trainer.run()
        found = detect_all(own, trainer.detector, held_out, f"Scoring trial {count}")
        precisions = match(held_out, found, len(classes)).average_precisions()
        comm.synchronize()
        return Trial(own, 0.0 if np.isnan(precisions).all() else float(np.nanmean(precisions)))

    _clear(folder)
    yield fit_and_score
    _clear(folder)
