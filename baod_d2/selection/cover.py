"""Images to box that stand for the pool: a few that every image resembles."""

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
_NEIGHBOURS, _LEAST_NOVELTY = 48, 0.3


def _directions(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    standard = (vectors - vectors.mean(axis=0)) / vectors.std(axis=0).clip(min=1e-6)
    directions: NDArray[np.float32] = standard / np.linalg.norm(standard, axis=1, keepdims=True).clip(min=1e-6)
    return directions


class Novelty:
    """How much each candidate would add to the cover, as a factor that is about 1 for those which add most."""

    def __init__(self, candidates: NDArray[np.float32], boxed: NDArray[np.float32], rng: np.random.Generator) -> None:
        directions, self.count = _directions(np.concatenate([candidates, boxed])), len(candidates)
        sample = rng.permutation(self.count)[:_MOST_CANDIDATES]
        neighbours, likeness, most = [], [], min(_NEIGHBOURS, len(sample))
        for start in range(0, len(directions), _MOST_CANDIDATES):
            block = directions[start : start + _MOST_CANDIDATES] @ directions[sample].T
            # Only some images are in the sample, and covering themselves would favour those.
            block[np.arange(start, start + len(block))[:, None] == sample] = 0
            neighbours.append(np.argpartition(-block, most - 1, axis=1)[:, :most].copy())
            likeness.append(np.take_along_axis(block, neighbours[-1], axis=1))
        self.neighbours, self.likeness, self.sample = np.concatenate(neighbours), np.concatenate(likeness), sample

    def __call__(self, chosen: NDArray[np.bool_]) -> Floats:
        """(N,) once the `chosen` candidates are boxed too."""
        boxed = np.append(chosen, np.ones(len(self.neighbours) - self.count, dtype=bool))
        covered = chosen[self.sample].astype(np.float32)
        np.maximum.at(covered, self.neighbours[boxed], self.likeness[boxed])
        gains = (self.likeness[: self.count] - covered[self.neighbours[: self.count]]).clip(min=0).sum(axis=1)
        relative: Floats = gains.astype(float) / (np.quantile(gains, 0.9) or gains.max() or 1)
        return _LEAST_NOVELTY + (1 - _LEAST_NOVELTY) * relative


def covering(vectors: NDArray[np.float32], count: int, taken: int = 0) -> list[int]:
    """Choose rows by greedy facility location: each most raises the rows' summed likeness to their nearest chosen one.

    The first `taken` rows count as chosen already, and are not returned.
    """
    directions = _directions(vectors)
    likeness = directions @ directions.T
    covered = likeness[:taken].max(axis=0, initial=0)
    queue = [(-np.inf, row) for row in range(taken, len(vectors))]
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
