"""Verdicts, picks, clicks, corrections and tags for one class: what a reply adds, and how replies add up."""

import functools
import itertools
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from baod_d2.budget import ACTION_REGISTRY, Box, Knowledge, Point, Question
from baod_d2.budget.actions import clash, is_answered
from baod_d2.budget.knowledge import NOTHING_KNOWN

CLASSES = frozenset({"cat", "dog"})
CAT, WIDE_CAT = Box("cat", 10, 10, 30, 30, by_model=True), Box("cat", 0, 0, 40, 40, by_model=True)
DOG = Box("dog", 50, 10, 70, 30, by_model=True)


def asked(action, *suggested, classes=CLASSES):
    return Question("image", action, 1.0, classes=frozenset(classes), suggested=suggested)


def said(action, reply, *suggested, classes=CLASSES):
    return ACTION_REGISTRY.get(action).adds(asked(action, *suggested, classes=classes), reply)


def total(*answers):
    return functools.reduce(Knowledge.plus, answers, NOTHING_KNOWN)


@pytest.mark.parametrize(
    ("verdict", "expected"),
    [
        ("yes", Knowledge([CAT])),
        ("no", Knowledge(rejected=[CAT])),
        ("loose", Knowledge(points=[Point("cat", 20, 20)], loose=[CAT])),
        (["class", "dog"], Knowledge([replace(CAT, name="dog")], rejected=[CAT])),
        (("class", "cat"), Knowledge([CAT])),
    ],
)
def test_a_verdict_leaves_the_rest_of_the_image_unknown(verdict, expected):
    known = said("verify", verdict, replace(CAT, by_model=False))
    assert known == expected and not known.complete and not known.absent
    assert all(box.by_model for box in known.boxes) and is_answered(asked("verify", CAT), known)


@pytest.mark.parametrize("action", ["box", "upgrade", "correct"])
def test_a_suggestion_is_the_models_until_it_is_moved(action):
    own, at_edge = Box("cat", 80, 0, 90, 9), Box("dog", 1, 50, 20, 60, by_model=True)
    reply = [("dog", 10.4, 10, 30, 29.6), ("dog", 51, 10, 70, 30), ("cat", *own.corners), ("dog", 0, 50, 20, 60)]
    assert [box.by_model for box in said(action, reply, CAT, DOG, own, at_edge).boxes] == [True, False, False, True]


def test_clicks_and_picks_together_box_an_image():
    known = said("click", [("cat", 19, 21), ("cat", 90, 90)])
    assert known.complete == {"dog"}
    known = total(known, said("pick", 1, WIDE_CAT, CAT))
    assert (known.boxes, known.points, known.complete) == ((CAT,), (Point("cat", 90, 90),), {"dog"})
    assert total(known, said("verify", "yes", Box("cat", 80, 80, 99, 99))).complete == CLASSES


def test_an_object_gets_one_point_however_often_it_is_badly_boxed():
    loose = [said("verify", "loose", box) for box in (WIDE_CAT, Box("cat", 15, 15, 45, 45))]
    known = total(said("click", [("cat", 19, 21)]), *loose)
    assert known.points == (Point("cat", 19, 21),) and len(total(*loose).points) == 1
    assert total(known, said("pick", 0, CAT)).complete == CLASSES


def test_a_better_box_for_one_object_leaves_the_point_of_one_that_overlaps_it():
    known = total(said("click", [("cat", 20, 20), ("cat", 28, 28)]), said("pick", 0, CAT))
    assert total(known, said("pick", 0, replace(CAT, x1=31))).points == (Point("cat", 28, 28),)


def test_neither_a_late_verdict_nor_a_tag_overrules_boxes_or_clicks():
    boxed = said("box", [("cat", 11, 10, 30, 30)])
    assert total(boxed, said("verify", "yes", CAT), said("verify", "yes", DOG)) == boxed
    assert total(said("click", []), said("tag_class", True, classes={"dog"})).absent == CLASSES


names = st.sampled_from(sorted(CLASSES))
boxes = st.builds(lambda name, x, side: Box(name, x, 0, x + side, 9), names, st.integers(0, 30), st.integers(8, 20))
clicks = st.lists(st.tuples(names, st.integers(0, 50), st.just(5)), max_size=4, unique=True)
verdicts = st.sampled_from(["yes", "no", "loose", ("class", "dog")])
about_objects = st.one_of(
    st.builds(said, st.just("verify"), verdicts, boxes),
    st.builds(said, st.just("pick"), st.sampled_from([None, 0, 1]), boxes, boxes),
)
answers = st.one_of(
    about_objects,
    st.builds(said, st.just("click"), clicks),
    st.builds(said, st.just("correct"), st.lists(boxes, max_size=3), boxes),
    st.builds(lambda name, reply: said("tag_class", reply, classes={name}), names, st.booleans()),
)
histories = st.lists(answers, max_size=6)


@given(histories)
def test_a_complete_class_has_a_box_for_every_object_known_of_it(history):
    known = total(*history)
    assert known.complete.isdisjoint(point.name for point in known.points)
    assert known.present & known.complete <= {box.name for box in known.boxes}


@given(histories, answers)
def test_an_answer_counts_once(history, answer):
    once, twice = total(*history, answer), total(*history, answer, answer)
    assert (sorted(twice.boxes), sorted(twice.points)) == (sorted(once.boxes), sorted(once.points))
    assert (twice.complete, twice.present) == (once.complete, once.present)


@given(st.lists(about_objects, max_size=8))
def test_verdicts_and_picks_alone_never_make_background(history):
    assert not total(*history).complete


@given(histories, st.lists(boxes, max_size=3), boxes)
def test_boxing_settles_an_image_and_every_question_about_it(history, drawn, shown):
    known = total(*history, said("box", drawn))
    assert (known.boxes, known.points, known.loose, known.complete) == (tuple(drawn), (), (), CLASSES)
    assert all(is_answered(asked(name, shown), known) for name in ("verify", "pick", "click", "correct", "tag_class"))


def test_questions_clash_where_one_could_answer_the_other():
    questions = {
        "the cat": asked("verify", CAT),
        "the cat's box": asked("pick", WIDE_CAT, replace(CAT, x1=31)),
        "the dog": asked("verify", DOG),
        "any cat": asked("tag_class", classes={"cat"}),
        "any dog": asked("tag_class", classes={"dog"}),
    }
    clashing = {pair for pair in itertools.permutations(questions, 2) if clash(*map(questions.get, pair))}
    assert clashing == {("the cat", "the cat's box"), ("the cat's box", "the cat")}
    for question, whole in itertools.product(questions.values(), ("box", "tag", "click", "correct")):
        assert clash(question, question) and clash(question, asked(whole)) and clash(asked(whole), question)
