"""How often the status's 90% intervals hold the true mAP of synthetic detectors. It takes under a minute."""

import functools
from typing import NamedTuple

import numpy as np

import common  # noqa: F401  (It puts the repository on the path.)
from baod_d2.engine.evaluation import Matches
from baod_d2.engine.intervals import resampled_ends, with_intervals
from baod_d2.engine.pooled_map import pooled_map
from baod_d2.report.estimates import model_figures


class Detector(NamedTuple):
    shares: tuple[float, ...]  # Of the images that show each class.
    objects: float  # The mean number of a class's objects in an image that shows it.
    recall: float | tuple[float, ...]  # Of all classes, or of each.
    margin: float  # Between the scores of hits and of false alarms, in standard deviations.


RARER_IS_WORSE = (0.9, 0.85, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3)
DETECTORS = {
    "nearly perfect, 1 class": Detector((0.9,), 1.2, 0.97, 4),
    "good, 4 classes, one rare": Detector((0.6, 0.25, 0.2, 0.06), 1.3, 0.88, 3),
    "middling, 2 classes, crowded": Detector((0.8, 0.5), 5, 0.65, 1.5),
    "middling, 20 classes, most rare": Detector((0.4, *[0.06] * 19), 1.5, 0.7, 2.5),
    "the rarer the worse, 8 classes": Detector((0.7, 0.4, 0.2, 0.1, 0.05, 0.03, 0.02, 0.01), 1.5, RARER_IS_WORSE, 3),
    "poor, 2 classes": Detector((0.6, 0.5), 1.5, 0.15, 0),
}


def draw(detector, count, rng):
    """The matches on `count` random images. The objects of an image share its difficulty."""
    shape = count, len(detector.shares)
    objects = (rng.random(shape) < detector.shares) * rng.geometric(1 / detector.objects, shape)
    recall = np.atleast_1d(detector.recall)
    ease = rng.beta(2 * recall, 2 * (1 - recall), (count, len(recall)))
    found, false_alarms = rng.binomial(objects, ease), rng.poisson(0.5, shape)
    cells = np.concatenate([np.repeat(np.arange(objects.size), part.ravel()) for part in (found, false_alarms)])
    hits = np.arange(len(cells)) < found.sum()
    ranking = np.argsort(-(rng.normal(size=len(cells)) + detector.margin * hits))
    return Matches(*np.divmod(cells[ranking], shape[1]), hits[ranking], objects)


@functools.cache
def true_precisions(detector):
    return draw(detector, 100_000, np.random.default_rng(1)).average_precisions()


def result_of(matches):
    """A round's result, as training stores it."""
    precisions, counts = matches.average_precisions(), matches.objects.sum(axis=0).tolist()
    classes = {
        str(number): {"objects": count, "map": precisions[number] if count else None, "coco_ap": None}
        for number, count in enumerate(counts)
    }
    scores = {"map": np.nanmean(precisions), "classes": classes, "evaluation_images": len(matches.objects)}
    scores |= {"round": 1, "label_seconds": 1, "evaluated_on": "", "pooled": pooled_map(matches)}
    return with_intervals(scores, matches, list(classes))


def with_plain_bootstrap(result, matches):
    """The same result as the first release stored it."""
    weights, shown = np.random.default_rng(0).exponential(size=(200, len(matches.objects))), matches.objects > 0
    present = np.flatnonzero(shown.any(axis=0))
    samples = {one: resampled_ends(matches, one, weights, np.zeros((200, 1)))[0] for one in present}
    old = {field: value for field, value in result.items() if field not in ("images_with_objects", "pooled")}
    old["map_interval"] = np.percentile(np.mean(list(samples.values()), axis=0), [5, 95]).tolist()
    old["classes"] = {
        name: scores | {"interval": np.percentile(samples[int(name)], [5, 95]).tolist() if enough else None}
        for (name, scores), enough in zip(result["classes"].items(), shown.sum(axis=0) >= 10, strict=True)
    }
    return old


def trials(detector, count, repeats):
    """For each way to find an interval, those that are shown with their true values."""
    truth, rng = true_precisions(detector), np.random.default_rng(count)
    found = {"mAP": [], "classes": [], "plain bootstrap": [], "plain, widened": []}
    for _ in range(repeats):
        matches = draw(detector, count, rng)
        result = result_of(matches)
        old, figures = with_plain_bootstrap(result, matches), model_figures([result])
        found["mAP"].append((figures["map_interval"], truth.mean()))
        found["classes"] += zip((scores["interval"] for scores in figures["classes"].values()), truth, strict=True)
        found["plain bootstrap"].append((old["map_interval"], truth.mean()))
        found["plain, widened"].append((model_figures([old])["map_interval"], truth.mean()))
    return {way: [(*interval, true) for interval, true in pairs if interval] for way, pairs in found.items()}


def coverage(shown):
    low, high, true = np.transpose(shown)
    # The ends are rounded to one decimal.
    return np.mean((low - 0.05 <= true) & (true <= high + 0.05))


def main():
    for name, detector in DETECTORS.items():
        repeats = min(60, 300 // len(detector.shares))
        print(f"{name}: true mAP {true_precisions(detector).mean():.1f}")
        for count in (11, 30, 100, 300):
            cells = [
                f"{way} {coverage(shown):.0%} of {len(shown)}, {np.mean([one[1] - one[0] for one in shown]):.0f} wide"
                if shown
                else f"{way} withheld"
                for way, shown in trials(detector, count, repeats).items()
            ]
            print(f"  {repeats} sets of {count} images: {'; '.join(cells)}", flush=True)


if __name__ == "__main__":
    main()
