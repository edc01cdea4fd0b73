"""How an image is divided into patches for the frozen backbone."""

from __future__ import annotations

import math
from collections.abc import Iterable

# Detectron2's pooler needs a power-of-two stride, so each patch stands for 16 pixels whatever its real size.
STRIDE = 16


def patch_grid(height: int, width: int, patches: int) -> tuple[int, int]:
    """(rows, columns) with about `patches` cells, in the image's proportions."""
    rows = min(max(round(math.sqrt(patches * height / width)), 1), patches)
    return rows, max(round(patches / rows), 1)


def batches_by_grid(sizes: Iterable[tuple[int, int]], patches: int, batch_size: int) -> list[list[int]]:
    """Positions of (height, width) pairs, in batches whose images share a grid and so need no padding."""
    groups: dict[tuple[int, int], list[int]] = {}
    for position, (height, width) in enumerate(sizes):
        groups.setdefault(patch_grid(height, width, patches), []).append(position)
    return [
        group[start : start + batch_size] for group in groups.values() for start in range(0, len(group), batch_size)
    ]
