"""Refusing a `MODEL.WEIGHTS` that is missing or does not fit when it is set, and not only once training starts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..guards import logging_to
from ..settings.files import SHIPPED, Setting

_KEY = "MODEL.WEIGHTS"
_SHAPING_THE_MODEL = ("MODEL.", "BAOD.FEATURES.")


def require_fitting_weights(config: Mapping[str, Any], changes: Sequence[Setting], class_count: int) -> None:
    """Load the weights into the model of `config`, if the user's own `changes` bear on that. Raises `InputError`."""
    own = {key for key, _, source in changes if not (isinstance(source, Path) and source.is_relative_to(SHIPPED))}
    weights = config.get(_KEY)
    # The shipped configs name ImageNet's backbones, which would be a long download for nothing.
    is_at_stake = _KEY in own or (any(key.startswith(_SHAPING_THE_MODEL) for key in own) and "://" not in str(weights))
    if not (weights and is_at_stake):
        return
    import torch

    from ..config_file import build_config
    from ..engine.inference import build_detector

    settings = {
        **config,
        "MODEL.DEVICE": "cpu",
        "BAOD.PRECISION": "float32",
        "MODEL.ROI_HEADS.NUM_CLASSES": class_count,
    }
    with logging_to(None), torch.random.fork_rng(devices=[]):
        build_detector(build_config([(key, value, "The config") for key, value in settings.items()]), weights)
