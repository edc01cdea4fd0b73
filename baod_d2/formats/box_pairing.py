"""Whether two lists of boxes can be paired off one to one, each pair within a tolerance."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching
from scipy.spatial import KDTree

_FIRST_NEIGHBOURS = 16


def _have_matching(first: NDArray[Any], second: NDArray[Any], tolerance: float) -> bool:
    """The nearest few partners of each box nearly always do, so more are looked at only when they don't."""
    tree, count, neighbours = KDTree(second), len(first), _FIRST_NEIGHBOURS
    while True:
        distances, partners = tree.query(first, neighbours, p=np.inf, distance_upper_bound=2 * tolerance + 1e-9)
        near = distances <= tolerance
        if not near[:, 0].all():
            return False
        pairs = csr_array((near[near], (np.nonzero(near)[0], partners[near])), shape=(count, count))
        if (maximum_bipartite_matching(pairs) >= 0).all():
            return True
        if not near[:, -1].any():
            return False
        neighbours = min(4 * neighbours, count + 1)


def can_be_paired(first: ArrayLike, second: ArrayLike, tolerance: float) -> bool:
    """`first` and `second` are corners, both (boxes, 4)."""
    both = np.array([first, second], dtype=float)
    order = np.argsort(both, axis=1)
    ascending = np.take_along_axis(both, order, axis=1)
    # If the boxes pair off, so does each coordinate alone, and in ascending order.
    if (abs(ascending[0] - ascending[1]) > tolerance).any():
        return False
    # No pair spans a gap in a coordinate. The gaps cut the boxes into groups, such as single boxes and stacks.
    gaps = ascending.min(axis=0)[1:] - ascending.max(axis=0)[:-1] > tolerance
    groups = np.empty(both.shape, dtype=np.intp)
    np.put_along_axis(groups, order, np.vstack([np.zeros(4, dtype=np.intp), gaps.cumsum(axis=0)]), axis=1)
    groups = np.unique(groups.reshape(-1, 4), axis=0, return_inverse=True)[1].reshape(2, -1)
    order = np.lexsort((both.sum(axis=2), groups))
    groups, both = np.take_along_axis(groups, order, axis=1), np.take_along_axis(both, order[..., None], axis=1)
    if (groups[0] != groups[1]).any():
        return False
    unsettled = np.isin(groups[0], groups[0, (abs(both[0] - both[1]) > tolerance).any(axis=1)])
    return not unsettled.any() or _have_matching(both[0, unsettled], both[1, unsettled], tolerance)
