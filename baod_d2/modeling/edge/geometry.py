"""Boxes on a feature map, and pooling inside them."""

from __future__ import annotations

from typing import Any

import torch
from detectron2.structures import ImageList
from torch import Tensor
from torchvision.ops import batched_nms

from ...formats.images.grid import STRIDE

_LEAST_SIDE, _TINY_AREA = 2.0, 1e-7


def sizes_of(images: ImageList, device: torch.device) -> Tensor:
    """Return each image's width and height, (B, 2)."""
    return torch.tensor([size[::-1] for size in images.image_sizes]).float().to(device, non_blocking=True)


def real_cells(sizes: Tensor, rows: Any, columns: Any) -> Tensor:
    """Mark (B, rows, columns) the cells of a padded map that lie in their image, whose width and height are `sizes`."""
    down, across = (torch.arange(side, device=sizes.device) * STRIDE for side in (rows, columns))
    return (down < sizes[:, 1:])[:, :, None] & (across < sizes[:, :1])[:, None]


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


def surviving(boxes: Tensor, scores: Tensor, groups: Tensor, iou: float) -> Tensor:
    """Mark (B, N) the boxes (B, N, 4) that survive non-maximum suppression within their groups (B, N).

    The whole batch goes into one call, since each makes the host wait for a GPU.
    """
    survivors = batched_nms(boxes.flatten(0, 1), scores.flatten(), groups.flatten(), iou)
    return torch.zeros_like(groups).flatten().scatter(0, survivors, 1).view_as(groups) > 0


def first_marked(marks: Tensor, count: int) -> Tensor:
    """Return the columns (B, count) of each row's first marks (B, N), followed by unmarked ones if it has too few."""
    places = torch.ones_like(marks, dtype=torch.long).cumsum(dim=1)
    return (places + (~marks).long() * places[:, -1:]).argsort(dim=1)[:, :count]


def row_numbers(like: Tensor) -> Tensor:
    """Return a tensor of the shape of `like` (B, N) in which each row holds its own number."""
    return torch.ones_like(like, dtype=torch.long).cumsum(dim=0) - 1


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
