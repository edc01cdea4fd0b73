"""The name of a final fit's folder, which stays the same when a release adds settings."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from pathlib import Path

from detectron2.config import CfgNode

from ..budget.snapshot import Snapshot
from ..campaign.final_model import FinalRequest
from ..campaign.rounds import fingerprints
from ..settings.plain import plain_config
from ..settings.scope import affecting_training
from .run_folder import settings_of

# Stored names hold these of BAOD's keys even at their defaults, so neither list may change. Any other key counts only
# where it differs from its default, which keeps what BAOD did without it.
_FIRST_KEYS = """
    HOOKS MAPPER PRECISION CACHE.ENABLED FINAL.LENGTH FINAL.TUNED SEGMENTER.MODEL SEGMENTER.SIDE
    FEATURES.CHANNELS FEATURES.DROPOUT FEATURES.LAYERS FEATURES.MAX_TILES FEATURES.MODEL FEATURES.PATCHES
    FEATURES.PRESENCE FEATURES.PRESENCE_RECALL FEATURES.SCALES FEATURES.TILES FEATURES.TUNED
    LOSS.STRONG_WEIGHT LOSS.WEAK_RAMP LOSS.WEAK_WEIGHT ORDER.POOL ORDER.PREDICTIONS ORDER.SECONDS
    MINING.ACROSS_CLASSES MINING.ALPHA MINING.BETA MINING.NAME MINING.SCORE_THRESH MINING.UNKNOWN_THRESH
    TEACHER.MOMENTUM TEACHER.PREDICTIONS TEACHER.REFRESH_PERIOD TEACHER.WEIGHTS
    TRAIN.BOXED_SHARE TRAIN.BURN_IN TRAIN.ENCODER_LR TRAIN.GROWTH TRAIN.ITERATIONS TRAIN.MAX_SECONDS
    TRAIN.MIN_ITERATIONS TRAIN.OPTIMIZER TRAIN.UNANSWERED TRAIN.WARM_START
"""
_LATER_KEYS = """
    TRAIN.STARTER FEATURES.WINDOWS FEATURES.SECOND_LOOK FEATURES.BOX_PASSES FEATURES.KERNEL_PATCHES
    FEATURES.PRESENCE_IMAGES
"""
_FINAL = "BAOD.FINAL."


def _names(cfg: CfgNode, snapshot: Snapshot, request: FinalRequest, keys: Collection[str]) -> Iterator[Path]:
    defaults = settings_of(plain_config({}))
    settings = {
        key: value
        for key, value in settings_of(cfg).items()
        if not key.startswith("BAOD.") or key.removeprefix("BAOD.") in keys or (key, value) not in defaults.items()
    }
    final = {key.removeprefix(_FINAL): value for key, value in settings.items() if key.startswith(_FINAL)}
    asked = final, request.minutes, request.encoder
    for digest in fingerprints(snapshot.known, snapshot.classes, affecting_training(settings), asked):
        yield Path("final", digest[:12])


def name_of_fit(cfg: CfgNode, snapshot: Snapshot, request: FinalRequest) -> Path:
    """Return the fit's folder within `OUTPUT_DIR`, which is named after all that decides its result."""
    lists = (_FIRST_KEYS + _LATER_KEYS, _FIRST_KEYS)
    names = [name for keys in lists for name in _names(cfg, snapshot, request, keys.split())]
    return next((name for name in names if Path(cfg.OUTPUT_DIR, name).exists()), names[0])
