"""Which settings bear on a result. Each entry is a key, or the start of keys."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

# These may change when a run moves to another machine. Data is compared by content, and budgets round by round.
WITHOUT_EFFECT = (
    "OUTPUT_DIR",
    "DATASETS.",
    "DATALOADER.NUM_WORKERS",
    "MODEL.DEVICE",
    "SOLVER.CHECKPOINT_PERIOD",
    "BAOD.BUDGETS",
    "BAOD.CACHE.DIR",
    "BAOD.CACHE.MAX_GB",
    "BAOD.COMPILE",
    "BAOD.FINAL.",  # A final fit keeps track of these itself.
    "BAOD.INFERENCE_BATCH",
)
# These change what is ordered, but not what a model learns from given labels.
_OF_ORDERS = ("BAOD.COST.", "BAOD.STRATEGY.", "BAOD.LEARN.", "BAOD.ALLOCATOR", "BAOD.CAMPAIGN.", "BAOD.ANNOTATOR.")


def affecting_results(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if not key.startswith(WITHOUT_EFFECT)}


def affecting_training(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in affecting_results(values).items() if not key.startswith(_OF_ORDERS)}
