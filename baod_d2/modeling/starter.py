"""Starter weights: heads that already know what an object is and where its edges are, but know no class.

`tools/train_starter.py` makes them, and docs/model.md names their data.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ..files import require_version
from .backbone import FrozenBackbone

FORMAT_VERSION = 1
FOLDER = Path(__file__).with_name("starters")
_CLASS_LAYER = "roi_heads.box_predictor.cls_score."
_OF_CLASSES_ALONE = ("backbone.evidence.", "backbone.presence.", "backbone.kernel.", "backbone.tuned.")
# It sees no features, so one file serves every encoder.
_PIXEL_STAGE, _PIXEL_STAGE_FILE = "roi_heads.pixel_stage.", "pixel_stage.pth"


def class_free_weights(detector: nn.Module) -> dict[str, Tensor]:
    """Return a default detector's weights without its classes, of which only their mean and the background stay."""
    left_out = (*_OF_CLASSES_ALONE, _PIXEL_STAGE)
    weights = {name: own for name, own in detector.state_dict().items() if not name.startswith(left_out)}
    for name in [name for name in weights if name.startswith(_CLASS_LAYER)]:
        weights[name] = torch.stack([weights[name][:-1].mean(dim=0), weights[name][-1]])
    return weights


def _file_for(backbone: FrozenBackbone) -> Path:
    """Starter weights are named by the encoder's weights and layers, which are all that their inputs depend on."""
    encoder = backbone.features.encoder
    return FOLDER / ("-".join([encoder.revision[:16], *map(str, encoder.layers)]) + ".pth")


def _write(path: Path, weights: dict[str, Tensor]) -> Path:
    halved = {name: own.half().cpu().contiguous() for name, own in weights.items()}
    torch.save({"version": FORMAT_VERSION, "weights": halved}, path)
    return path


def _read(path: Path) -> dict[str, Tensor]:
    content = torch.load(path, map_location="cpu", weights_only=True)
    require_version(path, content["version"], FORMAT_VERSION)
    return dict(content["weights"])


def save_starter(detector: Any) -> Path:
    """Store a trained default detector as the starter weights of its encoder."""
    return _write(_file_for(detector.backbone), class_free_weights(detector))


def save_pixel_starter(stage: nn.Module) -> Path:
    """Store a fitted pixel stage as the one that all start from."""
    return _write(FOLDER / _PIXEL_STAGE_FILE, stage.state_dict())


def load_starter(detector: nn.Module) -> bool:
    """Give a new detector the starter weights, and return whether any fit its encoder and the shape of its heads."""
    if (stage := getattr(detector, "pixel_stage", None)) is not None and (FOLDER / _PIXEL_STAGE_FILE).exists():
        stage.load_state_dict(_read(FOLDER / _PIXEL_STAGE_FILE))
    backbone = detector.get_submodule("backbone")
    if not (isinstance(backbone, FrozenBackbone) and (path := _file_for(backbone)).exists()):
        return False
    weights, fresh = _read(path), detector.state_dict()
    shapes = [{name: own.shape for name, own in some.items()} for some in (weights, class_free_weights(detector))]
    if shapes[0] != shapes[1]:
        return False
    for name in [name for name in weights if name.startswith(_CLASS_LAYER)]:
        any_class, background = weights[name].float()
        weights[name] = torch.stack([*[any_class] * (len(fresh[name]) - 1), background])
    detector.load_state_dict(fresh | weights)
    return True
