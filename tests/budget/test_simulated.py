import collections

import numpy as np
import pytest

from baod_d2.annotators.simulated import simulated_reply
from baod_d2.budget import ACTION_REGISTRY, Box, Question
from baod_d2.budget.actions.person import AnnotatorErrors
from baod_d2.budget.costs import price_list
from baod_d2.formats.records import Image

CAT, DOG = Box("cat", 100, 100, 200, 300), Box("dog", 400, 100, 500, 200)
CAREFUL = AnnotatorErrors(error_rate=0)


def suggestion(name, *corners):
    return Box(name, *corners, by_model=True)


def ask(action, *suggested, image="a"):
    return Question(image, action, 1.0, classes=frozenset(["cat", "dog"]), suggested=suggested)


def reply(question, habits=CAREFUL, seed=0):
    return simulated_reply(question, Image(question.image, "", 640, 480), (CAT, DOG), habits, seed)


@pytest.mark.parametrize(
    ("name", "bottom", "verdict"),
    [("cat", 241, "yes"), ("cat", 239, "loose"), ("cat", 161, "loose"), ("cat", 159, "no"), ("dog", 239, "no")],
)
def test_a_verdict_follows_the_overlap(name, bottom, verdict):
    assert reply(ask("verify", suggestion(name, 100, 100, 200, bottom))) == verdict


def test_a_tight_box_of_another_class_is_renamed_and_a_lenient_annotator_takes_a_looser_one():
    assert reply(ask("verify", suggestion("dog", 100, 100, 200, 290))) == ("class", "cat")
    assert reply(ask("verify", suggestion("cat", 100, 100, 200, 210)), AnnotatorErrors(0.5, 0)) == "yes"


def test_one_verdict_in_twenty_is_wrong_and_the_same_one_for_every_method():
    questions = [ask("verify", suggestion("cat", *CAT.corners), image=str(number)) for number in range(2000)]
    verdicts = [reply(question, AnnotatorErrors()) for question in questions]
    assert 70 < verdicts.count("no") < 130
    assert verdicts[::-1] == [reply(question, AnnotatorErrors()) for question in reversed(questions)]
    assert verdicts != [reply(question, AnnotatorErrors(), seed=1) for question in questions]


def test_clicks_scatter_by_a_tenth_of_the_box():
    places = np.array([(one.x, one.y) for number in range(500) for one in reply(ask("click", image=str(number)))[:1]])
    assert places.mean(axis=0) == pytest.approx((150, 200), abs=2.5)
    assert places.std(axis=0) == pytest.approx((10, 20), rel=0.12)


def test_a_pick_is_the_best_box_or_none_and_sometimes_any():
    boxes = [suggestion("cat", 100, 100, 200, bottom) for bottom in (150, 250, 290, 200)]
    assert reply(ask("pick", *boxes)) == 2 and reply(ask("pick", boxes[0], boxes[3])) is None
    picks = collections.Counter(
        reply(ask("pick", *boxes, image=str(number)), AnnotatorErrors()) for number in range(2000)
    )
    assert set(picks) == {0, 1, 2, 3} and 1890 < picks[2] < 1960


def test_a_kept_suggestion_stays_the_models_box_and_only_the_work_is_charged():
    near, repeat = suggestion("cat", 100, 100, 200, 260), suggestion("cat", 100, 110, 200, 300)
    question = ask("correct", near, repeat, suggestion("dog", 400, 100, 500, 150))
    facts = ACTION_REGISTRY.get("correct").adds(question, reply(question))
    assert facts.boxes == (near, DOG) and [box.by_model for box in facts.boxes] == [True, False]
    assert price_list("by_object", 2).charge(question, facts) == pytest.approx(3.1 + 3 * 1.8 + 10)
