"""From candidates and a sum of seconds to the items of an order."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np
from detectron2.config import CfgNode

from ..budget import Costs, Offer, Plan
from ..budget.allocator import solve_exactly, spend
from ..budget.costs import ACTIONS
from ..budget.ledger import Item
from ..budget.offer import Floats
from ..data.catalog import Record, key_of
from ..data.predictions import Detections
from ..formats.similarity import ranks_within, scenes
from ..seeds import derive_seed
from . import balance, learned_gain, learned_split  # noqa: F401  (they register themselves)
from .allocators import ALLOCATOR_REGISTRY
from .candidates import Candidates, FitAndScore, costs_of, is_tagged
from .cover import Describe, with_cover_first
from .strategies import build_strategy

Scorer = Callable[[Sequence[Record]], Iterable[Detections]]

_LEAST_FIRST_BOXES = 20


def worth_boxing(record: Record) -> bool:
    """Not so a boxed image, or one whose tags verify that it holds nothing."""
    return bool(record["tags"] or record.get("unknown_classes")) if "tags" in record else "annotations" not in record


def _items(records: Sequence[Record], offer: Offer, plan: Plan, costs: Costs) -> list[Item]:
    items = []
    for action, prices in zip(ACTIONS, offer.prices(costs), strict=False):
        values = getattr(offer, action)
        for index in sorted(getattr(plan, action), key=lambda index: -values[index]):
            items.append(Item(key_of(records[index]), action, float(prices[index]), float(values[index])))
    return items


def _spread(offer: Offer, records: Sequence[Record], seconds: float, costs: Costs) -> Offer:
    """Offer only the best few images of each scene: as few as still leave twice the order to choose from."""
    if not all("perceptual_hash" in record for record in records):
        return offer
    groups = scenes([record["perceptual_hash"] for record in records])
    ranks = ranks_within(groups, np.nan_to_num(np.fmax(offer.box, offer.upgrade), nan=-np.inf))

    def thinned(values: Floats, images: float) -> Floats:
        return np.where(ranks > np.searchsorted(np.bincount(ranks).cumsum(), 2 * images), np.nan, values)

    boxes, tags = seconds / costs.box, (offer.tag_share or 0) * seconds / costs.tag
    box, upgrade = thinned(offer.box, boxes), thinned(offer.upgrade, boxes)
    return replace(offer, box=box, tag=thinned(offer.tag, boxes + tags), upgrade=upgrade)


def first_order(cfg: CfgNode, records: Sequence[Record], seconds: float, describe: Describe) -> list[Item]:
    """There is no model yet, so the images are random, and the same for all methods of a seed; or they are a cover."""
    records, costs = list(filter(worth_boxing, records)), costs_of(cfg)
    scores = np.random.default_rng(derive_seed(cfg.SEED, "first order")).random(len(records))
    # Tags are of no use without a detector, and that needs some boxes.
    spare = max(1 - _LEAST_FIRST_BOXES * costs.box / seconds, 0) if seconds else 0
    tag_share = min(cfg.BAOD.STRATEGY.FIRST_TAG_SHARE, spare)
    if cfg.BAOD.STRATEGY.COVER_FIRST:
        scores = with_cover_first(scores, records, math.ceil((1 - tag_share) * seconds / costs.box), describe)
    # In a sparse pool, the images whose tags show an object are the way to a first detector.
    scores += 2 * np.array([bool(record.get("tags")) for record in records])
    offer = Offer.from_scores(scores, is_tagged(records), tag_share)
    if cfg.BAOD.STRATEGY.SPREAD_OVER_SCENES:
        offer = _spread(offer, records, seconds, costs)
    return _items(records, offer, spend(offer, seconds, costs, solve_exactly), costs)


def next_order(
    cfg: CfgNode,
    records: Sequence[Record],
    seconds: float,
    score: Scorer,
    boxed: Sequence[Record] = (),
    fit_and_score: FitAndScore | None = None,
) -> list[Item]:
    rng = np.random.default_rng(derive_seed(cfg.SEED, "order"))
    records, costs = list(filter(worth_boxing, records)), costs_of(cfg)
    if not records:
        return []
    if 0 < cfg.BAOD.STRATEGY.MAX_CANDIDATES < len(records):
        records = [
            records[index] for index in np.sort(rng.choice(len(records), cfg.BAOD.STRATEGY.MAX_CANDIDATES, False))
        ]
    offer = build_strategy(cfg)(Candidates(records, lambda: score(records), seconds, boxed, fit_and_score), rng)
    if offer.tag_share is None:
        offer = replace(offer, tag_share=cfg.BAOD.STRATEGY.TAG_SHARE)
    if offer.objects is None and boxed:
        offer = replace(offer, objects=np.full(len(records), np.mean([len(record["annotations"]) for record in boxed])))
    if cfg.BAOD.STRATEGY.SPREAD_OVER_SCENES:
        offer = _spread(offer, records, seconds, costs)
    plan = spend(offer, seconds, costs, ALLOCATOR_REGISTRY.get(cfg.BAOD.ALLOCATOR)(cfg))
    return _items(records, offer, plan, costs)
