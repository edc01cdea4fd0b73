"""How often the status's interval and its forecast hold, in campaigns that are replayed from finished simulations.

A replayed campaign has the simulation's rounds up to the one nearest its budget. Its evaluation set is a random draw
from the simulation's test images, as many as its share of the budget boxes, and the others are its test set. Since
evaluation images never steer a campaign, one trained model can serve many draws.
"""

import argparse
import math
from pathlib import Path

import numpy as np
from coverage_of_intervals import result_of

from baod_d2.budget.costs import price_list
from baod_d2.budget.ledger import POOL, Ledger
from baod_d2.engine.evaluation import MATCHES_FILE, Matches
from baod_d2.report.estimates import model_figures, target_figures
from baod_d2.report.results import LEDGER_FILE, read_results, round_folder

COSTS, EVALUATION_SHARE, OVERRUN, HOUR = price_list("by_object", 1), 0.15, 1.5, 3600


def part_of(matches, images):
    position = np.full(len(matches.objects), -1)
    position[images] = np.arange(len(images))
    own = position[matches.images] >= 0
    return Matches(position[matches.images[own]], matches.classes[own], matches.hits[own], matches.objects[images])


def split(matches, budget, given, rng):
    """The evaluation images, which crowded ones cut short, and the test images."""
    order, seconds = rng.permutation(len(matches.objects)), EVALUATION_SHARE * budget
    spent = np.cumsum(COSTS.base + COSTS.each_box * matches.objects[order].sum(axis=1))
    return np.split(order, [given or min(int(seconds / COSTS.box), np.searchsorted(spent, OVERRUN * seconds) + 1)])


def replay(rounds, last, evaluation, test, pool_seconds):
    """The status's figures, the test set's mAP, and for each later round the forecast of its mAP and its true hours."""
    results = [result_of(part_of(one, evaluation)) | {"label_seconds": spent} for spent, one in rounds[: last + 1]]
    truth = [np.nanmean(part_of(one, test).average_precisions()) for _, one in rounds[last:]]
    forecasts = [
        (target_figures(results, target, pool_seconds), (spent - rounds[last][0]) / HOUR)
        for position, (target, (spent, _)) in enumerate(zip(truth, rounds[last:], strict=True))
        if position and target > max(truth[:position])
    ]
    return results[-1], model_figures(results), truth[0], forecasts


def describe_intervals(campaigns):
    shown = np.array([(*one["map_interval"], true) for _, one, true, _ in campaigns if one["map_interval"]])
    low, high, true = shown.reshape(-1, 3).T
    errors = np.array([((raw["pooled"] or raw)["map"] - true, raw["map"] - true) for raw, _, true, _ in campaigns])
    bias, error = errors.mean(axis=0), np.sqrt((errors**2).mean(axis=0))
    widths = " / ".join(f"{width:.0f}" for width in np.percentile(high - low, [0, 50, 100])) if len(shown) else "-"
    return (
        f"{len(shown)} shown, {np.sum((low <= true) & (true <= high))} hold; widths {widths}, "
        f"{np.sum(high - low > 40)} over 40; bias {bias[0]:+.1f}, RMS error {error[0]:.1f} "
        f"(plain mean: {bias[1]:+.1f}, {error[1]:.1f})"
    )


def describe_forecasts(campaigns):
    asked = [pair for *_, forecasts in campaigns for pair in forecasts]
    ranges = [(*one["hours_range"], true) for one, true in asked if one["hours_range"]]
    held = sum(low <= true <= (math.inf if high is None else high) for low, high, true in ranges)
    ratios = [one["hours"] / true for one, true in asked if one["hours"] is not None]
    return (
        f"{len(asked)} targets: {len(ranges)} ranges, {held} hold, {sum(one[1] is not None for one in ranges)} have an "
        f"upper end, {sum(one[0] > 0 for one in ranges)} a lower end above 0; {len(ratios)} figures, "
        f"{sum(0.5 <= ratio <= 2 for ratio in ratios)} within a factor of two"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path, help="simulations on one data set, at the prices by_object")
    parser.add_argument("--hours", nargs="+", type=float, default=[0.75, 3], help="the campaigns' budgets")
    parser.add_argument("--draws", type=int, default=100, help="the campaigns for each budget and simulation")
    parser.add_argument("--val", type=int, help="so many evaluation images are given, instead of bought")
    parser.add_argument("--seed", type=int, default=100)
    options = parser.parse_args()
    for hours in options.hours:
        rng, campaigns, used = np.random.default_rng([options.seed, round(60 * hours)]), [], []
        for run in options.runs:
            with Ledger(run / LEDGER_FILE) as ledger:
                images = len(ledger.images(POOL))
            rounds = [
                (one["spent_seconds"], Matches.load(round_folder(run, one["round"]) / MATCHES_FILE))
                for one in read_results(run)
            ]
            last = int(np.argmin([abs(spent - (1 - EVALUATION_SHARE) * hours * HOUR) for spent, _ in rounds]))
            an_image = max(COSTS.box, COSTS.price("box", rounds[0][1].objects.sum(axis=1).mean()))
            splits = (split(rounds[0][1], hours * HOUR, options.val, rng) for _ in range(options.draws))
            campaigns += [replay(rounds, last, *parts, images * an_image) for parts in splits]
            used.append(f"{rounds[last][0] / HOUR:.2f}")
        print(f"{len(campaigns)} campaigns of {hours:g} h, with models of {', '.join(used)} h")
        print(f"  {describe_intervals(campaigns)}\n  {describe_forecasts(campaigns)}", flush=True)


if __name__ == "__main__":
    main()
