"""What is known of a batch's images, in padded tensors.

A GPU spends a step waiting for Python to launch its many small operations, so each of them must serve the whole batch.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from detectron2.structures import Instances
from torch import Tensor
from torch.nn import functional

from ..coverage import hints_of, unknown_classes


def padded(rows: Sequence[Tensor], least: int = 0) -> tuple[Tensor, Tensor]:
    """Each image's rows (n, columns) to (B, N, columns), and which of them are real. Padding is a box of one pixel."""
    filler = functional.pad(rows[0].new_ones(2), (2, rows[0].shape[1] - 4))
    batch = filler.repeat(len(rows), max(least, *map(len, rows)), 1)
    for target, own in zip(batch, rows, strict=True):
        target[: len(own)] = own
    return batch, (torch.arange(batch.shape[1]) < torch.tensor(list(map(len, rows)))[:, None]).to(batch.device)


@dataclass(frozen=True)
class Marks:
    """Boxes (B, N, 4), their classes (B, N), and which of them are real (B, N). A point is a box without area."""

    boxes: Tensor
    classes: Tensor
    real: Tensor

    @classmethod
    def of(cls, images: Sequence[tuple[Tensor, Tensor]], device: torch.device, least: int = 0) -> Marks:
        rows, real = padded([torch.column_stack(image) for image in images], least)
        parts = rows[..., :4].contiguous(), rows[..., 4].long(), real
        return cls(*(part.to(device, non_blocking=True) for part in parts))


@dataclass(frozen=True)
class Truth:
    objects: Marks
    points: Marks
    rejected: Marks
    sizes: Tensor  # (B, 2): width and height.
    unknown: Tensor  # (B, K): the classes that nobody looked for.
    parts: Tensor  # (P, B): 1 where an image belongs to a part of the batch. Each part gets losses of its own.

    @classmethod
    def of(
        cls, targets: Sequence[Instances], class_count: int, device: torch.device, parts: Sequence[int] = ()
    ) -> Truth:
        """`parts` numbers each image's part from 0. By default there is one."""
        hints, unknown = list(map(hints_of, targets)), torch.zeros(len(targets), class_count, dtype=torch.bool)
        for row, target in zip(unknown, targets, strict=True):
            row[sorted(unknown_classes(target))] = True
        sizes = torch.tensor([target.image_size[::-1] for target in targets]).float()
        membership = functional.one_hot(torch.tensor(parts or [0] * len(targets))).T.float()
        return cls(
            Marks.of([(target.gt_boxes.tensor, target.gt_classes) for target in targets], device, least=1),
            Marks.of([(own.points.repeat(1, 2), own.point_classes) for own in hints], device),
            Marks.of([(own.rejected, own.rejected_classes) for own in hints], device),
            *(tensor.to(device, non_blocking=True) for tensor in (sizes, unknown, membership)),
        )

    def summed(self, *values: Tensor) -> Tensor:
        """Tensors (B, N) to their sums over each part, (tensors, P)."""
        return (torch.stack(values).sum(dim=2)[:, None] * self.parts).sum(dim=2)
