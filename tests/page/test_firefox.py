"""From the first question to a downloaded detector in Firefox. The encoder is tiny: the page is what is tested."""

import shutil

import pytest

from baod_d2 import Detector
from baod_d2.formats.dataset import read_dataset
from firefox import FirefoxPerson, firefox
from serving import annotate

TRAINING = 400_000
# So that even a barely trained model suggests and finds boxes.
SETTINGS = {"BAOD.CAMPAIGN.SUGGESTION_THRESH": 0.05, "BAOD.CAMPAIGN.EVALUATION_SHARE": 0.01}
# The scripted person does not see suggestions that arrive while it draws.
SETTINGS["BAOD.CAMPAIGN.QUICK_LEARNER"] = False


@pytest.mark.skipif(not all(map(shutil.which, ["firefox", "geckodriver"])), reason="needs firefox and geckodriver")
def test_a_whole_campaign_in_firefox(make_project, shapes, small_settings, tmp_path):
    settings = {key: value for key, value in small_settings.items() if not key.startswith(("DATASETS", "BAOD.COST"))}
    project = make_project(shapes / "JPEGImages", ["circle", "square", "triangle"], "1h", **settings | SETTINGS)
    truth, model = read_dataset(shapes).labels, tmp_path / "own-model.pth"
    with annotate(project.folder, learn=True) as (_, address), firefox(tmp_path) as driver:
        person, asked = FirefoxPerson(driver, address), []

        def answer_next():
            asked.append(person.question(after=asked[-1] if asked else None))
            person.answer(asked[-1], truth[asked[-1]["image"]["key"]].boxes, project.classes)

        person.question()
        person.drag(10, 10, 40, 40)
        person.reload()
        person.sees("1 box")
        person.question()
        person.press(".", "x")
        for _ in range(15):
            answer_next()
        person.sees("Model 1", TRAINING)
        answer_next()
        person.sees("Saved")
        person.choose("Labels")
        person.find("css selector", ".card").click()
        person.sees("All labels")
        person.choose("Progress")
        person.sees("Boxing an image")
        person.choose("Download")
        person.choose("Start the final fit")
        person.sees("The final fit is done", TRAINING)
        person.choose("Weights for BAOD")
        person.wait_until(lambda: model.exists() and model.stat().st_size and not any(tmp_path.glob("*.part")))
        person.choose("Try")
        person.find("css selector", "input[type=file]").send_keys(str(shapes / "JPEGImages/test_0000.jpg"))
        person.sees("Another photo", TRAINING)
        assert person.find("id", "problems").text == ""

    assert list(Detector.load(model).classes) == project.classes
    for question in asked[:15]:
        true = truth[question["image"]["key"]].boxes
        assert project.boxes(question) == sorted((box.name, *map(round, box.corners)) for box in true)
