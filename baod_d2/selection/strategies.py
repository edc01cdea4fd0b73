"""Strategies: the value of tagging, boxing or upgrading each candidate."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Protocol

import numpy as np
from detectron2.config import CfgNode
from detectron2.utils.registry import Registry
from numpy.typing import NDArray

from ..budget import Offer
from ..budget.actions import BOX, CORRECT
from ..data.predictions import Detections
from .candidates import Candidates

__all__ = ["STRATEGY_REGISTRY"]

STRATEGY_REGISTRY = Registry("BAOD_STRATEGY")


class Strategy(Protocol):
    def __call__(self, candidates: Candidates, rng: np.random.Generator) -> Offer: ...


def build_strategy(cfg: CfgNode) -> Strategy:
    strategy: Strategy = STRATEGY_REGISTRY.get(cfg.BAOD.STRATEGY.NAME)(cfg)
    return strategy


@STRATEGY_REGISTRY.register()
class RandomSampling:
    def __init__(self, cfg: CfgNode | None = None) -> None:
        actions = () if cfg is None else cfg.BAOD.STRATEGY.ACTIONS
        # The recipe lists both, and under it this strategy is still random boxing.
        self.corrects = CORRECT.name in actions and BOX.name not in actions

    def __call__(self, candidates: Candidates, rng: np.random.Generator) -> Offer:
        scores = rng.random(len(candidates.records))
        offer, none = Offer.from_scores(scores, candidates.tagged), np.full(len(scores), np.nan)
        return offer.with_values({"box": none, "upgrade": none, CORRECT.name: scores}) if self.corrects else offer


def uncertainties(detections: Iterable[Detections], score_thresh: float) -> NDArray[np.float64]:
    """The mean class entropy of each image's detections.

    An image with none gets the median. At 0 it would look like the easiest image; at the maximum, a pool of mostly
    empty frames would have its whole budget spent on boxing them.
    """
    confident = (found.entropies[found.scores > score_thresh] for found in detections)
    scores = np.fromiter((entropies.mean() if len(entropies) else np.nan for entropies in confident), dtype=float)
    known = scores[~np.isnan(scores)]
    return np.nan_to_num(scores, nan=float(np.median(known)) if len(known) else 1.0)


@STRATEGY_REGISTRY.register()
class UncertaintySampling:
    """Boxes for the images that the model doubts most, and tags for those that it doubts least."""

    def __init__(self, cfg: CfgNode) -> None:
        self.score_thresh = cfg.BAOD.STRATEGY.SCORE_THRESH

    def __call__(self, candidates: Candidates, rng: np.random.Generator) -> Offer:
        return Offer.from_scores(uncertainties(candidates.detections(), self.score_thresh), candidates.tagged)


@STRATEGY_REGISTRY.register()
class CertaintySampling(UncertaintySampling):
    """The reverse: boxes for the images that the model doubts least."""

    def __call__(self, candidates: Candidates, rng: np.random.Generator) -> Offer:
        scores = uncertainties(candidates.detections(), self.score_thresh)
        return Offer.from_scores(scores.max() - scores, candidates.tagged)
