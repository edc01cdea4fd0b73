"""Checking and reading settings without Detectron2, whose import takes seconds."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from yacs.config import CfgNode

from .defaults import baod_defaults
from .files import Setting, apply_settings, flattened, shipped_settings, typed_values
from .rules import NAMING_KEYS, check_values


def plain_config(values: Mapping[str, Any]) -> CfgNode:
    """BAOD's own keys and the seed, from stored values."""
    cfg = CfgNode({"BAOD": baod_defaults(), "SEED": 0})
    apply_settings(
        cfg, [(key, value, "the stored config") for key, value in values.items() if key.split(".")[0] in cfg]
    )
    return cfg


def plainly_checked(settings: Sequence[Setting]) -> dict[str, Any] | None:
    """The values that are set; or `None` if they have a key or a name that no shipped config has."""
    own = dict(flattened(plain_config({})))
    # YAML writes the hooks as a list, and a config holds them as a tuple.
    shipped = [(key, tuple(value) if key == "BAOD.HOOKS" else value) for key, value, _ in shipped_settings()]
    familiar = [*shipped, *own.items(), ("MODEL.DEVICE", "cpu")]
    examples = {"MODEL.ROI_HEADS.NUM_CLASSES": 1, **dict(familiar)}
    if any(key not in examples for key, _, _ in settings):
        return None
    values = typed_values(examples, settings)
    if any((key, values[key]) not in familiar for key in values.keys() & NAMING_KEYS):
        return None
    check_values(own | values)
    return values
