"""The detections of a whole batch, in one table."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
from detectron2.structures import Boxes, Instances
from torch import Tensor


class Found(NamedTuple):
    """N detections. Those of one image stand best first."""

    images: Tensor  # The number of each one's image in the batch.
    boxes: Tensor
    scores: Tensor
    classes: Tensor
    entropies: Tensor

    def rows(self, selection: Tensor) -> Found:
        return Found(*(column[selection] for column in self))

    def where(self, condition: Tensor) -> Found:
        return self.rows(condition.nonzero()[:, 0])

    def joined(self, other: Found) -> Found:
        return Found(*map(torch.cat, zip(self, other, strict=True)))

    def best_of_each_image(self, count: int, images: Tensor) -> Found:
        """Keep at most `count` detections of each of the batch's `images`, which are their numbers."""
        own = (self.images[:, None] == images).long()
        return self.where((own.cumsum(dim=0) * own).sum(dim=1) <= count)

    def as_instances(self, image_sizes: Sequence[tuple[int, int]]) -> list[Instances]:
        """Split the table by image, as Detectron2's models return it."""
        counts = self.images.bincount(minlength=len(image_sizes)).tolist()
        columns = (column.split(counts) for column in self.rows(self.images.argsort(stable=True))[1:])
        return [
            Instances(size, pred_boxes=Boxes(boxes), scores=scores, pred_classes=classes, entropies=entropies)
            for size, boxes, scores, classes, entropies in zip(image_sizes, *columns, strict=True)
        ]
