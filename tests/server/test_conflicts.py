"""Whatever happens between a question and its answer, nothing that is saved changes unseen."""

import pytest

from annotators import TOOLS
from baod_d2 import Campaign
from baod_d2.budget import Box, Question
from baod_d2.budget.questions import Suggestions
from baod_d2.campaign.plan import write_plan
from baod_d2.campaign.store import Store
from serving import Annotator, box, checked, plain, served

CIRCLE, SQUARE = box("circle", 10, 10, 40, 40), box("square", 60, 20, 100, 70)


def correct(client, label, annotator="Bo", status=200, **change):
    body = {"annotator": annotator, "version": label["version"], **change}
    return checked(client.put(f"/api/labels/{label['image']['key']}", json=body), status)


def history_of(folder, key):
    with Store.open(folder) as store:
        return store.ledger.history(key)


def test_answers_for_another_campaign_change_nothing(ada, client):
    question = ada.questions()[0]
    client.headers["BAOD-Campaign"] = "0123456789abcdef"
    body = {"annotator": "Ada", "answers": [{"question": question["id"], "seconds": 3, "made_at": 1, "boxes": []}]}
    assert checked(client.post("/api/answers", json=body), 409)["code"] == "other_campaign"
    client.headers["BAOD-Campaign"] = client.live.id
    assert ada.state()["budget"]["spent"] == 0
    assert ada.send(*body["answers"])[0]["outcome"] == "saved"


@pytest.mark.parametrize("sends_version", [True, False])
def test_a_late_answer_erases_no_boxes_and_its_annotator_can_choose(ada, bo, clock, folder, sends_version):
    old = ada.questions()[0]
    clock.passed += 600
    new = bo.questions()[0]
    assert new["image"] == old["image"]
    bo.answer(new, 20, boxes=[CIRCLE])
    late = {"boxes": []} | ({"version": old["version"]} if sends_version else {})
    receipts = [ada.answer(old, 4, made_at=1, **late) for _ in range(2)]
    assert [(one["outcome"], one["charged"]) for one in receipts] == [("conflict", 4), ("conflict", 0)]
    standing = receipts[0]["label"]
    assert (standing["annotator"], plain(standing["boxes"])) == ("Bo", plain([CIRCLE]))
    assert standing == ada.label(old) and "Bo" in receipts[0]["message"]
    assert [(one.annotator, one.facts.boxes) for one in history_of(folder, old["image"]["key"]).aside] == [("Ada", ())]

    chosen = ada.answer(old, 4, made_at=2, boxes=[], version=standing["version"])
    assert (chosen["outcome"], ada.label(old)["boxes"], ada.state()["budget"]["spent"]) == ("corrected", [], 24)
    assert ada.answer(old, 4, made_at=1, **late)["outcome"] == "repeated"


def test_going_back_shows_a_correction_and_cannot_erase_it(ada, client):
    question = ada.questions()[0]
    first = ada.answer(question, boxes=[CIRCLE], version=question["version"])
    corrected = correct(client, ada.label(question), "Ada", boxes=[SQUARE])
    assert ada.answer(question, boxes=[CIRCLE], version=first["version"])["outcome"] == "conflict"
    [back] = checked(client.get("/api/history", params={"annotator": "Ada"}))
    assert (plain(back["reply"]["boxes"]), back["question"]["version"]) == (plain([SQUARE]), corrected["version"])
    again = ada.answer(question, boxes=[SQUARE, CIRCLE], version=back["question"]["version"])
    assert (again["outcome"], len(ada.label(question)["boxes"])) == ("corrected", 2)


def test_nobody_replaces_or_skips_anothers_answer(ada, bo):
    question, unanswered = ada.questions()[:2]
    ada.answer(question, 5, boxes=[CIRCLE])
    assert bo.answer(question, boxes=[SQUARE])["outcome"] == "conflict"
    assert [bo.answer(one, skip=True)["outcome"] for one in (question, unanswered)] == ["refused"] * 2
    assert (plain(ada.label(question)["boxes"]), ada.state()["budget"]["spent"]) == (plain([CIRCLE]), 5)
    assert ada.questions()[0] == unanswered


def test_verdicts_on_two_objects_of_one_image_are_no_conflict(ada, bo, folder, keys):
    boxes = [Box(*one.values(), by_model=True) for one in (CIRCLE, SQUARE)]
    write_plan(folder, [Question(keys[0], "verify", 2, suggested=(one,)) for one in boxes])
    first, second = ada.questions()[:2]
    outcomes = [person.answer(one, verdict="yes", version=0)["outcome"] for person, one in ((ada, first), (bo, second))]
    assert (outcomes, len(ada.label(first)["boxes"])) == (["saved", "saved"], 2)


def test_a_correction_leaves_alone_a_class_that_someone_has_boxed_unseen(ada, client):
    question = ada.questions()[0]
    ada.answer(question, boxes=[CIRCLE])
    checked(client.post("/api/classes", json={"name": "star"}))
    star = box("star", 1, 1, 9, 9)
    correct(client, ada.label(question), boxes=[CIRCLE, star])
    for boxes in ([CIRCLE, SQUARE], [SQUARE]):
        assert ada.answer(question, boxes=boxes)["outcome"] in ("corrected", "conflict")
        assert plain([star])[0] in plain(ada.label(question)["boxes"])


@pytest.mark.parametrize("tool", [None, *TOOLS])
def test_the_rule_is_the_same_for_a_program_and_for_files(ada, folder, tool, tmp_path, monkeypatch):
    monkeypatch.delenv("CVAT_URL", raising=False)
    monkeypatch.delenv("LABEL_STUDIO_URL", raising=False)
    campaign, key = Campaign.open(folder), ada.questions()[0]["image"]["key"]
    checked(ada.client.post("/api/leave", json={"annotator": "Ada"}), 204)
    order = campaign.place([Question(key, "box", 30)], tool)
    campaign.cancel()
    question = ada.questions()[0]
    ada.answer(question, 5, boxes=[CIRCLE])

    def deliver(**overruling):
        if tool:
            return campaign.ingest(work, force=bool(overruling))
        return campaign.submit(order.questions[0], [tuple(SQUARE.values())], **overruling)

    if tool:
        [copy] = (order.folder / "box/images").glob("*.jpg")
        work = TOOLS[tool](order.folder / "box", {copy.name: [tuple(SQUARE.values())]}, tmp_path / "work")
    first, again = deliver(), deliver()
    assert (first.delivered, first.corrected, again.seconds) == (0, 0, 0) and first.seconds > 0
    assert "someone" in first.warnings[0] and "kept aside" in str(first)
    assert plain(ada.label(question)["boxes"]) == plain([CIRCLE])
    assert (deliver(version=first.version).corrected, ada.label(question)["present"]) == (1, ["square"])
    assert campaign.status().spent_seconds == pytest.approx(5 + first.seconds)


def test_a_save_in_labels_can_be_undone_and_an_outdated_one_is_kept_aside(ada, client, folder, keys):
    write_plan(folder, [Question(keys[0], "tag", 2)])
    question = ada.questions()[0]
    ada.answer(question, tags=["circle"])
    tagged = ada.label(question)
    boxed = correct(client, tagged, boxes=[CIRCLE])
    correct(client, tagged, "Cy", 409, boxes=[SQUARE])
    assert [one.annotator for one in history_of(folder, keys[0]).aside] == ["Cy"]

    def undo(label, status):
        body = {"annotator": "Bo", "version": label["version"]}
        return checked(client.post(f"/api/labels/{keys[0]}/undo", json=body), status)

    undo(tagged, 409)
    undone = undo(boxed, 200)
    assert (boxed["stage"], undone["stage"], undone["boxes"], undone["present"]) == ("boxed", "tagged", [], ["circle"])
    undo(undone, 409)


def test_an_answer_keeps_who_suggested_what_and_what_was_shown(folder, keys):
    sure, weak = (Box(*one.values(), by_model=True) for one in (CIRCLE, SQUARE))

    class QuickLearner:
        def suggest(self, image):
            return Suggestions("quick 7", {sure: 0.9, weak: 0.2}, 0.5)

    with served(folder, suggesters=[QuickLearner()]) as client:
        ada = Annotator(client)
        question = ada.questions()[0]
        assert ([one["score"] for one in question["boxes"]], question["threshold"]) == ([0.9, 0.2], 0.5)
        ada.answer(question, boxes=[CIRCLE], threshold=0.1, version=0)
    history = history_of(folder, question["image"]["key"])
    [asked], [answer] = history.questions, history.answers
    assert (asked.suggested, asked.suggestions) == ((sure,), Suggestions("quick 7", {sure: 0.9, weak: 0.2}, 0.5))
    assert (answer.threshold, answer.seen, answer.facts.boxes[0].by_model) == (0.1, 0, True)


def test_going_back_keeps_the_boxes_of_a_class_that_is_removed_meanwhile(ada, folder):
    campaign, question, moved = Campaign.open(folder), ada.questions()[0], CIRCLE | {"x0": 20}
    ada.answer(question, boxes=[CIRCLE, SQUARE])
    campaign.set(remove_classes="square")
    outcomes = [ada.answer(question, made_at=1, boxes=[moved])["outcome"] for _ in range(2)]
    assert (outcomes, plain(ada.label(question)["boxes"])) == (["corrected", "repeated"], plain([moved]))
    campaign.set(add_classes="square")
    assert plain(ada.label(question)["boxes"]) == plain([moved, SQUARE])
