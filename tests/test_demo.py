"""The demo's data and study. Running it takes minutes, and is left to `make demo`."""

import collections

import numpy as np

import make_shapes
from baod_d2.experiments.study.plan import read_study_config


def test_a_hard_scenes_boxes_fit_its_shapes_and_some_classes_are_rare(monkeypatch):
    monkeypatch.setattr(make_shapes, "_scribble", lambda *_: None)
    monkeypatch.setattr(make_shapes, "_colour", lambda _: (255, 255, 255))
    rng, counts = np.random.default_rng(0), collections.Counter()
    for _ in range(200):
        picture, objects = make_shapes.draw_hard_scene(rng, 256, 192)
        ys, xs = np.nonzero(np.array(picture).min(axis=2) == 255)
        corners = np.array([one[1:] for one in objects])
        assert [xs.min(), ys.min(), xs.max(), ys.max()] == [*corners[:, :2].min(axis=0), *corners[:, 2:].max(axis=0)]
        counts.update(one[0] for one in objects)
    assert len(counts) == 10 and max(counts.values()) > 5 * min(counts.values())


def test_the_demos_methods_differ_in_neither_detector_nor_prices_nor_training_length():
    first, second = read_study_config("studies/demo.yaml", []).cells
    assert (first.key.method, second.key.method) == ("baod", "random")
    assert all(first.cfg[part] == second.cfg[part] for part in ("MODEL", "SOLVER", "DATASETS"))
    assert all(first.cfg.BAOD[part] == second.cfg.BAOD[part] for part in ("COST", "BUDGETS", "FEATURES"))
