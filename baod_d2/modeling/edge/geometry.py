"""Boxes on a feature map, and pooling inside them."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from ...formats.grid import STRIDE

_LEAST_SIDE = 2.0


def unpadded(maps: Tensor, image_sizes: list[tuple[int, int]]) -> list[Tensor]:
    """A padded batch (images, C, H, W) to each image's own cells (H, W, C)."""
    return [
        cells[: -(-height // STRIDE), : -(-width // STRIDE)]
        for cells, (height, width) in zip(maps.permute(0, 2, 3, 1).unbind(), image_sizes, strict=True)
    ]


def centres_and_sizes(boxes: Tensor) -> tuple[Tensor, Tensor]:
    """(N, 2) each, x before y."""
    return (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]


def scaled(boxes: Tensor, factor: float) -> Tensor:
    centres, sizes = centres_and_sizes(boxes)
    return torch.cat([centres - sizes * (factor / 2), centres + sizes * (factor / 2)], dim=1)


def inside_image(boxes: Tensor, height: Any, width: Any) -> Tensor:
    """Cut to the image, keeping some area."""
    x0, y0, x1, y1 = boxes.unbind(dim=1)
    x0, y0 = x0.clamp(0, width - _LEAST_SIDE), y0.clamp(0, height - _LEAST_SIDE)
    x1, y1 = torch.maximum(x1.clamp(max=width), x0 + _LEAST_SIDE), torch.maximum(y1.clamp(max=height), y0 + _LEAST_SIDE)
    return torch.stack([x0, y0, x1, y1], dim=1)


def _bin_weights(start: Tensor, end: Tensor, bins: int, cells: Any) -> Tensor:
    """(N, bins, cells): each cell's share in the mean of each bin along one axis, where the map is interpolated."""
    step = ((end - start) / (bins * STRIDE))[:, None, None]
    borders = start[:, None, None] / STRIDE + step * torch.arange(bins + 1, device=start.device)[:, None]
    offsets = (borders - 0.5 - torch.arange(cells, device=start.device)).clamp(-1, 1)
    # The integral of the triangle with which linear interpolation spreads a cell.
    integrals = offsets - offsets * offsets.abs() / 2
    return (integrals[:, 1:] - integrals[:, :-1]) / step


def pool(cells: Tensor, boxes: Tensor, bins: int) -> Tensor:
    """Cells (H, W, C) to the exact mean in each bin of each box, (N, bins, bins, C). Beyond the map there are zeros.

    As two matrix products, which on a CPU are several times faster than RoIAlign.
    """
    height, width, channels = cells.shape
    rows = _bin_weights(boxes[:, 1], boxes[:, 3], bins, height)
    columns = _bin_weights(boxes[:, 0], boxes[:, 2], bins, width)
    if bins == 1:
        weights = (rows.transpose(1, 2) * columns).flatten(1)
        return (weights @ cells.reshape(-1, channels))[:, None, None]
    strips = (rows.flatten(0, 1) @ cells.flatten(1)).reshape(-1, bins, width, channels)
    pooled = columns[:, None] @ strips
    if pooled.requires_grad:
        # The gradient arrives permuted, and torch would then run the small products one by one.
        pooled.register_hook(Tensor.contiguous)
    return pooled
