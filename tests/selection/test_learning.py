"""LAL and RL, in a world where the worth of each label is known to the test and hidden from them."""

import json
from dataclasses import dataclass

import numpy as np
import pytest

from baod_d2.errors import InputError
from baod_d2.selection.learned_split import TAG_SHARES, action_values
from baod_d2.selection.orders import choose_questions
from helpers import detections

SECONDS = 30 * 34.5
SIDES, ENTROPIES, SCORES = np.random.default_rng(0).uniform([[10], [0], [0.5]], [[90], [1], [1]], (3, 500))


def detect(records):
    numbers = (int(record["image_key"]) for record in records)
    return [detections((0, 0, SIDES[n], SIDES[n], SCORES[n], 0, ENTROPIES[n])) for n in numbers]


def image(number):
    return {"image_key": str(number), "file_name": "", "width": 100, "height": 100}


BOXED = [image(number) | {"annotations": [{"category_id": 0}]} for number in range(200)]
FOR_SALE = [image(number) for number in range(200, 500)]


@dataclass
class Fit:
    score: float
    detect = staticmethod(detect)


class World:
    """A training scores the worth of its labels, with noise."""

    def __init__(self, box_worth, tag_worth=0.0, seed=0):
        self.box_worth, self.tag_worth, self.rng, self.trials = box_worth, tag_worth, np.random.default_rng(seed), []

    def fit_and_score(self, train, held_out, start=None):
        self.trials.append([{record["image_key"] for record in part} for part in (train, held_out)])
        worths = (self.tag_worth if "tags" in record else self.box_worth[int(record["image_key"])] for record in train)
        return Fit(sum(worths) + self.rng.normal(scale=0.5))

    def order(self, cfg):
        return choose_questions(cfg, FOR_SALE, SECONDS, detect, BOXED, self.fit_and_score)

    def worth(self, cfg):
        items = self.order(cfg)
        return sum(self.tag_worth if item.action == "tag" else self.box_worth[int(item.image)] for item in items)


@pytest.fixture
def method(make_cfg, tmp_path):
    (tmp_path / "run").mkdir()
    return lambda name, more=None: make_cfg({"SEED": 0} | (more or {}), f"paper/{name}.yaml")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("worth", [SIDES / 90, 1 - SIDES / 90, 1 - ENTROPIES], ids=["large", "small", "easy"])
def test_lal_gets_most_of_the_way_from_random_to_the_best_images(method, worth, seed):
    best, random = np.sort(worth[200:])[-30:].sum(), 30 * worth[200:].mean()
    assert World(worth, seed=seed).worth(method("lal", {"SEED": seed})) > random + 0.7 * (best - random)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("tag_worth", "best_share"), [(-0.1, 0.0), (0.3, 0.4)])
def test_rl_finds_the_best_split_and_so_beats_a_random_one(method, tag_worth, best_share, seed):
    world = World(np.ones(500), tag_worth, seed)
    fixed = {share: world.worth(method("us_hybrid", {"BAOD.STRATEGY.TAG_SHARE": share})) for share in TAG_SHARES}
    assert max(fixed, key=fixed.get) == best_share
    learned = world.worth(method("rl", {"SEED": seed}))
    assert learned == pytest.approx(fixed[best_share]) and learned > np.mean(list(fixed.values()))


def test_q_values_solve_the_bellman_equation():
    # Tags gain less at once, but lead to a state that gains 6 for ever. The gains' mean is 0.
    values = action_values([[0, 0.0, -2, 0], [0, 0.4, -4, 0.9], [0.9, 0.0, 6, 0.9]])
    assert [values[2, 0], values[0, 3], values[0, 0]] == pytest.approx([12, -4 + 12 / 2, -2 + 2 / 2])
    assert np.isnan(values).sum() == values.size - 3


@pytest.mark.parametrize("name", ["lal", "rl"])
def test_lessons_come_from_paid_boxes_and_serve_again_without_a_trial(method, tmp_path, name):
    world = World(SIDES / 90, tag_worth=0.3)
    first = world.order(method(name))
    paid = {record["image_key"] for record in BOXED}
    assert len(world.trials) == 13
    assert all(train | held_out <= paid and not train & held_out for train, held_out in world.trials)

    saved = (tmp_path / "run/lessons.json").rename(tmp_path / "saved.json")
    assert world.order(method(name, {"BAOD.LEARN.FROM": saved, "BAOD.LEARN.TRIALS": 0})) == first
    assert world.order(method(name, {"BAOD.LEARN.TRIALS": 0})) != first
    assert len(world.trials) == 13


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ({"version": 1, "kind": "RL", "rows": []}, "what RL learned"),
        ({"version": 2, "kind": "LAL", "rows": []}, "version"),
        ({"version": 1, "kind": "LAL", "rows": [[1, 2]]}, "BAOD.LEARN.FROM"),
        ({"version": 1, "kind": "LAL", "rows": [[None] * 8]}, "not a number"),
        ([], "BAOD.LEARN.FROM"),
    ],
)
def test_unusable_lessons_are_refused(method, tmp_path, document, cause):
    (tmp_path / "saved.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match=cause):
        World(SIDES).order(method("lal", {"BAOD.LEARN.FROM": tmp_path / "saved.json"}))
