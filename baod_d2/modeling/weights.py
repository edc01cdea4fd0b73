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
from ..formats.records import folded
from .backbone import FrozenBackbone
from .encoder import MODEL_KEY
from .features import Features
from .hub import pretrained_file
from .memory import naming_lack_of_memory
from .vgg import is_vgg_classifier, vgg_detector_weights
from .weights_fit import Fit
from .weights_header import FORMAT_VERSION, read_header

HUB_PREFIX = "hf://"
_TUNED = "backbone.tuned."


def _resnet_name(name: str) -> str:
    """A torchvision or timm ResNet's parameter, as Detectron2 calls it."""
    name = re.sub(r"^(conv1|bn1)\.", r"stem.\1.", name)
    name = re.sub(r"^layer(\d)", lambda match: f"res{int(match[1]) + 1}", name)
    name = re.sub(r"bn(\d)\.", r"conv\1.norm.", name)
    return name.replace("downsample.0", "shortcut").replace("downsample.1", "shortcut.norm")


class _Loader(DetectionCheckpointer):
    """Detectron2's loader, which also reads ImageNet classifiers, and notes how the tensors fitted."""

    fit: Fit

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
        untuned = not any(name.startswith(_TUNED) for name in checkpoint["model"])
        incompatible = super()._load_model(checkpoint)
        shapes = {name: (theirs, ours) for name, theirs, ours in incompatible.incorrect_shapes}
        # A detector from a frozen encoder has no tuned weights, which then start as they were pretrained. They are
        # taken out of the list itself, since Detectron2 goes on to warn of all that it holds.
        missing = incompatible.missing_keys
        missing[:] = [name for name in missing if not (untuned and name.startswith(_TUNED))]
        unfilled = {*missing, *shapes}
        names = self.model.state_dict()
        self.fit = Fit(
            loaded=[
                name
                for name, _ in self.model.named_parameters()
                if name not in unfilled and not name.startswith(_TUNED)
            ],
            unfilled=[name for name in names if name in unfilled],
            unused=list(incompatible.unexpected_keys),
            shapes=shapes,
        )
        return incompatible


def _load(model: nn.Module, location: str) -> tuple[Fit, dict[str, Any]]:
    """Load every tensor whose name and shape fit. Also returns what else the file holds."""
    path = location
    if location.startswith(HUB_PREFIX) or Path(location).is_dir():
        path = str(pretrained_file(location.removeprefix(HUB_PREFIX), "model.safetensors", "MODEL.WEIGHTS"))
    loader = _Loader(model)
    try:
        with naming_lack_of_memory(location):
            rest: dict[str, Any] = loader.load(path, checkpointables=[])
    except InputError:
        raise
    except Exception as error:  # noqa: BLE001  (a download, a pickle and a zip archive each fail in their own way)
        cause = str(error).partition("\n")[0][:200]
        raise InputError(f"{location}: these weights cannot be loaded ({cause}). Check MODEL.WEIGHTS.") from None
    require_version(Path(path), rest.get("baod", {}).get("version", 0), FORMAT_VERSION)
    return loader.fit, rest


def _features_of(model: nn.Module) -> Features | None:
    return next((part.features for part in model.modules() if isinstance(part, FrozenBackbone)), None)


def _require_same_encoder(model: nn.Module, header: dict[str, Any], name: object) -> None:
    """Files of BAOD 0.1.0 have no record of their encoder, and pass."""
    features, trained_on = _features_of(model), header.get("encoder")
    if not (features and trained_on):
        return
    encoder = features.encoder
    if trained_on["revision"] != encoder.revision:
        raise InputError(
            f"{name}: was trained on the backbone {trained_on['model']} (its model.safetensors has a SHA-256 that "
            f"begins {trained_on['revision'][:12]}), and {encoder.model} now has other weights. Restore that backbone, "
            f"or name it in {MODEL_KEY}. To train anew on the other, name that there by another folder or revision."
        )
    if trained_on["layers"] != list(encoder.layers):
        raise InputError(
            f"{name}: was trained on the backbone's layers {tuple(trained_on['layers'])}, not {encoder.layers}. Set "
            "BAOD.FEATURES.LAYERS to those, or train again."
        )


def load_weights(model: nn.Module, location: str) -> dict[str, Any]:
    """Load a whole detector, all but the last layers of one for other classes, or a whole backbone; refuse the rest.

    Returns what else the file holds.
    """
    if not location:
        return {}
    fit, rest = _load(model, location)
    _require_same_encoder(model, rest.get("baod", {}), location)
    if not fit.loaded:
        raise InputError(f"{location}: none of its weights fit this model. Use the config that they were trained with.")
    if faults := fit.faults():
        more = f"; and {len(faults) - 3} more" if len(faults) > 3 else ""
        raise InputError(
            f"{location}: fits this model only in part: {'; '.join(faults[:3])}{more}. Use the config that these "
            "weights were trained with."
        )
    return rest


def load_if_trained(model: nn.Module, location: str, classes: list[str]) -> bool:
    """Load what fits, and say whether `model` now detects `classes`. Names count where both sides have them."""
    fit, rest = _load(model, location)
    _require_same_encoder(model, rest.get("baod", {}), location)
    theirs = rest.get("baod", {}).get("classes")
    other_classes = theirs and classes and list(map(folded, theirs)) != list(map(folded, classes))
    return fit.is_trained_detector() and not other_classes


def restore_weights(model: nn.Module, file: IO[bytes], name: Path) -> None:
    """Load a detector that BAOD saved into the network that it was trained as."""
    try:
        with naming_lack_of_memory(name):
            content = torch.load(file, map_location="cpu", weights_only=True)
            _require_same_encoder(model, content["baod"], name)
            model.load_state_dict(content["model"])
    except (RuntimeError, pickle.UnpicklingError) as error:
        cause = " ".join(str(error).split())[:400]
        raise InputError(f"{name}: is damaged, or was trained with another config ({cause}). Train again.") from None


def _write(path: Path, content: dict[str, Any]) -> None:
    with replacing(path) as partial, partial.open("wb") as stream:
        torch.save(content, stream)


def save_weights(path: Path, model: nn.Module, classes: list[str], cfg: CfgNode | None = None, **more: object) -> None:
    """A Detectron2 checkpoint, with the names of the classes, the frozen encoder's identity, and any `cfg`."""
    header: dict[str, Any] = {"version": FORMAT_VERSION, "classes": classes}
    if features := _features_of(model):
        header |= {"encoder": features.encoder.record(), "tiles": features.tiles}
    if cfg is not None:
        header["config"] = cfg.dump()
    _write(path, {"model": model.state_dict(), "baod": header, **more})


def publish(source_model: Path, target: Path, cfg: CfgNode, **header: object) -> None:
    """Copy saved weights with their config inside, so that one rename replaces both."""
    content = torch.load(source_model, map_location="cpu", weights_only=True)
    _write(target, {"model": content["model"], "baod": content["baod"] | {"config": cfg.dump(), **header}})


def classes_of(location: str) -> list[str]:
    """The class names in weights that BAOD saved; none for any other file."""
    return list(read_header(Path(location), Path(location)).get("classes", ()))
