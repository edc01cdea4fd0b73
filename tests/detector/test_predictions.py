import json
import shutil

import cv2
import numpy as np
import pytest
from pycocotools.coco import COCO

from baod_d2 import InputError
from baod_d2.cli import main
from baod_d2.detector.predictions import write_predictions
from baod_d2.formats.records import Problems
from baod_d2.formats.video import read_frames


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
