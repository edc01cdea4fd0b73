"""Diminishing returns: what each answer is worth once the better ones of its order are in."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..budget.offer import Floats
from .cover import Novelty
from .prospects import Prospect

_SLICES_OF_AN_ORDER = 100


class Column:
    """One action's prospects on all N images, laid end to end. `covers` says that it locates all their objects."""

    def __init__(self, prospects: Sequence[Prospect | None], covers: bool) -> None:
        self.covers = covers
        self.prospects, self.on_sale = prospects, np.array([one is not None for one in prospects])
        some = [one for one in prospects if one is not None]
        self.images = np.repeat(np.flatnonzero(self.on_sale), [len(one.accounts) for one in some])
        self.accounts = np.concatenate([np.zeros(0, np.int64), *(one.accounts for one in some)])
        self.examples = np.concatenate([[], *(one.examples for one in some)])
        self.weights = np.concatenate([[], *(one.weights for one in some)])

    def values(self, learned: Floats) -> Floats:
        """(N,) the rise in the logarithms of the accounts; NaN where the action is not on sale."""
        gains = self.weights * np.log1p(self.examples / learned[self.accounts])
        return np.where(self.on_sale, np.bincount(self.images, gains, len(self.on_sale)), np.nan)

    def adds(self, bought: NDArray[np.bool_], accounts: int) -> Floats:
        return np.bincount(self.accounts, self.examples * bought[self.images], accounts).astype(float)


def marginal_values(
    columns: Sequence[Column], prices: Floats, learned: Floats, seconds: float, novelty: Novelty | None
) -> Floats:
    """(actions, N) like `prices`. At today's values, a whole order would go to the class with the fewest examples.

    So an order is rehearsed in slices, best value for the time first. What it takes keeps the value that it had then.
    """
    images = np.arange(prices.shape[1])
    choices, paid, frozen = np.full(len(images), -1), np.zeros(len(images)), np.zeros(len(images))
    covers, factors = np.array([column.covers for column in columns]), np.ones(len(images))
    while True:
        added = sum(column.adds(choices == row, len(learned)) for row, column in enumerate(columns))
        values = np.array([column.values(learned + added) for column in columns])
        if novelty:
            covering = covers[choices] & (choices >= 0)
            # A chosen image has covered its neighbours, but another action in its place would do so too.
            factors = np.where(covering, factors, novelty(covering))
            values[covers] *= factors
        # An image that has an action may still get a dearer one in its place.
        more_value, more_time = values - np.where(choices < 0, 0, values[choices, images]), prices - paid
        rates = np.where((more_time > 0) & np.isfinite(values), more_value / more_time.clip(min=1e-9), 0)
        best = rates.argmax(axis=0)
        ranking = np.argsort(-rates[best, images], kind="stable")[: np.count_nonzero(rates.max(axis=0) > 0)]
        if paid.sum() >= seconds or not len(ranking):
            values[choices[choices >= 0], choices >= 0] = frozen[choices >= 0]
            return values
        count = np.searchsorted(more_time[best, images][ranking].cumsum(), seconds / _SLICES_OF_AN_ORDER) + 1
        taken = best[ranking[:count]], ranking[:count]
        choices[taken[1]], paid[taken[1]], frozen[taken[1]] = taken[0], prices[taken], values[taken]
