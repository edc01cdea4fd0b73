import io
import os
import time

import PIL.Image
import pytest

from baod_d2 import Campaign, Detector
from baod_d2.annotators.page.campaign import LiveCampaign
from baod_d2.campaign import learner
from baod_d2.campaign.schedule import TrainedState, training_is_due
from baod_d2.formats.dataset import read_dataset
from baod_d2.jobs import run_here
from serving import Annotator, box, checked, served, true_reply

CIRCLE = box("circle", 10, 10, 40, 40)


def eventually(condition):
    deadline = time.monotonic() + 400
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return value


@pytest.fixture
def truth(shapes):
    datasets = [read_dataset(shapes / f"ImageSets/Main/{split}.txt") for split in ("train", "test")]
    return {key: label.boxes for dataset in datasets for key, label in dataset.labels.items()}


@pytest.fixture
def small_segmenter(tmp_path):
    """A real SAM 2 with a narrow backbone and random weights."""
    import transformers

    widths = [8, 16, 32, 64]
    backbone = {"hidden_size": 8, "embed_dim_per_stage": widths, "blocks_per_stage": [1, 1, 1, 1]}
    vision = {
        "backbone_config": backbone | {"model_type": "sam2_hiera_det_model"},
        "backbone_channel_list": widths[::-1],
    }
    config = transformers.Sam2Config(vision_config=vision, mask_decoder_config={"mlp_dim": 16})
    transformers.Sam2Model(config).save_pretrained(tmp_path / "segmenter")
    return {"BAOD.SEGMENTER.MODEL": tmp_path / "segmenter", "BAOD.SEGMENTER.SIDE": 256}


def test_from_a_failure_through_suggestions_to_a_downloaded_detector(
    folder, small_settings, small_segmenter, truth, shapes, tmp_path, monkeypatch
):
    monkeypatch.setattr(learner, "_NICENESS", 1)
    monkeypatch.setattr(learner, "_FIRST_RETRY_SECONDS", 0.5)
    settings = {key: value for key, value in small_settings.items() if not key.startswith(("DATASETS", "BAOD.COST"))}
    campaign, broken = Campaign.open(folder), {"BAOD.FEATURES.MODEL": tmp_path}
    # These suggestions are to be the long training's.
    own = {"BAOD.CAMPAIGN.SUGGESTION_THRESH": 0.05, "BAOD.CAMPAIGN.QUICK_LEARNER": False}
    campaign.set(settings=settings | own | broken)
    with served(folder, learn=True) as client:
        ada = Annotator(client)

        def learning():
            return ada.state()["learning"]

        def answer(question):
            assert (
                ada.answer(question, 20, **true_reply(question, truth[question["image"]["key"]]))["outcome"] == "saved"
            )

        assert str(tmp_path) in eventually(lambda: learning()["error"])
        for _ in range(15):
            answer(ada.questions()[0])
        campaign.set(settings=settings | small_segmenter)
        assert eventually(lambda: (now := learning())["round"] and now["phase"] == "idle" and now)["error"] is None
        worker = client.live.learner._worker._process
        assert os.getpriority(os.PRIO_PROCESS, worker.pid) == min(os.getpriority(os.PRIO_PROCESS, 0) + 1, 19)

        asked = []
        while {True, False} != {one["evaluation"] for one in asked if one["action"] == "box"}:
            asked.append(ada.questions()[0])
            answer(asked[-1])
        assert not any(one["boxes"] for one in asked if one["evaluation"])
        scores = [shown["score"] for one in asked for shown in one["boxes"]]
        assert scores
        assert all(0 < score < 1 for score in scores)

        doubted = checked(client.get("/api/labels"))["labels"][0]
        assert "model" in doubted["doubt"]["reason"]
        confirmed = {"annotator": "Ada", "version": doubted["version"], "boxes": doubted["boxes"]}
        assert checked(client.put(f"/api/labels/{doubted['image']['key']}", json=confirmed))["doubt"] is None

        checked(client.post("/api/training", json={}), 202)
        later = eventually(lambda: (now := learning())["phase"] in ("idle", "failed") and now)
        assert (later["round"] > 1, later["error"]) == (True, None)

        checked(client.post("/api/training", json={"final": True, "minutes": 5}), 202)
        checked(client.post("/api/training", json={"final": True}), 409)
        assert eventually(lambda: (now := learning())["phase"] != "final" and now)["is_final"]
        final = checked(client.get("/api/exports"))["models"][0]
        assert (final["kind"], final["is_current"], "its mAP is" in final["quality"]) == ("final", True, True)
        (tmp_path / "downloaded.pth").write_bytes(client.get("/api/downloads/model").content)

        exif, photo = PIL.Image.Exif(), io.BytesIO()
        exif[0x0112] = 6
        PIL.Image.open(shapes / "JPEGImages/test_0000.jpg").save(photo, "JPEG", exif=exif)
        assert checked(client.post("/api/detect", content=b"no photo"), 400)["message"].startswith("The photo is not")
        found = checked(client.post("/api/detect", content=photo.getvalue()))

        route = f"/api/images/{asked[0]['image']['key']}"
        checked(client.post(f"{route}/warm"), 202)
        checked(client.post(f"{route}/outlines", json={"x": 500, "y": 9}), 400)
        clicked = eventually(
            lambda: (
                (one := client.post(f"{route}/outlines", json={"x": 9, "y": 9})).json().get("code") != "busy" and one
            )
        )
        assert [0 <= one["x0"] < one["x1"] <= 128 for one in checked(clicked)["boxes"]] == [True] * 3
    assert worker.poll() is not None
    expected = Detector.load(tmp_path / "downloaded.pth", "cpu").predict(PIL.Image.open(photo))
    assert (found["width"], found["height"]) == (96, 128)
    assert found["boxes"]
    assert found["thresholds"] == Detector.load(folder).thresholds
    assert os.fsencode(folder) not in (tmp_path / "downloaded.pth").read_bytes()
    assert [one["x1"] for one in found["boxes"]] == pytest.approx(expected.boxes[: len(found["boxes"]), 2], abs=0.01)


def test_a_stopped_final_fit_is_no_failure_and_a_killed_training_is_one(ada, client):
    def start(**request):
        checked(client.post("/api/training", json=request), 202)
        worker = client.live.learner._worker
        return eventually(lambda: worker._process and worker._process.poll() is None and worker._process)

    ada.answer(ada.questions()[0], boxes=[CIRCLE])
    process = start(final=True)
    assert checked(client.delete("/api/training"))["learning"]["phase"] == "idle"
    assert process.poll() is not None
    process = start()
    assert ada.state()["learning"]["error"] is None
    process.kill()
    assert "killed" in eventually(lambda: ada.state()["learning"]["error"])
    assert ada.answer(ada.questions()[0], boxes=[])["outcome"] == "saved"


def test_training_is_due_as_the_labels_grow_and_when_people_pause(ada, client, clock):
    due_at, trained = [], TrainedState()
    for _ in range(30):
        ada.answer(ada.questions()[0], 1, boxes=[CIRCLE])
        with client.live.store.reading() as state:
            if training_is_due(state, trained, clock()):
                due_at.append(state.labels.to_learn_from)
                trained = TrainedState.of(state)
    assert due_at == [15, 19, 24]
    clock.passed += 600
    assert training_is_due(state, trained, clock())
    assert not training_is_due(state, TrainedState.of(state), clock())


def test_a_simulated_annotator_plays_the_page_on_a_virtual_clock(folder, small_settings, truth):
    """No thread and no worker: each step of the learner runs here, between two answers."""
    settings = {key: value for key, value in small_settings.items() if not key.startswith(("DATASETS", "BAOD.COST"))}
    campaign, now = Campaign(folder, run_here), [0.0]
    campaign.set(budget="10m", settings=settings | {"BAOD.CAMPAIGN.SUGGESTION_THRESH": 0.05})
    with LiveCampaign.open(folder, learn=False, clock=lambda: now[0], run=run_here) as live:
        asked = []
        while questions := live.questions.lease("Ada")["questions"]:
            asked.append(question := questions[0])
            now[0] += 20
            reply = {"question": question["id"], "seconds": 20, "made_at": now[0]}
            live.questions.answer("Ada", [reply | true_reply(question, truth[question["image"]["key"]])])
            if len(asked) <= 16:
                live.learner.step()
        state = live.state()
        assert (state["budget"]["spent"], state["learning"]["round"], state["learning"]["error"]) == (600, 1, None)
        with live.store.reading():
            assert 1 in {live.store.ledger.question(question["id"]).model for question in asked}
    campaign.set(budget="20m")
    order = campaign.next("3m", "voc", suggest=False, train=False)
    assert {one.action for one in order.questions} <= {"box", "upgrade", "tag"}
