import collections

import numpy as np
import pytest

from baod_d2 import load_config
from baod_d2.budget.actions import WITH_SUGGESTIONS
from baod_d2.campaign.proposing import Request
from baod_d2.selection.calibration import Calibration
from baod_d2.selection.orders import choose_questions
from helpers import detections

CLASSES = ["cat", "dog", "gull"]
EVERYTHING = ("box", "upgrade", "tag", "correct", "verify", "click", "pick", "tag_class")


def image(number, *found, **more):
    """`found` holds (score, class) pairs, whose boxes lie side by side."""
    rows = ((20 * place, 0, 20 * place + 10, 10, *pair) for place, pair in enumerate(found))
    return {"image_key": str(number), "file_name": "", "found": detections(*rows), **more}


def boxed(*classes, **more):
    boxes = [[20 * place, 0, 20 * place + 10, 10] for place in range(len(classes))]
    pairs = zip(classes, boxes, strict=True)
    return {"annotations": [{"category_id": number, "bbox": box, "bbox_mode": 0} for number, box in pairs], **more}


@pytest.fixture
def order(make_cfg):
    def choose(pool, seconds, settings=None, paid=(), **more):
        mixed = {"BAOD.STRATEGY.NAME": "MixedSampling", "BAOD.STRATEGY.TAG_SHARE": None, "BAOD.COST.LIST": "by_object"}
        cfg = make_cfg(mixed | {"BAOD.STRATEGY.ACTIONS": EVERYTHING} | (settings or {}))
        questions = choose_questions(
            cfg, pool, seconds, lambda some: [record["found"] for record in some], paid, classes=CLASSES, **more
        )
        assert sum(question.seconds for question in questions) <= seconds + 1e-6
        return questions

    return choose


@pytest.fixture(scope="module")
def varied():
    rng = np.random.default_rng(0)
    scores = (np.sort(rng.uniform(0.15, 0.95, rng.integers(1, 4)))[::-1] for _ in range(300))
    return [image(number, *((score, rng.integers(3)) for score in own)) for number, own in enumerate(scores)]


def most_bought(questions):
    seconds = collections.Counter()
    for question in questions:
        seconds[question.action] += question.seconds
    return seconds.most_common(1)[0][0]


@pytest.mark.parametrize(
    ("prices", "action"),
    [
        ({"EACH_BOX": 0.5, "BOX": 5}, "box"),
        ({"CLASS_TAG": 5, "TAG": 9, "VERDICT": 1, "CLICK": 9}, "correct"),
        ({"VERDICT": 0.1, "EACH_BOX": 60}, "verify"),
        ({"CLICK": 0.05, "VERDICT": 30, "EACH_BOX": 60, "CLASS_TAG": 5}, "click"),
        ({"CLASS_TAG": 0.01, "VERDICT": 30, "CLICK": 30, "EACH_BOX": 60}, "tag_class"),
    ],
)
def test_the_prices_decide_what_is_bought(order, varied, prices, action):
    settings = {f"BAOD.COST.{name}": seconds for name, seconds in prices.items()}
    assert most_bought(order(varied, {"tag_class": 2, "correct": 1500}.get(action, 30), settings)) == action


def test_an_order_evens_out_the_classes(order):
    pool = [image(number, (0.5 + number % 40 / 400, number // 40)) for number in range(120)]
    questions = order(pool, 30 * 13.1, {"BAOD.STRATEGY.ACTIONS": ("box",)}, [boxed(0)] * 30 + [boxed(1)] * 8)
    cats, dogs, gulls = np.bincount([int(question.image) // 40 for question in questions], minlength=3)
    assert cats == 0 and 5 < dogs < gulls < 25


def test_tools_get_only_what_they_can_ask_and_one_price_for_an_image_buys_no_parts(order, varied):
    cheap = {"BAOD.COST.VERDICT": 0.1, "BAOD.COST.CLASS_TAG": 0.01}
    of_tools = {"box", "upgrade", "correct", "tag"}
    assert {question.action for question in order(varied, 100, cheap, actions=of_tools)} <= of_tools
    assert {question.action for question in order(varied, 100, cheap | {"BAOD.COST.LIST": "paper"})} <= {"box", "tag"}


def test_no_box_is_judged_twice(order):
    [judged] = boxed(0)["annotations"]
    known = [{"tags": [], "rejected": [judged]}, {"tags": [0], "accepted": [judged]}, {"tags": [0], "loose": [judged]}]
    pool = [image(place, (0.9, 0), (0.8, 0), unknown_classes=[0, 1, 2], **facts) for place, facts in enumerate(known)]
    questions = order(pool, 100, {"BAOD.STRATEGY.ACTIONS": ("verify",)})
    assert [[box.corners for box in question.suggested] for question in questions] == [[(20, 0, 30, 10)]] * 3


def test_a_point_is_offered_its_candidates_until_a_pick_has_failed(order):
    def outlines(record, found):
        return [np.array([[0, 0, 10, 10], [0, 0, 10, 30]], dtype=np.float32)]

    pointed = {"tags": [1], "points": [(5, 5, 1)], "unknown_classes": [0, 2]}
    pool = [image(0, **pointed), image(1, **pointed, loose=boxed(1)["annotations"] * 2)]
    [question] = order(pool, 100, {"BAOD.STRATEGY.ACTIONS": ("pick",)}, outlines=outlines)
    assert question.image == "0" and [(box.name, box.y1) for box in question.suggested] == [("dog", 10), ("dog", 30)]


def test_suggestions_that_were_wrong_are_no_longer_paid_for(order):
    pool, both = [image(number, (0.9, 0)) for number in range(20)], {"BAOD.STRATEGY.ACTIONS": ("box", "correct")}
    tight = [(boxed(0), detections((0, 0, 10, 10, 0.9, 0)))] * 40
    loose = [(boxed(0), detections((0, 0, 10, 20, 0.9, 0)))] * 40
    assert most_bought(order(pool, 100, both, foreseen=lambda: tight)) == "correct"
    assert most_bought(order(pool, 100, both, foreseen=lambda: loose)) == "box"


def test_calibration_finds_the_true_chances_and_the_missed_objects():
    rng, answered = np.random.default_rng(0), []
    for score in rng.uniform(0.15, 0.95, 600):
        bottom = 10 if rng.random() < score**2 else 20
        answered.append((boxed(0, 1, 1), detections((0, 0, 10, bottom, score, 0))))
    calibration = Calibration.fit(answered, 0, 3)
    assert calibration.tight([0.3, 0.6, 0.9]) == pytest.approx([0.09, 0.36, 0.81], abs=0.07)
    assert calibration.present(0.3) > 0.9
    assert calibration.missed == pytest.approx((3, -1), abs=0.4)
    assert calibration.overlooked == pytest.approx(0.5, abs=0.02)


def test_an_image_unlike_those_that_are_boxed_comes_first(order):
    pool, paid = [image(number, (0.6, 0)) for number in range(30)], [boxed(0, image_key=str(key)) for key in (30, 31)]
    # Three scenes, of which the boxed images show the first two.
    scenes = np.eye(3, dtype=np.float32)[np.arange(32) % 3] + np.random.default_rng(0).normal(0, 0.01, (32, 3))

    def describe(records):
        return scenes[[int(record["image_key"]) for record in records]].astype(np.float32)

    [question] = order(pool, 14, {"BAOD.STRATEGY.ACTIONS": ("box",)}, paid, describe=describe)
    assert int(question.image) % 3 == 2


def test_without_suggestions_the_default_actions_need_none(order, varied):
    defaults = {"BAOD.STRATEGY.ACTIONS": (), "BAOD.COST.VERDICT": 0.5}
    request = Request(seconds=None, retrain=False, suggest=False, tool=None, processes=1)
    assert set(WITH_SUGGESTIONS) & {question.action for question in order(varied, 300, defaults)}
    questions = order(varied, 300, defaults, actions=request.actions)
    assert not any(question.suggested or question.action in WITH_SUGGESTIONS for question in questions)
    assert sum(question.seconds for question in questions) > 250


def test_boxing_alone_also_boxes_a_tagged_image(order):
    pool = [image(number, (0.6, 0), tags=[0], annotations=[]) for number in range(5)]
    assert {question.action for question in order(pool, 60, {"BAOD.STRATEGY.ACTIONS": ("box",)})} == {"upgrade"}


def test_the_recipe_buys_only_boxes_and_corrections_unless_more_is_named(order, varied):
    recipe = {"BAOD.STRATEGY.ACTIONS": load_config("baod.yaml").BAOD.STRATEGY.ACTIONS, "BAOD.COST.TAG": 0.1}

    def bought(more):
        return {question.action for question in order(varied, 300, recipe | more)}

    assert bought({}) <= {"box", "correct"}
    assert bought({"BAOD.STRATEGY.NAME": "RandomSampling", "BAOD.STRATEGY.TAG_SHARE": 0.0}) == {"box"}
    assert "tag" in bought({"BAOD.STRATEGY.TAG_SHARE": 0.3}) & bought({"BAOD.STRATEGY.ACTIONS": ("box", "tag")})
