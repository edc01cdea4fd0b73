"""What a strategy hands to an allocator, and what it gets back."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError
from .costs import ACTIONS, Costs

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
NOTHING = 3


@dataclass(frozen=True)
class Offer:
    """The value of each action on each of N images; NaN where that action is not on sale.

    `tag_share` fixes the part of the budget that goes to tags. With `None`, the values decide. `objects` is
    the number expected in each image, which sets its price where boxes are charged one by one.
    """

    box: Floats
    tag: Floats
    upgrade: Floats
    tag_share: float | None = None
    objects: Floats | None = None

    @classmethod
    def from_scores(cls, scores: ArrayLike, tagged: ArrayLike, tag_share: float | None = None) -> Offer:
        """The objective of the paper's Eq. 1: boxes are worth the score, and tags its shortfall from the median."""
        score, has_tags = np.asarray(scores, dtype=float), np.asarray(tagged)
        if score.ndim != 1 or score.shape != has_tags.shape or not np.isin(has_tags, (0, 1)).all():
            raise InputError("`scores` must be one number for each image, and `tagged` one True or False for each.")
        if not np.isfinite(score).all():
            raise InputError(f"Scores must be finite, but image {np.flatnonzero(~np.isfinite(score))[0]}'s is not.")
        median = np.median(score) if len(score) else 0.0
        return cls(
            box=np.where(has_tags, np.nan, score),
            tag=np.where(has_tags, np.nan, median - score),
            upgrade=np.where(has_tags, score, np.nan),
            tag_share=tag_share,
        )

    def table(self) -> Floats:
        """(4, N): the values of box, tag, upgrade and doing `NOTHING`, with -inf where an action is not on sale."""
        values = np.stack([self.box, self.tag, self.upgrade, np.zeros(len(self.box))])
        values[np.isnan(values)] = -np.inf
        return values

    def prices(self, costs: Costs) -> Floats:
        """(4, N): the seconds that go with `table()`."""
        if self.objects is None or not costs.each_box:
            return np.broadcast_to(np.array([*costs.prices, 0.0])[:, None], (NOTHING + 1, len(self.box)))
        # Halves are finer than any guess, and leave the solver only a few different prices.
        counts, kinds = np.unique(np.round(2 * self.objects) / 2, return_inverse=True)
        rows = [[costs.price(action, count) for count in counts] for action in ACTIONS]
        return np.array([*rows, np.zeros(len(counts))])[:, kinds]


@dataclass(frozen=True)
class Plan:
    """The indices of the images that get each action, with the total in seconds and in value."""

    box: Indices
    tag: Indices
    upgrade: Indices
    cost: float
    value: float

    @classmethod
    def from_choices(cls, choices: Indices, values: Floats, costs: Costs, prices: Floats | None = None) -> Plan:
        """`choices` (N,) holds each image's row in `values`, an `Offer.table()`, and in `prices`, if they differ."""
        box, tag, upgrade = (np.flatnonzero(choices == action) for action in range(NOTHING))
        cost = len(box) * costs.box + len(tag) * costs.tag + len(upgrade) * costs.upgrade
        chosen = choices, np.arange(len(choices))
        if prices is not None and costs.each_box:
            cost = math.fsum(prices[chosen])
        return cls(box, tag, upgrade, cost, float(values[chosen].sum()))
