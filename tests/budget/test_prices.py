import math
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from baod_d2 import InputError
from baod_d2.budget import ACTION_REGISTRY, Box, Costs, Knowledge, Point
from baod_d2.budget.costs import price_list
from baod_d2.budget.durations import parse_seconds
from baod_d2.budget.prices import learn_prices
from baod_d2.budget.work import NO_WORK, ROW
from baod_d2.budget.worth import image_counts, seconds_worth


@pytest.mark.parametrize(
    "text", ["1.5h", "90m", "1h30m", "1h30", "1 h 30", "1 H 30 min", "1,5 hours", "5400s", "45", "$45", "45 EUR"]
)
def test_amounts_as_people_type_them(text):
    assert parse_seconds(text, hourly_rate=30) == 5400


@pytest.mark.parametrize("text", ["10", "0h", "-1h", "ten hours", "1,500h", "", "1 30m"])
def test_unclear_amounts_are_refused(text):
    with pytest.raises(InputError):
        parse_seconds(text)


BY_OBJECT = price_list("by_object", 3)
TRUE = {"base": 6.0, "each_box": 5.0, "tag": 2.0, "verdict": 1.0, "click": 4.0, "pick": 3.5, "class_tag": 0.6}


def work_of(answers):
    """From each answer's action, time and counts."""
    rows = [
        (number, 1.0, took, action, *(counts.get(name, 0) for name in ROW.names[4:]))
        for number, (action, took, counts) in enumerate(answers, 1)
    ]
    return NO_WORK.plus(rows)


def timed(actions, count, breaks=0.05):
    """An annotator with the prices `TRUE` on average, three objects an image, and breaks of up to an hour."""
    rng = np.random.default_rng(0)
    for action in actions * count:
        objects, suggested = rng.poisson(3, 2).tolist()
        drawn = rng.binomial(objects, 0.4)
        seconds, counts = {
            "box": (6 + 5 * objects, {"boxes": objects, "drawn": objects}),
            "upgrade": (4 + 5 * objects, {"boxes": objects, "drawn": objects}),
            "correct": (6 + suggested + 5 * drawn, {"boxes": objects, "drawn": drawn, "suggested": suggested}),
            "click": (6 + 4 * objects, {"points": objects}),
            "tag": (2, {}),
            "verify": (1, {}),
            "pick": (3.5, {}),
            "tag_class": (0.6, {}),
        }[action]
        yield action, seconds * rng.gamma(5, 1 / 5) + (rng.random() < breaks) * rng.uniform(120, 3600), counts


def test_a_flat_price_is_measured_despite_breaks_and_used_once_there_are_enough_timings():
    answers = [("box", 20, {"boxes": 4})] * 19 + [("upgrade", 9000, {"boxes": 4})] + [("tag", 3, {})] * 19
    prices = learn_prices(work_of(answers), Costs())
    assert [prices.measured[name] for name in ("tag", "box", "each_box", "verdict")] == [3, 20, 5, None]
    assert prices.planned == Costs(box=20, tag=1.6)


def test_every_price_is_found_despite_breaks():
    actions = ["box", "upgrade", "correct", "click", "tag", "verify", "pick", "tag_class"]
    prices = learn_prices(work_of(timed(actions, 400)), BY_OBJECT)
    assert asdict(prices.planned) == pytest.approx(TRUE | {"box": 21}, rel=0.08)
    assert prices.measured == pytest.approx(TRUE | {"box": 21}, rel=0.08)


def test_corrections_alone_give_the_look_the_verdict_and_the_box_and_leave_the_rest():
    prices = learn_prices(work_of(timed(["correct"], 500)), BY_OBJECT)
    assert [prices.planned.base, prices.planned.verdict, prices.planned.each_box] == pytest.approx([6, 1, 5], rel=0.3)
    assert (prices.planned.click, prices.measured["click"], prices.timings["click"]) == (2.4, None, 0)


def test_few_timings_lean_on_the_assumed_price_and_one_break_hardly_moves_it():
    def planned(*seconds):
        return learn_prices(work_of([("verify", took, {}) for took in seconds]), BY_OBJECT).planned.verdict

    assert planned() == 1.8 and planned(3600) == pytest.approx(1.8, rel=0.01)
    assert 1.8 < planned(4) < 2.4 < planned(*[4] * 10) < planned(*[4] * 200) == pytest.approx(4, rel=0.03)
    assert planned(*[40] * 200) == pytest.approx(40, rel=0.1)
    assert planned(*[4] * 1000, *[1] * 500) == pytest.approx(1, rel=0.01)


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["box", "upgrade", "correct", "click", "tag", "verify", "of_my_own"]),
            st.floats(1e-9, 1e9),
            st.fixed_dictionaries({name: st.integers(0, 500) for name in ("boxes", "drawn", "suggested", "points")}),
        ),
        max_size=30,
    ),
    st.sampled_from([Costs(), BY_OBJECT]),
)
def test_any_timings_give_prices_that_can_be_planned_with(answers, assumed):
    planned = learn_prices(work_of(answers), assumed).planned
    assert bool(planned.each_box) == bool(assumed.each_box)
    assert all(0 < planned.price(action, 1) < math.inf for action, _ in ACTION_REGISTRY)


DRAWN, KEPT = Box("a", 0, 0, 5, 5), Box("a", 6, 6, 9, 9, by_model=True)


@pytest.mark.parametrize(
    "known, stage, by_object, flat",
    [
        (Knowledge([DRAWN, KEPT], boxed="abc"), "boxed", 3.1 + 10 + 1.8, 34.5),
        (Knowledge([KEPT], clicked="abc"), "boxed", 3.1 + 1.8, 1.6 + 1.8),
        (Knowledge([KEPT]), "partly_boxed", 1.8, 1.8),
        (Knowledge([KEPT], searched="abc"), "partly_boxed", 3.1 + 1.8, 1.6 + 1.8),
        (Knowledge(points=[Point("a", 1, 1)], clicked="abc"), "partly_boxed", 3.1 + 2.4, 1.6 + 2.4),
        (Knowledge(rejected=[DRAWN]), "partly_boxed", 1.8, 1.8),
        (Knowledge(present="a", searched="abc"), "tagged", 3.1, 1.6),
        (Knowledge(searched="a"), "tagged", 1, 1.6),
    ],
)
def test_a_partial_answer_is_not_a_boxed_images_worth(known, stage, by_object, flat):
    assert image_counts([known], "abc")[f"{stage}_images"] == 1
    assert [seconds_worth(known, 3, costs) for costs in (BY_OBJECT, Costs())] == pytest.approx([by_object, flat])
