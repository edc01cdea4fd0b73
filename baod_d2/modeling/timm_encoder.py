"""Any backbone of timm as a frozen encoder."""

from __future__ import annotations

import inspect
import logging
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..errors import InputError
from ..formats.images.grid import STRIDE
from .encoder import ENCODER_REGISTRY, IMAGENET_MEAN, IMAGENET_STD, MODEL_KEY, Encoder
from .memory import naming_lack_of_memory

# How timm's transformers are told to take images of any size.
_ANY_SIZE = {"dynamic_img_size": True, "strict_img_size": False}


@ENCODER_REGISTRY.register()
class TimmEncoder(Encoder):
    """A network of one resolution, such as a ViT, gives the blocks in `layers`. Any other gives its last two stages."""

    def __init__(self, model: str, layers: tuple[int, ...], device: torch.device, dtype: torch.dtype) -> None:
        super().__init__(model, layers, device, dtype)
        try:
            import timm
        except ModuleNotFoundError:
            raise InputError(
                f"{MODEL_KEY} {model} needs timm. Run `pip install '.[timm]'` in BAOD's checkout."
            ) from None
        # It would warn that the classifier's weights go unused.
        logging.getLogger("timm").setLevel(logging.ERROR)
        self._source = f"local-dir:{self.config_file.parent}"
        try:
            with torch.random.fork_rng(devices=[]), naming_lack_of_memory(model):
                self._read_architecture(timm.create_model(self._source))
                self(torch.zeros(1, 3, 5 * self.patch, 7 * self.patch, device=device))
        except InputError:
            raise
        except Exception as error:  # noqa: BLE001  (each of timm's models refuses in its own way)
            raise InputError(f"{MODEL_KEY}: timm gives no features of {model} ({error}). Choose another.") from None

    def _read_architecture(self, classifier: Any) -> None:
        reductions = [stage["reduction"] for stage in classifier.feature_info]
        if len(set(reductions)) == 1:
            self.require_layers(len(reductions))
            self.patch = reductions[0]
        else:
            self.layers, self.patch = (len(reductions) - 1, len(reductions)), STRIDE
        self._widths = {layer: classifier.feature_info[layer - 1]["num_chs"] for layer in self.layers}
        self.channels = sum(self._widths[layer] for layer in self.layers)
        self._side_multiple = max(self.patch, *reductions)
        accepted = {name for kind in type(classifier).__mro__ for name in inspect.signature(kind).parameters}
        self._options = {name: value for name, value in _ANY_SIZE.items() if name in accepted}
        training = classifier.pretrained_cfg
        self._only_size = training["input_size"][1:] if training["fixed_input_size"] and not self._options else None
        mean, std = (255 * torch.tensor(training[name])[:, None, None] for name in ("mean", "std"))
        self._scale = (torch.tensor(IMAGENET_STD)[:, None, None] / std).to(self.device)
        self._shift = ((torch.tensor(IMAGENET_MEAN)[:, None, None] - mean) / std).to(self.device)

    @staticmethod
    def reads(config: dict[str, Any]) -> bool:
        return "architecture" in config

    def load(self) -> nn.Module:
        import timm

        stages = [layer - 1 for layer in sorted(self._widths)]
        network: nn.Module = timm.create_model(
            self._source, pretrained=True, features_only=True, out_indices=stages, **self._options
        )
        return network

    def patch_features(self, pixels: Tensor) -> Tensor:
        rows, columns = pixels.shape[2] // self.patch, pixels.shape[3] // self.patch
        pixels = pixels * self._scale + self._shift
        if self._only_size:
            pixels, grid = functional.interpolate(pixels, self._only_size, mode="bicubic"), [rows, columns]
        else:
            # The coarsest stage must cover whole cells, or its map would be out of step with the grid.
            step = self._side_multiple
            below, right = ((side + step - 1) // step * step - side for side in pixels.shape[2:])
            pixels = functional.pad(pixels, (0, right, 0, below))
            grid = [side // self.patch for side in pixels.shape[2:]]
        features = {}
        for layer, stage in zip(sorted(self._widths), self.network(pixels), strict=True):
            if getattr(self.network, "output_fmt", "NCHW") == "NHWC":
                stage = stage.permute(0, 3, 1, 2)
            cells = functional.interpolate(stage.float(), grid, mode="bilinear")[:, :, :rows, :columns]
            # The stages' scales differ widely, and some would overflow float16.
            features[layer] = functional.layer_norm(cells.permute(0, 2, 3, 1), [self._widths[layer]])
        return torch.cat([features[layer] for layer in self.layers], dim=3)
