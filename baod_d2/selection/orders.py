"""Spending a sum of seconds as the strategy and the allocator of a config would."""

from __future__ import annotations

import collections
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from detectron2.config import CfgNode

from ..budget import ACTION_REGISTRY, Offer, Question
from ..budget.actions import BOX, UPGRADE, clash, is_answered, subject_of
from ..budget.allocator import spend
from ..data.catalog import Record, is_complete, key_of, known_of
from ..data.predictions import Detections
from ..errors import InputError
from ..seeds import derive_seed
from . import balance, label_errors, learned_gain, learned_split, mixed  # noqa: F401  (they register themselves)
from .allocators import ALLOCATOR_REGISTRY
from .candidates import Candidates, FitAndScore, costs_of
from .offers import questions_of, spread_over_scenes
from .strategies import STRATEGY_REGISTRY, build_strategy

Scorer = Callable[[Sequence[Record]], Iterable[Detections]]


def _only_on_sale(
    offer: Offer, records: Sequence[Record], classes: Sequence[str], actions: Collection[str] | None
) -> Offer:
    """Keep the further actions only where they are allowed and on sale, which a strategy need not know."""
    known, everything, more = [known_of(record, classes) for record in records], frozenset(classes), {}
    for name, values in offer.more.items():
        action = ACTION_REGISTRY.get(name)
        if np.shape(values) != (len(records),):
            raise InputError(f"The strategy must give {name!r} one value for each of the {len(records)} candidates.")
        if actions is None or name in actions:
            more[name] = np.where([action.on_sale(facts, everything) for facts in known], values, np.nan)
    return replace(offer, more=more)


def _askable(questions: Sequence[Question], records: Mapping[str, Record], classes: Sequence[str]) -> list[Question]:
    """Leave out questions that repeat an answer or an earlier question, as two points on one object would."""
    of_image, askable = collections.defaultdict[str, list[Question]](list), []
    for question in questions:
        is_single = subject_of(question.action) != "image"
        repeats = is_single and is_answered(question, known_of(records[question.image], classes))
        if not (repeats or any(clash(question, other) for other in of_image[question.image])):
            of_image[question.image].append(question)
            askable.append(question)
    return askable


def with_actions(cfg: CfgNode, allowed: Collection[str]) -> CfgNode:
    """Return `cfg` with only the allowed ones of its strategy's actions; or with drawing, if that leaves none."""
    cfg = cfg.clone()
    cfg.defrost()
    strategy = cfg.BAOD.STRATEGY
    if actions := strategy.ACTIONS or getattr(STRATEGY_REGISTRY.get(strategy.NAME), "DEFAULT_ACTIONS", ()):
        strategy.ACTIONS = tuple(action for action in actions if action in allowed) or (BOX.name, UPGRADE.name)
    return cfg


def choose_questions(
    cfg: CfgNode,
    records: Sequence[Record],
    seconds: float,
    score: Scorer,
    boxed: Sequence[Record] = (),
    fit_and_score: FitAndScore | None = None,
    classes: Sequence[str] = (),
    actions: Collection[str] | None = None,
    **more: Any,
) -> list[Question]:
    """Spend so many seconds on the records, and only on `actions`, if they are given. `more` goes to `Candidates`."""
    if actions is not None:
        cfg = with_actions(cfg, actions)
    names = classes or [str(number) for number in range(cfg.MODEL.ROI_HEADS.NUM_CLASSES)]
    rng = np.random.default_rng(derive_seed(cfg.SEED, "order"))
    records, costs = [record for record in records if not is_complete(record)], costs_of(cfg)
    if not records:
        return []
    if 0 < cfg.BAOD.STRATEGY.MAX_CANDIDATES < len(records):
        records = [
            records[index] for index in np.sort(rng.choice(len(records), cfg.BAOD.STRATEGY.MAX_CANDIDATES, False))
        ]
    candidates = Candidates(records, lambda: score(records), seconds, boxed, fit_and_score, names, **more)
    offer = build_strategy(cfg)(candidates, rng)
    if offer.tag_share is None:
        offer = replace(offer, tag_share=cfg.BAOD.STRATEGY.TAG_SHARE)
    if offer.objects is None and boxed:
        offer = replace(offer, objects=np.full(len(records), np.mean([len(record["annotations"]) for record in boxed])))
    if offer.more:
        offer = _only_on_sale(offer, records, names, actions)
    if cfg.BAOD.STRATEGY.SPREAD_OVER_SCENES and all("perceptual_hash" in record for record in records):
        offer = spread_over_scenes(offer, [record["perceptual_hash"] for record in records], seconds, costs)
    plan = spend(offer, seconds, costs, ALLOCATOR_REGISTRY.get(cfg.BAOD.ALLOCATOR)(cfg))
    questions = questions_of(offer, plan, costs, lambda index: key_of(records[index]))
    return _askable(questions, {key_of(record): record for record in records}, names) if offer.questions else questions
