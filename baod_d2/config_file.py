"""From settings to a whole, checked Detectron2 config."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from detectron2.config import CfgNode, get_cfg

from .config import add_baod_config
from .config_rules import check_config
from .settings.files import Setting, apply_settings, read_settings

__all__ = ["load_config"]


def build_config(settings: Sequence[Setting]) -> CfgNode:
    cfg = get_cfg()
    add_baod_config(cfg)
    cfg.SOLVER.MAX_ITER = 0
    cfg.SEED = 0
    apply_settings(cfg, settings)
    check_config(cfg)
    return cfg


def load_config(config_file: str | Path, opts: Sequence[Any] = ()) -> CfgNode:
    """Read a config file, or a shipped one such as `paper/opt_us.yaml`, and apply `[KEY, VALUE, ...]` on top."""
    return build_config(read_settings(config_file, opts))
