"""What a config must satisfy before any long work starts."""

from __future__ import annotations

import itertools
import math
import operator

import torch
from detectron2.config import CfgNode
from detectron2.modeling import BACKBONE_REGISTRY, META_ARCH_REGISTRY, ROI_HEADS_REGISTRY

from .budget import Costs
from .data.mapper import MAPPER_REGISTRY
from .data.mining import MINER_REGISTRY
from .engine.hooks import HOOK_REGISTRY
from .engine.trainer import OPTIMIZERS
from .errors import InputError
from .modeling.precision import PRECISIONS
from .selection.allocators import ALLOCATOR_REGISTRY
from .selection.strategies import STRATEGY_REGISTRY, build_strategy

_RANGES = {
    "BAOD.INFERENCE_BATCH": (1, 4096),
    "BAOD.COST.EACH_BOX": (0, 1e6),
    "BAOD.COST.BASE": (0.001, 1e6),
    "BAOD.STRATEGY.TAG_SHARE": (0, 1),
    "BAOD.STRATEGY.FIRST_TAG_SHARE": (0, 1),
    "BAOD.STRATEGY.SCORE_THRESH": (0, 1),
    "BAOD.STRATEGY.MAX_CANDIDATES": (0, math.inf),
    "BAOD.LEARN.TRIALS": (0, math.inf),
    "BAOD.LEARN.ITERATIONS": (1, math.inf),
    "BAOD.MINING.ALPHA": (0, 1),
    "BAOD.MINING.BETA": (1, math.inf),
    "BAOD.MINING.SCORE_THRESH": (0, 1),
    "BAOD.LOSS.STRONG_WEIGHT": (0, 1000),
    "BAOD.LOSS.WEAK_WEIGHT": (0, 1000),
    "BAOD.LOSS.WEAK_RAMP": (0, 1),
    "BAOD.TRAIN.ITERATIONS": (1, math.inf),
    "BAOD.TRAIN.GROWTH": (0, 1),
    "BAOD.TRAIN.MIN_ITERATIONS": (1, math.inf),
    "BAOD.TRAIN.BOXED_SHARE": (0, 1),
    "BAOD.TRAIN.BURN_IN": (0, 0.95),
    "BAOD.FEATURES.PATCHES": (4, 16_384),
    "BAOD.FEATURES.CHANNELS": (1, 4096),
    "BAOD.FEATURES.DROPOUT": (0, 0.9),
    "BAOD.CACHE.MAX_GB": (0, 1e6),
    "BAOD.CAMPAIGN.EVALUATION_SHARE": (0, 0.5),
    "BAOD.CAMPAIGN.SUGGESTION_THRESH": (0, 1),
    "BAOD.TEACHER.REFRESH_PERIOD": (0, math.inf),
    "BAOD.TEACHER.MOMENTUM": (0, 0.9999),
    "SOLVER.MAX_ITER": (0, math.inf),
    "SOLVER.IMS_PER_BATCH": (1, math.inf),
    "SOLVER.CHECKPOINT_PERIOD": (1, math.inf),
    "SOLVER.BASE_LR": (0, 1000),
    "DATALOADER.NUM_WORKERS": (0, 1024),
}
_CHOICES = {
    "BAOD.ALLOCATOR": ALLOCATOR_REGISTRY,
    "BAOD.MAPPER": MAPPER_REGISTRY,
    "BAOD.HOOKS": HOOK_REGISTRY,
    "BAOD.STRATEGY.NAME": STRATEGY_REGISTRY,
    "BAOD.MINING.NAME": MINER_REGISTRY,
    "BAOD.PRECISION": PRECISIONS.items(),
    "BAOD.TRAIN.OPTIMIZER": OPTIMIZERS.items(),
    "MODEL.META_ARCHITECTURE": META_ARCH_REGISTRY,
    "MODEL.BACKBONE.NAME": BACKBONE_REGISTRY,
    "MODEL.ROI_HEADS.NAME": ROI_HEADS_REGISTRY,
}


def check_config(cfg: CfgNode) -> None:
    for key, (low, high) in _RANGES.items():
        value = operator.attrgetter(key)(cfg)
        if value is not None and not (isinstance(value, (int, float)) and low <= value <= high):
            allowed = f"{low:g} or more" if high == math.inf else f"from {low:g} to {high:g}"
            raise InputError(f"{key} must be a number {allowed}, not {value!r}.")
    for key, registry in _CHOICES.items():
        value, names = operator.attrgetter(key)(cfg), sorted(name for name, _ in registry)
        for name in [value] if isinstance(value, str) else value:
            if name not in names:
                raise InputError(f"{key} cannot be {name!r}. Choose from {', '.join(names)}.")
    Costs(cfg.BAOD.COST.BOX, cfg.BAOD.COST.TAG)
    budgets = cfg.BAOD.BUDGETS
    if not (budgets and budgets[-1] <= 100 and all(low < high for low, high in itertools.pairwise((0, *budgets)))):
        raise InputError(
            f"BAOD.BUDGETS is the total spent after each round, in percent, so it must rise from above 0 to at most "
            f"100, such as (10, 20, 30); it is {budgets}."
        )
    scales = cfg.BAOD.FEATURES.SCALES
    if not (len(scales) == 2 and 0 < scales[0] <= scales[1] <= 8):
        raise InputError(f"BAOD.FEATURES.SCALES must be (least, greatest), above 0 and up to 8; it is {scales}.")
    parts = cfg.MODEL.BACKBONE.NAME, cfg.MODEL.ROI_HEADS.NAME
    if cfg.BAOD.FEATURES.PRESENCE and parts != ("build_frozen_backbone", "HybridROIHeads"):
        raise InputError(
            f"BAOD.FEATURES.PRESENCE needs build_frozen_backbone and HybridROIHeads, not {' and '.join(parts)}. "
            "Set it to False."
        )
    _check_device(cfg.MODEL.DEVICE)
    if cfg.BAOD.LEARN.FROM:
        build_strategy(cfg)


def _check_device(name: str) -> None:
    try:
        torch.empty(0, device=name)
    except (RuntimeError, AssertionError, ImportError):
        raise InputError(f"MODEL.DEVICE is {name!r}, which torch does not find here. Set MODEL.DEVICE cpu.") from None
