import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from baod_d2 import Campaign
from baod_d2.budget import Box, Question
from baod_d2.budget.ledger import POOL
from baod_d2.budget.questions import Suggestions
from baod_d2.campaign import planning, queue
from baod_d2.campaign.plan import write_plan
from baod_d2.campaign.store import Store
from baod_d2.errors import InputError
from serving import Annotator, box, checked, plain, served

CIRCLE = box("circle", 10, 10, 40, 40)


def images_of(questions):
    return [question["image"]["key"] for question in questions]


@pytest.fixture
def ten_minutes_pass(monkeypatch):
    """For the server, and for other commands."""
    now = time.time
    return lambda: monkeypatch.setattr(time, "time", lambda: now() + 600)


@pytest.fixture
def no_second_opinions(monkeypatch):
    monkeypatch.setattr(queue, "_ONE_ASKED_AGAIN_IN", 2**40)


@pytest.mark.usefixtures("no_second_opinions")
def test_five_people_at_once_box_every_image_exactly_once(client, keys):
    def work(name):
        person, answered = Annotator(client, name), []
        while (lease := person.lease())["empty"] != "done":
            for question in lease["questions"][:2]:
                assert person.answer(question, 10, boxes=[CIRCLE])["outcome"] == "saved"
                answered.append(question)
        return answered

    with ThreadPoolExecutor(5) as threads:
        answered = sorted(itertools.chain(*threads.map(work, "ABCDE")), key=lambda question: question["id"])
    evaluation = [position for position, question in enumerate(answered) if question["evaluation"]]
    assert sorted(images_of(one for one in answered if not one["evaluation"])) == keys
    assert len(set(images_of(answered))) == len(answered) == len(keys) + 5
    assert 15 <= evaluation[0] <= evaluation[-1] < len(answered) - 5


def test_slow_evaluation_images_do_not_eat_the_budget(ada, clock):
    evaluated = 0
    for _ in range(35):
        question = ada.questions()[0]
        evaluated += question["evaluation"]
        ada.answer(question, 150 if question["evaluation"] else 15, boxes=[CIRCLE])
        clock.passed += 10
    assert 2 <= evaluated < 5


def test_a_reload_and_a_restart_keep_the_questions_and_the_skips(folder, clock):
    with served(folder) as client:
        ada = Annotator(client)
        first = ada.questions()
        assert ada.questions() == first
        skip = ada.answer(first[0], 2, skip=True)
        assert (skip["outcome"], skip["charged"]) == ("skipped", 2)
        held = ada.questions()
        with pytest.raises(InputError, match="annotating"), served(folder):
            pass
    assert sorted(path.name for path in folder.glob("ledger*")) == ["ledger.sqlite"]
    # Longer than a lease, which nobody could renew meanwhile.
    clock.passed += 3600
    with served(folder, clock=clock) as client:
        others = images_of(Annotator(client, "Bo").questions())
        assert others[0] == images_of(first)[0] and set(others).isdisjoint(images_of(held))
        assert Annotator(client).questions() == held


def test_abandoned_questions_return_and_a_late_answer_is_kept(ada, bo, ten_minutes_pass):
    abandoned = ada.questions()
    assert set(images_of(bo.questions())).isdisjoint(images_of(abandoned))
    checked(ada.client.post("/api/leave", json={"annotator": "Bo"}), 204)
    ten_minutes_pass()
    taken_over = [one for name in "BC" for one in Annotator(ada.client, name).questions()]
    assert set(images_of(abandoned)) < set(images_of(taken_over))
    assert ada.state()["annotators"] == ["B", "C"]
    assert ada.answer(abandoned[0], boxes=[CIRCLE])["outcome"] == "saved"
    assert images_of(abandoned)[0] not in images_of(
        one for name in "BC" for one in Annotator(ada.client, name).questions()
    )


def test_other_tools_work_beside_the_page(ada, folder, keys, ten_minutes_pass):
    campaign, held = Campaign.open(folder), ada.questions()
    order = campaign.place([Question(key, "box", 10) for key in keys[:-6]])
    assert order.number == 1
    assert set(images_of(held)).isdisjoint(question.image for question in order.questions)
    charged = campaign.submit(order.questions[0], [("square", 1, 1, 9, 9)]).seconds
    assert (ada.state()["budget"]["spent"], ada.state()["budget"]["ordered"]) == (charged, order.seconds - 10)
    while questions := ada.questions():
        assert set(images_of(questions)).isdisjoint(question.image for question in order.questions)
        ada.answer(questions[0], boxes=[])
    assert campaign.status().open_orders == {"1": len(order.questions) - 1}
    campaign.cancel(1)
    assert set(images_of(ada.questions())) < {question.image for question in order.questions}
    # A lease is no open order to `next`, and ends for other commands too.
    campaign.set(settings={"BAOD.STRATEGY.COVER_FIRST": False})
    ten_minutes_pass()
    order = campaign.next("2m", to="voc", train=False)
    assert (order.number, order.is_new, campaign.status().ordered_seconds) == (2, True, pytest.approx(order.seconds))


def test_a_plan_comes_in_grids_of_one_class_and_replaces_all_but_what_is_in_view(ada, bo, folder, keys):
    in_view, *queued = ada.questions()
    free = [key for key in keys if key != in_view["image"]["key"]]
    names = itertools.cycle(["circle", "square"])
    verdicts = [Question(key, "verify", 1.8, suggested=(Box(next(names), 1, 1, 30, 30),)) for key in free[:30]]
    write_plan(folder, verdicts)
    kept, *new = ada.questions(keep=[in_view["id"]])
    assert kept == in_view
    assert not {one["id"] for one in queued} & {one["id"] for one in new}
    assert [one["group"] for one in new] == ["verify:circle"] * 9 + ["verify:square"] * 9
    assert [one["group"] for one in bo.questions()[:12]] == ["verify:circle"] * 6 + ["verify:square"] * 6


def test_a_second_opinion_is_blind_and_paid_and_changes_no_label(ada, bo, folder, monkeypatch):
    monkeypatch.setattr(queue, "_ONE_ASKED_AGAIN_IN", 1)
    first = ada.questions()[0]
    ada.answer(first, 5, boxes=[CIRCLE, box("square", 50, 50, 90, 90)])
    assert first["image"] not in [one["image"] for one in ada.questions()]
    again = bo.questions()[0]
    assert again | {"id": first["id"]} == first
    for _ in range(2):
        bo.answer(again, 3, made_at=1, boxes=[box("circle", 11, 9, 41, 40)])
    assert len(plain(ada.label(first)["boxes"])) == 2
    with Store.open(folder) as store:
        assert [len(known.boxes) for known in store.ledger.knowledge(POOL).values()] == [2]
    progress = checked(ada.client.get("/api/progress"))
    assert progress["agreement"] == [{"action": "box", "pairs": 1, "agreement": 0.667}]
    assert [(one["name"], one["seconds"]) for one in progress["annotators"]] == [("Ada", 5), ("Bo", 3)]
    assert Campaign.open(folder).status().spent_seconds == 8


def test_skipped_images_hold_up_neither_the_models_nor_the_next_plan(ada, client, folder, keys):
    write_plan(folder, [Question(key, "box", 30) for key in keys[:3]])
    for question in ada.questions():
        ada.answer(question, skip=True)
    with client.live.store.reading():
        assert client.live._queue.share_of_plan_left() == 0
        upcoming = [question.image for question in client.live._queue.upcoming(3)]
    assert upcoming == [question["image"]["key"] for question in ada.questions()]
    inputs = planning._inputs_without_skipped(folder)
    offered = {image.key for image in (*inputs.snapshot.unreserved, *inputs.next_at_random)}
    assert offered == set(keys[3:]) - set(upcoming)


def test_a_skip_that_crosses_a_renewal_still_ends_the_question(folder):
    model = SimpleNamespace(suggest=lambda image: None)
    with served(folder, suggesters=[model]) as client:
        ada = Annotator(client)
        old = ada.questions()[0]
        model.suggest = lambda image: Suggestions("newer", {})
        assert [one["id"] > old["id"] for one in ada.questions() if one["image"] == old["image"]] == [True]
        assert ada.answer(old, skip=True)["outcome"] == "skipped"
        assert old["image"] not in [one["image"] for one in ada.questions()]
