"""How often the 90% intervals of precision and recall hold those of the newest model, in synthetic campaigns.

Nothing is trained: a detector is its chances to find an object and to add a wrong box. It takes under a minute.
"""

import itertools
from typing import NamedTuple

import numpy as np

import common  # noqa: F401  (It puts the repository on the path.)
from baod_d2.data.mistakes import Comparison, Mistakes
from baod_d2.report.precision_recall import ScoredImage, precision_and_recall, recent_count
from baod_d2.report.quality import LEAST_IMAGES, images_with_objects


class Detector(NamedTuple):
    objects: float  # In the average image.
    recall: float  # That of the newest model.
    wrong: float  # Its wrong boxes for each object.


class Conditions(NamedTuple):
    power: float  # Mistakes fall as this power of the labels.
    let_pass: float  # The share of the mistakes among the suggestions that the annotator does not correct.


DETECTORS = {
    "good, sparse": Detector(2.5, 0.85, 0.12),
    "nearly perfect, crowded": Detector(20, 0.97, 0.02),
    "middling, crowded": Detector(12, 0.65, 0.3),
    "poor, mostly empty images": Detector(0.6, 0.35, 0.5),
}
CONDITIONS = {
    "careful, usual learning": Conditions(0.2, 0),
    "careful, fast learning": Conditions(0.6, 0),
    "lets 20% pass": Conditions(0.2, 0.2),
    "lets 50% pass": Conditions(0.2, 0.5),
}
_FIRST_SHARE_OF_LABELS = 0.15


def scored_image(detector, conditions, share_of_labels, rng):
    """One random image, as scored against the annotator's answer. Its objects share its difficulty."""
    worse = share_of_labels**-conditions.power
    recall = max(1 - (1 - detector.recall) * worse, 0.02)
    objects = rng.negative_binomial(2, 2 / (2 + detector.objects))
    hits = rng.binomial(objects, rng.beta(3 * recall, 3 * (1 - recall)))
    wrong = rng.poisson(detector.wrong * worse * rng.gamma(2, 0.5) * (objects + detector.objects) / 2)
    false_hits = rng.binomial(wrong, conditions.let_pass)
    unfound = rng.binomial(objects - hits, 1 - conditions.let_pass * (hits + false_hits > 0))
    counts = np.array([[hits + false_hits], [wrong - false_hits], [unfound]])
    return ScoredImage(Comparison(*counts, Mistakes(), []), 1000 * share_of_labels, counts[0])


def coverage(detector, conditions, images, campaigns, seed=0):
    """Return the shares of the shown intervals that hold precision and recall, and their median width."""
    rng, held, widths = np.random.default_rng(seed), [], []
    truth = 100 * detector.recall / (detector.recall + detector.wrong), 100 * detector.recall
    shares = np.linspace(1, _FIRST_SHARE_OF_LABELS, images)
    recent = shares[: recent_count(shares)]
    for _ in range(campaigns):
        scored = [scored_image(detector, conditions, share, rng) for share in recent]
        if images_with_objects(scored) >= LEAST_IMAGES and all(estimates := precision_and_recall(scored, 1000)):
            held.append([one.low <= true <= one.high for one, true in zip(estimates, truth, strict=True)])
            widths += [one.high - one.low for one in estimates]
    return *np.mean(held, axis=0), np.median(widths)


def main():
    print("Of the intervals that are shown, the least and the mean share that hold, over detectors and both figures")
    for (name, conditions), images in itertools.product(CONDITIONS.items(), (5, 20, 100)):
        rows = np.array([coverage(detector, conditions, images, 200) for detector in DETECTORS.values()])
        held, width = rows[:, :2], np.median(rows[:, 2])
        print(f"{name:24} {images:4} random images: {held.min():4.0%} {held.mean():4.0%}, {width:.0f} points wide")


if __name__ == "__main__":
    main()
