"""BAOD: budget-aware object detection for Detectron2.

Names load on first use, so that commands which need no model do not wait for torch.
"""

from __future__ import annotations

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_MODULES = {
    "add_baod_config": ".config",
    "load_config": ".config_file",
    "register_dataset": ".data.catalog",
    "Detector": ".detector",
    "InputError": ".errors",
    "Campaign": ".campaign",
    "Changes": ".campaign",
    "Order": ".campaign",
    "Proposal": ".campaign",
    "Receipt": ".campaign",
    "Status": ".campaign",
    "Training": ".campaign",
    "HybridRCNN": ".modeling.rcnn",
    "PseudoLabelMapper": ".data.mapper",
    "PseudoLabelHook": ".engine.hooks",
    "HybridLossHook": ".engine.hooks",
    "KernelHook": ".engine.kernel_hook",
    "PixelStageHook": ".engine.pixel_stage_hook",
    "PresenceHook": ".engine.presence_hook",
    "BudgetAllocationHook": ".engine.allocation_hook",
    "ALLOCATOR_REGISTRY": ".selection.allocators",
    "ENCODER_REGISTRY": ".modeling.encoder",
    "HOOK_REGISTRY": ".engine.hooks",
    "MAPPER_REGISTRY": ".data.mapper",
    "MINER_REGISTRY": ".data.mining",
    "STRATEGY_REGISTRY": ".selection.strategies",
}
__all__ = [
    "ALLOCATOR_REGISTRY",
    "ENCODER_REGISTRY",
    "HOOK_REGISTRY",
    "MAPPER_REGISTRY",
    "MINER_REGISTRY",
    "STRATEGY_REGISTRY",
    "BudgetAllocationHook",
    "Campaign",
    "Changes",
    "Detector",
    "HybridLossHook",
    "HybridRCNN",
    "InputError",
    "KernelHook",
    "Order",
    "PixelStageHook",
    "PresenceHook",
    "Proposal",
    "PseudoLabelHook",
    "PseudoLabelMapper",
    "Receipt",
    "Status",
    "Training",
    "add_baod_config",
    "budget",
    "load_config",
    "register_dataset",
]


def __getattr__(name: str) -> Any:
    if name == "budget":
        return import_module(".budget", __name__)
    if name in _MODULES:
        return getattr(import_module(_MODULES[name], __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
