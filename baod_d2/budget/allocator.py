"""Spending a budget: the paper's Eq. 1, for any number of actions, solved exactly or by its relaxation.

A Lagrange multiplier prices a second of annotation, and at that price each image has a best action. Any other
action has a regret, and a plan's value is at most the Lagrangian bound less its regrets. So only images with a small
regret can differ from their best action in the optimum, and only that core goes to the solver.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from .actions import PAPER_ACTIONS
from .costs import TOLERANCE_SECONDS, Costs
from .offer import NOTHING, Floats, Indices, Offer, Plan
from .program import Program

Solver = Callable[[Offer, float, Costs], Plan]

_FIRST_CORE = 64
_LARGE_POOL = 50_000
_RELATIVE_GAP, _RELATIVE_GAP_OF_LARGE_POOLS = 1e-12, 1e-6
_PAPER_COSTS = Costs()


def allocate(scores: ArrayLike, tagged: ArrayLike, budget: float, costs: Costs = _PAPER_COSTS) -> Plan:
    """Solve Eq. 1 for images that are not boxed yet.

    Args:
        scores: (N,) the uncertainty of each image.
        tagged: (N,) True where an image is tagged already, and can only be upgraded.
        budget: seconds. The plan costs at most this, and at least one box less; if so much is not for sale,
            it boxes everything.
    """
    return solve_exactly(Offer.from_scores(scores, tagged), budget, costs)


def spend(offer: Offer, budget: float, costs: Costs, solve: Solver) -> Plan:
    """Solve the offer whole or, where it fixes the share of tags, for boxes and then for tags."""
    if offer.tag_share is None:
        return solve(offer, budget, costs)
    none = np.full(len(offer.box), np.nan)
    for_tags = min(offer.tag_share * budget, costs.tag * np.isfinite(offer.tag).sum())
    boxes = solve(replace(offer, tag=none), budget - for_tags, costs)
    if not for_tags:
        return boxes
    still_open = np.setdiff1d(np.flatnonzero(np.isfinite(offer.tag)), np.concatenate([*boxes.images.values()]))
    # At one price, the best plan that uses up the share is the top of the ranking.
    affordable = int((budget - boxes.cost + TOLERANCE_SECONDS / 2) // costs.tag)
    if affordable > len(still_open) and not offer.more:
        return _tag_all_and_box_some(offer, budget, costs, solve)
    tag = np.sort(still_open[np.argsort(-offer.tag[still_open], kind="stable")[:affordable]])
    cost, value = boxes.cost + len(tag) * costs.tag, boxes.value + float(offer.tag[tag].sum())
    return replace(boxes, tag=tag, cost=cost, value=value)


def _tag_all_and_box_some(offer: Offer, budget: float, costs: Costs, solve: Solver) -> Plan:
    """An image that is boxed saves its tag, so its boxes cost what an upgrade does."""
    taggable = np.isfinite(offer.tag)
    box, upgrade = np.where(taggable, np.nan, offer.box), np.where(taggable, offer.box, offer.upgrade)
    as_upgrades = replace(offer, box=box, tag=np.full(len(box), np.nan), upgrade=upgrade)
    boxes = solve(as_upgrades, max(budget - costs.tag * taggable.sum(), 0), costs)
    choices = np.where(taggable, PAPER_ACTIONS.index("tag"), NOTHING)
    choices[boxes.box] = PAPER_ACTIONS.index("box")
    choices[boxes.upgrade] = np.where(
        taggable[boxes.upgrade], PAPER_ACTIONS.index("box"), PAPER_ACTIONS.index("upgrade")
    )
    return Plan.from_choices(choices, offer.table(), costs, offer.prices(costs))


def _spending_range(values: Floats, prices: Floats, budget: float) -> tuple[float, float, Indices, float]:
    """Eq. 1's bounds on the cost, each image's dearest action, and what all of those cost together."""
    if not 0 <= budget < math.inf:
        raise InputError(f"The budget must be a number of seconds, 0 or more, not {budget}.")
    dearest = np.where(np.isfinite(values), prices, -1).argmax(axis=0)
    everything, slack = _cost(prices, dearest), TOLERANCE_SECONDS / 2
    return min(budget - prices.max(initial=0), everything) - slack, budget + slack, dearest, everything


def _cost(prices: Floats, choices: Indices) -> float:
    return float(prices[choices, np.arange(len(choices))].sum())


def _price_of_a_second(values: Floats, prices: Floats, low: float, high: float) -> float:
    """The multiplier at which the images' best actions cost what there is to spend.

    It is negative where the lower bound on the cost forces purchases that lose value.
    """

    def demand(multiplier: float) -> float:
        net = values - multiplier * prices
        best, price = net[NOTHING], np.zeros(values.shape[1])
        for action in range(len(values) - 1):
            np.copyto(price, prices[action], where=net[action] > best)
            best = np.maximum(best, net[action])
        return float(price.sum())

    free_demand = demand(0)
    if low <= free_demand <= high:
        return 0.0
    steps = (np.abs(one - other) for one, other in itertools.combinations(prices, 2))
    least_step = min(step[step > TOLERANCE_SECONDS].min(initial=math.inf) for step in steps)
    steepest = 2 * np.abs(values[np.isfinite(values)]).max() / least_step
    below, above, target = (0.0, steepest, high) if free_demand > high else (-steepest, 0.0, low)
    for _ in range(40):
        middle = (below + above) / 2
        below, above = (middle, above) if demand(middle) > target else (below, middle)
    return (below + above) / 2


def _solve_core(values: Floats, prices: Floats, low: float, high: float) -> Indices | None:
    # Images with equal values and prices are one variable, or a pool of ties would be one enormous core.
    groups, group_of, sizes = np.unique(np.vstack([values, prices]), axis=1, return_inverse=True, return_counts=True)
    amounts = Program(groups[: len(values)], sizes, groups[len(values) :], low, high).exact()
    if amounts is None:
        return None
    amounts = np.vstack([amounts, sizes - amounts.sum(axis=0)])
    choices = np.empty(values.shape[1], dtype=np.intp)
    actions = np.tile(np.arange(len(values)), len(sizes))
    choices[np.argsort(group_of.ravel(), kind="stable")] = np.repeat(actions, amounts.T.ravel())
    return choices


def solve_exactly(offer: Offer, budget: float, costs: Costs) -> Plan:
    """The optimum, proven; beyond 50,000 images, proven to within one part in a million."""
    values, prices = offer.table(), offer.prices(costs)
    low, high, dearest, everything = _spending_range(values, prices, budget)
    count, least = values.shape[1], budget - prices.max(initial=0)
    if everything < least or (dearest == len(values) - 1).all():
        return Plan.from_choices(dearest, values, costs, prices, list(offer.more))

    multiplier = _price_of_a_second(values, prices, low, high)
    net = values - multiplier * prices
    best = net.argmax(axis=0)
    net.sort(axis=0)
    regret = net[-1] - net[-2]
    bound = net[-1].sum() + multiplier * (budget if multiplier > 0 else least)
    tolerance = abs(bound) * (_RELATIVE_GAP_OF_LARGE_POOLS if count > _LARGE_POOL else _RELATIVE_GAP)
    ranked = np.sort(regret[np.isfinite(regret)])

    size, gap = _FIRST_CORE, math.inf
    while True:
        core = regret <= min(ranked[min(size, len(ranked)) - 1], gap)
        fixed_cost = _cost(prices[:, ~core], best[~core])
        chosen = _solve_core(values[:, core], prices[:, core], low - fixed_cost, high - fixed_cost)
        least_regret_outside = regret[~core].min(initial=math.inf)
        if chosen is not None:
            choices = best.copy()
            choices[core] = chosen
            plan = Plan.from_choices(choices, values, costs, prices, list(offer.more))
            gap = bound - plan.value
            if gap <= least_regret_outside + tolerance:
                return plan
        elif math.isinf(least_regret_outside):
            raise RuntimeError("HiGHS found no plan, although one box at a time always reaches the budget.")
        size *= 16


def solve_by_rounding(offer: Offer, budget: float, costs: Costs) -> Plan:
    """The paper's approximation: solve the relaxation, then search the threshold of its Eq. 2."""
    values, prices = offer.table(), offer.prices(costs)
    low, high, dearest, _ = _spending_range(values, prices, budget)
    if (dearest == len(values) - 1).all():
        return Plan.from_choices(dearest, values, costs, prices, list(offer.more))
    fractions = Program(values, np.ones(len(dearest), dtype=np.intp), prices, low, high).relaxed()
    assert fractions is not None, "the lower bound never exceeds what is for sale"
    box, tag, *others = fractions.round(6)

    def rounded(boxes_above: float, tags_above: float) -> Plan:
        taken = [box > boxes_above, tag > tags_above, *(other > boxes_above for other in others)]
        return Plan.from_choices(np.select(taken, range(len(taken)), NOTHING), values, costs, prices, list(offer.more))

    edges = np.unique(np.concatenate([box, 1 - tag, *others, [0, 1]]))
    plans = [rounded(epsilon, 1 - epsilon) for epsilon in (edges[:-1] + edges[1:]) / 2]
    # No threshold fits when the fractional purchase is a tag that every threshold rounds up: then round all down.
    plans.append(rounded(1 - 1e-7, 1 - 1e-7))
    return max((plan for plan in plans if plan.cost <= high), key=lambda plan: (plan.cost >= low, plan.value))
