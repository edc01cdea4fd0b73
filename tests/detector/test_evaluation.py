import json

import numpy as np
import PIL.Image
import pytest
from sklearn.metrics import f1_score

from baod_d2 import InputError
from baod_d2.cli import main
from baod_d2.detector.confusion import confusion_as_text
from baod_d2.detector.evaluation import evaluate_detector
from baod_d2.detector.network import Network
from baod_d2.engine.thresholds import choose_threshold
from helpers import detections, read_csv, voc_object, write_image, write_xml


def test_the_scores_are_those_of_the_run(detector, finished_run, shapes, tmp_path, capsys):
    command = ["evaluate", str(finished_run), str(shapes / "ImageSets/Main/test.txt")]
    assert main([*command, "--json", "--out", str(tmp_path / "worst")]) == 0
    last, listed = read_csv(finished_run / "rounds.csv")[-1], json.loads(capsys.readouterr().out)
    assert (listed["map"], listed["coco_ap"]) == (float(last["map"]), float(last["coco_ap"]))
    assert list(listed["classes"]) == detector.classes
    assert (tmp_path / "worst" / listed["worst"][0]["picture"]).exists()
    assert main(command) == 0 and "8 images: mAP" in capsys.readouterr().out


def test_the_threshold_has_the_best_f1():
    rng = np.random.default_rng(0)
    scores = rng.random(60).astype(np.float32)
    hits, never_found = rng.random(60) < scores, 30

    def f1(threshold):
        return f1_score([*hits, *[True] * never_found], [*(scores >= threshold), *[False] * never_found])

    chosen = choose_threshold(scores, hits, int(hits.sum()) + never_found, 0.5)
    assert f1(chosen["threshold"]) == pytest.approx(max(map(f1, scores)), abs=2e-3)
    assert 2 / (100 / chosen["precision"] + 100 / chosen["recall"]) == pytest.approx(f1(chosen["threshold"]), abs=1e-4)


def test_errors_are_counted_and_drawn(detector, tmp_path, monkeypatch):
    objects = [voc_object("Circle", (1, 1, 20, 20)), voc_object("Circle", (31, 1, 60, 40)), voc_object("dog")]
    objects.append(voc_object("Circle", (1, 31, 10, 40), "<difficult>1</difficult>"))
    write_xml(tmp_path / "data/a.xml", *objects)
    for name in ("a", "unlabelled"):
        write_image(tmp_path / f"data/{name}.png")
    # A hit, its duplicate, one on the difficult object, one of a class that nobody looked for, and a faint hit.
    rows = [(0, 0, 20, 20, 0.9, 0), (0, 0, 20, 19, 0.8, 0), (0, 30, 10, 40, 0.7, 0), (5, 5, 9, 9, 0.6, 1)]
    monkeypatch.setattr(Network, "detect", lambda *_: [(0, detections(*rows, (30, 0, 60, 40, 0.1, 0)))])
    evaluation = evaluate_detector(detector, tmp_path / "data", tmp_path / "worst")
    circle, square = (evaluation.classes[name] for name in ("circle", "square"))
    assert [circle[key] for key in ("objects", "threshold_is_tuned", "precision", "recall")] == [2, False, 50, 50]
    assert square["map"] is square["precision"] is square["recall"] is None
    assert [(row["missed"], row["wrong"], row["picture"]) for row in evaluation.worst] == [(1, 1, "01-a.jpg")]
    assert PIL.Image.open(tmp_path / "worst/01-a.jpg").size == (64, 48)
    assert "1 images are not boxed" in evaluation.warnings[0] and "lacks the classes dog" in evaluation.warnings[1]


def test_precision_recall_and_confusions_are_at_the_models_thresholds(detector, tmp_path, monkeypatch):
    places = [(10 * number, 0, 10 * number + 9, 9) for number in range(6)]
    names = ("circle", "circle", "circle", "square", "triangle")
    write_xml(tmp_path / "a.xml", *map(voc_object, names, ((x0 + 1, 1, x1, 9) for x0, _, x1, _ in places)))
    write_image(tmp_path / "a.png")
    # A hit; a circle taken for a square, and then for a triangle; a faint hit; a hit; and a circle on nothing.
    found = [(0, 0.9, 0), (1, 0.8, 1), (1, 0.7, 2), (3, 0.65, 1), (5, 0.6, 0), (2, 0.3, 0)]
    monkeypatch.setattr(Network, "detect", lambda *_: [(0, detections(*((*places[at], *rest) for at, *rest in found)))])
    scores = detector.evaluate(tmp_path)
    assert scores.confusion == [[1, 1, 0, 1], [0, 1, 0, 0], [0, 0, 0, 1], [1, 0, 1, 0]]
    assert (scores.precision, scores.recall) == (40, 40)
    assert scores.counted["square"] == {"threshold": 0.5, "found": 2, "precision": 50, "recall": 100}
    assert ["circle", "1", "1", "0", "1"] in [line.split() for line in str(scores).splitlines()]
    lower = detector.evaluate(tmp_path, min_score=0.3)
    assert (lower.precision, lower.recall, lower.map) == (50, 60, scores.map)
    with pytest.raises(InputError, match="from 0 to 1"):
        detector.evaluate(tmp_path, min_score=30)


def test_of_many_classes_only_the_commonest_errors_are_printed():
    matrix = np.diag([50] * 21)
    matrix[3, 7], matrix[5, 20] = 2, 4
    lines = confusion_as_text(matrix.tolist(), [f"c{number}" for number in range(20)]).splitlines()
    assert [" ".join(line.split()) for line in lines[1:]] == ["c5 found as (nothing) 4", "c3 found as c7 2"]


def test_data_with_nothing_to_score_is_refused(detector, tmp_path):
    write_image(tmp_path / "a.png")
    with pytest.raises(InputError, match="no boxes"):
        evaluate_detector(detector, tmp_path)
    write_xml(tmp_path / "a.xml", voc_object("dog"))
    with pytest.raises(InputError, match="Its own are dog"):
        evaluate_detector(detector, tmp_path)
