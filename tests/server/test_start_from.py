import shutil
import time
from pathlib import Path

import pytest
import torch

from annotators import true_boxes
from baod_d2 import Campaign, Detector, InputError
from baod_d2.budget import Box
from baod_d2.budget.questions import Suggestions
from baod_d2.campaign.start_from.boxes_file import BoxesFile
from baod_d2.campaign.start_from.handover import Contest, overtaken
from baod_d2.campaign.start_from.source import Source
from baod_d2.campaign.store import Store
from baod_d2.cli import main
from baod_d2.jobs import run_here
from serving import Annotator, box, plain, served

CLASSES = "circle,square,triangle"
# Their model has other names, finds no triangles, and has a class that the campaign lacks.
THEIR_NAMES = {"circle": "Disc", "square": "SQUARE", "triangle": "tree"}


def truth(shapes, name):
    return sorted(map(tuple, true_boxes(shapes / "JPEGImages" / name)))


def shown(question):
    return plain(one for one in question["boxes"] if one["score"] >= question["threshold"])


@pytest.fixture
def predictions(shapes, tmp_path):
    """Writes a table with each true box, moved by `shift` pixels for its class, and one faint box in each image."""

    def write(**shift):
        rows = ["image,class,xmin,ymin,xmax,ymax,confidence", "elsewhere.jpg,Disc,1,1,9,9,0.9"]
        for path in sorted(shapes.glob("JPEGImages/*")):
            for name, x0, y0, x1, y1 in truth(shapes, path.name):
                rows.append(f"{path.name},{THEIR_NAMES[name]},{x0},{y0},{x1},{min(y1, y0 + shift.get(name, 99))},0.9")
            rows.append(f"{path.name},Disc,0,0,4,4,0.2")
        (tmp_path / "predicted.csv").write_text("\n".join(rows))
        return tmp_path / "predicted.csv"

    return write


def test_predictions_are_suggested_from_the_first_image_in_todays_classes(shapes, predictions, tmp_path, capsys):
    folder, options = tmp_path / "new", ["--classes", CLASSES, "--budget", "20m", "--map", "disc=circle"]
    assert main(["init", str(folder), f"--images={shapes}/JPEGImages", *options, f"--start-from={predictions()}"]) == 0
    printed = capsys.readouterr()
    assert "suggests circle, square," in printed.out
    assert "has no class for triangle" in printed.err and "elsewhere.jpg" in printed.err
    (tmp_path / "predicted.csv").unlink()
    Campaign.open(folder).set(rename="circle=round")
    with served(folder) as client:
        questions = Annotator(client).questions()
    for question in questions:
        expected = [one for one in truth(shapes, question["image"]["name"]) if one[0] != "triangle"]
        assert shown(question) == sorted((name.replace("circle", "round"), *rest) for name, *rest in expected)
        assert box("round", 0, 0, 4, 4).items() | {("score", 0.2)} <= question["boxes"][-1].items()
    assert any(map(shown, questions))

    Campaign.open(folder).set(start_from="none")
    with served(folder) as client:
        assert not any(question["boxes"] for question in Annotator(client, "Bo").questions())


def test_a_class_is_handed_over_once_baods_model_does_better(shapes, predictions, tmp_path):
    class OwnModel:
        """Finds circles and triangles, and misses the squares."""

        def suggest(self, image):
            boxes = (Box(*one, by_model=True) for one in map(tuple, true_boxes(shapes / image.path)))
            return Suggestions("own", {one: 0.7 for one in boxes if one.name != "square"}, 0.6)

    options = {"start_from": predictions(circle=3), "class_map": {"disc": "circle"}}
    options["settings"] = {"BAOD.CAMPAIGN.EVALUATION_SHARE": 0}
    campaign = Campaign.create(tmp_path / "new", shapes / "JPEGImages", CLASSES, "1h", **options)
    circles, right = 0, []
    with served(campaign.folder, suggesters=[OwnModel()]) as client:
        ada = Annotator(client)
        for _ in range(48):
            question = ada.questions()[0]
            objects = truth(shapes, question["image"]["name"])
            if question["boxes"]:
                suggested = shown(question)
                assert [one for one in suggested if one[0] != "circle"] == [
                    one for one in objects if one[0] != "circle"
                ]
                if count := sum(one[0] == "circle" for one in objects):
                    right.append((circles, suggested == objects))
                    circles += count
            ada.answer(question, boxes=[box(*one) for one in objects])
    # The page holds a few questions ahead, which were made before the handover.
    assert {is_right for seen, is_right in right if seen < 10} == {False}
    assert {is_right for seen, is_right in right if seen >= 15} == {True}


def test_only_recent_objects_and_enough_of_them_decide():
    lately_better = [Contest("a", 5, 1)] * 10 + [Contest("a", 5, -5)] * 40
    assert overtaken([*lately_better, Contest("few", 9, 9), Contest("tied", 30, 0)]) == {"a"}


def test_a_model_runs_ahead_of_the_page_and_its_loss_is_told(folder, finished_run, shapes, tmp_path):
    source = tmp_path / "theirs"
    source.mkdir()
    stored = torch.load(finished_run / "model_final.pth")
    torch.save(
        stored | {"baod": stored["baod"] | {"thresholds": dict.fromkeys(CLASSES.split(","), 0.06)}},
        source / "model_final.pth",
    )
    shutil.copy(finished_run / "config.yaml", source)
    detector = Detector.load(source)
    Campaign.open(folder).set(start_from=source)

    def wait_until(is_done):
        end = time.monotonic() + 300
        while not is_done():
            assert time.monotonic() < end
            time.sleep(0.1)

    with served(folder) as client:
        ada, store = Annotator(client), client.live.store
        with store.reading() as state:
            # More than `set` prepares.
            first, file = state.images.pool[:12], BoxesFile(folder, Source.of(store).id)
        wait_until(lambda: len(file.pairs(first)) == len(first))
        for _ in first:
            question = ada.questions()[0]
            found = detector.predict(shapes / "JPEGImages" / question["image"]["name"]).above(detector.thresholds)
            assert question["threshold"] == 0.06 and question["boxes"][0]["name"] == found.classes[0]
            assert question["boxes"][0]["score"] == pytest.approx(found.scores[0], abs=2e-3)
            ada.answer(question, boxes=[])
    shutil.rmtree(source)
    with served(folder, run=run_here) as client:
        ada = Annotator(client)
        for _ in range(12):
            assert ada.answer(ada.questions()[0], boxes=[])["outcome"] == "saved"
        wait_until(lambda: any("theirs: is gone" in warning for warning in ada.state()["warnings"]))


def test_a_tools_first_order_has_the_suggestions_but_not_on_the_evaluation_set(shapes, predictions, tmp_path):
    options = {"start_from": predictions(), "settings": {"BAOD.STRATEGY.COVER_FIRST": False}}
    options["settings"] |= {"BAOD.CAMPAIGN.EVALUATION_SHARE": 0.15}
    campaign = Campaign.create(tmp_path / "new", shapes / "JPEGImages", CLASSES, "20m", **options)
    campaign.next("8m", to="voc")
    with Store.open(campaign.folder) as store:
        questions, evaluation = store.ledger.open_questions(), store.state.evaluation
        names = {question.image: Path(store.ledger.image(question.image).path).name for question in questions}
    assert evaluation & names.keys() and any(question.suggested for question in questions)
    for question in questions:
        squares = [one for one in truth(shapes, names[question.image]) if one[0] == "square"]
        suggested = sorted((one.name, *one.corners) for one in question.suggested)
        assert suggested == ([] if question.image in evaluation else squares)
    assert not any(question.suggested for question in campaign.propose("2m", suggest=False).questions)


def test_what_cannot_suggest_is_refused_and_changes_nothing(folder, shapes, predictions, tmp_path):
    (tmp_path / "other.csv").write_text("image,class,xmin,ymin,xmax,ymax,score\ntest_0000.jpg,dog,1,1,9,9,0.9")
    (tmp_path / "far.csv").write_text("image,class,xmin,ymin,xmax,ymax,score\nfar.jpg,circle,1,1,9,9,0.9")
    cases = [
        ({"start_from": tmp_path / "absent.pth"}, "does not exist"),
        ({"start_from": folder}, "has no trained model"),
        ({"start_from": tmp_path / "other.csv"}, r"none of its classes \(dog\).*--map"),
        ({"start_from": tmp_path / "far.csv"}, "has no image 'far.jpg'"),
        ({"start_from": predictions(), "class_map": "disc=oval"}, "'oval' is no class"),
        ({"settings": {"MODEL.WEIGHTS": tmp_path / "absent.pth"}}, "cannot be loaded"),
    ]
    for options, cause in cases:
        with pytest.raises(InputError, match=cause):
            Campaign.create(tmp_path / "new", shapes / "JPEGImages", CLASSES, "20m", **options)
        assert not list(tmp_path.glob("new/*.sqlite"))
        with pytest.raises(InputError, match=cause):
            Campaign.open(folder).set(budget="3h", **options)
    with pytest.raises(InputError, match="Give both"):
        Campaign.open(folder).set(class_map="disc=circle")
    with Store.open(folder) as store:
        assert (store.ledger.setting("budget"), store.ledger.setting("start_from")) == (1200, None)


def test_weights_are_refused_when_the_model_stops_fitting_them(finished_run, small_settings, shapes, tmp_path):
    settings = {key: value for key, value in small_settings.items() if not key.startswith("DATASETS")}
    options = {"settings": settings | {"MODEL.WEIGHTS": finished_run / "model_final.pth"}}
    with pytest.raises(InputError, match="fits this model only in part"):
        Campaign.create(tmp_path / "new", shapes / "JPEGImages", CLASSES, "20m", **options)
    options["config_file"] = "paper/opt_us.yaml"
    campaign = Campaign.create(tmp_path / "new", shapes / "JPEGImages", CLASSES, "20m", **options)
    with pytest.raises(InputError, match="fits this model only in part"):
        campaign.set(settings={"BAOD.FEATURES.CHANNELS": 8})
