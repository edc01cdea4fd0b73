import json
import shutil
from collections import Counter

import cv2
import numpy as np
import pytest
from pycocotools.coco import COCO

from baod_d2 import Detector, InputError, load_config
from baod_d2.cli import main
from baod_d2.detector.predictions import write_predictions
from baod_d2.formats.dataset import scan
from baod_d2.formats.records import Problems
from baod_d2.formats.video import read_frames
from baod_d2.modeling.weights import publish
from helpers import read_csv


def frames_of(path):
    capture = cv2.VideoCapture(str(path))
    return [capture.retrieve()[1][..., ::-1] for _ in iter(capture.grab, False)]


def test_a_video_gives_the_boxes_of_its_frames(detector, shapes, tmp_path):
    writer = cv2.VideoWriter(str(tmp_path / "clip.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 10, (128, 96))
    for path in sorted(shapes.glob("JPEGImages/*"))[:19]:
        writer.write(cv2.imread(str(path)))
    writer.release()
    written = write_predictions(detector, tmp_path / "clip.avi", tmp_path / "out", draw=True, every=2)
    document = json.loads((tmp_path / "out/predictions.json").read_text())
    assert [image["frame"] for image in document["images"]] == list(range(0, 19, 2)) and not written.warnings
    counted = read_csv(tmp_path / "out/counts.csv")
    assert [(row["frame"], row["seconds"]) for row in counted[1::8]] == [("2", "0.2"), ("18", "1.8")]
    last = [row["score"] for row in document["annotations"] if row["image_id"] == 10]
    *_, frame = read_frames(str(tmp_path / "clip.avi"), Problems())
    np.testing.assert_allclose(last, detector.predict(frame.picture()).scores, atol=1e-5)
    assert last and [frame.shape for frame in frames_of(tmp_path / "out/video.mp4")] == [(96, 128, 3)] * 10

    whole = (tmp_path / "clip.avi").read_bytes()
    (tmp_path / "cut.avi").write_bytes(whole[: len(whole) // 2])
    assert "is cut off" in write_predictions(detector, tmp_path / "cut.avi", tmp_path, False, every=9).warnings[0]
    (tmp_path / "text.mp4").write_text("no video")
    for name, every, cause in (("text.mp4", 1, "not a readable video"), ("clip.avi", 0, "--every"), ("", 2, "--every")):
        with pytest.raises(InputError, match=cause):
            write_predictions(detector, tmp_path / name, tmp_path / "refused", True, every=every)


def test_results_use_the_ids_of_the_coco_file_that_names_the_images(detector, finished_run, shapes, tmp_path):
    for number in (0, 1):
        shutil.copy(shapes / f"JPEGImages/test_000{number}.jpg", tmp_path / f"{number}.jpg")
    ids = {"triangle": 0, "circle": 17}
    document = {
        "info": {},
        "images": [{"id": 90, "file_name": "1.jpg"}, {"id": 7, "file_name": "0.jpg"}],
        "categories": [{"id": number, "name": name.upper()} for name, number in ids.items()],
        "annotations": [],
    }
    (tmp_path / "val.json").write_text(json.dumps(document))
    written = write_predictions(detector, tmp_path / "val.json", tmp_path / "out", False, coco_results=True)
    assert "no category for square" in written.warnings[0]
    rows = COCO(tmp_path / "val.json").loadRes(str(tmp_path / "out/results.json")).imgToAnns[7]
    found = detector.predict(tmp_path / "0.jpg")
    found = found[found.classes != "square"]
    assert len(found) and [row["category_id"] for row in rows] == [ids[name] for name in found.classes]
    np.testing.assert_allclose([row["bbox"][2:] for row in rows], found.boxes[:, 2:] - found.boxes[:, :2], atol=0.02)

    assert main(["predict", str(finished_run), str(tmp_path / "0.jpg"), f"--out={tmp_path}/one", "--coco-results"]) == 0
    own = COCO(tmp_path / "one/predictions.json")
    assert len(own.loadRes(str(tmp_path / "one/results.json")).anns) == len(own.anns)
    (tmp_path / "1.jpg").unlink()
    with pytest.raises(InputError, match=r"'1\.jpg' was not found"):
        write_predictions(detector, tmp_path / "val.json", tmp_path / "refused", False)


@pytest.fixture
def photos(shapes, tmp_path):
    (tmp_path / "photos/deeper").mkdir(parents=True)
    for number, name in enumerate(("a.jpg", "côte.jpg", "deeper/b.jpg")):
        shutil.copy(shapes / f"JPEGImages/test_000{number}.jpg", tmp_path / "photos" / name)
    return tmp_path / "photos"


@pytest.fixture
def tuned(detector, photos, finished_run, tmp_path):
    """The detector with thresholds that half of each class's detections reach."""
    found = list(detector.predict_many(photos.rglob("*.jpg")))
    scores, classes = (np.concatenate([getattr(one, part) for one in found]) for part in ("scores", "classes"))
    thresholds = {str(name): float(np.median(scores[classes == name])) + 1e-4 for name in set(classes)}
    publish(detector.path, tmp_path / "tuned.pth", load_config(finished_run / "config.yaml"), thresholds=thresholds)
    return Detector.load(tmp_path / "tuned.pth")


def test_every_format_holds_the_boxes_that_are_counted(tuned, photos, tmp_path, capsys):
    expected, everything = {}, 0
    for name in ("a.jpg", "côte.jpg", "deeper/b.jpg"):
        found = tuned.predict(photos / name)
        pairs = zip(found.classes, found.scores, strict=True)
        expected[name] = Counter(str(one) for one, score in pairs if score >= tuned.thresholds[one])
        everything += len(found)
    totals = sum(expected.values(), Counter())
    assert 0 < totals.total() < everything
    for kind in ("coco", "yolo", "voc", "csv", None):
        out, choice = tmp_path / str(kind), ["--to", kind] if kind else []
        assert main(["predict", str(tuned.path), str(photos), "--out", str(out), "--no-images", *choice]) == 0
        rows = read_csv(out / "counts.csv")
        assert {row["image"]: +Counter({one: int(row[one]) for one in tuned.classes}) for row in rows} == expected
        printed = [line.split()[:2] for line in capsys.readouterr().out.splitlines()]
        assert all([name, str(totals[name])] in printed for name in tuned.classes)
        names = Counter(box.name for entry in scan(out, Problems()) for box in entry.label.boxes)
        assert names == totals if kind else names.total() == everything


def test_min_score_replaces_the_thresholds_in_every_output(tuned, photos, tmp_path):
    scores = np.sort(tuned.predict(photos / "a.jpg").scores)
    least = float(scores[-4:-2].mean())
    written = tuned.write_predictions(photos / "a.jpg", tmp_path / "out", min_score=least, coco_results=True)
    assert written.boxes == sum(written.totals.values()) == 3
    assert len(json.loads((tmp_path / "out/results.json").read_text())) == 3
    # The drawing must not pass for the image that the boxes are on.
    assert [entry.path for entry in scan(tmp_path / "out", Problems()) if "out/images" in str(entry.path)] == []
    nothing = tuned.write_predictions(photos, tmp_path / "none", to="csv", min_score=1)
    assert nothing.totals == dict.fromkeys(tuned.classes, 0) and len(read_csv(tmp_path / "none/counts.csv")) == 3
    for options, cause in (({"min_score": 50}, "from 0 to 1"), ({"min_score": np.nan}, "0 to 1"), ({"to": "x"}, "csv")):
        with pytest.raises(InputError, match=cause):
            tuned.write_predictions(photos, tmp_path / "refused", **options)
    assert not (tmp_path / "refused").exists()


def test_what_a_folders_counts_lack_is_named(detector, photos, tmp_path):
    for path in (photos / "clip.mp4", photos / "raw.dng", tmp_path / "clip.mp4"):
        path.touch()
    video, raw = detector.write_predictions(photos, tmp_path / "out", draw=False).warnings
    assert "clip.mp4: not read" in video and "raw.dng: not read" in raw
    shutil.rmtree(photos)
    with pytest.raises(InputError, match="to detect in a video, name it"):
        detector.write_predictions(tmp_path, tmp_path / "none")
