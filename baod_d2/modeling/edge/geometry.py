"""Boxes on a feature map, and pooling inside them."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from ...formats.images.grid import STRIDE

_LEAST_SIDE, _TINY_AREA = 2.0, 1e-7


def unpadded(maps: Tensor, image_sizes: list[tuple[int, int]]) -> list[Tensor]:
    """A padded batch (images, C, H, W) to each image's own cells (H, W, C)."""
    return [
        cells[: -(-height // STRIDE), : -(-width // STRIDE)]
        for cells, (height, width) in zip(maps.permute(0, 2, 3, 1).unbind(), image_sizes, strict=True)
    ]


def centres_and_sizes(boxes: Tensor) -> tuple[Tensor, Tensor]:
    """Boxes (..., 4) to (..., 2) each, x before y."""
    return (boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]


def scaled(boxes: Tensor, factor: float) -> Tensor:
    centres, sizes = centres_and_sizes(boxes)
    return torch.cat([centres - sizes * (factor / 2), centres + sizes * (factor / 2)], dim=-1)


def inside_image(boxes: Tensor, height: Any, width: Any) -> Tensor:
    """Cut to the image, keeping some area."""
    x0, y0, x1, y1 = boxes.unbind(dim=-1)
    x0, y0 = x0.clamp(min=0).clamp(max=width - _LEAST_SIDE), y0.clamp(min=0).clamp(max=height - _LEAST_SIDE)
    x1, y1 = torch.maximum(x1.clamp(max=width), x0 + _LEAST_SIDE), torch.maximum(y1.clamp(max=height), y0 + _LEAST_SIDE)
    return torch.stack([x0, y0, x1, y1], dim=-1)


def areas(boxes: Tensor) -> Tensor:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def intersections(first: Tensor, second: Tensor) -> Tensor:
    """The shared areas of boxes (..., 4), which broadcast."""
    sides = torch.minimum(first[..., 2:], second[..., 2:]) - torch.maximum(first[..., :2], second[..., :2])
    width, height = sides.clamp(min=0).unbind(dim=-1)
    return width * height


def overlaps(first: Tensor, second: Tensor) -> Tensor:
    """The IoU (B, N, M) of each image's boxes (B, N, 4) and (B, M, 4). torchvision's takes a batch only from 0.24."""
    shared = intersections(first[:, :, None], second[:, None])
    return shared / (areas(first)[:, :, None] + areas(second)[:, None] - shared)


def giou_loss(boxes: Tensor, wanted: Tensor) -> Tensor:
    """As torchvision's, whose masks make the host wait for a GPU."""
    shared = intersections(boxes, wanted)
    union = areas(boxes) + areas(wanted) - shared
    sides = torch.maximum(boxes[..., 2:], wanted[..., 2:]) - torch.minimum(boxes[..., :2], wanted[..., :2])
    hull = sides[..., 0] * sides[..., 1]
    return 1 - shared / (union + _TINY_AREA) + (hull - union) / (hull + _TINY_AREA)


def picked(boxes: Tensor, rows: Tensor) -> Tensor:
    """Of each image's boxes (B, M, 4), those in its `rows` (B, N)."""
    return boxes.gather(1, rows[..., None].expand(-1, -1, 4))


def _bin_weights(start: Tensor, end: Tensor, bins: int, cells: Any) -> Tensor:
    """(N, bins, cells): each cell's share in the mean of each bin along one axis, where the map is interpolated."""
    step = ((end - start) / (bins * STRIDE))[:, None, None]
    borders = start[:, None, None] / STRIDE + step * torch.arange(bins + 1, device=start.device)[:, None]
    offsets = (borders - 0.5 - torch.arange(cells, device=start.device)).clamp(-1, 1)
    # The integral of the triangle with which linear interpolation spreads a cell.
    integrals = offsets - offsets * offsets.abs() / 2
    return (integrals[:, 1:] - integrals[:, :-1]) / step


def pool(cells: Tensor, boxes: Tensor, bins: int) -> Tensor:
    """Cells (B, H, W, C) to the exact mean in each bin of each box (B, N, 4), as (B x N, bins, bins, C).

    Beyond the map there are zeros. It takes two matrix products, which on a CPU are several times faster than RoIAlign.
    """
    images, height, width, channels = cells.shape
    x0, y0, x1, y1 = boxes.reshape(-1, 4).unbind(dim=1)
    rows, columns = _bin_weights(y0, y1, bins, height), _bin_weights(x0, x1, bins, width)
    if bins == 1:
        weights = (rows.transpose(1, 2) * columns).reshape(images, -1, height * width)
        return (weights @ cells.flatten(1, 2)).reshape(-1, 1, 1, channels)
    strips = (rows.reshape(images, -1, height) @ cells.flatten(2)).reshape(-1, bins, width, channels)
    pooled = columns[:, None] @ strips
    if pooled.requires_grad:
        # The gradient arrives permuted, and torch would then run the small products one by one.
        pooled.register_hook(Tensor.contiguous)
    return pooled
