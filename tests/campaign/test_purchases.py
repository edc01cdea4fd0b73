"""What the status says was bought, and the prices that it learns from answers of every kind."""

from dataclasses import replace

import pytest

from baod_d2 import Campaign
from baod_d2.budget import Box, Knowledge, Question
from baod_d2.budget.ledger import POOL
from baod_d2.budget.questions import Answer
from baod_d2.campaign.inputs import read_inputs
from baod_d2.campaign.store import Store

FIRST, SECOND = Box("circle", 2, 2, 30, 30, by_model=True), Box("square", 40, 40, 70, 70, by_model=True)


@pytest.fixture
def campaign(player, shapes):
    player.init(shapes / "ImageSets/Main/train.txt", "BAOD.COST.LIST", "by_object", budget="1h")
    return Campaign.open(player.folder)


def ask(campaign, answers):
    """Each is an action, what it suggests, the reply and its time. They go to one image each."""
    with Store.open(campaign.folder) as store:
        keys = [image.key for image in store.ledger.images(POOL) if not store.ledger.known(image.key)]
        price = store.costs.price
    for key, (action, suggested, reply, took) in zip(keys, answers, strict=False):
        question = Question(key, action, price(action), classes=frozenset(["circle", "square", "triangle"]))
        [placed] = campaign.place([replace(question, suggested=suggested)]).questions
        receipt = campaign.submit(placed, reply, took=took)
    return receipt


def test_the_status_says_what_each_action_cost_and_brought(campaign):
    ask(
        campaign,
        [
            ("verify", (FIRST,), "yes", None),
            ("verify", (FIRST,), "no", None),
            ("verify", (FIRST,), "loose", None),
            ("click", (), [("circle", 5, 5), ("square", 9, 9)], None),
            ("tag", (), ["circle", "square"], None),
            ("box", (), [("circle", 1, 1, 9, 9)], None),
        ],
    )
    status = campaign.status()
    nothing = dict.fromkeys(("boxes", "points", "rejections", "tags"), 0)
    assert status.bought == {
        "verify": nothing | {"answers": 3, "seconds": 5.4, "boxes": 1, "points": 1, "rejections": 1},
        "click": nothing | {"answers": 1, "seconds": 7.9, "points": 2},
        "tag": nothing | {"answers": 1, "seconds": 3.1, "tags": 2},
        "box": nothing | {"answers": 1, "seconds": 13.1, "boxes": 1},
    }
    assert (status.boxed_images, status.partly_boxed_images, status.tagged_images) == (1, 4, 1)
    assert ["verify", "3", "5", "s", "1.8", "s", "1", "1", "1", "0"] in map(str.split, str(status).splitlines())
    with Store.open(campaign.folder) as store:
        assert read_inputs(store).label_seconds == pytest.approx(status.spent_seconds, abs=1)


def test_timed_corrections_change_the_prices_of_later_work(campaign):
    kept, drawn = ("circle", 2, 2, 30, 30), ("triangle", 1, 50, 20, 80)
    # A look of 5 s, verdicts of 3 s and boxes of 6 s.
    answers = [
        ("correct", (), [], 5),
        ("correct", (FIRST, SECOND), [kept], 11),
        ("correct", (FIRST,), [kept, drawn], 14),
    ]
    ask(campaign, answers * 2)
    prices = campaign.status().prices
    assert [prices["measured"][name] for name in ("base", "verdict", "each_box")] == pytest.approx([5, 3, 6], rel=0.03)
    planned = prices["planned"]
    assert 3.1 < planned["base"] < 5 and prices["timings"]["verdict"] == 4
    assert ask(campaign, [("box", (), [drawn], None)]).seconds == pytest.approx(planned["base"] + planned["each_box"])
    campaign.set(settings={"BAOD.COST.PICK": 3})
    assert campaign.status().prices["planned"]["base"] == 3.1


def test_timings_that_were_rolled_back_are_forgotten(campaign):
    with Store.open(campaign.folder) as store:
        answer = Answer(store.ledger.images(POOL)[0].key, "tag", Knowledge(searched={"circle"}), 1, took=5)
        with pytest.raises(KeyError), store.writing():
            store.ledger.record(answer)
            assert store.costs.tag > 3.1
            raise KeyError
        store.ledger.record(replace(answer, took=2))
        assert store.costs.tag < 3.1
