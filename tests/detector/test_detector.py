import json
import shutil

import cv2
import huggingface_hub.constants
import numpy as np
import PIL.Image
import pytest
import torch
from safetensors.torch import load_file, save_file

from baod_d2 import Detector, InputError, load_config
from baod_d2.detector.found import Found
from baod_d2.detector.predictions import write_predictions
from baod_d2.engine.inference import build_detector
from baod_d2.modeling.weights import publish, save_weights
from helpers import detections, run_python


def assert_same(found, expected):
    assert len(expected) and found.classes.tolist() == expected.classes.tolist()
    assert np.array_equal(found.boxes, expected.boxes) and np.array_equal(found.scores, expected.scores)


def test_loading_does_not_import_torch(finished_run):
    script = "import sys, baod_d2; print(baod_d2.Detector.load(sys.argv[1]).classes, 'torch' in sys.modules)"
    assert run_python("-c", script, finished_run).stdout == "['circle', 'square', 'triangle'] False\n"


def test_python_and_the_written_predictions_agree(detector, photo, tmp_path):
    found, written = detector.predict(photo), write_predictions(detector, photo, tmp_path, draw=False)
    annotations = json.loads((tmp_path / "predictions.json").read_text())["annotations"]
    assert (written.images, written.boxes) == (1, len(found)) and len(found)
    assert [detector.classes[row["category_id"] - 1] for row in annotations] == found.classes.tolist()
    np.testing.assert_allclose([row["bbox"][:2] for row in annotations], found.boxes[:, :2], atol=0.01)


def test_every_form_of_an_image_gives_the_boxes_of_its_file(detector, photo, tmp_path):
    picture = PIL.Image.open(photo)
    rgb, expected = np.array(picture), detector.predict(str(photo))
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    picture.rotate(90, expand=True).save(tmp_path / "turned.png", exif=exif)
    forms = [
        picture,
        PIL.Image.open(tmp_path / "turned.png"),
        rgb,
        rgb * 1.0,
        rgb / 255,
        (rgb / 255).astype(np.float16),
    ]
    forms += [rgb.astype(np.uint16) * 257, np.array(picture.convert("RGBA")), cv2.imread(str(photo))[..., ::-1]]
    for form in forms:
        assert_same(detector.predict(form), expected)
    grey = np.array(picture.convert("L"))
    others = [grey, grey.astype(np.uint16) * 4, np.dstack([rgb, grey[::-1]]), np.dstack([grey, grey[::-1]])]
    for array in others:
        PIL.Image.fromarray(array).save(tmp_path / "other.png")
        for form in (np.atleast_3d(array), PIL.Image.open(tmp_path / "other.png")):
            assert_same(detector.predict(form), detector.predict(tmp_path / "other.png"))


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (np.zeros((3, 20, 30), np.uint8), "moveaxis"),
        (np.zeros((1, 20, 30, 3), np.uint8), "shape"),
        (np.zeros((0, 30, 3), np.uint8), "shape"),
        (np.full((20, 30, 3), 200.5), "from 0 to 1"),
        (np.full((20, 30, 3), np.nan), "from 0 to 1"),
        (np.zeros((20, 30, 3), np.int64), "int64"),
        (["a.jpg", "b.jpg"], "one image"),
        (None, "NoneType"),
        ("absent.jpg", "absent.jpg: is not a readable image"),
    ],
)
def test_what_is_no_clear_image_is_refused(detector, image, cause):
    with pytest.raises(InputError, match=cause):
        detector.predict(image)


def test_a_published_model_carries_its_config_and_stays_loaded(detector, finished_run, photo, tmp_path):
    cfg = load_config(finished_run / "config.yaml", ["TEST.DETECTIONS_PER_IMAGE", "2"])
    cfg.BAOD.HOOKS, cfg.MODEL.DEVICE = ("AHookOfTheirOwn",), "cuda:7"
    shutil.copy(finished_run / "config.yaml", tmp_path)
    publish(finished_run / "model_final.pth", tmp_path / "model_final.pth", cfg)
    loaded = Detector.load(tmp_path, "cpu")
    (tmp_path / "model_final.pth").rename(tmp_path / "renamed.pth")
    (tmp_path / "config.yaml").unlink()
    for one in (loaded, Detector.load(tmp_path / "renamed.pth", "cpu")):
        assert_same(one.predict(photo), detector.predict(photo)[:2])


def test_a_detector_keeps_the_revision_of_its_backbone(make_cfg, small_encoder, photo, tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    repository, commits = tmp_path / "models--owner--encoder", ["a" * 40, "b" * 40]
    _, newer = (shutil.copytree(small_encoder, repository / "snapshots" / commit) for commit in commits)
    tensors = load_file(newer / "model.safetensors")
    save_file({name: -tensor for name, tensor in tensors.items()}, newer / "model.safetensors", {"format": "pt"})
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commits[1])
    cfg = make_cfg({"BAOD.FEATURES.MODEL": f"owner/encoder@{commits[0]}"})
    model = build_detector(cfg, "")
    save_weights(tmp_path / "pinned.pth", model, list("abc"), cfg)
    publish(tmp_path / "pinned.pth", tmp_path / "named.pth", make_cfg({"BAOD.FEATURES.MODEL": "owner/encoder"}))
    assert_same(*(Detector.load(tmp_path / name).predict(photo) for name in ("named.pth", "pinned.pth")))


def test_predicting_leaves_the_callers_random_numbers_alone(finished_run, photo):
    np.random.seed(5)
    numpy_state, torch_state = np.random.get_state()[1].copy(), torch.get_rng_state()
    Detector.load(finished_run).predict(photo)
    assert np.array_equal(np.random.get_state()[1], numpy_state) and torch.equal(torch.get_rng_state(), torch_state)


def test_many_images_go_through_the_model_in_batches_and_leave_no_features(finished_run, shapes, monkeypatch):
    detector, photos = Detector.load(finished_run), sorted(shapes.glob("JPEGImages/*"))[:11]
    model, batches, taken = detector._network.model, [], []
    features = model.backbone.features
    # As on a GPU, where training keeps features in the device's memory.
    monkeypatch.setattr(features, "_resident_room", 1e9)
    model.register_forward_pre_hook(lambda _, inputs: batches.append((len(inputs[0]), len(features._resident))))
    cached = sorted(features.files.root.rglob("*"))
    results = detector.predict_many(taken.append(photo) or photo for photo in photos)
    found = [next(results)]
    assert len(taken) == 8
    found += results
    assert batches == [(8, 0), (3, 0)] and not features._resident and sorted(features.files.root.rglob("*")) == cached
    np.testing.assert_allclose(found[9].boxes, detector.predict(photos[9]).boxes, atol=0.01)
    least = float(found[9].scores[1])
    assert detector.predict(photos[9], min_score=least - 1e-5).scores.min() == pytest.approx(least, abs=1e-5)


def test_what_is_no_trained_model_is_refused(finished_run, tmp_path):
    saved = torch.load(finished_run / "model_final.pth")
    torch.save({"model": saved["model"]}, tmp_path / "foreign.pth")
    torch.save(saved | {"baod": {"version": 1, "classes": ["a"]}}, tmp_path / "alone.pth")
    torch.save(saved | {"baod": {"version": 99, "classes": ["a"]}}, tmp_path / "newer.pth")
    (tmp_path / "torn.pth").write_bytes((tmp_path / "alone.pth").read_bytes()[:-100])
    (tmp_path / "torn.onnx").write_bytes(b"no model")
    causes = {"": "no trained model", "absent": "does not exist", "foreign.pth": "not a detector"}
    causes |= {"torn.pth": "damaged", "alone.pth": "config.yaml", "newer.pth": "Upgrade BAOD"}
    causes |= {"torn.onnx": "not an ONNX model"}
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            Detector.load(tmp_path / name)


def test_a_result_shows_in_a_notebook_with_its_names_as_text():
    rows = detections((10, 20, 900, 700, 0.9, 1), (0, 0, 5, 5, 0.1, 0))
    found = Found.of(rows, ["cat", "<b>hund</b>"], PIL.Image.new("RGB", (1280, 960)))
    assert repr(found[found.scores > 0.5]) == "Found 1:\n  <b>hund</b> 90% at (10, 20, 900, 700)"
    page = found._repr_html_()
    assert "&lt;b&gt;hund" in page and "<b>" not in page and '<img src="data:image/jpeg' in page
    assert repr(found[:0]) == "Found nothing" and found[:0].boxes.shape == (0, 4)
