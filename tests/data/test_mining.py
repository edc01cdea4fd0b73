import pytest

from baod_d2.data.mining import NoiseCleaning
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
