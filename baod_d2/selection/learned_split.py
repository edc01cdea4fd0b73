"""RL: Q-learning of how to split each order between boxes and tags. The design is BAOD's, not the paper's."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from detectron2.config import CfgNode

from ..budget import Costs, Offer
from ..budget.allocator import solve_exactly, spend
from ..budget.offer import Floats
from ..data.catalog import Record
from .candidates import Candidates
from .strategies import STRATEGY_REGISTRY, UncertaintySampling, uncertainties
from .trial_history import TrialHistory, TrialSplit, read_history, split_for_trials, write_history

_KIND = "RL"
TAG_SHARES = np.array([0.0, 0.1, 0.2, 0.4])
_STATES = 3
_ROUNDS_IN_AN_EPISODE = 2
_DISCOUNT = 0.5
_EXPLORATION = 0.3
_SWEEPS = 30


def _state(tagged_share: float) -> int:
    """Of the images for sale: none are tagged, up to half, or more."""
    return min(math.ceil(2 * tagged_share), _STATES - 1)


def _visits(history: TrialHistory) -> Iterator[tuple[int, int, float, int]]:
    """A row is the candidates' tagged share, the order's share of tags, the gain, and the next tagged share."""
    for before, share, gain, after in history:
        yield _state(before), int(np.abs(TAG_SHARES - share).argmin()), gain, _state(after)


def action_values(history: TrialHistory) -> Floats:
    """Q (states, actions), from replaying the whole history until it settles. NaN where an action was never tried."""
    values = np.full((_STATES, len(TAG_SHARES)), np.nan)
    # Gains count from their mean, so that a state about which nothing is known is an average one.
    usual = np.mean([gain for _, _, gain, _ in history]) if history else 0
    for _ in range(_SWEEPS):
        ahead, totals, counts = np.nan_to_num(np.fmax.reduce(values, axis=1)), *np.zeros((2, *values.shape))
        for state, action, gain, following in _visits(history):
            totals[state, action] += gain - usual + _DISCOUNT * ahead[following]
            counts[state, action] += 1
        values = totals / np.where(counts, counts, np.nan)
    return values


def _tags_only(record: Record) -> Record:
    return record | {"annotations": [], "tags": sorted({box["category_id"] for box in record["annotations"]})}


@STRATEGY_REGISTRY.register()
class LearnedSplit:
    """Within the split that it learns, it boxes the most uncertain images and tags the least."""

    def __init__(self, cfg: CfgNode) -> None:
        self.cfg, self.costs = cfg, Costs(cfg.BAOD.COST.BOX, cfg.BAOD.COST.TAG)
        self.history = read_history(cfg, _KIND, 4)

    def _episode(self, split: TrialSplit, seconds: float, history: TrialHistory, rng: np.random.Generator) -> None:
        fit, boxed, left = split.start, list(split.known), split.pool
        tagged = np.zeros(len(left), dtype=bool)
        for _ in range(_ROUNDS_IN_AN_EPISODE):
            if not left:
                return
            before = float(tagged.mean())
            values = action_values(history)[_state(before)]
            if np.isnan(values).any():
                share = rng.choice(TAG_SHARES[np.isnan(values)])
            else:
                share = rng.choice(TAG_SHARES) if rng.random() < _EXPLORATION else TAG_SHARES[values.argmax()]
            scores = uncertainties(fit.detect(left), self.cfg.BAOD.STRATEGY.SCORE_THRESH)
            plan = spend(Offer.from_scores(scores, tagged, share), seconds, self.costs, solve_exactly)
            tagged[plan.tag] = True
            bought = np.union1d(plan.box, plan.upgrade)
            boxed += [left[row] for row in bought]
            kept = np.setdiff1d(np.arange(len(left)), bought)
            left, tagged = [left[row] for row in kept], tagged[kept]
            weak = [_tags_only(left[row]) for row in np.flatnonzero(tagged)]
            earlier, fit = fit, split.fit_and_score(boxed + weak, split.held_out, fit)
            history.append([before, float(share), fit.score - earlier.score, len(weak) / max(len(left), 1)])

    def __call__(self, candidates: Candidates, rng: np.random.Generator) -> Offer:
        history = list(self.history)
        if self.cfg.BAOD.LEARN.TRIALS and (split := split_for_trials(candidates, rng)):
            # The same seconds for each image for sale as the real order has, and at least two boxes to divide.
            seconds = max(candidates.seconds * len(split.pool) / len(candidates.records), 2 * self.costs.box)
            for _ in range(math.ceil(self.cfg.BAOD.LEARN.TRIALS / _ROUNDS_IN_AN_EPISODE)):
                self._episode(split, seconds, history, rng)
        write_history(self.cfg, _KIND, history)
        offer = UncertaintySampling(self.cfg)(candidates, rng)
        return replace(offer, tag_share=_best_share(history, float(candidates.tagged.mean())))


def _best_share(history: TrialHistory, tagged_share: float) -> float | None:
    """In a state that it never met, the best share of the nearest one; with no history, Eq. 1 decides."""
    values, state = action_values(history), _state(tagged_share)
    met = np.flatnonzero(~np.isnan(values).all(axis=1))
    return float(TAG_SHARES[np.nanargmax(values[met[np.abs(met - state).argmin()]])]) if len(met) else None
