import numpy as np
import pytest

from baod_d2.data.catalog import to_records
from baod_d2.detector.thresholds import tune_thresholds
from baod_d2.formats.records import Box, Image, Label
from helpers import detections

CLASSES = ["a", "b", "c"]


def checked(name, count, boundary, covers=None):
    """Images with one object each, found with a score above `boundary`, and a wrong detection with one below it."""
    number, label = CLASSES.index(name), Label.boxed([Box(name, 0, 0, 10, 10)], covers)
    [record] = to_records([Image("key", "", 99, 99)], {"key": label}, CLASSES)
    steps = np.linspace(0.005, 0.15, count)
    return [
        (record, detections((0, 0, 10, 10, boundary + step, number), (50, 50, 60, 60, boundary - step, number)))
        for step in steps
    ]


def tuned(pairs):
    return tune_thresholds([record for record, _ in pairs], [found for _, found in pairs], CLASSES)


def test_a_class_with_many_objects_gets_its_own_threshold_and_one_with_few_the_common_one():
    thresholds = tuned(checked("a", 600, 0.3) + checked("b", 300, 0.7) + checked("c", 2, 0.8))
    assert [thresholds[name] for name in "ab"] == pytest.approx([0.3, 0.7], abs=0.03)
    assert 0.3 < thresholds["c"] < 0.4


def test_few_objects_hardly_move_the_default():
    assert tuned([]) == dict.fromkeys(CLASSES, 0.5)
    thresholds = tuned(checked("a", 2, 0.2))
    assert 0.4 < thresholds["a"] < thresholds["b"] == thresholds["c"] < 0.5


def test_what_nobody_boxed_is_no_wrong_detection():
    pairs, sure = checked("a", 100, 0.3), detections((20, 20, 30, 30, 0.4, 0))
    tagged, unanswered = to_records([Image(key, "", 99, 99) for key in "xy"], {"x": Label(frozenset("a"))}, CLASSES)
    [(boxed_for_b, _)] = checked("b", 1, 0.5, covers=frozenset("b"))
    with_detections, without = (
        tuned(pairs + [(record, found) for record in (tagged, unanswered, boxed_for_b)] * 200)
        for found in (sure, detections())
    )
    assert with_detections == without and without["a"] < 0.35
