from pathlib import Path

import numpy as np
import pytest

from baod_d2.data.mistakes import Comparison, Mistakes, compare
from baod_d2.data.predictions import Detections
from baod_d2.report.precision_recall import ScoredImage, more_time_pays, precision_and_recall, recent_count
from baod_d2.report.quality import DETECTOR, quality_figures
from baod_d2.selection.expected_errors import ErrorModel


def at(*places):
    """Boxes of 10 x 10 pixels in a row, each from its left edge, class and score."""
    boxes = [(left, 0, left + 10, 10) for left, _, _ in places]
    return Detections.of(boxes, [score for _, _, score in places], [number for _, number, _ in places])


def image(hits, wrong=0, unfound=0, labels=100, kept=0):
    counts = np.array([[hits], [wrong], [unfound]])
    return ScoredImage(Comparison(*counts, Mistakes(unfound, 0, 0, wrong), []), labels, np.array([kept]))


def test_each_mistake_has_one_kind():
    objects = at((0, 0, 1), (100, 0, 1), (200, 1, 1), (300, 1, 1))
    found = at((1, 0, 0.9), (0, 0, 0.8), (106, 0, 0.7), (200, 0, 0.6), (500, 1, 0.6))
    compared = compare(found, objects, 2)
    assert [part.tolist() for part in (compared.hits, compared.wrong, compared.unfound)] == [[1, 0], [3, 1], [1, 2]]
    assert compared.mistakes == Mistakes(missed=1, badly_placed=1, wrong_class=1, spurious=2)
    assert compared.confusions == [(1, 0)]
    assert compare(at(), objects, 2).mistakes == Mistakes(missed=4)
    assert compare(found, at(), 2).mistakes == Mistakes(spurious=5)


def test_objects_of_one_image_count_for_less_than_those_of_many():
    _, together = precision_and_recall([image(20)] * 4 + [image(0, unfound=20)], 100)
    _, apart = precision_and_recall([image(1)] * 80 + [image(0, unfound=1)] * 20, 100)
    assert together.value == apart.value == 80
    assert together.high - together.low > 3 * (apart.high - apart.low)
    # Clopper and Pearson's interval for 80 of 100 is 72.3 to 86.3.
    assert (apart.low, apart.high) == pytest.approx((72.3, 86.3), abs=1.2)


def test_no_mistake_in_a_few_images_is_no_proof():
    precision, _ = precision_and_recall([image(30)] * 3, 100)
    assert (precision.value, precision.high) == (100, 100)
    assert precision.low < 70


def test_kept_suggestions_lower_the_lower_end_and_newer_labels_raise_the_upper():
    drawn = [image(6, 2, 2)] * 50
    kept = [image(6, 2, 2, kept=6)] * 50
    estimates = (precision_and_recall(*arguments) for arguments in ((drawn, 100), (kept, 100), (drawn, 400)))
    for plain, helped, later in zip(*estimates, strict=True):
        assert plain.value == helped.value == later.value == 75
        assert helped.low < plain.low - 5
        assert later.high > plain.high + 5


def test_only_the_last_models_count_once_they_have_enough_images():
    assert recent_count([100] * 12 + [60] * 5 + [30] * 40) == 17
    assert recent_count([100] * 2 + [30] * 40) == 8
    assert recent_count([100, 5]) == 2


def test_more_time_pays_only_while_the_models_improve():
    now, same, worse = (
        [image(hits, 10 - hits, 10 - hits, labels)] * 200 for hits, labels in ((8, 90), (8, 40), (6, 40))
    )
    assert more_time_pays(now, worse) is True
    assert more_time_pays(now, same) is False
    assert more_time_pays(now[:6], same[:6]) is None
    assert more_time_pays(now, []) is None
    assert more_time_pays([image(10)] * 200, []) is False


def test_the_worst_class_and_the_confusion_are_named():
    objects = at((0, 0, 1), (100, 0, 1), (200, 1, 1), (300, 1, 1))
    found = at((0, 0, 0.9), (100, 0, 0.9), (200, 1, 0.9), (300, 0, 0.9))
    images = [ScoredImage(compare(found, objects, 3), 10, np.zeros(3, int))] * 4
    figures = quality_figures(DETECTOR, ["gull", "tern", "skua"], 10, images)
    quality = figures["quality"]
    assert (figures["precision"], figures["recall"], quality["worst_class"]) == (75, 75, "tern")
    assert [quality["classes"][name]["recall"] for name in ("gull", "tern", "skua")] == [100, 50, None]
    assert "It took tern for gull 4 times" in " ".join(quality["summary"])
    too_few = quality_figures(DETECTOR, ["gull", "tern", "skua"], 10, images[:2])
    assert (too_few["recall"], too_few["precision_interval"]) == (None, None)
    assert "3 images" in too_few["quality"]["withheld"]


@pytest.mark.parametrize(("labels_now", "is_said"), [(120, False), (200, True)])
def test_the_summary_says_when_the_model_has_outgrown_its_figures(labels_now, is_said):
    summary = quality_figures(DETECTOR, ["gull"], labels_now, [image(3, 1, 1)] * 4)["quality"]["summary"]
    assert ("learnt much since" in " ".join(summary)) == is_said


def test_a_model_that_finds_nothing_has_a_recall_and_no_precision():
    figures = quality_figures(DETECTOR, ["gull"], 10, [image(0, unfound=3)] * 4)
    assert (figures["precision"], figures["recall"]) == (None, 0)
    assert "finds none" in figures["quality"]["summary"][0]


def test_the_intervals_hold_in_synthetic_campaigns(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    from coverage_of_precision import CONDITIONS, DETECTORS, coverage

    *held, width = coverage(DETECTORS["middling, crowded"], CONDITIONS["lets 20% pass"], 40, 100, seed=1)
    assert min(held) >= 0.8
    assert width < 35


def test_expected_errors_follow_what_the_answers_show():
    sure, doubtful = at(*[(0, 0, 0.95)] * 4), at(*[(0, 0, 0.55)] * 4)
    assumed = ErrorModel(np.array([0.5]))
    assert assumed(at()) < assumed(sure) < assumed(doubtful)
    assert assumed.fitted([]).weights == pytest.approx(assumed.weights)
    fitted = assumed.fitted([(sure, 3), (doubtful, 1), (at(), 0)] * 100)
    assert [fitted(one) for one in (sure, doubtful, at())] == pytest.approx([3, 1, 0], abs=0.1)
