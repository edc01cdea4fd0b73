import numpy as np
import pytest
from scipy.stats import binomtest

from baod_d2.engine import intervals as module
from baod_d2.engine.evaluation import Matches
from baod_d2.engine.intervals import intervals, resampled_ends
from helpers import ROOT


@pytest.fixture
def synthetic(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    import coverage_of_intervals

    return coverage_of_intervals


def finding(found, images):
    """One object in each image, and a second class that is in none."""
    objects = np.tile([1, 0], (images, 1))
    return Matches(np.arange(found), np.zeros(found, dtype=int), np.ones(found, dtype=bool), objects)


@pytest.mark.parametrize("found, images", [(11, 11), (0, 11), (0, 40), (20, 40), (200, 400)])
def test_without_false_alarms_an_interval_follows_the_exact_one_for_the_recall(found, images):
    overall, by_class = intervals(finding(found, images))
    # AP is then the share of the eleven recall levels that are reached. The added false alarm lowers it further.
    low, high = (100 * (int(10 * recall) + 1) / 11 for recall in binomtest(found, images).proportion_ci(0.9))
    assert low - 20 <= overall[0] <= low and overall[1] == pytest.approx(high, abs=9.2)
    assert overall[1] - overall[0] > 5 and by_class == [overall, None]


def test_images_without_objects_give_no_interval():
    assert intervals(finding(0, 0)) == (None, [None, None])


def test_resamples_are_the_evaluators_ap_also_in_batches(synthetic, monkeypatch):
    rng = np.random.default_rng(0)
    matches, weights = synthetic.draw(synthetic.Detector((0.8, 0.5), 3, 0.7, 1), 60, rng), rng.exponential(size=(5, 60))
    expected = [matches.average_precisions(own)[1] for own in weights]
    assert resampled_ends(matches, 1, weights, np.zeros((5, 1))) == pytest.approx(np.array([expected] * 2))
    whole = intervals(matches)[0]
    monkeypatch.setattr(module, "_CELLS_AT_ONCE", 5000)
    assert intervals(matches)[0] == pytest.approx(whole, abs=3)


def test_intervals_hold_the_true_map_where_a_plain_bootstrap_does_not(synthetic):
    shown = synthetic.trials(synthetic.DETECTORS["nearly perfect, 1 class"], 25, 40)
    assert len(shown["mAP"]) > 30
    assert min(synthetic.coverage(shown[way]) for way in ("mAP", "plain, widened")) >= 0.9
    assert synthetic.coverage(shown["plain bootstrap"]) < 0.75
