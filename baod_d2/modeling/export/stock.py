"""A fine-tuned detector for stock Detectron2."""

from __future__ import annotations

from pathlib import Path

from detectron2.config import CfgNode
from torch import nn

from ..weights import save_weights

_STOCK_PARTS = {"HybridRCNN": "GeneralizedRCNN", "HybridROIHeads": "StandardROIHeads", "HybridRPN": "RPN"}


def export_stock_detector(cfg: CfgNode, model: nn.Module, classes: list[str], folder: Path, final_folder: Path) -> None:
    cfg = cfg.clone()
    cfg.pop("BAOD")
    parts = cfg.MODEL
    for node, key in ((parts, "META_ARCHITECTURE"), (parts.ROI_HEADS, "NAME"), (parts.PROPOSAL_GENERATOR, "NAME")):
        node[key] = _STOCK_PARTS.get(node[key], node[key])
    cfg.MODEL.WEIGHTS, cfg.DATASETS.TRAIN, cfg.DATASETS.TEST = str(final_folder / "model.pth"), (), ()
    cfg.OUTPUT_DIR = "./output"
    save_weights(folder / "model.pth", model, classes)
    (folder / "config.yaml").write_text(cfg.dump(), encoding="utf-8")
