"""An order for which there is no model yet. Nothing here imports torch."""

from __future__ import annotations

import math

import numpy as np
from yacs.config import CfgNode

from ..budget import Costs, Offer, Question
from ..budget.actions import BOX, UPGRADE
from ..budget.allocator import solve_exactly, spend
from ..budget.knowledge import NOTHING_KNOWN
from ..budget.snapshot import Snapshot
from ..seeds import derive_seed
from .cover import Describe, with_cover_first
from .offers import questions_of, spread_over_scenes

_LEAST_FIRST_BOXES = 20


def first_order(cfg: CfgNode, snapshot: Snapshot, seconds: float, describe: Describe) -> list[Question]:
    """The images are random, and the same for all methods of a seed; or they are a cover of the pool."""
    costs, classes = Costs.from_settings(cfg.BAOD.COST, len(snapshot.classes)), frozenset(snapshot.classes)
    pairs = ((image, snapshot.known.get(image.key, NOTHING_KNOWN)) for image in snapshot.unreserved)
    for_sale = {
        image: known for image, known in pairs if BOX.on_sale(known, classes) or UPGRADE.on_sale(known, classes)
    }
    images = list(for_sale)
    scores = np.random.default_rng(derive_seed(cfg.SEED, "first order")).random(len(images))
    # Tags are of no use without a detector, and that needs some boxes.
    spare = max(1 - _LEAST_FIRST_BOXES * costs.box / seconds, 0) if seconds else 0
    tag_share = min(cfg.BAOD.STRATEGY.FIRST_TAG_SHARE, spare)
    if cfg.BAOD.STRATEGY.COVER_FIRST:
        scores = with_cover_first(scores, images, math.ceil((1 - tag_share) * seconds / costs.box), describe)
    # In a sparse pool, the images whose tags show an object are the way to a first detector.
    scores += 2 * np.array([bool(known.present - known.boxed) for known in for_sale.values()])
    offer = Offer.from_scores(scores, [UPGRADE.on_sale(known, classes) for known in for_sale.values()], tag_share)
    if cfg.BAOD.STRATEGY.SPREAD_OVER_SCENES:
        offer = spread_over_scenes(offer, [image.perceptual_hash for image in images], seconds, costs)
    return questions_of(offer, spend(offer, seconds, costs, solve_exactly), costs, lambda index: images[index].key)
