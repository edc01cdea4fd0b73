import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from baod_d2 import InputError
from baod_d2.budget import Costs, Offer, allocate
from baod_d2.budget.allocator import solve_by_rounding, solve_exactly, spend

RATIOS = [Costs(34.5, 1.6), Costs(15.5, 1.6), Costs(7, 1.6), Costs(2, 1)]


def lower_bound(tagged, budget, costs):
    return min(budget - costs.box, np.where(tagged, costs.upgrade, costs.box).sum()) - 1e-9


def best_by_trying_everything(scores, tagged, budget, costs):
    median = np.median(scores)
    options = [
        [(0, 0), (costs.upgrade, score)] if has_tags else [(0, 0), (costs.box, score), (costs.tag, median - score)]
        for score, has_tags in zip(scores, tagged, strict=True)
    ]
    totals = np.array(list(itertools.product(*options))).sum(axis=1)
    feasible = (totals[:, 0] <= budget + 1e-9) & (totals[:, 0] >= lower_bound(tagged, budget, costs))
    return totals[feasible, 1].max()


def best_by_counting(scores, tagged, budget, costs):
    """For given counts, the highest scores get boxes and the lowest get tags, so prefix sums give every optimum."""
    fresh, low = np.sort(scores[~tagged]), lower_bound(tagged, budget, costs)
    box, tag, upgrade = (
        np.concatenate([[0], np.cumsum(values)])
        for values in (fresh[::-1], np.median(scores) - fresh, np.sort(scores[tagged])[::-1])
    )
    upgrades = np.arange(min(len(upgrade), int(budget / costs.upgrade) + 2))[:, None]
    best = -np.inf
    for boxes in range(min(len(box), int(budget / costs.box) + 2)):
        tags = np.arange(len(tag) - boxes)
        cost = boxes * costs.box + tags * costs.tag + upgrades * costs.upgrade
        value = box[boxes] + tag[tags] + upgrade[upgrades]
        best = max(best, value[(cost <= budget + 1e-9) & (cost >= low)].max(initial=-np.inf))
    return best


def assert_valid(plan, scores, tagged, budget, costs):
    chosen = np.concatenate([plan.box, plan.tag, plan.upgrade])
    assert len(set(chosen)) == len(chosen)
    assert not tagged[plan.box].any() and not tagged[plan.tag].any() and tagged[plan.upgrade].all()
    cost = len(plan.box) * costs.box + len(plan.tag) * costs.tag + len(plan.upgrade) * costs.upgrade
    assert plan.cost == pytest.approx(cost) and cost <= budget + 1e-6
    value = scores[plan.box].sum() + scores[plan.upgrade].sum() + (np.median(scores) - scores[plan.tag]).sum()
    assert plan.value == pytest.approx(value, abs=1e-9)


@given(
    st.lists(st.tuples(st.integers(-4, 12), st.booleans()), min_size=1, max_size=7),
    st.integers(0, 120),
    st.sampled_from(RATIOS),
)
def test_equals_exhaustive_search(images, percent, costs):
    scores, tagged = np.array([score / 8 for score, _ in images]), np.array([has_tags for _, has_tags in images])
    budget = percent / 100 * len(images) * costs.box
    plan = allocate(scores, tagged, budget, costs)
    assert_valid(plan, scores, tagged, budget, costs)
    assert plan.value == pytest.approx(best_by_trying_everything(scores, tagged, budget, costs), abs=1e-9)


@pytest.mark.parametrize("seed", range(48))
def test_equals_counting_with_ties_and_a_nearly_exhausted_pool(seed):
    rng = np.random.default_rng(seed)
    count, costs = int(rng.integers(70, 260)), RATIOS[rng.integers(4)]
    scores = [rng.beta(2, 5, count), rng.integers(0, 4, count) / 3, np.ones(count), rng.random(count) * 1e-6][seed % 4]
    tagged = rng.random(count) < rng.choice([0, 0.3, 0.95, 1])
    budget = [0.03, 0.3, 0.93, 0.995][seed // 4 % 4] * np.where(tagged, costs.upgrade, costs.box).sum()
    plan = allocate(scores, tagged, budget, costs)
    assert_valid(plan, scores, tagged, budget, costs)
    assert plan.cost >= lower_bound(tagged, budget, costs)
    assert plan.value == pytest.approx(best_by_counting(scores, tagged, budget, costs), rel=1e-9)


def test_is_exact_on_a_pool_the_size_of_voc2007():
    rng = np.random.default_rng(0)
    scores, tagged, budget = rng.beta(2, 5, 5011), rng.random(5011) < 0.3, 0.05 * 5011 * 34.5
    assert allocate(scores, tagged, budget).value == pytest.approx(best_by_counting(scores, tagged, budget, Costs()))


def test_a_budget_beyond_the_pool_boxes_all_that_is_left():
    plan = allocate([0.1, 0.9, 0.5], [False, False, True], 1000)
    assert (plan.box.tolist(), plan.tag.tolist(), plan.upgrade.tolist()) == ([0, 1], [], [2])


def test_nothing_to_buy_or_nothing_to_spend():
    assert allocate([], [], 100).cost == 0
    assert allocate([0.2, 0.7], [False, False], 0).cost == 0


def test_a_budget_that_fits_exactly_is_spent_despite_rounding():
    assert len(allocate([1.0] * 5, [False] * 5, 0.3, Costs(0.1, 0.05)).box) == 3


@pytest.mark.parametrize("seed", range(12))
def test_the_papers_rounding_is_feasible_and_within_a_box_of_the_optimum(seed):
    rng = np.random.default_rng(seed)
    scores, tagged, budget = rng.beta(2, 5, 150), rng.random(150) < 0.3, rng.uniform(10, 4000)
    rounded, exact = (
        solve_by_rounding(Offer.from_scores(scores, tagged), budget, Costs()),
        allocate(scores, tagged, budget),
    )
    assert_valid(rounded, scores, tagged, budget, Costs())
    assert exact.value - scores.max() <= rounded.value <= exact.value + 1e-9


def test_a_fixed_share_boxes_the_highest_scores_and_tags_the_lowest():
    offer = Offer.from_scores(np.arange(100), np.zeros(100), tag_share=0.2)
    plan = spend(offer, 100, Costs(10, 1), solve_exactly)
    assert (plan.box.tolist(), plan.tag.tolist(), plan.cost) == (list(range(92, 100)), list(range(20)), 100)


def test_a_share_of_nothing_buys_no_tags_with_the_change():
    plan = spend(Offer.from_scores(np.arange(9), np.zeros(9), tag_share=0), 29, Costs(10, 1), solve_exactly)
    assert (len(plan.box), len(plan.tag)) == (2, 0)


def test_the_share_of_tags_goes_to_boxes_once_all_is_tagged():
    plan = spend(Offer.from_scores(np.arange(50), np.ones(50), tag_share=0.5), 90, Costs(10, 1), solve_exactly)
    assert len(plan.upgrade) == 10


@pytest.mark.parametrize(
    ("scores", "tagged", "budget"),
    [([1, np.nan], [0, 0], 9), ([1, 2], [0], 9), ([1, 2, 3], [0, 1, 2], 9), ([1], [0], -1), ([1], [0], np.nan)],
)
def test_bad_arguments_are_refused(scores, tagged, budget):
    with pytest.raises(InputError):
        allocate(scores, tagged, budget)


def best_at_own_prices(offer, budget, costs):
    """Dynamic programming over whole seconds."""
    best = {0: 0.0}
    dearest = 0
    for image, objects in enumerate(offer.objects):
        boxing = costs.base + costs.each_box * objects
        sales = [(boxing, offer.box), (costs.tag, offer.tag), (boxing - costs.tag, offer.upgrade)]
        options = [(0, 0.0), *((price, values[image]) for price, values in sales if not np.isnan(values[image]))]
        dearest += max(price for price, _ in options)
        reached = {}
        for (spent, value), (price, gain) in itertools.product(best.items(), options):
            if spent + price <= budget:
                reached[spent + price] = max(reached.get(spent + price, -np.inf), value + gain)
        best = reached
    low = min(budget - costs.base - costs.each_box * offer.objects.max(), dearest)
    return max(value for spent, value in best.items() if spent >= low)


@pytest.mark.parametrize("seed", range(12))
def test_prices_for_each_image_are_solved_to_the_optimum(seed):
    rng, costs = np.random.default_rng(seed), Costs(30, 1, each_box=4, base=3)
    count, budget = (6, 150)[seed % 2], int(rng.integers(0, 400))
    scores, objects = rng.integers(0, 20, count) / 7, rng.integers(0, 9, count).astype(float)
    offer = replace(Offer.from_scores(scores, rng.random(count) < 0.3), objects=objects)
    plan = solve_exactly(offer, budget, costs)
    assert plan.value == pytest.approx(best_at_own_prices(offer, budget, costs))
    boxing = 3 + 4 * objects
    assert plan.cost == boxing[plan.box].sum() + len(plan.tag) + (boxing[plan.upgrade] - 1).sum() <= budget
    assert solve_by_rounding(offer, budget, costs).cost <= budget


@pytest.mark.parametrize(("share", "budget", "boxes"), [(1, 190, 10), (0.5, 190, 10), (0.4, 1000, 100)])
def test_the_tags_that_boxed_images_save_buy_more_boxes(share, budget, boxes):
    plan = spend(Offer.from_scores(np.arange(1, 101), np.zeros(100), share), budget, Costs(10, 1), solve_exactly)
    assert (list(plan.box), list(plan.tag)) == (list(range(100 - boxes, 100)), list(range(100 - boxes)))
    assert plan.cost == budget
