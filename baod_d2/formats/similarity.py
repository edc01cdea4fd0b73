"""Scenes: chains of near-duplicate images, such as the frames of one shot."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_HASH_BITS = 63
_MOST_DIFFERING_BITS = 5
_PAIRS_AT_ONCE = 2**20
_BITS_SET = np.array([value.bit_count() for value in range(2**16)], dtype=np.uint8)


def _root(parents: NDArray[np.intp], members: NDArray[np.intp]) -> NDArray[np.intp]:
    roots = parents[members]
    while not np.array_equal(above := parents[roots], roots):
        roots = above
    parents[members] = roots
    return roots


def scenes(perceptual_hashes: Sequence[int]) -> NDArray[np.intp]:
    """A number for each image, equal within a scene."""
    hashes, hash_of = np.unique(np.array(perceptual_hashes, dtype=np.uint64), return_inverse=True)
    parents = np.arange(len(hashes))
    # Two hashes that differ in at most n bits agree on at least one of n + 1 bands, so only those are compared.
    bands = _MOST_DIFFERING_BITS + 1
    for band in range(bands):
        keys = hashes & np.uint64(sum(1 << bit for bit in range(band, _HASH_BITS, bands)))
        order = np.argsort(keys, kind="stable")
        for bucket in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
            if len(bucket) < 2:
                continue
            for rows in np.array_split(bucket, len(bucket) ** 2 // _PAIRS_AT_ONCE + 1):
                words = (hashes[rows, None] ^ hashes[bucket]).view(np.uint16).reshape(len(rows), len(bucket), 4)
                near = _BITS_SET[words].sum(axis=2, dtype=np.uint8) <= _MOST_DIFFERING_BITS
                for neighbours in near[near.sum(axis=1) > 1]:
                    roots = _root(parents, bucket[neighbours])
                    parents[roots] = roots.min()
    return _root(parents, np.arange(len(hashes)))[hash_of]


def ranks_within(groups: NDArray[np.intp], priority: NDArray[np.float64]) -> NDArray[np.intp]:
    """0 for the member of each group with the highest priority, 1 for the next, and so on."""
    order = np.lexsort((-priority, groups))
    ranks = np.empty(len(groups), dtype=np.intp)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return ranks
