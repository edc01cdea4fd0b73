"""Loading and saving a detector's weights."""

from __future__ import annotations

import pickle
import re
from pathlib import Path
from typing import IO, Any

import torch
from detectron2.checkpoint import DetectionCheckpointer
from detectron2.config import CfgNode
from torch import nn

from ..errors import InputError
from ..files import replacing, require_version
from .hub import pretrained_file
from .vgg import is_vgg_classifier, vgg_detector_weights
from .weights_header import FORMAT_VERSION, read_header

HUB_PREFIX = "hf://"


def _resnet_name(name: str) -> str:
    """A torchvision or timm ResNet's parameter, as Detectron2 calls it."""
    name = re.sub(r"^(conv1|bn1)\.", r"stem.\1.", name)
    name = re.sub(r"^layer(\d)", lambda match: f"res{int(match[1]) + 1}", name)
    name = re.sub(r"bn(\d)\.", r"conv\1.norm.", name)
    return name.replace("downsample.0", "shortcut").replace("downsample.1", "shortcut.norm")


class _Loader(DetectionCheckpointer):
    """Detectron2's loader, which also reads ImageNet classifiers, and counts the tensors that it could use."""

    used = 0

    def _load_file(self, filename: str) -> dict[str, Any]:
        if filename.endswith(".safetensors"):
            from safetensors.torch import load_file

            tensors = load_file(filename)
            renamed = {_resnet_name(name): tensor for name, tensor in tensors.items() if not name.startswith("fc.")}
            loaded: dict[str, Any] = {"model": renamed, "matching_heuristics": True}
        else:
            loaded = super()._load_file(filename)
        return {"model": vgg_detector_weights(loaded["model"])} if is_vgg_classifier(loaded["model"]) else loaded

    def _load_model(self, checkpoint: dict[str, Any]) -> Any:
        incompatible = super()._load_model(checkpoint)
        unused = {*incompatible.missing_keys, *(name for name, _, _ in incompatible.incorrect_shapes)}
        self.used = sum(name not in unused for name, _ in self.model.named_parameters())
        return incompatible


def load_weights(model: nn.Module, location: str) -> dict[str, Any]:
    """Load every tensor whose name and shape fit, so a detector of other classes gives all but its last layers.

    Returns what else the file holds.
    """
    if not location:
        return {}
    path = location
    if location.startswith(HUB_PREFIX) or Path(location).is_dir():
        path = str(pretrained_file(location.removeprefix(HUB_PREFIX), "model.safetensors", "MODEL.WEIGHTS"))
    loader = _Loader(model)
    try:
        rest: dict[str, Any] = loader.load(path, checkpointables=[])
    except Exception as error:  # noqa: BLE001  (a download, a pickle and a zip archive each fail in their own way)
        cause = str(error).partition("\n")[0][:200]
        raise InputError(f"{location}: these weights cannot be loaded ({cause}). Check MODEL.WEIGHTS.") from None
    require_version(Path(path), rest.get("baod", {}).get("version", 0), FORMAT_VERSION)
    if not loader.used:
        raise InputError(f"{location}: none of its weights fit this model. Use the config that they were trained with.")
    return rest


def restore_weights(model: nn.Module, file: IO[bytes], name: Path) -> None:
    """Load a detector that BAOD saved into the network that it was trained as."""
    try:
        model.load_state_dict(torch.load(file, map_location="cpu", weights_only=True)["model"])
    except (RuntimeError, pickle.UnpicklingError) as error:
        raise InputError(f"{name}: does not fit its config ({error}).") from None


def _write(path: Path, content: dict[str, Any]) -> None:
    with replacing(path) as partial, partial.open("wb") as stream:
        torch.save(content, stream)


def save_weights(path: Path, model: nn.Module, classes: list[str], cfg: CfgNode | None = None, **more: object) -> None:
    """A Detectron2 checkpoint, with the names of the classes, and any `cfg`, beside the weights."""
    header: dict[str, Any] = {"version": FORMAT_VERSION, "classes": classes}
    if cfg is not None:
        header["config"] = cfg.dump()
    _write(path, {"model": model.state_dict(), "baod": header, **more})


def publish(source_model: Path, target: Path, cfg: CfgNode) -> None:
    """Copy saved weights with their config inside, so that one rename replaces both."""
    content = torch.load(source_model, map_location="cpu", weights_only=True)
    _write(target, {"model": content["model"], "baod": content["baod"] | {"config": cfg.dump()}})


def classes_of(location: str) -> list[str]:
    """The class names in weights that BAOD saved; none for any other file."""
    return list(read_header(Path(location), Path(location)).get("classes", ()))
