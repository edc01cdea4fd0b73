"""Adding BAOD to a Detectron2 config. The keys are in `settings/defaults.py`."""

from __future__ import annotations

from importlib import import_module

import torch
from detectron2.config import CfgNode
from detectron2.utils.file_io import PathManager

from .settings.defaults import baod_defaults

__all__ = ["add_baod_config"]


def add_baod_config(cfg: CfgNode) -> None:
    """Add `cfg.BAOD`, and register BAOD's models, hooks and mapper. A second call changes nothing."""
    for module in (
        ".modeling.rcnn",
        ".modeling.vgg",
        ".engine.allocation_hook",
        ".engine.kernel_hook",
        ".engine.pixel_stage_hook",
        ".engine.presence_hook",
    ):
        import_module(module, __package__)
    # iopath's telemetry fails on the first file that it opens, and prints a traceback.
    PathManager.set_logging(False)
    if "BAOD" in cfg:
        return
    # Tagged images and verified negatives have no boxes, and must still reach the mapper.
    cfg.DATALOADER.FILTER_EMPTY_ANNOTATIONS = False
    if not torch.cuda.is_available():
        cfg.MODEL.DEVICE = "cpu"
    cfg.BAOD = CfgNode(baod_defaults())
