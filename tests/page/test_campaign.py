"""From `baod init` to a downloaded detector in the browser, on real blood smears and the real DINOv2."""

import json
import re
import shutil
import zipfile

from playwright.sync_api import expect

from baod_d2.formats.dataset import read_dataset
from helpers import run_python, shared, words
from serving import annotate

TRAINING = 900_000
# A short training, which leaves room for the other tests. Chance gives an mAP of 0.
SETTINGS = {
    "BAOD.TRAIN.MIN_ITERATIONS": 80,
    "BAOD.TRAIN.ITERATIONS": 80,
    "BAOD.FINAL.LENGTH": 1.5,
    "BAOD.FEATURES.WINDOWS": 2,
    "BAOD.FEATURES.SECOND_LOOK": 3,
    # The scripted person does not see suggestions that arrive while it draws.
    "BAOD.CAMPAIGN.QUICK_LEARNER": False,
}
LEAST_MAP = 55


def first_images(split, count, folder):
    root = shared("data/BCCD")
    for name in (root / f"ImageSets/Main/{split}.txt").read_text().split()[:count]:
        for file in f"JPEGImages/{name}.jpg", f"Annotations/{name}.xml":
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(root / file, folder / file)
    return folder


def baod(*arguments):
    result = run_python("-m", "baod_d2", *arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def download(person, button, path):
    with person.page.expect_download(timeout=TRAINING) as file:
        person.button(button).click()
    file.value.save_as(path)
    return path


def test_a_whole_campaign(visit, assert_accessible, tmp_path):
    pool, unseen = first_images("trainval", 30, tmp_path / "pool"), first_images("test", 10, tmp_path / "unseen")
    truth, folder, classes = read_dataset(pool).labels, tmp_path / "cells", ["Platelets", "RBC", "WBC"]
    settings = words(SETTINGS | {"BAOD.CACHE.DIR": tmp_path / "cache"})
    baod("init", folder, "--images", pool / "JPEGImages", "--classes", ",".join(classes), "--budget", "1h", *settings)
    with annotate(folder, learn=True) as (_, address):
        person, asked = visit(address), []
        page = person.page

        def answer_next():
            asked.append(person.question(after=asked[-1] if asked else None))
            person.answer(asked[-1], truth[asked[-1]["image"]["key"]].boxes, classes)

        for _ in range(15):
            answer_next()
        expect(page.locator("#learning")).to_have_text("Model 1", timeout=TRAINING)
        # The few questions that were leased before the model came are asked first.
        while not any(box["score"] for box in asked[-1]["boxes"]):
            answer_next()
        person.saved()

        person.go_to("Download")
        person.button("Start the final fit").click()
        expect(page.get_by_role("progressbar")).to_be_visible()
        expect(page.locator("#learning")).to_have_text(re.compile("Final fit, about .* left"), timeout=TRAINING)
        expect(page.get_by_text("The final fit is done")).to_be_visible(timeout=TRAINING)
        assert_accessible(person)
        model = download(person, "Weights for BAOD", tmp_path / "model_final.pth")
        page.get_by_label("Format").select_option("coco")
        labels = download(person, "Only people's labels", tmp_path / "labels.zip")

        person.go_to("Try")
        page.locator("input[type=file]").set_input_files(min(unseen.glob("JPEGImages/*")))
        expect(page.locator(".found", has_text="RBC")).to_be_visible(timeout=TRAINING)
        assert_accessible(person)
        page.locator("input[type=file]").set_input_files(labels)
        person.sees("labels.zip could not be tried")

    with zipfile.ZipFile(labels) as archive:
        files = [json.loads(archive.read(name)) for name in archive.namelist() if name.endswith(".json")]
    drawn = sum(len(truth[question["image"]["key"]].boxes) for question in asked[:15])
    assert sum(len(file.get("annotations", ())) for file in files) >= drawn
    assert json.loads(baod("evaluate", model, unseen, "--json"))["map"] > LEAST_MAP
