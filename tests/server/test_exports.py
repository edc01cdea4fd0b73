"""The downloads that are made as jobs, and what is said of their models. tests/page/test_from_photos.py has ONNX."""

import codecs
import csv
import io
import threading
import time
import zipfile
from collections import Counter
from xml.etree import ElementTree

import pytest

from baod_d2 import Campaign, Detector
from baod_d2.annotators.page.export_jobs import without_paths
from baod_d2.campaign.learner import _about_starting
from baod_d2.jobs import run_here
from serving import Annotator, box, checked, served

TWO_CIRCLES = [box("circle", 10, 10, 40, 40), box("circle", 50, 50, 90, 90)]


def finished(client, kind):
    while True:
        [export] = (one for one in checked(client.get("/api/exports"))["exports"] if one["kind"] == kind)
        if export["phase"] in ("ready", "failed"):
            return export
        time.sleep(0.05)


def made(client, kind, **options):
    checked(client.post("/api/exports", json={"kind": kind, **options}), 202)
    return finished(client, kind)


def content_of(client, export):
    assert export["phase"] == "ready", export["message"]
    return client.get(f"/api/exports/{export['id']}").content


def unzipped(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_each_download_says_which_model_made_it_and_how_old_that_is(shapes, small_settings, tmp_path):
    settings = {key: value for key, value in small_settings.items() if not key.startswith(("DATASETS", "BAOD.COST"))}
    settings |= {"BAOD.CAMPAIGN.SUGGESTION_THRESH": 0.05, "BAOD.FINAL.LENGTH": 1.0, "SOLVER.MAX_ITER": 4}
    pool, folder = shapes / "ImageSets/Main/test.txt", tmp_path / "campaign"
    Campaign.create(folder, pool, "circle,image", "40m", settings=settings)
    with served(folder, run=run_here) as client:
        ada = Annotator(client)

        def models():
            return [(one["name"], one["is_current"], one["unseen_labels"]) for one in ada.state()["models"]]

        checked(client.post("/api/exports", json={"kind": "counts"}), 409)
        boxed = ada.questions()[0]
        ada.answer(boxed, boxes=TWO_CIRCLES)
        checked(client.post("/api/exports", json={"kind": "counts", "model": "final"}), 404)
        counts = made(client, "counts")
        assert (counts["model"], models()) == ("Model 1", [("Model 1", True, 0)])
        assert "cannot label image" in counts["warnings"][0]
        table = content_of(client, counts)
        assert table.startswith(codecs.BOM_UTF8)
        rows = {row.pop("image"): row for row in csv.DictReader(io.StringIO(table.decode("utf-8-sig")))}
        assert rows[boxed["image"]["name"]] == {"circle": "2", "image (count)": "0", "counted_by": "people"}
        assert Counter((row["counted_by"], row["image (count)"]) for row in rows.values())["model", ""] == 7
        files = unzipped(content_of(client, made(client, "all_labels", format="voc", images=False)))
        labels = [ElementTree.fromstring(text) for name, text in files.items() if name.endswith(".xml")]
        in_labels = {one.findtext("filename"): len(one.findall("object")) for one in labels}
        assert in_labels == {name: int(row["circle"]) for name, row in rows.items()} and sum(in_labels.values()) > 2

        Campaign(folder, run_here).train(final=True)
        assert models() == [("The final fit", True, 0)]
        ada.answer(ada.questions()[0], boxes=TWO_CIRCLES)
        assert models() == [("The final fit", False, 1)] and not finished(client, "counts")["is_current"]
        older, weights = made(client, "weights", model="final"), made(client, "weights")
        assert (older["model"], older["model_was_older"], weights["model_was_older"]) == ("The final fit", True, False)
        assert (weights["model"], models()) == ("Model 2", [("Model 2", True, 0), ("The final fit", False, 1)])
        (tmp_path / "model.pth").write_bytes(content_of(client, weights))
        files |= unzipped((tmp_path / "model.pth").read_bytes())
        photo = shapes / "JPEGImages/test_0000.jpg"
        own, downloaded = (Detector.load(path) for path in (folder / "model_latest.pth", tmp_path / "model.pth"))
        assert downloaded.predict(photo).boxes == pytest.approx(own.predict(photo).boxes, abs=0.01)

        checked(client.post("/api/classes", json={"name": "star"}))
        assert all(one["other_classes"] for one in ada.state()["models"])
        people = made(client, "labels", format="yolo")
        assert "(star)" in people["warnings"][0] and "background" in people["warnings"][0]
        files |= unzipped(content_of(client, people))
        assert not checked(client.get("/api/exports"))["final_fit_was_replaced"]
        files |= unzipped(content_of(client, made(client, "all_labels", format="coco")))
        assert checked(client.get("/api/exports"))["final_fit_was_replaced"]
    assert not list(folder.glob("live/.downloads"))
    # A model needs the folder of an encoder that is not on Hugging Face.
    encoder, root = str(settings["BAOD.FEATURES.MODEL"]).encode(), str(tmp_path.parent).encode()
    assert not [name for name, content in files.items() if root in content.replace(encoder, b"")]


def test_a_long_job_holds_up_nothing_and_its_failure_names_no_path(folder, finished_run, tmp_path):
    for name in ("model_final.pth", "config.yaml"):
        (folder / name).write_bytes((finished_run / name).read_bytes())
    has_begun, may_end = threading.Event(), threading.Event()

    def run(job):
        has_begun.set()
        may_end.wait()
        raise OSError(28, "No space left on device", str(folder / "live" / "a.zip"))

    with served(folder, run=run) as client:
        try:
            ada = Annotator(client)
            ada.answer(ada.questions()[0], boxes=TWO_CIRCLES)
            request = {"kind": "onnx", "model": "round"}
            [running] = checked(client.post("/api/exports", json=request), 202)["exports"]
            assert has_begun.wait(60)
            checked(client.post("/api/exports", json=request), 409)
            checked(client.get(f"/api/exports/{running['id']}"), 409)
            queued = checked(client.post("/api/exports", json=request | {"kind": "counts"}), 202)["exports"][1]
            assert queued["phase"] == "waiting"
            checked(client.delete(f"/api/exports/{queued['id']}"), 204)
            checked(client.get(f"/api/exports/{queued['id']}"), 404)
            assert ada.answer(ada.questions()[0], boxes=[])["outcome"] == "saved"
            assert made(client, "labels")["message"] == "2 images with 2 boxes."
        finally:
            may_end.set()
        assert finished(client, "onnx")["message"] == "[Errno 28] No space left on device: 'live/a.zip'"


def test_messages_lose_their_folders_and_keep_the_rest():
    message = "2 are missing (/my photos/day 1/a.jpg, /tmp/x/b.jpg); /my photos has cat/dog and 1 / 2"
    assert (
        without_paths(message, ["/my photos", "/"])
        == "2 are missing (day 1/a.jpg, b.jpg); my photos has cat/dog and 1 / 2"
    )


def test_the_start_says_whether_the_encoder_is_downloaded(small_encoder):
    def about(encoder):
        return _about_starting({"BAOD.FEATURES.MODEL": str(encoder), "BAOD.CACHE.ENABLED": True})

    assert about("someone/never-fetched@v1").startswith("Downloading someone/never-fetched,")
    assert about(small_encoder).startswith("Loading")
