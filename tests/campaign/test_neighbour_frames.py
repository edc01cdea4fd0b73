"""A real video: the camera pans over a textured scene in which three objects move, and then there is a cut."""

import shutil
import threading
import time
from pathlib import Path

import cv2
import numpy as np
import pytest

from baod_d2 import Campaign
from baod_d2.annotators.page.campaign import LiveCampaign
from baod_d2.budget import Box
from baod_d2.budget.knowledge import iou
from baod_d2.budget.questions import Suggestions
from baod_d2.campaign.prediction_log import PredictionLog
from baod_d2.formats.images import tracking
from baod_d2.formats.records import Image
from baod_d2.formats.video_sampling import place_in_video
from serving import box

FRAMES, CUT, WIDTH, HEIGHT = 20, 14, 320, 240
# The second fish looks just like the first, and swims off after this frame.
LAST_WITH_TWO_FISH = 6


def texture(seed, width, height, low, high):
    cells = np.random.default_rng(seed).integers(low, high, (height // 8, width // 8, 3), np.uint8)
    return cv2.resize(cells, (width, height), interpolation=cv2.INTER_CUBIC)


def objects_in(number):
    if number >= CUT:
        return []
    side = 40 + number
    boxes = [Box("fish", 20 + 5 * number, 30, 68 + 5 * number, 62), Box("crab", 230, 90, 230 + side, 90 + side)]
    return boxes + [Box("fish", 100, 170 - number, 148, 202 - number)] * (number <= LAST_WITH_TWO_FISH)


def picture(number):
    scene = texture(0, 640, HEIGHT, 20, 140) if number < CUT else texture(1, 640, HEIGHT, 150, 255)
    pixels = scene[:, 12 * number : 12 * number + WIDTH].copy()
    for one in objects_in(number):
        look = texture(2 + (one.name == "crab"), 40, 40, 0, 255)
        pixels[one.y0 : one.y1, one.x0 : one.x1] = cv2.resize(look, (one.x1 - one.x0, one.y1 - one.y0))
    return pixels


@pytest.fixture(scope="module")
def new_campaign(tmp_path_factory):
    folder = tmp_path_factory.mktemp("video")
    writer = cv2.VideoWriter(str(folder / "reef.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 2, (WIDTH, HEIGHT))
    for number in range(FRAMES):
        writer.write(picture(number))
    writer.release()
    settings = {"BAOD.CAMPAIGN.EVALUATION_SHARE": 0}
    return Campaign.create(folder / "campaign", folder / "reef.mp4", "fish,crab", "2h", settings=settings).folder


class Page:
    """Holds a question for every frame."""

    def __init__(self, live):
        self.live = live
        with live.store.reading() as state:
            self.keys = {place_in_video(image.path)[1]: key for key, image in state.images.readable.items()}
        assert len(self.keys) == FRAMES

    def question(self, number):
        held = self.live.questions.lease("Ada")["questions"]
        return next(one for one in held if one["image"]["key"] == self.keys[number])

    def settled(self, number):
        """The question once the thread has done all that it was given."""
        self.question(number)
        self.live._queue._frames._thread.submit(int).result()
        return self.question(number)

    def answer(self, number, boxes=None):
        boxes = [box(one.name, *one.corners) for one in objects_in(number)] if boxes is None else boxes
        reply = {"question": self.question(number)["id"], "seconds": 5, "made_at": time.time(), "boxes": boxes}
        assert self.live.questions.answer("Ada", [reply])["receipts"][0]["outcome"] == "saved"


@pytest.fixture
def folder(new_campaign, tmp_path, monkeypatch):
    monkeypatch.setattr("baod_d2.annotators.page.leases._LEAST_QUESTIONS", FRAMES)
    monkeypatch.setattr("baod_d2.annotators.page.leases._ENOUGH_QUESTIONS", FRAMES)
    # Only the frames within three of an answer are worked on, which keeps the tests short.
    monkeypatch.setattr("baod_d2.campaign.neighbour_frames._FRAMES_EACH_WAY", 3)
    return shutil.copytree(new_campaign, tmp_path / "campaign")


def shown(question):
    boxes = (one for one in question["boxes"] if one["score"] >= question["threshold"])
    return [Box(one["name"], one["x0"], one["y0"], one["x1"], one["y1"]) for one in boxes]


def fit(boxes, objects):
    close = (any(one.name == true.name and iou(one, true) > 0.8 for one in boxes) for true in objects)
    return len(boxes) == len(objects) and all(close)


def test_boxes_follow_their_objects_from_both_sides_but_not_across_the_cut(folder):
    with LiveCampaign.open(folder, learn=False) as live:
        page = Page(live)
        page.answer(8)
        assert fit(shown(page.settled(5)), objects_in(5)[:2]) and fit(shown(page.settled(11)), objects_in(11))
        page.answer(4)
        assert fit(shown(page.settled(5)), objects_in(5)) and fit(shown(page.settled(7)), objects_in(7))
        page.answer(CUT - 1)
        assert not page.settled(CUT)["boxes"]

        kept, moved = ({key: one[key] for key in box(*"n1234")} for one in page.settled(7)["boxes"])
        page.answer(7, [kept, moved | {"x1": moved["x1"] + 9}])
        assert [one.by_model for one in live.store.ledger.known(page.keys[7]).boxes] == [True, False]


def test_one_object_gets_one_box_and_the_model_is_judged_by_its_own(folder):
    class Quick:
        """Is sure of the crab, takes the first fish for a faint crab, and misses the second."""

        def suggest(self, image):
            first, crab = (*objects_in(place_in_video(image.path)[1]), None, None)[:2]
            return Suggestions("quick 1", {crab: 1.0, Box("crab", *first.corners): 0.2} if crab else {}, 0.3)

    with LiveCampaign.open(folder, learn=False, suggesters=[Quick()]) as live:
        page = Page(live)
        page.answer(4)
        question = page.settled(5)
        assert len(question["boxes"]) == 3 and fit(shown(question), objects_in(5))
        assert objects_in(5)[1] in shown(question) and question["threshold"] == 0.3
        assert live.store.ledger.question(question["id"]).suggestions.model == "frames + quick 1"
        assert page.question(5)["id"] == question["id"]
    logged = PredictionLog(folder).newest([page.keys[5]])[page.keys[5]]
    assert logged.model.name == "quick 1" and [one.name for one in logged.boxes()] == ["crab", "crab"]


def test_the_evaluation_set_neither_gives_nor_gets_and_carried_boxes_are_not_logged(folder):
    with LiveCampaign.open(folder, learn=False) as live:
        page = Page(live)
        page.question(0)
        live.store.state.evaluation = frozenset(page.keys[number] for number in (2, 10))
        page.answer(2)
        page.answer(9)
        assert not page.settled(3)["boxes"] and not page.settled(10)["boxes"]
        assert fit(shown(page.settled(11)), objects_in(11))
        page.answer(12)
        assert fit(shown(page.settled(11)), objects_in(11))
    assert not PredictionLog(folder).images(by_detector=False)


def test_answers_are_taken_while_frames_are_decoded_and_a_lost_frame_stops_nothing(folder, monkeypatch, caplog):
    read, may_read = tracking.read_upright, threading.Event()
    monkeypatch.setattr(tracking, "read_upright", lambda *arguments: may_read.wait(60) and read(*arguments))
    with LiveCampaign.open(folder, learn=False) as live:
        page = Page(live)
        page.answer(1)
        page.answer(12)
        assert not page.question(2)["boxes"]
        Path(live.image(page.keys[12]).path).write_bytes(b"")
        may_read.set()
        assert fit(shown(page.settled(2)), objects_in(2)) and not page.settled(11)["boxes"]
    assert "gets no boxes from the frames beside it" in caplog.text


def test_objects_of_one_colour_are_followed_before_a_plain_background_in_large_frames(tmp_path):
    frames, boxes = [], [Box("bird", 0, 300, 90, 360), Box("bird", 120, 340, 210, 400)]
    for number, one in enumerate(boxes):
        pixels = np.full((1080, 1920, 3), 200, np.uint8)
        pixels[one.y0 : one.y1, one.x0 : one.x1] = 40
        cv2.imwrite(str(path := tmp_path / f"{number}.jpg"), pixels)
        frames.append(Image(str(number), str(path), 1920, 1080))
    for source, target in ((0, 1), (1, 0)):
        [(found, score)] = tracking.find_again([boxes[source]], frames[source], frames[target])
        assert iou(found, boxes[target]) > 0.75 and score > 0.6


def test_a_tools_order_has_the_carried_boxes(folder):
    with LiveCampaign.open(folder, learn=False) as live:
        page = Page(live)
        page.answer(4)
        live.questions.leave("Ada")
    campaign = Campaign.open(folder)
    campaign.set(settings={"BAOD.STRATEGY.COVER_FIRST": False})
    for suggest in (True, False):
        questions = campaign.propose("1h", suggest=suggest).questions
        [suggested] = (one.suggested for one in questions if one.image == page.keys[5])
        assert fit(suggested, objects_in(5) * suggest) and all(one.by_model for one in suggested)
