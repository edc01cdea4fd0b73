"""The loop with people in it, and each of its rules. Only `training.py` and `planning.py` import torch, in a job."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .campaign import Campaign, Training
    from .values import Changes, Order, Proposal, Receipt, Status

__all__ = ["Campaign", "Changes", "Order", "Proposal", "Receipt", "Status", "Training"]


def __getattr__(name: str) -> Any:
    # `Campaign` uses the annotators, which use the rules in this package.
    if name in __all__:
        return getattr(import_module(".campaign", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
