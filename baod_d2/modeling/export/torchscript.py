"""The frozen detector as one TorchScript file."""

# No `from __future__ import annotations`: TorchScript reads the annotations.
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from .graph import Graph, example_image


def _from_floats(values: Tensor) -> Tensor:
    if bool(((values >= -1e-3) & (values <= 1.001)).all()):
        return (values * 255).round()
    if not bool((values == values.round().clamp(0, 255)).all()):
        raise ValueError("An image of floats must lie from 0 to 1, or hold whole numbers from 0 to 255.")
    return values


def _from_16_bits(values: Tensor) -> Tensor:
    """`formats.images.pixels.eight_bits`, in TorchScript's dialect."""
    least, span = float(values.min()), float(values.max() - values.min())
    if span == 0 or span >= 32768:
        least, span = 0.0, 65536.0
    return ((values - least) * (256 / span)).floor().clamp(max=255)


def _without_transparency(colours: Tensor, alpha: Tensor) -> Tensor:
    """Its namesake in `formats.images.pixels`, for RGB (H, W, 3) and alpha (H, W, 1) from 0 to 1."""
    if float(alpha.max()) == 0:
        return colours
    brightness = (colours @ torch.tensor([0.299, 0.587, 0.114]))[alpha[:, :, 0] > 0].mean()
    return (colours * alpha + (1 - alpha) * (0.0 if float(brightness) > 191 else 255.0)).round()


def _as_rgb_bytes(image: Tensor) -> Tensor:
    """The arrays that `Detector.predict` takes, with the channels first or last, to uint8 (H, W, 3)."""
    if image.dim() == 2:
        image = image[None]
    if image.dim() != 3 or image.numel() == 0 or min(image.shape[0], image.shape[2]) > 4:
        raise ValueError("Give one image, as (channels, height, width), (height, width, channels) or (height, width).")
    if image.shape[0] <= 4:
        image = image.permute(1, 2, 0)
    values, deep = image.float(), False
    if image.is_floating_point():
        values = _from_floats(values)
    elif image.is_signed() or image.dtype == torch.bool or image.element_size() > 2:
        raise ValueError("The image must hold uint8, uint16 or floats.")
    else:
        deep = image.element_size() == 2
    colours = values[:, :, :3] if values.shape[2] >= 3 else values[:, :, :1].expand(-1, -1, 3)
    if deep:
        colours = _from_16_bits(colours)
    if values.shape[2] % 2 == 0:
        alpha = values[:, :, -1:]
        colours = _without_transparency(colours, alpha / (max(float(alpha.max()), 1.0) if deep else 255.0))
    return colours.to(torch.uint8)


class _Checked(nn.Module):
    """The part that is scripted, since it branches on its input."""

    def __init__(self, graph: nn.Module, thresholds: dict[str, float]) -> None:
        super().__init__()
        self.graph = graph
        self.classes, self.thresholds = list(thresholds), list(thresholds.values())

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        boxes, scores, classes = self.graph(_as_rgb_bytes(image))
        return boxes, scores, classes


def export_torchscript(model: nn.Module, thresholds: dict[str, float], folder: Path) -> Callable[[NDArray[Any]], Any]:
    """Write model.ts, and return a function that runs that file on an image (H, W, 3)."""
    with torch.no_grad():
        traced = torch.jit.trace(Graph(model), example_image(), check_trace=False)
    torch.jit.script(_Checked(traced, thresholds)).save(folder / "model.ts")
    written = torch.jit.load(folder / "model.ts")
    return lambda image: [part.numpy() for part in written(torch.from_numpy(image))]
