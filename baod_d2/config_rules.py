"""The checks of a config that need Detectron2: registered names, and the device."""

from __future__ import annotations

import operator

import torch
from detectron2.config import CfgNode
from detectron2.modeling import BACKBONE_REGISTRY, META_ARCH_REGISTRY, ROI_HEADS_REGISTRY

from .data.mapper import MAPPER_REGISTRY
from .data.mining import MINER_REGISTRY
from .engine.hooks import HOOK_REGISTRY
from .engine.optimizers import OPTIMIZERS
from .errors import InputError
from .selection.allocators import ALLOCATOR_REGISTRY
from .selection.strategies import STRATEGY_REGISTRY, build_strategy
from .settings.files import flattened
from .settings.rules import check_values

_CHOICES = {
    "BAOD.ALLOCATOR": ALLOCATOR_REGISTRY,
    "BAOD.MAPPER": MAPPER_REGISTRY,
    "BAOD.HOOKS": HOOK_REGISTRY,
    "BAOD.STRATEGY.NAME": STRATEGY_REGISTRY,
    "BAOD.MINING.NAME": MINER_REGISTRY,
    "BAOD.TRAIN.OPTIMIZER": OPTIMIZERS.items(),
    "MODEL.META_ARCHITECTURE": META_ARCH_REGISTRY,
    "MODEL.BACKBONE.NAME": BACKBONE_REGISTRY,
    "MODEL.ROI_HEADS.NAME": ROI_HEADS_REGISTRY,
}


def check_config(cfg: CfgNode) -> None:
    check_values(dict(flattened(cfg)))
    for key, registry in _CHOICES.items():
        value, names = operator.attrgetter(key)(cfg), sorted(name for name, _ in registry)
        for name in [value] if isinstance(value, str) else value:
            if name not in names:
                raise InputError(f"{key} cannot be {name!r}. Choose from {', '.join(names)}.")
    _check_device(cfg.MODEL.DEVICE)
    if cfg.BAOD.LEARN.FROM:
        build_strategy(cfg)


def _check_device(name: str) -> None:
    if name.partition(":")[0] not in ("cpu", "cuda"):
        raise InputError(f"MODEL.DEVICE is {name!r}, but BAOD runs only on cpu and cuda. Set MODEL.DEVICE cpu.")
    try:
        torch.empty(0, device=name)
    except (RuntimeError, AssertionError, ImportError):
        raise InputError(f"MODEL.DEVICE is {name!r}, which torch does not find here. Set MODEL.DEVICE cpu.") from None
