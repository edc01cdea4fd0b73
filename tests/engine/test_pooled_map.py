from dataclasses import replace

import numpy as np
import pytest

from baod_d2.engine.evaluation import Matches
from baod_d2.engine.pooled_map import pooled_map
from helpers import ROOT


@pytest.fixture
def synthetic(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    import coverage_of_intervals

    return coverage_of_intervals


def test_nothing_is_pooled_without_a_rare_class_that_some_image_shows(synthetic):
    for shares in ((0.8, 0.5), (0.8, 0.0)):
        assert pooled_map(synthetic.draw(synthetic.Detector(shares, 2, 0.7, 1), 100, np.random.default_rng(0))) is None


def test_one_rare_class_gives_the_plain_mean(synthetic):
    matches = synthetic.draw(synthetic.Detector((0.8, 0.05), 2, 0.7, 1), 100, np.random.default_rng(0))
    pooled = pooled_map(matches)
    assert (pooled["map"], pooled["pooled_classes"]) == (
        pytest.approx(matches.average_precisions().mean(), abs=1e-3),
        1,
    )


def test_a_false_alarm_of_an_absent_class_counts_and_absent_classes_widen_the_interval():
    # Classes 0 and 1 have three objects each, all found. Class 2 has none, and a false alarm that weighs as two.
    objects = np.eye(3, dtype=int)[[0, 0, 0, 1, 1, 1]]
    matches = Matches(np.array([0, *range(6)]), np.array([2, 0, 0, 0, 1, 1, 1]), np.arange(7) > 0, objects)
    assert pooled_map(matches)["map"] == 75 and np.nanmean(matches.average_precisions()) == 100
    many = Matches(np.arange(18), np.zeros(18, int), np.arange(18) % 4 > 0, np.ones((18, 1), int))
    alone, with_absent = (
        np.ptp(pooled_map(replace(many, objects=np.pad(many.objects, ((0, 0), (0, absent)))))["interval"])
        for absent in (0, 5)
    )
    assert with_absent > alone + 10


def test_on_few_images_of_many_classes_it_is_nearer_than_the_plain_mean_and_its_interval_holds(synthetic):
    detector, rng = synthetic.DETECTORS["middling, 20 classes, most rare"], np.random.default_rng(0)
    truth = synthetic.draw(detector, 10_000, rng).average_precisions().mean()
    draws = [synthetic.draw(detector, 25, rng) for _ in range(30)]
    pooled = list(map(pooled_map, draws))
    plain_error = np.mean([abs(np.nanmean(one.average_precisions()) - truth) for one in draws])
    assert np.mean([abs(one["map"] - truth) for one in pooled]) < 0.8 * plain_error
    assert np.mean([one["interval"][0] <= truth <= one["interval"][1] for one in pooled]) >= 0.8
