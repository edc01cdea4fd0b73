"""From an offer to the questions of an order. Nothing here imports torch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ..budget import Costs, Offer, Plan, Question
from ..budget.actions import task_of
from ..budget.offer import Floats
from ..formats.images.similarity import ranks_within, scenes


def questions_of(offer: Offer, plan: Plan, costs: Costs, key_at: Callable[[int], str]) -> list[Question]:
    """Action by action, the most valued first."""
    questions: list[Question] = []
    for (action, values), prices in zip(offer.values.items(), offer.prices(costs), strict=False):
        for index in sorted(plan.images.get(action, ()), key=lambda index: -values[index]):
            if action in offer.questions:
                parts = offer.questions[action](index)
                questions += (replace(part, value=float(values[index]) / len(parts)) for part in parts)
            else:
                questions.append(Question(key_at(index), action, float(prices[index]), float(values[index])))
    return questions


def spread_over_scenes(offer: Offer, perceptual_hashes: Sequence[int], seconds: float, costs: Costs) -> Offer:
    """Offer only the best few images of each scene: as few as still leave twice the order to choose from."""
    best = np.fmax.reduce([values for action, values in offer.values.items() if action != "tag"])
    ranks = ranks_within(scenes(perceptual_hashes), np.nan_to_num(best, nan=-np.inf))

    def thinned(values: Floats, images: float) -> Floats:
        return np.where(ranks > np.searchsorted(np.bincount(ranks).cumsum(), 2 * images), np.nan, values)

    boxes, tags = seconds / costs.box, (offer.tag_share or 0) * seconds / costs.tag
    wanted = {"box": boxes, "upgrade": boxes, "tag": boxes + tags}
    wanted |= {action: boxes if task_of(action) == "box" else seconds / costs.price(action) for action in offer.more}
    return offer.with_values({action: thinned(offer.values[action], images) for action, images in wanted.items()})
