"""From a bare folder to the three downloads, which other programs then read. `make test-tools` runs that."""

import json
import os
import re
import shutil
import zipfile

import numpy as np
import onnxruntime
import PIL.Image
import pytest
from playwright.sync_api import expect

from baod_d2 import Campaign, Detector
from baod_d2.formats.dataset import read_dataset
from browser import Person
from helpers import read_csv, write_image
from serving import annotate

CLASSES = ["circle", "square", "triangle"]
WORK = 600_000


def saved(person, act, folder):
    """Returns the file that `act` leads to or, of a zip, the folder that it is unpacked into."""
    with person.page.expect_download(timeout=WORK) as download:
        act()
    path = folder / download.value.suggested_filename
    download.value.save_as(path)
    if path.suffix != ".zip":
        return path
    with zipfile.ZipFile(path) as archive:
        archive.extractall(path.with_suffix(""))
    return path.with_suffix("")


def test_a_start_that_fails_before_it_was_seen_to_begin_says_why(visit, tmp_path):
    with annotate(write_image(tmp_path / "photos/a.jpg").parent) as (_, address):
        person = visit(address)
        person.sees("1 image in photos")
        failure = {"error": "photos: holds no images"}
        person.page.route("**/api/start", lambda route: route.fulfill(json=route.fetch().json() | failure))
        person.sees("holds no images")
        person.page.unroute_all(behavior="wait")


@pytest.mark.skipif(not os.environ.get("BAOD_CONSUMERS"), reason="run `make test-tools`")
def test_from_a_bare_folder_to_labels_counts_and_a_model(
    visit, assert_accessible, ultralytics, shapes, small_settings, tmp_path
):
    photos, out, truth = tmp_path / "photos", tmp_path / "downloads", read_dataset(shapes).labels
    photos.mkdir()
    names = sorted(os.path.basename(shutil.copy(path, photos)) for path in shapes.glob("JPEGImages/test_*"))
    (photos / "torn.jpg").write_bytes(b"no image")
    with annotate(f"{photos}/") as (_, address):
        person = visit(address)
        page, other_tab = person.page, Person(person.page.context, address)
        person.sees("9 images in photos")
        page.keyboard.type("square, circle\ntriangle")
        person.sees("3 classes")
        person.press("Tab")
        page.keyboard.type("10")
        person.press("Enter")
        person.sees("Is that 10m or 10h?")
        assert_accessible(person)
        page.keyboard.type("m")
        person.press("Tab", "ArrowUp", "Enter")
        person.sees("torn.jpg: ")
        person.press("Tab", "Enter")
        for one in person, other_tab:
            one.sees("10 min left")
        other_tab.page.close()
        page.reload()

        # The only step outside the page. It swaps in a tiny encoder, since the way is tested here, and not the model.
        tiny = {key: value for key, value in small_settings.items() if not key.startswith(("DATASETS", "BAOD.COST"))}
        campaign = Campaign.open(tmp_path / "photos-baod")
        campaign.set(settings=tiny | {"BAOD.CAMPAIGN.SUGGESTION_THRESH": 0.05})
        assert campaign.status().goal == "labels"
        drawn, question = {}, None
        for _ in range(3):
            question = person.question(after=question)
            drawn[question["image"]["name"]] = truth[question["image"]["key"]].boxes
            person.answer(question, drawn[question["image"]["name"]], CLASSES)
        person.saved()

        def ask_and_reload():
            person.button("Download all labels").click()
            expect(page.get_by_role("progressbar")).to_be_visible()
            page.reload()
            expect(page.get_by_role("progressbar")).to_be_visible()
            assert_accessible(person)

        person.go_to("Download")
        expect(page.get_by_role("radio", name="A new model")).to_be_checked()
        labels = saved(person, ask_and_reload, out)
        expect(page.get_by_role("radio", name=re.compile("Model 1.*learnt from all labels"))).to_be_checked()
        counts = saved(person, lambda: person.button("Download the counts").press("Enter"), out)
        person.sees("3 by people, 5 by the model")
        model = saved(person, person.button("Small ONNX").click, out)
        person.sees("times as fast")
        assert_accessible(person)
    assert sorted(os.listdir(photos)) == [*names, "torn.jpg"]

    from ultralytics.data.dataset import YOLODataset
    from ultralytics.data.utils import check_det_dataset

    data = check_det_dataset(str(labels / "data.yaml"), autodownload=False)
    read = YOLODataset(data["train"], data=data, augment=False).labels
    objects = {os.path.basename(one["im_file"]): [data["names"][int(n)] for n in one["cls"][:, 0]] for one in read}
    assert sorted(objects) == names and any(objects[name] for name in objects.keys() - drawn)
    assert all(sorted(objects[name]) == sorted(box.name for box in boxes) for name, boxes in drawn.items())

    assert read_csv(counts) == [
        {"image": name, "counted_by": "people" if name in drawn else "model"}
        | {one: str(objects[name].count(one)) for one in CLASSES}
        for name in names
    ]

    session = onnxruntime.InferenceSession(model / "model.onnx")
    boxes, scores, _ = session.run(None, {"image": np.asarray(PIL.Image.open(photos / names[0]))})
    expected = Detector.load(campaign.folder).predict(photos / names[0])
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == CLASSES
    assert scores[0] == pytest.approx(expected.scores[0], rel=0.1)
    assert np.abs(boxes - expected.boxes[0]).max(axis=1).min() < 3

    paths = re.compile(b"|".join(re.escape(os.fsencode(one)) for one in (tmp_path.parent, "baod_d2/", "site-packages")))
    # Ultralytics has left a cache, with paths of its own.
    files = (path for path in out.rglob("*") if path.is_file() and path.suffix != ".cache")
    assert not [path for path in files if paths.search(path.read_bytes())]
