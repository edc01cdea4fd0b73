"""Precision and recall from the prediction log, with models whose mistakes are known."""

import sqlite3

import pytest

from baod_d2 import Campaign
from baod_d2.budget.questions import Suggestions
from baod_d2.campaign.models import expectation, expected_quality
from baod_d2.campaign.prediction_log import LOG_FILE, Prediction, PredictionLog
from baod_d2.campaign.store import Store
from baod_d2.cli import main
from baod_d2.errors import InputError
from baod_d2.formats.records import Box
from baod_d2.report.quality import in_words
from serving import Annotator, box, checked, served

CLASSES = ["circle", "square", "triangle"]
ANSWER = [box("circle", 10, 10, 40, 40), box("circle", 10, 50, 40, 80), box("square", 60, 10, 90, 40)]
ANSWER += [box("square", 60, 50, 90, 80)]
# Two hits, a square that is taken for a circle, and one that is too faint.
SCORES = {Box("circle", 10, 10, 40, 40, by_model=True): 0.9, Box("circle", 10, 50, 40, 80, by_model=True): 0.9}
SCORES |= {Box("circle", 60, 10, 90, 40, by_model=True): 0.8, Box("square", 60, 50, 90, 80, by_model=True): 0.3}


class Steady:
    def suggest(self, image):
        return Suggestions("steady", SCORES, 0.5)


@pytest.fixture
def campaign(shapes, tmp_path):
    return Campaign.create(tmp_path / "new", shapes / "JPEGImages", CLASSES, "20m")


def answer_some(campaign, count):
    """Returns the progress after each answer, and the keys of the images."""
    progress, keys = [], []
    with served(campaign.folder, suggesters=[Steady()]) as client:
        ada = Annotator(client)
        for _ in range(count):
            question = ada.questions()[0]
            assert not question["evaluation"]
            ada.answer(question, boxes=ANSWER)
            keys.append(question["image"]["key"])
            progress.append(checked(client.get("/api/progress")))
    return progress, keys


def test_a_new_campaign_holds_nothing_out_and_shows_figures_from_the_third_image(campaign):
    assert not any("evaluation" in line for line in campaign.created.done)
    progress, _ = answer_some(campaign, 4)
    assert [one["recall"] for one in progress] == [None, None, 50, 50]
    last, status = progress[-1], campaign.status()
    assert last["precision_interval"][0] < last["precision"] == 66.7 < last["precision_interval"][1]
    assert last["quality"]["confusion"] == {"name": "square", "taken_for": "circle", "times": 4}
    assert (last["quality"]["worst_class"], last["errors_left"]) == ("square", 2 * 44)
    names = ("precision", "recall", "precision_interval", "recall_interval", "quality")
    assert [status.as_dict()[name] for name in names] == [last[name] for name in names]
    assert "The quick learner finds about 50 in 100" in str(status)
    with Store.open(campaign.folder) as store:
        of_an_export = expectation(expected_quality(store, dict.fromkeys(CLASSES, 0.5)))
    assert "another model, the quick learner" in of_an_export and "that one finds about 50 in 100" in of_an_export
    assert "It does worst on square" in (campaign.folder / "report.html").read_text()


def test_the_figures_follow_renamed_removed_and_added_classes(campaign):
    answer_some(campaign, 4)
    campaign.set(rename={"circle": "disc"}, add_classes=["star"], remove_classes=["square"])
    status = campaign.status()
    assert (status.precision, status.recall) == (66.7, 100)
    assert {name: one["recall"] for name, one in status.quality["classes"].items()} == {
        "disc": 100,
        "triangle": None,
        "star": None,
    }


def test_the_detector_takes_over_at_its_thresholds_and_chosen_images_only_make_up_for_too_few_random_ones(campaign):
    _, keys = answer_some(campaign, 12)
    log = PredictionLog(campaign.folder)
    found, nothing = (
        Prediction.of_suggestions(Suggestions("round 1", scores, 0.2), CLASSES, 30) for scores in (SCORES, {})
    )
    log.add(dict.fromkeys(keys[:8], found) | dict.fromkeys(keys[8:], nothing), by_detector=True)
    assert campaign.status().recall == 50

    def status_once_chosen(some):
        with sqlite3.connect(log.path) as database:
            database.executemany("DELETE FROM drawn_at_random WHERE image = ?", zip(some))
        database.close()
        return campaign.status()

    status = status_once_chosen(keys[8:])
    assert (status.quality["model"], status.quality["images"], status.recall) == ("detector", 8, 75)
    assert "counted on 8 random images" in str(status)
    status = status_once_chosen(keys[:3])
    # The three newest chosen images, on which nothing was found, join five with three hits of four.
    assert (status.quality["images"], status.quality["chosen_images"], status.recall) == (8, 3, 46.9)
    assert "counted on 8 images" in str(status) and "chosen ones fill in: 3" in str(status)
    assert "8 images (3 of them chosen" in expectation(status.as_dict())
    assert status.errors_left == 1 * 36
    # Two random images are too few to count errors on: four images with one error and four with four stand in.
    assert status_once_chosen(keys[:6]).errors_left == 2.5 * 36
    status = status_once_chosen(keys)
    assert (status.quality["model"], status.quality["chosen_images"], status.recall) == ("detector", 8, 37.5)
    assert log.newest(keys[:1])[keys[0]].boxes() == pytest.approx(SCORES)


def test_the_goal_is_set_at_the_start_or_later(shapes, tmp_path):
    folder = tmp_path / "new"
    start = ["--images", str(shapes / "JPEGImages"), "--classes", ",".join(CLASSES), "--budget", "20m"]
    assert main(["init", str(folder), *start, "--goal", "labels"]) == 0
    campaign = Campaign.open(folder)
    progress, _ = answer_some(campaign, 3)
    assert (progress[-1]["goal"], progress[-1]["errors_left"]) == ("labels", 90)
    assert "45 images that nobody has finished would need about 90 corrections" in str(campaign.status())
    with pytest.raises(InputError, match="Choose from detector, labels"):
        campaign.set(goal="counts")
    assert main(["set", str(folder), "--goal", "detector"]) == 0
    assert campaign.status().goal == "detector"


@pytest.mark.parametrize(("damage", "advice"), [("text", "delete it"), ("version", "Upgrade BAOD")])
def test_a_log_that_cannot_be_read_stops_no_annotator(campaign, damage, advice):
    if damage == "text":
        (campaign.folder / LOG_FILE).write_text("not a database" * 100)
    else:
        database = sqlite3.connect(campaign.folder / LOG_FILE)
        database.execute("PRAGMA user_version = 99")
        database.close()
    progress, _ = answer_some(campaign, 3)
    assert progress[-1]["recall"] is None
    assert advice in progress[-1]["quality"]["withheld"]


def test_the_sentence_rounds_halves_up_as_the_page_does():
    figures = {"recall": 78.5, "recall_interval": [23.4, 88.0], "precision": 44.0, "precision_interval": [10.5, 65.0]}
    sentence = in_words(figures, "It")
    assert "79 in 100 (probably 23 to 88)" in sentence and "44 in 100 (probably 11 to 65)" in sentence
