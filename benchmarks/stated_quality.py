"""Comparing the precision and recall that BAOD states with those that true boxes give."""

import numpy as np

import common  # noqa: F401  (puts the package on the path)
from baod_d2 import Detector
from baod_d2.campaign.models import expected_quality
from baod_d2.campaign.store import Store
from baod_d2.data.completion import as_detections
from baod_d2.data.mistakes import compare


def comparisons(detector, records, detections):
    """Compare each image's detections, at the detector's thresholds, with its true boxes."""
    least = np.array([*detector.thresholds.values()])
    return [
        compare(found[found.scores >= least[found.classes]], as_detections(record["annotations"]), len(least))
        for record, found in zip(records, detections, strict=True)
    ]


def against_truth(campaign, records, detections):
    """Return a line with the true precision and recall of a campaign's model, and whether its intervals hold them."""
    detector = Detector.load(campaign)
    with Store.open(campaign) as store:
        stated = expected_quality(store, detector.thresholds)
    compared = comparisons(detector, records, detections)
    hits, wrong, unfound = np.sum([[one.hits.sum(), one.wrong.sum(), one.unfound.sum()] for one in compared], axis=0)
    parts = []
    for name, total in (("precision", hits + wrong), ("recall", hits + unfound)):
        true, interval = 100 * hits / max(total, 1), stated[f"{name}_interval"]
        verdict = interval and f"{interval}, which {'holds' if interval[0] <= true <= interval[1] else 'fails'}"
        parts.append(f"{name} {true:.0f}, stated as {verdict}")
    return "; ".join([*parts, f"stated for the {stated['quality']['model']}"])
