"""What a strategy hands to an allocator, and what it gets back."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError
from .actions import PAPER_ACTIONS
from .costs import Costs
from .questions import Question

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
# The last row of an offer's table.
NOTHING = -1


@dataclass(frozen=True)
class Offer:
    """The value of each action on each of N images; NaN where that action is not on sale.

    `tag_share` fixes the part of the budget that goes to tags. With `None`, the values decide. `objects` is
    the number expected in each image, which sets its price where boxes are charged one by one. `more` holds the
    values of any further registered actions, by name. An image gets at most one action.

    Where a strategy knows an action's price on each image, it is in `seconds`. Where the action stands for several
    questions, or for one with suggestions, `questions` makes them from the image's position.
    """

    box: Floats
    tag: Floats
    upgrade: Floats
    tag_share: float | None = None
    objects: Floats | None = None
    more: Mapping[str, Floats] = field(default_factory=dict)
    seconds: Mapping[str, Floats] = field(default_factory=dict)
    questions: Mapping[str, Callable[[int], Sequence[Question]]] = field(default_factory=dict)

    @classmethod
    def from_scores(cls, scores: ArrayLike, tagged: ArrayLike, tag_share: float | None = None) -> Offer:
        """Return the offer of the paper's Eq. 1: boxes are worth the score, and tags its shortfall from the median."""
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

    @property
    def values(self) -> dict[str, Floats]:
        """Each action's values, in the order of the table's rows."""
        return dict(zip(PAPER_ACTIONS, (self.box, self.tag, self.upgrade), strict=True)) | dict(self.more)

    def with_values(self, values: Mapping[str, Floats]) -> Offer:
        """Return the same offer with these actions' values replaced."""
        merged = self.values | dict(values)
        box, tag, upgrade = map(merged.pop, PAPER_ACTIONS)
        return replace(self, box=box, tag=tag, upgrade=upgrade, more=merged)

    def table(self) -> Floats:
        """Return the values of each action and then of doing nothing, (actions + 1, N); -inf where not on sale."""
        values = np.stack([*self.values.values(), np.zeros(len(self.box))])
        values[np.isnan(values)] = -np.inf
        return values

    def prices(self, costs: Costs) -> Floats:
        """Return the seconds that go with `table()`, (actions + 1, N)."""
        listed = self._listed_prices(costs)
        if not self.seconds:
            return listed
        return np.stack([self.seconds.get(action, row) for action, row in zip([*self.values, ""], listed, strict=True)])

    def _listed_prices(self, costs: Costs) -> Floats:
        if self.objects is None or not (costs.each_box or self.more):
            flat = np.array([*map(costs.price, self.values), 0.0])
            return np.broadcast_to(flat[:, None], (len(flat), len(self.box)))
        # Halves are finer than any guess, and leave the solver only a few different prices.
        counts, kinds = np.unique(np.round(2 * self.objects) / 2, return_inverse=True)
        rows = [[costs.price(action, count) for count in counts] for action in self.values]
        return np.array([*rows, np.zeros(len(counts))])[:, kinds]


@dataclass(frozen=True)
class Plan:
    """The indices of the images that get each action, with the total in seconds and in value."""

    box: Indices
    tag: Indices
    upgrade: Indices
    cost: float
    value: float
    more: Mapping[str, Indices] = field(default_factory=dict)

    @property
    def images(self) -> dict[str, Indices]:
        """The indices of the images that get each action."""
        return dict(zip(PAPER_ACTIONS, (self.box, self.tag, self.upgrade), strict=True)) | dict(self.more)

    @classmethod
    def from_choices(
        cls, choices: Indices, values: Floats, costs: Costs, prices: Floats | None = None, more: Sequence[str] = ()
    ) -> Plan:
        """Return the plan that gives each image its chosen action.

        Args:
            choices: (N,) each image's row in `values`, an `Offer.table()`, and in `prices`, if they differ by image.
            more: the names of the rows after the first three.
        """
        actions = (*PAPER_ACTIONS, *more)
        bought = {action: np.flatnonzero(choices == row) for row, action in enumerate(actions)}
        chosen = choices, np.arange(len(choices))
        if prices is not None and (costs.each_box or more):
            cost = math.fsum(prices[chosen])
        else:
            cost = sum(len(images) * costs.price(action) for action, images in bought.items())
        box, tag, upgrade = map(bought.pop, PAPER_ACTIONS)
        return cls(box, tag, upgrade, cost, float(values[chosen].sum()), bought)
