"""Frozen pretrained networks that turn pixels into a grid of features, and their registry."""

from __future__ import annotations

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import nullcontext
from functools import cached_property
from typing import Any

import torch
from detectron2.utils.registry import Registry
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from ..errors import InputError
from ..files import read_json
from ..formats.images.reading import content_key
from ..settings.encoders import MODEL_KEY
from .hub import pinned_name, pretrained_file
from .memory import naming_lack_of_memory

ENCODER_REGISTRY = Registry("BAOD_ENCODER")
IMAGENET_MEAN, IMAGENET_STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)
# Not cuDNN's, which plans anew for each shape of a batch.
_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class Encoder(ABC):
    """One family of models. `model` is a folder, or a name on Hugging Face, with config.json and model.safetensors.

    Pixels arrive normalised by ImageNet's mean and deviation, as Detectron2's `PIXEL_MEAN` and `PIXEL_STD` leave them.
    A subclass converts them to what its network was trained on, and sets `patch` and `channels`.
    """

    patch: int  # The pixels along one side of a cell of the grid.
    channels: int

    def __init__(self, model: str, layers: tuple[int, ...], device: torch.device, dtype: torch.dtype) -> None:
        self.model, self.layers, self.device, self.dtype = model, layers, device, dtype
        self.config_file = pretrained_file(model, "config.json", MODEL_KEY)
        self.weights_file = pretrained_file(model, "model.safetensors", MODEL_KEY)

    @staticmethod
    @abstractmethod
    def reads(config: dict[str, Any]) -> bool:
        """Whether a model with this config.json belongs to the family."""

    @abstractmethod
    def load(self) -> nn.Module:
        """The pretrained network."""

    @abstractmethod
    def patch_features(self, pixels: Tensor) -> Tensor:
        """(N, 3, rows x patch, columns x patch) through `network` to (N, rows, columns, channels). Exports trace it."""

    def require_layers(self, depth: int) -> None:
        if not self.layers or not all(layer in range(1, depth + 1) for layer in self.layers):
            raise InputError(f"BAOD.FEATURES.LAYERS must lie from 1 to {depth}, not {self.layers}.")

    @cached_property
    def revision(self) -> str:
        """A hash of the weights, which is the same wherever they lie."""
        return content_key(str(self.weights_file))

    @cached_property
    def fingerprint(self) -> str:
        """Changes with anything that changes the features."""
        files = [content_key(str(self.config_file)), self.revision]
        return hashlib.sha256(repr((files, self.layers, str(self.dtype))).encode()).hexdigest()[:16]

    def record(self) -> dict[str, Any]:
        """What a detector's weights say of the encoder that they were trained on."""
        name = pinned_name(self.model, self.weights_file)
        return {"model": name, "revision": self.revision, "layers": list(self.layers)}

    @cached_property
    def network(self) -> nn.Module:
        """Loaded on first use, which a run on cached features may never reach."""
        try:
            # Loading may happen in the middle of training, and must not move its random numbers.
            with torch.random.fork_rng(devices=[]), torch.inference_mode(False), naming_lack_of_memory(self.model):
                return self.load().requires_grad_(False).eval().to(self.device)
        except InputError:
            raise
        except Exception as error:  # noqa: BLE001  (safetensors and the model libraries share no base class)
            raise InputError(f"{self.weights_file}: cannot be loaded ({error}). Download it again.") from None

    def with_gradients(self, pixels: Tensor) -> Tensor:
        with sdpa_kernel(_ATTENTION) if pixels.is_cuda else nullcontext():
            return self.patch_features(pixels)

    @torch.no_grad()
    def __call__(self, pixels: Tensor) -> Tensor:
        """`patch_features`, computed in the encoder's precision, as float16."""
        reduced = self.dtype != torch.float32
        with torch.autocast(self.device.type, dtype=self.dtype if reduced else None, enabled=reduced):
            return self.with_gradients(pixels).half()


def in_tiles(encode: Callable[[Tensor], Tensor], pixels: Tensor, tiles: int) -> Tensor:
    """Pixels (N, 3, H, W) to features (N, rows, columns, channels), from `tiles` x `tiles` equal parts, joined again.

    Attention over a whole large image would take the square of the time, at a size that the encoder never saw.
    """
    if tiles == 1:
        return encode(pixels)
    height, width = pixels.shape[2] // tiles, pixels.shape[3] // tiles
    parts = pixels.reshape(-1, 3, tiles, height, tiles, width).permute(0, 2, 4, 1, 3, 5).reshape(-1, 3, height, width)
    cells = encode(parts)
    _, rows, columns, channels = cells.shape
    joined = cells.reshape(-1, tiles, tiles, rows, columns, channels).transpose(2, 3)
    return joined.reshape(-1, tiles * rows, tiles * columns, channels)


def open_encoder(model: str, layers: tuple[int, ...], device: torch.device, dtype: torch.dtype) -> Encoder:
    config_file = pretrained_file(model, "config.json", MODEL_KEY)
    try:
        config = dict(read_json(config_file))
    except (ValueError, TypeError):
        raise InputError(f"{config_file}: is not a model's config. Download it again.") from None
    for _, family in ENCODER_REGISTRY:
        if family.reads(config):
            encoder: Encoder = family(model, layers, device, dtype)
            return encoder
    raise InputError(
        f"{MODEL_KEY} must be a DINOv2 model or one of timm's, such as facebook/dinov2-base or timm/resnet18.a1_in1k, "
        f"but {model!r} is a {config.get('model_type')!r}."
    )
