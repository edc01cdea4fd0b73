import sqlite3
from contextlib import closing

import pytest

from baod_d2 import Campaign
from baod_d2.budget import Box, Question
from baod_d2.budget.ledger import POOL
from baod_d2.campaign.plan import write_plan
from baod_d2.campaign.store import Store
from serving import box, checked, plain, scored

CIRCLE, SQUARE = box("circle", 10, 10, 40, 40), box("square", 60, 20, 100.5, 70)
SUGGESTED, OTHER = Box("circle", 10, 10, 40, 40, by_model=True), Box("circle", 5, 5, 70, 70, by_model=True)


def stored(folder):
    """As any other command reads it."""
    with Store.open(folder) as store:
        return store.ledger.knowledge(POOL)


def test_an_answer_is_charged_its_active_seconds_once(ada, folder):
    question = ada.questions()[0]
    first = ada.answer(question, 7.5, made_at=100, boxes=[CIRCLE, SQUARE])
    resent = ada.answer(question, 7.5, made_at=100, boxes=[CIRCLE, SQUARE])
    double_click = ada.answer(question, 7.6, made_at=100.1, boxes=[CIRCLE, SQUARE])
    outcomes = [(one["outcome"], one["charged"]) for one in (first, resent, double_click)]
    assert outcomes == [("saved", 7.5), ("repeated", 0), ("repeated", 0)]
    assert stored(folder)[question["image"]["key"]].boxes == (Box(*CIRCLE.values()), Box(*SQUARE.values()))
    status = Campaign.open(folder).status()
    assert (status.spent_seconds, status.boxed_images, status.open_orders) == (7.5, 1, {})
    assert ada.state()["budget"] == {"total": 1200, "spent": 7.5, "ordered": 0, "left": 1192.5, "hourly_rate": None}


def test_going_back_is_free_and_no_clock_decides_between_answers(ada):
    question = ada.questions()[0]
    ada.answer(question, made_at=1, boxes=[CIRCLE])
    assert ada.answer(question, made_at=2, boxes=[SQUARE])["outcome"] == "corrected"
    assert ada.answer(question, made_at=4, boxes=[CIRCLE])["outcome"] == "corrected"
    assert ada.answer(question, made_at=2, boxes=[SQUARE])["outcome"] == "repeated"
    assert plain(ada.label(question)["boxes"]) == plain([CIRCLE])
    assert ada.answer(question, made_at=3, boxes=[])["outcome"] == "corrected"
    assert ada.label(question)["boxes"] == []
    assert ada.answer(question, made_at=5, skip=True)["outcome"] == "skipped"
    assert ada.label(question)["present"] == []
    assert (ada.state()["boxed_images"], ada.state()["budget"]["spent"]) == (0, 5)


POINT = {"name": "square", "x": 3.0, "y": 4.0}
# Each reply is given after the one before it, and must leave what it alone would: boxes, points and classes.
REPLIES = {
    "verify": [
        ({"verdict": "yes"}, (1, 0, ["circle"])),
        ({"verdict": "loose"}, (0, 1, ["circle"])),
        ({"verdict": "class", "name": "square"}, (1, 0, ["square"])),
        ({"verdict": "no"}, (0, 0, [])),
    ],
    "pick": [({"choice": 0}, (1, 0, ["circle"])), ({"choice": 1}, (1, 0, ["circle"])), ({"choice": -1}, (0, 0, []))],
    "tag": [({"tags": ["circle", "square"]}, (0, 0, ["circle", "square"])), ({"tags": []}, (0, 0, []))],
    "tag_class": [({"present": True}, (0, 0, ["circle"])), ({"present": False}, (0, 0, []))],
    "click": [({"points": [POINT]}, (0, 1, ["square"])), ({"points": []}, (0, 0, []))],
}


def test_every_kind_of_answer_can_be_changed_and_read_back(ada, client, folder, keys):
    shown = {"verify": (SUGGESTED,), "pick": (SUGGESTED, OTHER)}
    asked = {"tag_class": frozenset(["circle"])}
    plan = [
        Question(key, action, 2, classes=asked.get(action, frozenset()), suggested=shown.get(action, ()))
        for key, action in zip(keys, REPLIES, strict=False)
    ]
    write_plan(folder, plan)
    for question, (action, replies) in zip(ada.questions(), REPLIES.items(), strict=False):
        assert question["action"] == action
        for reply, expected in replies:
            assert ada.answer(question, 2, **reply)["outcome"] in ("saved", "corrected")
            known, label = stored(folder)[question["image"]["key"]], ada.label(question)
            assert (len(known.boxes), len(known.points), sorted(known.present)) == expected
            assert (len(label["boxes"]), len(label["points"]), label["present"]) == expected
            last = checked(client.get("/api/history", params={"annotator": "Ada"}))[0]
            assert last["question"] == question | {"version": label["version"]}
            assert reply.items() <= last["reply"].items()
    assert ada.state()["budget"]["spent"] == 2 * len(REPLIES)


def test_suggestions_carry_their_scores_and_those_kept_are_marked(ada, folder, keys):
    question = Question(keys[0], "correct", 9, suggested=(SUGGESTED, OTHER))
    write_plan(folder, [scored(question, {SUGGESTED: 0.9, OTHER: 0.2}, 0.5)])
    asked = ada.questions()[0]
    assert ([one["score"] for one in asked["boxes"]], asked["threshold"]) == ([0.9, 0.2], 0.5)
    ada.answer(asked, boxes=[*asked["boxes"], SQUARE])
    assert [one.by_model for one in stored(folder)[keys[0]].boxes] == [True, True, False]


def test_a_bad_answer_is_refused_alone(ada):
    first, second, third = ada.questions()[:3]
    replies = [
        (first["id"], {"boxes": [box("<b>cat</b>", 1, 1, 9, 9)]}),
        (first["id"], {"boxes": [box("circle", 500, 500, 600, 600)]}),
        (first["id"], {"tags": ["circle"]}),
        (10**9, {"boxes": []}),
        (second["id"], {"boxes": [box("circle", 140, 50, 100, -3)]}),
    ]
    receipts = ada.send(*({"question": number, "seconds": 1, "made_at": 1, **reply} for number, reply in replies))
    assert [one["outcome"] for one in receipts] == ["refused"] * 4 + ["saved"]
    assert "<b>cat</b>" in receipts[0]["message"]
    assert "JPEGImages" not in receipts[1]["message"]
    assert plain(ada.label(second)["boxes"]) == [("circle", 100, 0, 128, 50)]
    assert [one["id"] for one in ada.questions()[:2]] == [first["id"], third["id"]]


def test_time_is_bounded_and_sets_the_prices(ada, folder):
    assert ada.answer(ada.questions()[0], 8 * 3600, boxes=[CIRCLE])["charged"] == 180
    assert ada.answer(ada.questions()[0], 0, boxes=[])["charged"] == pytest.approx(0.1)
    for _ in range(25):
        ada.answer(ada.questions()[0], 4, boxes=[CIRCLE])
    with Store.open(folder) as store:
        assert store.costs.box < store.assumed_costs.box / 2


def test_work_stops_at_the_budget_until_it_is_raised(ada, client):
    checked(client.put("/api/budget", json={"total": 50}))
    first, second = ada.questions()
    ada.answer(first, 60, boxes=[])
    assert (ada.lease()["questions"], ada.lease()["empty"]) == ([], "budget")
    assert ada.answer(second, 3, boxes=[])["outcome"] == "saved"
    assert "10h" in checked(client.put("/api/budget", json={"total": "soon"}), 400)["message"]
    assert checked(client.put("/api/budget", json={"total": "1h"}))["budget"]["left"] == 3600 - 63
    assert ada.questions()


def test_a_forgotten_class_can_be_drawn_on_the_image_in_view(ada, client):
    done, in_view, queued = ada.questions()[:3]
    ada.answer(done, boxes=[CIRCLE])
    assert "star, big" in checked(client.post("/api/classes", json={"name": "star, big"}))["classes"]
    checked(client.post("/api/classes", json={"name": "a|b"}), 400)
    kept, renewed, *_ = ada.questions(keep=[in_view["id"]])
    assert kept["id"] == in_view["id"]
    assert renewed["id"] != queued["id"]
    assert "star, big" in renewed["classes"]
    ada.answer(in_view, boxes=[box("star, big", 1, 1, 9, 9)])
    assert (ada.label(in_view)["boxed"], ada.label(done)["boxed"]) == (True, False)


def test_an_answer_that_cannot_be_written_is_not_acknowledged(ada, client, folder):
    question = ada.questions()[0]
    client.live.store.ledger._db.execute("PRAGMA busy_timeout = 10")
    body = {"annotator": "Ada", "answers": [{"question": question["id"], "seconds": 3, "made_at": 1, "boxes": []}]}
    with closing(sqlite3.connect(folder / "ledger.sqlite")) as another_command:
        another_command.execute("BEGIN IMMEDIATE")
        assert checked(client.post("/api/answers", json=body), 503)["code"] == "busy"
        assert ada.state()["budget"]["spent"] == 0
    assert ada.send(*body["answers"])[0]["outcome"] == "saved"
