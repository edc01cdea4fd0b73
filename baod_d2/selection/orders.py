"""Spending a sum of seconds as the strategy and the allocator of a config would."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np
from detectron2.config import CfgNode

from ..budget import ACTION_REGISTRY, Offer, Question
from ..budget.allocator import spend
from ..data.catalog import Record, is_complete, key_of, known_of
from ..data.predictions import Detections
from ..errors import InputError
from ..seeds import derive_seed
from . import balance, learned_gain, learned_split  # noqa: F401  (they register themselves)
from .allocators import ALLOCATOR_REGISTRY
from .candidates import Candidates, FitAndScore, costs_of
from .offers import questions_of, spread_over_scenes
from .strategies import build_strategy

Scorer = Callable[[Sequence[Record]], Iterable[Detections]]


def _only_on_sale(offer: Offer, records: Sequence[Record], classes: Sequence[str], tasks_only: bool) -> Offer:
    """A strategy need not know where the further actions that it values are on sale."""
    known, everything, more = [known_of(record, classes) for record in records], frozenset(classes), {}
    for name, values in offer.more.items():
        action = ACTION_REGISTRY.get(name)
        if np.shape(values) != (len(records),):
            raise InputError(f"The strategy must give {name!r} one value for each of the {len(records)} candidates.")
        if action.task or not tasks_only:
            more[name] = np.where([action.on_sale(facts, everything) for facts in known], values, np.nan)
    return replace(offer, more=more)


def choose_questions(
    cfg: CfgNode,
    records: Sequence[Record],
    seconds: float,
    score: Scorer,
    boxed: Sequence[Record] = (),
    fit_and_score: FitAndScore | None = None,
    classes: Sequence[str] = (),
    tasks_only: bool = False,
) -> list[Question]:
    """`tasks_only` leaves out the actions that annotation tools cannot ask."""
    rng = np.random.default_rng(derive_seed(cfg.SEED, "order"))
    records, costs = [record for record in records if not is_complete(record)], costs_of(cfg)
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
    if offer.more:
        names = classes or [str(number) for number in range(cfg.MODEL.ROI_HEADS.NUM_CLASSES)]
        offer = _only_on_sale(offer, records, names, tasks_only)
    if cfg.BAOD.STRATEGY.SPREAD_OVER_SCENES and all("perceptual_hash" in record for record in records):
        offer = spread_over_scenes(offer, [record["perceptual_hash"] for record in records], seconds, costs)
    plan = spend(offer, seconds, costs, ALLOCATOR_REGISTRY.get(cfg.BAOD.ALLOCATOR)(cfg))
    return questions_of(offer, plan, costs, lambda index: key_of(records[index]))
