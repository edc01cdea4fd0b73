"""RoIAlign on one small feature map, as two matrix products.

Bilinear sampling is separable, so a box's pooled features are (row weights) x map x (column weights). On a CPU that
is several times faster than torchvision's kernel, whose backward pass runs on one thread.
"""

from __future__ import annotations

import math

import torch
from detectron2.structures import Boxes
from torch import Tensor, nn


class SeparablePooler(nn.Module):
    """Equal to `ROIPooler(size, [scale], 0, "ROIAlignV2")` for boxes inside the map."""

    def __init__(self, size: int, scale: float) -> None:
        super().__init__()
        self.size, self.scale = size, scale

    def _weights(self, start: Tensor, end: Tensor, cells: int) -> Tensor:
        """(boxes, bins, cells): how much each cell along one axis adds to each bin."""
        step = ((end - start) / self.size)[:, None, None]
        samples = step.ceil().clamp(min=1)
        sample = torch.arange(math.ceil(cells / self.size) + 1, device=start.device)
        bins = torch.arange(self.size, device=start.device)[:, None]
        position = (start[:, None, None] + step * (bins + (sample + 0.5) / samples)).clamp(0, cells - 1)
        nearness = (1 - (position[..., None] - torch.arange(cells, device=start.device)).abs()).clamp(min=0)
        return (nearness * ((sample < samples) / samples)[..., None]).sum(dim=2)

    def forward(self, features: list[Tensor], boxes: list[Boxes]) -> Tensor:
        """[(N, C, H, W)] and each image's boxes, to (all boxes, C, size, size)."""
        _, channels, height, width = features[0].shape
        counts = [len(image_boxes) for image_boxes in boxes]
        x0, y0, x1, y1 = (torch.cat([image_boxes.tensor for image_boxes in boxes]) * self.scale - 0.5).unbind(dim=1)
        weights = zip(
            self._weights(y0, y1, height).split(counts), self._weights(x0, x1, width).split(counts), strict=True
        )
        pooled = []
        for cells, (rows, columns) in zip(features[0].permute(0, 2, 3, 1), weights, strict=True):
            strips = (rows @ cells.reshape(height, width * channels)).reshape(-1, self.size, width, channels)
            pooled.append(columns[:, None] @ strips)
        batch = torch.cat(pooled)
        if batch.requires_grad:
            # The gradient arrives permuted, and torch would then run the small products one by one.
            batch.register_hook(Tensor.contiguous)
        return batch.permute(0, 3, 1, 2)
