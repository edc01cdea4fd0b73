import itertools
from dataclasses import replace

import numpy as np
import pytest

from baod_d2 import InputError
from baod_d2.budget import ACTION_REGISTRY, Costs, Offer
from baod_d2.budget.actions import TAG
from baod_d2.budget.allocator import solve_by_rounding, solve_exactly, spend

PRICES = {"box": 34.5, "tag": 1.6, "upgrade": 32.9, "count": 4.0, "outline": 55.0}


@pytest.fixture(autouse=True)
def two_more(monkeypatch):
    monkeypatch.setattr(ACTION_REGISTRY, "_actions", dict(ACTION_REGISTRY._actions))
    for name in ("count", "outline"):
        ACTION_REGISTRY.register(replace(TAG, name=name, price=lambda costs, objects, name=name: PRICES[name]))


def random_offer(rng, count):
    values = np.where(rng.random((5, count)) < 0.3, np.nan, rng.normal(0.5, 1, (5, count)))
    values[0] = rng.random(count)
    return Offer(*values[:3], more={"count": values[3], "outline": values[4]})


@pytest.mark.parametrize("seed", range(12))
def test_the_plan_is_the_best_of_all_that_spend_the_budget(seed):
    rng = np.random.default_rng(seed)
    offer, budget = random_offer(rng, 5), rng.uniform(5, 170)
    options = [[(0, 0), *((PRICES[name], row[image]) for name, row in offer.values.items())] for image in range(5)]
    totals = np.array(list(itertools.product(*options))).sum(axis=1)
    best = np.nanmax(totals[(totals[:, 0] <= budget) & (totals[:, 0] >= budget - 55), 1])
    plan = solve_exactly(offer, budget, Costs())
    assert plan.value == pytest.approx(best)
    assert plan.cost == pytest.approx(sum(PRICES[name] * len(images) for name, images in plan.images.items()))


@pytest.mark.parametrize("solve", [solve_exactly, solve_by_rounding])
@pytest.mark.parametrize("tag_share", [None, 0.1, 0.9])
def test_an_image_gets_one_action_at_most(solve, tag_share):
    plan = spend(replace(random_offer(np.random.default_rng(0), 200), tag_share=tag_share), 1500, Costs(), solve)
    bought = np.concatenate([*plan.images.values()])
    assert len(set(bought)) == len(bought) and len(plan.more["count"]) and plan.cost <= 1500 + 1e-6


def test_a_name_is_registered_once_and_an_unknown_one_is_named():
    with pytest.raises(InputError, match="registered already"):
        ACTION_REGISTRY.register(TAG)
    with pytest.raises(InputError, match=r"'trace'.*box, tag"):
        Costs().price("trace")
