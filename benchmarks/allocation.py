"""The allocator at a million images against 100,000, and at 5,011 against the paper's relaxation with rounding."""

import statistics

import numpy as np

from baod_d2.budget import Costs, Offer
from baod_d2.budget.allocator import solve_by_rounding, solve_exactly
from baod_d2.budget.costs import price_list
from common import measure_process, report, seconds


def solved(solve, count, seed):
    rng = np.random.default_rng(seed)
    offer, plans = Offer.from_scores(rng.beta(2, 5, count), rng.random(count) < 0.3), []
    return seconds(lambda: plans.append(solve(offer, 0.05 * count * 34.5, Costs()))), plans[0].value


def solved_with_every_action(count, seed):
    """Values follow the prices, so that many plans are nearly the best."""
    rng, costs = np.random.default_rng(seed), price_list("by_object", 20)
    objects = 1 + rng.exponential(2, count)
    own = {
        "correct": np.round(3.1 + objects * rng.uniform(3, 11, count)),
        "verify": 1.8 * rng.integers(1, 6, count),
        "pick": 2.5 * rng.integers(1, 4, count),
        "tag_class": 1.0 * rng.integers(1, 4, count),
    }
    prices = {"box": 3.1 + 10 * objects, "tag": 3.1, "upgrade": 10 * objects, "click": 3.1 + 2.4 * objects, **own}
    values = {
        action: np.where(rng.random(count) < 0.7, price * rng.beta(2, 5, count), np.nan)
        for action, price in prices.items()
    }
    offer = Offer(*[values["box"]] * 3, objects=objects, seconds=own).with_values(values)
    return seconds(lambda: solve_exactly(offer, 0.05 * count * 34.5, costs))


def main():
    exact, rounded = (
        np.array([solved(solve, 5011, seed) for seed in range(20)]) for solve in (solve_exactly, solve_by_rounding)
    )
    report("5,011 images, exact against rounded, median of 20", np.median(exact[:, 0]), np.median(rounded[:, 0]), "s")
    margins = exact[:, 1] - rounded[:, 1]
    print(f"slowest exact {exact[:, 0].max():.2f} s; value gained from {margins.min():.2g} to {margins.max():.2g}")
    large, small = (
        statistics.median(solved(solve_exactly, count, seed)[0] for seed in range(5)) for count in (10**6, 10**5)
    )
    report("1,000,000 images against 100,000, median of 5", large, small, "s")
    mixed = statistics.median(solved_with_every_action(10**6, seed) for seed in range(5))
    report("1,000,000 images, eight actions against three, median of 5", mixed, large, "s")
    _, megabytes = measure_process("-c", "import allocation as a; a.solved(a.solve_exactly, 10**6, 0)")
    print(f"peak memory at 1,000,000 images: {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
