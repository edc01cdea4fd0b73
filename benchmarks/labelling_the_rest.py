"""After a sitting: how good the model's labels of the other images are, and how fast checking removes their errors.

    python benchmarks/labelling_the_rest.py cards FOLDER/cards-baod-10-0

It checks the intervals that `export --all` states. It then orders the images as `--goal labels` does, and counts the
errors that are left after half the time that checking all takes. The model stays as it is meanwhile.
"""

import argparse
from pathlib import Path

import numpy as np

import five_sets
from baod_d2 import Detector, load_config
from baod_d2.campaign.inputs import read_inputs
from baod_d2.campaign.logging_predictions import logged_pairs
from baod_d2.campaign.store import Store
from baod_d2.data.catalog import to_records
from baod_d2.engine.inference import build_detector, detect_all
from baod_d2.engine.resolution import at_trained_resolution
from baod_d2.selection.candidates import Candidates
from baod_d2.selection.label_errors import LabelErrorSampling
from page_annotator import DRAW, LOOK, VERDICT
from stated_quality import against_truth, comparisons


def seconds_to_check(comparison):
    mistakes, shown = comparison.mistakes, comparison.hits.sum() + comparison.wrong.sum()
    return LOOK + VERDICT * (shown + mistakes.wrong_class) + DRAW * (mistakes.missed + mistakes.badly_placed)


def left_at_half_time(order, errors, seconds):
    """Return the share of the errors that remain after checking images in this order."""
    removed = np.interp(seconds.sum() / 2, np.cumsum([0, *seconds[order]]), np.cumsum([0, *errors[order]]))
    return 1 - removed / errors.sum()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("set", choices=five_sets.NAMES)
    parser.add_argument("run", type=Path, help="a folder that sitting.py has finished")
    parser.add_argument("--images", type=int, default=100, help="take only so many of the unanswered ones")
    options = parser.parse_args()
    campaign, (pool, _) = options.run / "campaign", five_sets.pool_and_test_set(options.set)
    detector, weights = Detector.load(campaign), campaign / "model_final.pth"
    with Store.open(campaign) as store:
        inputs = read_inputs(store)
    images = [image for image in inputs.snapshot.pool if image.key not in inputs.snapshot.known][: options.images]
    cfg = at_trained_resolution(load_config(campaign / "config.yaml", []), weights)
    records = to_records(images, pool.labels, detector.classes)
    detections = detect_all(cfg, build_detector(cfg, str(weights)), records, "Labelling")
    print(f"on {len(images)} unanswered images:", against_truth(campaign, records, detections))

    known = {"logged": lambda: logged_pairs(inputs), "thresholds": [*detector.thresholds.values()]}
    candidates = Candidates(to_records(images, {}, ()), lambda: detections, 0, **known)
    offer = LabelErrorSampling(cfg)(candidates, np.random.default_rng(0))
    value_of_a_second = (offer.table() / offer.prices(inputs.costs).clip(min=1))[:-1].max(axis=0)
    compared = comparisons(detector, records, detections)
    errors, seconds = np.array([[sum(one.mistakes), seconds_to_check(one)] for one in compared]).T
    chosen = left_at_half_time(np.argsort(-value_of_a_second), errors, seconds)
    orders = (np.random.default_rng(seed).permutation(len(errors)) for seed in range(200))
    at_random = np.mean([left_at_half_time(order, errors, seconds) for order in orders])
    print(f"of {errors.sum():.0f} errors, {chosen:.0%} are left, against {at_random:.0%}: {chosen / at_random:.2f}x")
    best = left_at_half_time(np.argsort(-errors / seconds), errors, seconds)
    print(f"an order that knew the true boxes would leave {best / at_random:.2f}x")


if __name__ == "__main__":
    main()
