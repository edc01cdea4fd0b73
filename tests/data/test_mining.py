import pytest

from baod_d2.data.mining import NoiseCleaning, build_miner
from helpers import detections

FOUND = detections(
    (0, 0, 10, 10, 0.99, 2),
    (0, 0, 10, 10, 0.9, 0),
    (1, 0, 11, 10, 0.8, 0),
    (0, 1, 10, 11, 0.7, 1),
    (50, 0, 60, 10, 0.6, 0),
    (70, 0, 80, 10, 0.55, 1),
    (90, 0, 99, 10, 0.2, 1),
)


@pytest.mark.parametrize(
    ("settings", "tags", "scores"),
    [
        ({}, [0, 1], [0.9, 0.7, 0.6]),
        ({"across_classes": True}, [0, 1], [0.9, 0.6, 0.55]),
        ({"alpha": 0.9}, [0, 1], [0.9, 0.8, 0.7]),
        ({"beta": 9}, [0, 1], [0.9, 0.7, 0.6, 0.55]),
        ({"score_thresh": 0}, [1], [0.7, 0.55, 0.2]),
        ({}, [2], [0.99]),
        ({}, [5], []),
    ],
)
def test_algorithm_1(settings, tags, scores):
    miner = NoiseCleaning(**{"alpha": 0.3, "beta": 3, "across_classes": False, "score_thresh": 0.5, **settings})
    assert miner(FOUND, tags).scores.tolist() == pytest.approx(scores)


@pytest.mark.parametrize(
    ("threshold", "tags", "scores"),
    [(0.5, [0, 1], [0.9, 0.7, 0.6, 0.55]), (0.95, [0, 1], [0.9, 0.7]), (0.5, [5], [])],
)
def test_every_tag_yields_a_box_and_confidence_the_rest(make_cfg, threshold, tags, scores):
    miner = build_miner(make_cfg({"BAOD.MINING.SCORE_THRESH": threshold}))
    assert miner(FOUND, tags).scores.tolist() == pytest.approx(scores)


def test_parts_and_groups_of_a_better_box_are_not_mined(make_cfg):
    whole, part, group = (10, 10, 50, 50, 0.9, 0), (12, 12, 20, 20, 0.8, 0), (0, 0, 200, 60, 0.7, 0)
    other_class = (12, 12, 20, 20, 0.6, 1)
    mined = build_miner(make_cfg())(detections(whole, part, group, other_class), [0, 1])
    assert mined.scores.tolist() == pytest.approx([0.9, 0.6])
