"""Suggestions that learn at once, through the real routes. Where it matters what is found, on the real encoder."""

import numpy as np
import PIL.Image
import PIL.ImageDraw
import pytest

from baod_d2 import Campaign
from baod_d2.budget import Box, Costs
from baod_d2.budget.knowledge import iou
from baod_d2.budget.questions import Suggestions
from baod_d2.campaign.quick.lesson import Lesson
from baod_d2.campaign.quick.savings import Fate, fates, threshold_that_saves_most
from baod_d2.jobs import run_here
from serving import Annotator, box, checked, served

COSTS = Costs(box=24, tag=3, each_box=7, verdict=1.5)
CIRCLE = box("circle", 10, 10, 40, 40)


class Changing:
    """A model that suggests one box, which a test can move."""

    def __init__(self):
        self.left = None

    def suggest(self, image):
        return self.left and Suggestions(f"at {self.left}", {Box("circle", self.left, 5, 60, 60, by_model=True): 0.9})


def lefts(questions):
    return [[one["x0"] for one in question["boxes"]] for question in questions]


def draw_toys(folder, count):
    """Photos of five balls and three blocks each. Returns the boxes by the file's name."""
    folder.mkdir()
    random, truth = np.random.default_rng(0), {}
    for number in range(count):
        photo, boxes = PIL.Image.new("RGB", (640, 480), (90, 110, 80)), []
        pen = PIL.ImageDraw.Draw(photo)
        for name, place in zip(["ball"] * 5 + ["block"] * 3, random.permutation(12).tolist(), strict=False):
            x, y = 160 * (place % 4) + int(random.integers(10, 50)), 160 * (place // 4) + int(random.integers(10, 50))
            boxes.append(Box(name, x, y, x + 96, y + 96))
            (pen.ellipse if name == "ball" else pen.rectangle)(boxes[-1].corners, "gold" if name == "ball" else "navy")
        photo.save(folder / f"{number}.png")
        truth[f"{number}.png"] = boxes
    return truth


def settle(live):
    while live.quick.step():
        pass


def test_held_questions_come_back_with_newer_suggestions_unless_they_are_in_use(folder):
    model = Changing()
    with served(folder, suggesters=[model]) as client:
        ada = Annotator(client)
        first = ada.questions()
        assert lefts(first) == [[], [], []]
        shown, next_one, _ = (one["id"] for one in first)
        request = {"annotator": "Ada", "keep": [shown, next_one], "renewable": [next_one]}
        model.left = 7
        second = checked(client.post("/api/questions", json=request))["questions"]
        assert [one["image"] for one in second] == [one["image"] for one in first]
        assert lefts(second) == [[], [7], [7]]
        assert ada.questions(keep=[shown]) == second

        model.left = 9
        assert lefts(ada.questions(keep=[shown, second[1]["id"]])) == [[], [7], [9]]
        # It came onto the screen just as it was replaced.
        assert ada.answer(second[2], boxes=[box("circle", 7, 5, 60, 60)])["outcome"] == "saved"
        assert [one.by_model for one in client.live.store.ledger.known(second[2]["image"]["key"]).boxes] == [True]
        assert second[2]["image"] not in [one["image"] for one in ada.questions()]


def test_a_kept_box_from_alike_stays_marked_as_the_models(ada, client):
    question, other = ada.questions()[0], box("circle", 60, 10, 90, 40)
    ada.answer(question, boxes=[CIRCLE, other], alike=[other])
    known = client.live.store.ledger.known(question["image"]["key"])
    assert {one.x0: one.by_model for one in known.boxes} == {10: False, 60: True}


def test_a_suggestion_is_judged_as_an_annotator_would():
    objects = [Box("a", 0, 0, 10, 10), Box("b", 20, 0, 30, 10), Box("a", 40, 0, 50, 10)]
    scores = {
        Box("a", 0, 0, 10, 9): 0.4,
        Box("a", 0, 0, 10, 10): 0.9,
        Box("a", 20, 0, 30, 10): 0.8,
        Box("a", 40, 0, 50, 6): 0.7,
    }
    assert fates(scores, objects) == [(0.9, Fate.KEPT), (0.8, Fate.RENAMED), (0.7, Fate.DELETED), (0.4, Fate.DELETED)]


def test_suggestions_are_shown_from_the_score_at_which_they_save_time():
    def at(score, kept, deleted):
        return [(score, Fate.KEPT)] * kept + [(score, Fate.DELETED)] * deleted

    assert 0.4 <= threshold_that_saves_most([], COSTS) <= 0.5
    # One in three pays where drawing takes 7 s, and does not where it takes 3 s.
    log = at(0.9, 20, 0) + at(0.22, 20, 40) + at(0.12, 2, 40)
    assert 0.12 < threshold_that_saves_most(log, COSTS) <= 0.22
    assert 0.22 < threshold_that_saves_most(log, Costs(box=12, tag=3, each_box=3, verdict=1.5)) <= 0.9
    assert threshold_that_saves_most(at(0.85, 2, 40), COSTS) > 0.85


def test_a_lesson_has_the_newest_images_and_rare_classes_but_no_evaluation_image(shapes, tmp_path, monkeypatch):
    monkeypatch.setattr("baod_d2.campaign.quick.lesson.NEWEST_IMAGES", 6)
    settings = {"BAOD.CAMPAIGN.EVALUATION_SHARE": 0.3}
    Campaign.create(tmp_path / "own", shapes / "JPEGImages", "circle,square", "20m", settings=settings)
    with served(tmp_path / "own") as client:
        ada, asked = Annotator(client), []
        while not any(one["evaluation"] for one in asked):
            asked.append(ada.questions()[0])
            ada.answer(asked[-1], boxes=[CIRCLE | {"name": "square" if len(asked) == 2 else "circle"}])
        lesson = Lesson.of(tmp_path / "own", client.live.store.state, 0)
    keys = [one["image"]["key"] for one in asked[:-1]]
    assert [image.key for image in lesson.examples] == [*keys[:-7:-1], keys[1]]
    assert lesson.boxed_images == len(keys)


def test_it_is_off_in_a_campaign_that_was_stored_without_its_key(folder):
    with served(folder, run=pytest.fail) as client:
        ledger = client.live.store.ledger
        client.live.start_quick_learner(by_itself=False)
        ada = Annotator(client)
        assert ada.state()["learns_at_once"]
        with client.live.questions.writing():
            ledger.set("config", {key: value for key, value in ledger.setting("config").items() if "QUICK" not in key})
        key = ada.questions()[0]["image"]["key"]
        assert not ada.state()["learns_at_once"]
        assert not client.live.quick.step()
        assert checked(client.post(f"/api/images/{key}/alike", json={"like": CIRCLE})) == {"boxes": []}
        checked(client.post(f"/api/images/{key}/alike", json={"like": box("circle", 500, 9, 600, 20)}), 400)


def test_without_starter_weights_it_trains_first_and_it_recovers_from_a_failure(
    folder, small_settings, clock, tmp_path, monkeypatch
):
    monkeypatch.setattr("baod_d2.campaign.quick.model._STEPS_AN_ANSWER", 4)
    settings = {key: value for key, value in small_settings.items() if not key.startswith(("DATASETS", "BAOD.COST"))}
    Campaign.open(folder).set(settings=settings | {"BAOD.FEATURES.MODEL": tmp_path})
    with served(folder, run=run_here, clock=clock) as client:
        live, ada = client.live, Annotator(client)
        live.start_quick_learner(by_itself=False)

        def models():
            ada.questions()
            settle(live)
            return {live.store.ledger.question(one["id"]).suggestions.model for one in ada.questions()}

        ada.answer(ada.questions()[0], boxes=[CIRCLE])
        settle(live)
        assert str(tmp_path) in ada.state()["warnings"][0]
        Campaign.open(folder).set(settings=settings)
        clock.passed += 60
        settle(live)
        assert not ada.state()["warnings"]
        [first] = models()

        # A long-trained model, and then a new class, each take effect without an answer.
        Campaign.open(folder).train()
        [second] = models()
        checked(client.post("/api/classes", json={"name": "star"}))
        assert len({first, second, *models()}) == 3
        assert not ada.state()["warnings"]


def test_the_shipped_default_finds_those_like_one_box_and_suggests_from_the_second_image_on(tmp_path):
    truth = draw_toys(tmp_path / "photos", 3)
    settings = {"BAOD.CACHE.DIR": tmp_path / "cache", "MODEL.DEVICE": "cpu"}
    Campaign.create(tmp_path / "own", tmp_path / "photos", "ball,block", "20m", settings=settings)
    with served(tmp_path / "own", run=run_here) as client:
        ada = Annotator(client)
        client.live.start_quick_learner(by_itself=False)

        def found(boxes, objects):
            shown = [Box(one["name"], one["x0"], one["y0"], one["x1"], one["y1"]) for one in boxes]
            return [any(one.name == true.name and iou(one, true) >= 0.7 for one in shown) for true in objects], shown

        first = ada.questions()[0]
        settle(client.live)
        objects = truth[first["image"]["name"]]
        drawn, deleted, *balls = (one for one in objects if one.name == "ball")
        request = {"like": box("ball", *drawn.corners), "others": [box("ball", *deleted.corners)]}
        alike = checked(client.post(f"/api/images/{first['image']['key']}/alike", json=request))["boxes"]
        hits, shown = found(alike, [drawn, deleted, *balls])
        assert hits == [False, False, *[True] * len(balls)], alike
        assert len(shown) <= len(balls) + 1

        ada.answer(first, boxes=[box(one.name, *one.corners) for one in objects])
        settle(client.live)
        second = ada.questions()[0]
        objects = truth[second["image"]["name"]]
        hits, shown = found([one for one in second["boxes"] if one["score"] >= second["threshold"]], objects)
        assert sum(hits) >= len(objects) - 1, second
        assert len(shown) <= len(objects) + 1
