import json
import re

import numpy as np
import onnxruntime
import PIL.Image
import pytest
import torch

from baod_d2 import Detector, InputError
from baod_d2.cli import main
from baod_d2.detector.exports import export_detector, export_to_onnx
from baod_d2.engine.inference import build_detector
from baod_d2.modeling.export.graph import Graph
from baod_d2.modeling.weights import publish, save_weights
from helpers import run_python


@pytest.fixture
def untrained(make_cfg, tmp_path):
    """A detector with random heads, whose presence classifier has opinions."""

    def make(more=None, config="baod.yaml"):
        torch.manual_seed(0)
        cfg = make_cfg({"BAOD.FEATURES.PIXEL_STAGE": True} | (more or {}), config)
        model = build_detector(cfg, "")
        for name, tensor in model.state_dict().items():
            if re.search("presence|cls_score|bbox_pred|objectness|pixel_stage.bids", name):
                tensor.normal_(std=0.1)
        save_weights(tmp_path / "model.pth", model, ["a", "b", "ç"])
        publish(tmp_path / "model.pth", tmp_path / "model.pth", cfg, thresholds={"ç": 0.3, "a": 0.12})
        return Detector.load(tmp_path / "model.pth")

    return make


def assert_agree(outputs, detector, image):
    boxes, scores, classes = map(np.asarray, outputs)
    expected = detector.predict(image)
    assert len(boxes) == len(expected) > 0
    ours = np.column_stack([expected.boxes, 100 * expected.scores, list(map(detector.classes.index, expected.classes))])
    distances = np.abs(ours[:, None] - np.column_stack([boxes, 100 * scores, classes])).max(axis=2)
    assert distances.min(axis=1).max() < 0.3


def test_torchscript_gives_the_boxes_of_predict_for_every_form_or_refuses(detector, photo, tmp_path):
    assert export_detector(detector, tmp_path, tmp_path) == ["classes.txt", "model.ts", "thresholds.json"]
    model, picture = torch.jit.load(tmp_path / "model.ts"), PIL.Image.open(photo)
    assert dict(zip(model.classes, model.thresholds, strict=True)) == detector.thresholds
    rgb, grey, rgba = (np.array(picture.convert(mode)) for mode in ("RGB", "L", "RGBA"))
    deep, veiled = rgb.astype(np.uint16), np.dstack([rgb, grey[::-1]])
    for form in (rgb, deep * 257, deep * 4, rgb / 255, rgb * 1.0, rgba, veiled, veiled | 224, grey, grey[..., None]):
        last = torch.from_numpy(form)
        for tensor in (last, last.movedim(2, 0)) if form.ndim == 3 else (last,):
            assert_agree(model(tensor), detector, form)
    image = torch.from_numpy(rgb)
    for unclear in (image[None], image.long(), image.short(), image > 9, image / 127.5 - 1, image * 257.0, image[:0]):
        with pytest.raises(torch.jit.Error, match="ValueError"):
            model(unclear)


def test_onnx_runs_alone_at_any_size(untrained, photo, tmp_path):
    detector = untrained()
    assert export_to_onnx(detector, tmp_path / "out") == ["README.md", "classes.txt", "model.onnx", "thresholds.json"]
    session = onnxruntime.InferenceSession(tmp_path / "out/model.onnx")
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == detector.classes
    for size in ((128, 96), (150, 310), (901, 640), (700, 9), (1, 1)):
        image = np.array(PIL.Image.open(photo).resize(size))
        assert_agree(session.run(None, {"image": image}), detector, image)
    assert Detector.load(tmp_path / "out").thresholds == {"a": 0.12, "b": 0.5, "ç": 0.3}

    [example] = re.findall(r"```python\n(.*)```", (tmp_path / "out/README.md").read_text(), re.DOTALL)
    (tmp_path / "out/photo.jpg").write_bytes(photo.read_bytes())
    check = "import sys; assert not {'torch', 'baod_d2'} & set(sys.modules); print(len(boxes))"
    result = run_python("-c", example + check, cwd=tmp_path / "out")
    assert result.stdout.split()[-1:] == [str(len(detector.predict(photo)))], result.stderr


def test_an_onnx_export_scores_as_its_detector_and_small_reports_what_it_lost(detector, shapes, tmp_path, capsys):
    test = shapes / "ImageSets/Main/test.txt"
    command = ["export", str(detector.path), "--to", "onnx", "--small", "--val", str(test)]
    assert main([*command, "--out", str(tmp_path / "small")]) == 0
    assert "times as fast. On 8 boxed images its mAP differs by" in capsys.readouterr().err
    report, own = json.loads((tmp_path / "small/quantisation.json").read_text()), detector.evaluate(test)
    assert own.map > 0 and report["whole"]["map"] == pytest.approx(own.map, abs=0.1)
    assert main(["evaluate", str(tmp_path / "small/model.onnx"), str(test), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["map"] == report["small"]["map"] == pytest.approx(own.map, abs=2)
    assert report["small"]["megabytes"] == (tmp_path / "small/model.onnx").stat().st_size / 1e6
    with pytest.raises(InputError, match="an export already"):
        Detector.load(tmp_path / "small").export("onnx", tmp_path / "again")


def test_small_is_refused_where_it_cannot_apply(untrained, small_timm, tmp_path):
    detector = untrained({"BAOD.FEATURES.MODEL": small_timm("test_resnet")})
    for to, options, cause in (
        ("detector", {"small": True}, "--to onnx"),
        ("onnx", {"val": tmp_path}, "Add --small"),
        ("onnx", {"small": True}, "backbone has none"),
        ("yolo", {}, "Choose from detector, onnx"),
    ):
        with pytest.raises(InputError, match=cause):
            detector.export(to, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_timm_backbone_exports_and_may_find_nothing(untrained, small_timm, photo, tmp_path):
    # It is traced twice, and a second pass of the heads has nothing to do with the backbone.
    settings = {"MODEL.ROI_HEADS.SCORE_THRESH_TEST": 1, "BAOD.FEATURES.BOX_PASSES": 1}
    detector = untrained(settings | {"BAOD.FEATURES.MODEL": small_timm("test_resnet")})
    assert main(["export", str(detector.path), "--to", "onnx", "--out", str(tmp_path / "out")]) == 0
    outputs = onnxruntime.InferenceSession(tmp_path / "out/model.onnx").run(
        None, {"image": np.array(PIL.Image.open(photo))}
    )
    assert [part.shape for part in outputs] == [(0, 4), (0,), (0,)]


def test_an_export_that_differs_from_the_detector_is_refused(untrained, monkeypatch, tmp_path):
    monkeypatch.setattr(Graph, "_grid", lambda *_: (torch.tensor(6), torch.tensor(8)))
    with pytest.raises(InputError, match=r"cannot be exported to TorchScript .*not the detector's"):
        export_detector(untrained(), tmp_path / "out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_fine_tuned_detector_names_its_final_folder_and_has_no_onnx(untrained, small_resnet, tmp_path):
    detector = untrained(small_resnet | {"MODEL.ROI_BOX_HEAD.FC_DIM": 8}, "faster_rcnn_R_50_FPN.yaml")
    export_detector(detector, tmp_path / "partial", tmp_path / "final")
    config = (tmp_path / "partial/config.yaml").read_text()
    assert str(tmp_path / "final/model.pth") in config and "partial" not in config
    with pytest.raises(InputError, match="--to detector"):
        export_to_onnx(detector, tmp_path / "onnx")
