"""`baod export --to detector`: a folder with which the detector runs without BAOD."""

from __future__ import annotations

from pathlib import Path

from ...errors import InputError
from ...modeling.export import export_stock_detector, export_torchscript
from ..guards import logging_to
from .detector import Detector
from .network import Network


def export_detector(detector: Detector, folder: Path, final_folder: Path) -> list[str]:
    """Write into `folder`, which the caller will rename to `final_folder`. Returns the names of the files."""
    network = Network(detector, {"MODEL.DEVICE": "cpu", "BAOD.PRECISION": "float32"})
    cfg, model, classes = network.cfg, network.model, detector.classes
    if cfg.MODEL.BACKBONE.NAME == "build_vgg16_backbone":
        raise InputError(f"{detector.path}: Detectron2 has no VGG-16 of its own, so this detector runs only with BAOD.")
    folder.mkdir(parents=True, exist_ok=True)
    with logging_to(None):
        if hasattr(model.backbone, "forward_cached"):
            export_torchscript(cfg, model, classes, folder)
        else:
            export_stock_detector(cfg, model, classes, folder, final_folder)
    (folder / "classes.txt").write_text("".join(f"{name}\n" for name in classes), encoding="utf-8")
    return sorted(path.name for path in folder.iterdir())
