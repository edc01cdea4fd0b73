import json
from pathlib import Path

import numpy as np
import onnx
import PIL.Image
import pytest
from globox import AnnotationSet

from baod_d2.campaign.export import boxed_for_scoring
from baod_d2.detector.quantisation import Comparison, Measured
from baod_d2.formats.dataset import read_dataset
from helpers import read_csv, run_python

TORCHSCRIPT = """
import torch, torchvision, numpy, PIL.Image
model = torch.jit.load(sys.argv[1] + "/model.ts")
def detect(path):
    return model(torch.from_numpy(numpy.array(PIL.Image.open(path).convert("RGB"))).permute(2, 0, 1))
"""
STOCK_DETECTRON2 = """
from detectron2.config import get_cfg
from detectron2.data.detection_utils import read_image
from detectron2.engine import DefaultPredictor
cfg = get_cfg()
cfg.merge_from_file(sys.argv[1] + "/config.yaml")
predictor = DefaultPredictor(cfg)
def detect(path):
    found = predictor(read_image(path, "BGR").copy())["instances"]
    return found.pred_boxes.tensor, found.scores, found.pred_classes
"""
PRINT_DETECTIONS = """
print(json.dumps([[part.tolist() for part in detect(path)] for path in sys.argv[2:]]))
assert not any(name.startswith("baod") for name in sys.modules)
"""


def independently_read(kind, folder):
    if kind == "voc":
        return AnnotationSet.from_pascal_voc(folder / "Annotations")
    if kind == "coco":
        return [one for path in folder.glob("annotations/*.json") for one in AnnotationSet.from_coco(path)]
    names = {"0": "circle", "1": "square", "2": "triangle"}
    return [
        one
        for split in ("train", "val")
        for one in AnnotationSet.from_yolo_v5(
            folder / "labels" / split, image_folder=folder / "images" / split
        ).map_labels(names)
    ]


def test_an_independent_reader_agrees_with_the_exports(started, tmp_path):
    for spend in ("5m", "2m"):
        started.finish(started.next(spend))
    labels = started.labels()
    expected = {
        name[:-4]: sorted((box.name, *box.corners) for box in label.boxes)
        for name, label in labels.items()
        if label.boxes
    }
    for kind in ("voc", "coco", "yolo"):
        started.run("export", "--to", kind, "--out", tmp_path / kind)
        first_pixel = [kind == "voc"] * 2 + [0, 0]
        read = {
            Path(one.image_id).stem: sorted(
                (box.label, *np.round(np.subtract(box.ltrb, first_pixel), 2)) for box in one.boxes
            )
            for one in independently_read(kind, tmp_path / kind)
        }
        assert read == expected and not (tmp_path / kind / "mined").exists()
    tagged = {Path(row["image"]).name for row in read_csv(tmp_path / "voc/tags.csv")}
    assert tagged == {name for name, label in labels.items() if label.boxes is None} and tagged
    assert len(read_dataset(tmp_path / "coco/annotations/instances_val.json").labels) == 8
    assert "not empty" in started.run("export", "--to", "voc", "--out", tmp_path / "voc", expect=1)

    started.run("export", "--to", "coco", "--out", tmp_path / "with", "--mined")
    mined = json.loads((tmp_path / "with/mined/annotations/instances_mined.json").read_text())["annotations"]
    assert mined and all("model-labelled" in annotation["source"] for annotation in mined)


@pytest.mark.parametrize("detector", ["frozen", "resnet"])
def test_the_exported_detector_gives_the_same_boxes_without_baod(player, shapes, small_resnet, tmp_path, detector):
    config = ("--config-file", "faster_rcnn_R_50_FPN.yaml") if detector == "resnet" else ()
    player.settings |= small_resnet if config else {"SOLVER.MAX_ITER": 30}
    player.init(shapes / "JPEGImages", "--labels", shapes / "ImageSets/Main/train.txt", *config)
    player.run("train")
    (tmp_path / "new").mkdir()
    for number, size in enumerate([(128, 96), (150, 310), (333, 200)]):
        PIL.Image.open(shapes / f"JPEGImages/test_000{number}.jpg").resize(size).save(tmp_path / f"new/{number}.png")
    player.run("predict", tmp_path / "new", "--out", tmp_path / "found")
    assert PIL.Image.open(tmp_path / "found/images/1.png.jpg").size == (150, 310)
    player.run("export", "--to", "detector", "--out", tmp_path / "detector")

    script = "import sys, json" + (STOCK_DETECTRON2 if config else TORCHSCRIPT) + PRINT_DETECTIONS
    result = run_python("-c", script, tmp_path / "detector", *sorted((tmp_path / "new").iterdir()))
    assert result.returncode == 0, result.stderr
    annotations = json.loads((tmp_path / "found/predictions.json").read_text())["annotations"]
    for image_id, (boxes, scores, classes) in enumerate(json.loads(result.stdout), 1):
        ours = [annotation for annotation in annotations if annotation["image_id"] == image_id]
        assert len(ours) == len(boxes) > 0
        theirs = np.column_stack([boxes, 100 * np.array(scores), classes])
        for annotation in ours:
            x, y, width, height = annotation["bbox"]
            row = [x, y, x + width, y + height, 100 * annotation["score"], annotation["category_id"] - 1]
            assert np.abs(theirs - row).max(axis=1).min() < 0.2


def test_a_small_model_holds_the_encoder_once_in_8_bits_and_is_measured_on_the_campaigns_evaluation_images(
    player, shapes, tmp_path
):
    splits = shapes / "ImageSets/Main"
    player.init(splits / "train.txt", "--labels", splits / "train.txt", "--val", splits / "test.txt")
    player.run("train")
    assert "On 8 boxed images" in player.run("export", "--to", "onnx", "--small", "--out", tmp_path / "small")
    assert "--to onnx" in player.run("export", "--to", "coco", "--small", "--out", tmp_path / "labels", expect=1)
    graph = onnx.load(tmp_path / "small/model.onnx").graph
    # Both looks run the encoder. It has two layers, each with six matrix products. One widens 32 channels to 128.
    assert [node.op_type for node in graph.node].count("MatMulInteger") >= 2 * 2 * 6
    assert [one.data_type for one in graph.initializer if list(one.dims) == [32, 128]].count(onnx.TensorProto.INT8) >= 2
    assert not [
        one.name for one in graph.initializer if list(one.dims) == [128, 32] and one.data_type == onnx.TensorProto.FLOAT
    ]


def test_a_small_model_that_is_measured_on_training_images_says_so(player, shapes):
    splits, scores = shapes / "ImageSets/Main", Measured(1, 1, 50, 30)
    player.init(splits / "train.txt", "--labels", splits / "train.txt", "BAOD.CAMPAIGN.EVALUATION_SHARE", 0)
    boxed, trained_on = boxed_for_scoring(player.folder)
    assert len(boxed) == 40 and "training images" in str(Comparison(scores, scores, 40, trained_on))
    player.run("add", "--val", splits / "test.txt")
    boxed, trained_on = boxed_for_scoring(player.folder)
    assert len(boxed) == 8 and "training images" not in str(Comparison(scores, scores, 8, trained_on))
