"""What goes wrong around a server: classes and files change, disks differ, and work fails."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import psutil
import pytest

from baod_d2 import Campaign, InputError
from baod_d2.annotators.page import assistant_jobs, progress
from baod_d2.budget import ACTION_REGISTRY, Action, Box, Knowledge, Question, origins
from baod_d2.budget.actions import BOX
from baod_d2.campaign import learner
from baod_d2.campaign.plan import write_plan
from baod_d2.campaign.schedule import TrainedState
from baod_d2.campaign.store import Store
from baod_d2.formats.check import check
from baod_d2.report.results import round_folder, write_result
from baod_d2.terminal import Progress
from serving import Annotator, annotate, box, checked, client_for, plain, scored, served

CIRCLE, SQUARE = box("circle", 10, 10, 40, 40), box("square", 60, 20, 100, 70)


def save(client, label, boxes, status=200):
    body = {"annotator": "Ada", "version": label["version"], "boxes": boxes}
    return checked(client.put(f"/api/labels/{label['image']['key']}", json=body), status)


def test_only_a_shared_server_asks_for_names(folder):
    for token, shared in ((None, False), ("secret", True)):
        with served(folder, token) as client:
            assert checked(client.get("/api/state", headers={"Authorization": "Bearer secret"}))["shared"] is shared


def test_suggestions_keep_their_scores_when_their_class_is_renamed(ada, folder, keys):
    sure, weak = (Box("circle", x, 10, x + 30, 40, by_model=True) for x in (10, 60))
    write_plan(folder, [scored(Question(key, "correct", 40), {sure: 0.9, weak: 0.16}, 0.5) for key in keys[:9]])
    held = ada.questions()[0]
    Campaign.open(folder).set(rename="circle=disc")
    assert ada.state()["renamed"] == {"circle": "disc"}
    kept, new = ada.questions(keep=[held["id"]])[:2]
    for question in (kept, new):
        assert [(one["name"], one["score"]) for one in question["boxes"]] == [("disc", 0.9), ("disc", 0.16)]
        assert question["threshold"] == 0.5


@pytest.mark.parametrize("away_at_the_start", [False, True])
def test_work_goes_on_when_the_images_come_back(shapes, tmp_path, away_at_the_start):
    photos = shutil.copytree(shapes / "JPEGImages", tmp_path / "photos")
    Campaign.create(tmp_path / "campaign", photos, "circle", "20m")
    if away_at_the_start:
        photos.rename(tmp_path / "away")
    with served(tmp_path / "campaign") as client:
        ada = Annotator(client)
        if not away_at_the_start:
            assert not ada.state()["warnings"]
            photos.rename(tmp_path / "away")
        assert (ada.questions(), ada.lease()["empty"]) == ([], "missing")
        assert "48 images are missing" in ada.state()["warnings"][0]
        (tmp_path / "away").rename(photos)
        assert ada.questions() and not ada.state()["warnings"]


def test_a_photo_that_is_replaced_and_added_again_is_asked_as_the_new_one(shapes, tmp_path):
    first, second = sorted(shapes.glob("JPEGImages/*"))[:2]
    photo = shutil.copy(first, tmp_path / "photo.jpg")
    campaign = Campaign.create(tmp_path / "campaign", photo, "circle", "20m")
    with served(campaign.folder) as client:
        [old] = Annotator(client).questions()
        shutil.copy(second, photo)
        campaign.add(photo)
        [new] = Annotator(client).questions()
    assert new["image"]["key"] != old["image"]["key"]


def test_close_boxes_stay_two_and_a_sliver_is_refused(ada, client, folder, tmp_path):
    first, second = ada.questions()[:2]
    close = [CIRCLE, box("circle", 10.4, 10, 40.4, 40)]
    ada.answer(first, boxes=close)
    for boxes in (close, close[::-1], [CIRCLE, CIRCLE | {"x0": 10.2}]):
        assert plain(save(client, ada.label(first), boxes)["boxes"]) == plain(close)
    sliver = box("circle", 5, 5, 5 + 1e-9, 30)
    assert "0.1 pixels" in save(client, ada.label(first), [sliver], 400)["message"]
    assert ada.answer(second, boxes=[sliver])["outcome"] == "refused"
    assert ada.answer(second, boxes=[box("circle", 5.2, 5, 5.31, 30)])["outcome"] == "saved"
    for kind in ("coco", "voc", "yolo"):
        summary = check(str(Campaign.open(folder).export(kind, tmp_path / kind)))
        assert not summary["errors"] and "no area" not in json.dumps(summary), kind


def test_a_late_answer_frees_what_a_tool_had_reserved_and_cancel_spares_the_page(ada, client, folder):
    campaign, late = Campaign.open(folder), ada.questions()[0]
    checked(client.post("/api/leave", json={"annotator": "Ada"}), 204)
    campaign.place([Question(late["image"]["key"], "box", 30)])
    assert ada.state()["budget"]["ordered"] == 30
    ada.answer(late, 5, boxes=[CIRCLE])
    assert [ada.state()["budget"][name] for name in ("ordered", "left")] == [0, 1195]
    held = ada.questions()
    assert "Cancelled 0" in str(campaign.cancel())
    assert ada.questions() == held


def test_a_killed_servers_campaign_is_read_from_read_only_storage(folder, monkeypatch):
    with annotate(folder) as (_, address), client_for(address) as client:
        ada = Annotator(client)
        ada.answer(ada.questions()[0], 7, boxes=[CIRCLE])
    (folder / "ledger.sqlite-shm").unlink()
    before = {path: path.read_bytes() for path in folder.glob("ledger*")}
    assert before[folder / "ledger.sqlite-wal"]
    # Permissions do not bind the superuser, so the test also sees to it that no file is changed or made.
    monkeypatch.setattr(os, "access", lambda path, mode: False)
    status = Campaign.open(folder).status()
    assert (status.spent_seconds, status.boxed_images) == (7, 1)
    assert {path: path.read_bytes() for path in folder.glob("ledger*")} == before


@pytest.mark.parametrize(("disk", "journal"), [("ext4", "wal"), ("nfs4", "delete"), ("fuse.sshfs", "delete")])
def test_a_network_disk_gets_no_write_ahead_log(folder, monkeypatch, disk, journal):
    mounts = {"/": "ext4", str(folder.parent): disk, f"{folder}-other": "cifs"}
    partitions = [SimpleNamespace(mountpoint=place, fstype=kind) for place, kind in mounts.items()]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: partitions)
    with served(folder) as client:
        assert Annotator(client).questions()
        with closing(sqlite3.connect(folder / "ledger.sqlite")) as database:
            assert database.execute("PRAGMA journal_mode").fetchone() == (journal,)


def test_leases_still_end_after_an_unforeseen_error(ada, bo, client, clock, monkeypatch):
    abandoned = ada.questions()[0]
    clock.passed += 600
    with monkeypatch.context() as patch:
        patch.setattr(client.live.questions.leases, "_top_up", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            client.live.questions.lease("Bo")
    assert ada.state()["annotators"] == []
    assert bo.questions()[0]["image"] == abandoned["image"]


def test_one_bad_image_leaves_the_segmenter_on(ada, client, keys, monkeypatch):
    def segment(image, *_):
        if image.key == keys[0]:
            raise InputError("It is cut short.")
        return []

    monkeypatch.setattr(assistant_jobs, "outlines", segment)
    monkeypatch.setattr(client.live.assistant._worker, "run", lambda job: job.work())
    for key, status in zip(keys, (400, 200), strict=False):
        checked(client.post(f"/api/images/{key}/outlines", json={"x": 9, "y": 9}), status)
    assert ada.state()["one_click"]


def test_an_error_while_idle_passes(folder, clock, monkeypatch):
    with served(folder, clock=clock, run=lambda job: None) as client:
        ada = Annotator(client)
        with monkeypatch.context() as patch:
            patch.setattr(learner, "training_is_due", lambda *_: 1 / 0)
            client.live.learner.step()
        assert ada.state()["learning"]["phase"] == "failed"
        clock.passed += 60
        while client.live.learner.step():
            pass
        assert [ada.state()["learning"][name] for name in ("phase", "error")] == ["idle", None]


def test_a_model_that_another_command_has_trained_ends_the_failure_and_plans(folder, clock):
    jobs = []

    def run(job):
        jobs.append(job.work.func.__name__)
        if jobs[-1] == "train_promptly":
            raise InputError("Another BAOD command is training here.")
        return True

    with served(folder, clock=clock, run=run) as client:
        ada = Annotator(client)
        ada.answer(ada.questions()[0], boxes=[CIRCLE])
        clock.passed += 600
        client.live.learner.step()
        assert ada.state()["learning"]["phase"] == "failed"
        with Store.open(folder) as store:
            TrainedState.of(store.state).write(folder)
        clock.passed += 60
        client.live.learner.step()
        assert (jobs, ada.state()["learning"]["error"]) == (["train_promptly", "plan"], None)


def test_the_page_is_told_what_a_training_does_and_how_long_is_left(folder, clock):
    told = []

    def run(job):
        client.live.learner._worker.progress = Progress("Caching features", 0.25, 90)
        told.append(ada.state()["learning"])

    with served(folder, clock=clock, run=run) as client:
        ada = Annotator(client)
        ada.answer(ada.questions()[0], boxes=[CIRCLE])
        clock.passed += 600
        client.live.learner.step()
    assert [told[0][name] for name in ("phase", "progress", "seconds_left")] == ["training", 0.25, 90]
    assert told[0]["message"].startswith("Looking closely at the images")


def test_an_own_action_is_asked_or_refused_by_name(ada, folder, keys, monkeypatch):
    monkeypatch.setattr(ACTION_REGISTRY, "_actions", dict(ACTION_REGISTRY._actions))
    for name, task in (("outline", "box"), ("count", None)):
        ACTION_REGISTRY.register(Action(name, "", lambda *_: True, BOX.price, BOX.adds, task=task))
    write_plan(
        folder, [Question(key, action, 5) for key, action in zip(keys, ("count", "gone", "outline"), strict=False)]
    )
    question = ada.questions()[0]
    assert (question["action"], question["image"]["key"]) == ("box", keys[2])
    ada.answer(question, boxes=[CIRCLE])
    assert keys[2] not in [one["image"]["key"] for one in ada.questions()]
    assert [one["name"] for one in checked(ada.client.get("/api/progress"))["actions"]] == ["outline"]
    assert [warning.split("'")[1] for warning in ada.state()["warnings"]] == ["count", "gone"]


def test_a_label_that_is_saved_unchanged_is_never_doubted_again(ada, client, folder):
    question = ada.questions()[0]
    ada.answer(question, boxes=[CIRCLE])

    def train(number):
        doubt = {"key": question["image"]["key"], "reason": "the model sees square", "box": list(SQUARE.values())}
        write_result(round_folder(folder, number), {"round": number, "doubts": [doubt]})
        with Store.open(folder) as store:
            TrainedState.of(store.state).write(folder)
        return ada.label(question)

    assert save(client, doubted := train(1), [CIRCLE])["doubt"] is None and doubted["doubt"]
    assert train(2)["doubt"] is None
    save(client, ada.label(question), [CIRCLE | {"x0": 20}])
    assert train(3)["doubt"]
    shutil.rmtree(folder / "rounds")


def test_every_view_has_the_same_counts_after_a_class_is_added(ada, client, folder, keys):
    write_plan(folder, [Question(keys[0], "tag", 2)])
    tag, first, second = ada.questions()[:3]
    ada.answer(tag, tags=["circle"])
    for question in (first, second):
        ada.answer(question, boxes=[CIRCLE])
    checked(client.post("/api/classes", json={"name": "star"}))
    save(client, ada.label(first), [CIRCLE, SQUARE])
    stages = {"boxed": 1, "lacking_classes": 1, "partly_boxed": 0, "tagged": 1}
    assert ada.state()["counts"] == stages | {"labelled": 3, "evaluation": 0, "boxes": 3}
    labels = checked(client.get("/api/labels"))
    assert (labels["total"], [one["stage"] for one in labels["labels"]]) == (3, ["boxed", "lacking_classes", "tagged"])
    assert labels["labels"][1]["lacking"] == ["star"]
    assert sum(one["boxes"] for one in checked(client.get("/api/progress"))["classes"]) == 3


def test_budgets_and_names_as_people_type_them(ada, client):
    def set_budget(total, status=200, **more):
        return checked(client.put("/api/budget", json={"total": total, **more}), status)

    assert set_budget("2h30")["budget"]["total"] == 150 * 60
    assert "1h30m, or 130m?" in set_budget("1 30m", 400)["message"]
    assert "--" not in set_budget("90", 400)["message"]
    ada.answer(ada.questions()[0], 100, boxes=[CIRCLE])
    assert "100 s are spent" in set_budget("1m", 409, ask_if_spent=True)["message"]
    assert (ada.state()["budget"]["total"], set_budget("1m")["budget"]["total"]) == (150 * 60, 60)
    persian = "\u0639\u0644\u06cc\u200c\u0631\u0636\u0627"
    assert (
        Annotator(client, persian).lease()
        and persian in checked(client.post("/api/classes", json={"name": persian}))["classes"]
    )
    for name in ("a\nb", "\u200c", "a\u202eb"):
        assert checked(client.post("/api/questions", json={"annotator": name}), 422)["message"].startswith("A name")


def test_a_proxy_may_leave_the_port_out_of_the_host(folder):
    with served(folder, token="secret") as client:
        cases = {"https://birds.example:8443": 200, "https://other.example:8443": 403, "null": 403}
        for origin, status in cases.items():
            headers = {"Host": "birds.example", "Origin": origin, "Authorization": "Bearer secret"}
            checked(client.post("/api/questions", json={"annotator": "Ada"}, headers=headers), status)


def test_crowded_images_take_comparisons_in_proportion_to_their_boxes(ada, client, monkeypatch):
    comparisons = []
    for module, name in ((origins, "_is_unmoved"), (progress, "iou")):
        compare = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *pair, compare=compare: comparisons.append(1) or compare(*pair))
    question = ada.questions()[0]
    boxes = [box("circle", 0, top, right, top + 9) for top in range(0, 80, 2) for right in range(50, 125)]
    ada.answer(question, boxes=boxes)
    assert plain(save(client, ada.label(question), boxes)["boxes"]) == plain(boxes)
    assert len(save(client, ada.label(question), [one | {"y0": one["y0"] + 0.3} for one in boxes])["boxes"]) == 3000
    first, second = (
        Knowledge([Box(*one.values()).moved(shift, *list(one.values())[2:]) for one in boxes]) for shift in (0, 1)
    )
    assert progress.agreement("box", first, second) == 1
    assert len(comparisons) < 150 * len(boxes)


def test_timings_of_boxing_with_suggestions_count_only_the_drawn_boxes(ada, folder, keys):
    kept = {Box("circle", x, 10, x + 10, 40, by_model=True): 0.9 for x in range(0, 100, 20)}
    write_plan(folder, [scored(Question(key, "box", 30), kept) for key in keys[:30]])
    for number in range(30):
        question, drawn = ada.questions()[0], [SQUARE] * (number % 2)
        if question["boxes"]:
            ada.answer(question, 3.1 + 5 * 1.8 + 10 * len(drawn), boxes=question["boxes"] + drawn)
        else:
            ada.answer(question, 3.1, boxes=[])
    with Store.open(folder) as store:
        assert (store.costs.each_box, store.costs.verdict) == pytest.approx((10, 1.8), rel=0.05)
