"""The first images to box: a few that every image of the pool resembles."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from ..budget.offer import Floats
from ..formats.records import Image

# A vector for each image, (images, channels).
Describe = Callable[[Sequence[Image]], NDArray[np.float32]]

# The annotators wait for these images' features, and every pair of them is compared.
_CANDIDATES_A_CHOICE, _MOST_CANDIDATES = 25, 4000


def covering(vectors: NDArray[np.float32], count: int) -> list[int]:
    """Greedy facility location: each choice most raises the rows' summed likeness to their nearest chosen one."""
    standard = (vectors - vectors.mean(axis=0)) / vectors.std(axis=0).clip(min=1e-6)
    directions = standard / np.linalg.norm(standard, axis=1, keepdims=True).clip(min=1e-6)
    likeness, covered = directions @ directions.T, np.zeros(len(vectors), dtype=np.float32)
    queue = [(-np.inf, row) for row in range(len(vectors))]
    chosen: list[int] = []
    while queue and len(chosen) < count:
        _, row = heapq.heappop(queue)
        # A gain only ever falls, so one that still leads needs no comparison with fresh ones.
        entry = -float((likeness[row] - covered).clip(min=0).sum()), row
        if queue and entry > queue[0]:
            heapq.heappush(queue, entry)
        else:
            chosen.append(row)
            covered = np.maximum(covered, likeness[row])
    return chosen


def with_cover_first(scores: Floats, images: Sequence[Image], count: int, describe: Describe) -> Floats:
    """Random scores below 1, with `count` images that cover a random sample raised above the rest."""
    sample = np.argsort(-scores)[: min(_CANDIDATES_A_CHOICE * count, _MOST_CANDIDATES)]
    if count >= len(sample):
        return scores
    chosen = sample[covering(describe([images[index] for index in sample]), count)]
    raised = scores.copy()
    raised[chosen] = np.linspace(2, 1, count)
    return raised
