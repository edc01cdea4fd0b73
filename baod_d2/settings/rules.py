"""What the values of settings must satisfy before any long work starts."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping
from typing import Any

from ..budget import ACTION_REGISTRY, Costs
from ..errors import InputError

# These name something that only Detectron2 or torch can vouch for.
NAMING_KEYS = (
    "BAOD.ALLOCATOR",
    "BAOD.MAPPER",
    "BAOD.HOOKS",
    "BAOD.STRATEGY.NAME",
    "BAOD.MINING.NAME",
    "BAOD.TRAIN.OPTIMIZER",
    "MODEL.META_ARCHITECTURE",
    "MODEL.BACKBONE.NAME",
    "MODEL.ROI_HEADS.NAME",
    "MODEL.DEVICE",
    "BAOD.LEARN.FROM",
)
_PRECISIONS = ("auto", "bfloat16", "float16", "float32")
_GOALS = ("detector", "labels")
_OWN_HEADS = ("HybridROIHeads", "EdgeROIHeads")
_RANGES = {
    "BAOD.INFERENCE_BATCH": (1, 4096),
    "BAOD.COST.EACH_BOX": (0, 1e6),
    "BAOD.COST.BASE": (0.001, 1e6),
    **{f"BAOD.COST.{name}": (0.001, 1e6) for name in ("VERDICT", "CLICK", "PICK", "CLASS_TAG")},
    "BAOD.STRATEGY.TAG_SHARE": (0, 1),
    "BAOD.STRATEGY.FIRST_TAG_SHARE": (0, 1),
    "BAOD.STRATEGY.SCORE_THRESH": (0, 1),
    "BAOD.STRATEGY.MAX_CANDIDATES": (0, math.inf),
    "BAOD.LEARN.TRIALS": (0, math.inf),
    "BAOD.LEARN.ITERATIONS": (1, math.inf),
    "BAOD.MINING.ALPHA": (0, 1),
    "BAOD.MINING.BETA": (1, math.inf),
    "BAOD.MINING.SCORE_THRESH": (0, 1),
    "BAOD.MINING.UNKNOWN_THRESH": (0, 1),
    "BAOD.TRAIN.UNANSWERED": (0, math.inf),
    **{f"BAOD.ANNOTATOR.{name}": (0, 1) for name in ("ACCEPTED_IOU", "ERROR_RATE", "SCATTER")},
    "BAOD.SEGMENTER.SIDE": (64, 2048),
    "BAOD.LOSS.STRONG_WEIGHT": (0, 1000),
    "BAOD.LOSS.WEAK_WEIGHT": (0, 1000),
    "BAOD.LOSS.WEAK_RAMP": (0, 1),
    "BAOD.TRAIN.ITERATIONS": (1, math.inf),
    "BAOD.TRAIN.GROWTH": (0, 1),
    "BAOD.TRAIN.MIN_ITERATIONS": (1, math.inf),
    "BAOD.TRAIN.BOXED_SHARE": (0, 1),
    "BAOD.TRAIN.BURN_IN": (0, 0.95),
    "BAOD.TRAIN.ENCODER_LR": (0, 1),
    "BAOD.TRAIN.MAX_SECONDS": (0, math.inf),
    "BAOD.FINAL.LENGTH": (1, 1000),
    "BAOD.FINAL.TUNED": (0, 1),
    "BAOD.FEATURES.PRESENCE_RECALL": (0, 1),
    "BAOD.FEATURES.TUNED": (0, 1),
    "BAOD.FEATURES.PATCHES": (4, 16_384),
    "BAOD.FEATURES.TILES": (1, 16),
    "BAOD.FEATURES.MAX_TILES": (1, 16),
    "BAOD.FEATURES.WINDOWS": (0, 1000),
    "BAOD.FEATURES.SECOND_LOOK": (0, 64),
    "BAOD.FEATURES.BOX_PASSES": (1, 8),
    "BAOD.FEATURES.KERNEL_PATCHES": (0, 16_384),
    "BAOD.FEATURES.PRESENCE_IMAGES": (0, math.inf),
    "BAOD.FEATURES.CHANNELS": (1, 4096),
    "BAOD.FEATURES.DROPOUT": (0, 0.9),
    "BAOD.CACHE.MAX_GB": (0, 1e6),
    "BAOD.CAMPAIGN.EVALUATION_SHARE": (0, 0.5),
    "BAOD.CAMPAIGN.RANDOM_SHARE": (0, 0.5),
    "BAOD.CAMPAIGN.SUGGESTION_THRESH": (0, 1),
    "BAOD.TEACHER.REFRESH_PERIOD": (0, math.inf),
    "BAOD.TEACHER.MOMENTUM": (0, 0.9999),
    "SOLVER.MAX_ITER": (0, math.inf),
    "SOLVER.IMS_PER_BATCH": (1, math.inf),
    "SOLVER.CHECKPOINT_PERIOD": (1, math.inf),
    "SOLVER.BASE_LR": (0, 1000),
    "DATALOADER.NUM_WORKERS": (0, 1024),
}


def check_values(values: Mapping[str, Any]) -> None:
    """`values` holds all of BAOD's keys, and those of Detectron2's that are set."""
    for key, (low, high) in _RANGES.items():
        value = values.get(key)
        if value is not None and not (isinstance(value, (int, float)) and low <= value <= high):
            allowed = f"{low:g} or more" if high == math.inf else f"from {low:g} to {high:g}"
            raise InputError(f"{key} must be a number {allowed}, not {value!r}.")
    if (precision := values["BAOD.PRECISION"]) not in _PRECISIONS:
        raise InputError(f"BAOD.PRECISION cannot be {precision!r}. Choose from {', '.join(_PRECISIONS)}.")
    if (goal := values["BAOD.CAMPAIGN.GOAL"]) not in _GOALS:
        raise InputError(f"The goal (BAOD.CAMPAIGN.GOAL) cannot be {goal!r}. Choose from {', '.join(_GOALS)}.")
    Costs.from_settings({key.removeprefix("BAOD.COST."): value for key, value in values.items()})
    if values["BAOD.SEGMENTER.SIDE"] % 32:
        raise InputError(f"BAOD.SEGMENTER.SIDE must be a multiple of 32, not {values['BAOD.SEGMENTER.SIDE']}.")
    for action in values["BAOD.STRATEGY.ACTIONS"]:
        ACTION_REGISTRY.get(action)
    budgets = values["BAOD.BUDGETS"]
    if not (budgets and budgets[-1] <= 100 and all(low < high for low, high in itertools.pairwise((0, *budgets)))):
        raise InputError(
            f"BAOD.BUDGETS is the total spent after each round, in percent, so it must rise from above 0 to at most "
            f"100, such as (10, 20, 30); it is {budgets}."
        )
    scales = values["BAOD.FEATURES.SCALES"]
    if not (len(scales) == 2 and 0 < scales[0] <= scales[1] <= 8):
        raise InputError(f"BAOD.FEATURES.SCALES must be (least, greatest), above 0 and up to 8; it is {scales}.")
    parts = values.get("MODEL.BACKBONE.NAME", "a ResNet"), values.get("MODEL.ROI_HEADS.NAME", "the stock heads")
    if values["BAOD.FEATURES.PRESENCE"] and parts not in [("build_frozen_backbone", heads) for heads in _OWN_HEADS]:
        raise InputError(
            f"BAOD.FEATURES.PRESENCE needs build_frozen_backbone and BAOD's own heads, not {' and '.join(parts)}. "
            "Set it to False."
        )
    if parts[1] == "EdgeROIHeads" and parts[0] != "build_frozen_backbone":
        raise InputError(f"EdgeROIHeads needs build_frozen_backbone, not {parts[0]}. Choose HybridROIHeads.")
