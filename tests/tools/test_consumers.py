"""Each export, loaded by the programs that it is meant for. `make test-tools` installs Datumaro and Ultralytics."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
import yaml
from pycocotools.coco import COCO

from baod_d2.campaign.partly_known import write_partly_known
from baod_d2.formats.annotations.label_sets import LABEL_WRITERS, write_label_set
from baod_d2.formats.annotations.own_exports import PARTIAL_FILE
from baod_d2.formats.annotations.task_lists import WRITERS
from baod_d2.formats.dataset import read_dataset
from baod_d2.formats.records import Box, Image, Label, Task
from baod_d2.suggesters.sources import identify, open_model
from helpers import write_image

needs_consumers = pytest.mark.skipif(not os.environ.get("BAOD_CONSUMERS"), reason="run `make test-tools`")

# Names that YAML, or a list with separators, would take for something else.
CLASSES = ["no", "sign: stop, red", "Vögel", "7"]
# The classes whose boxes a model placed.
BY_MODEL = {"no", "7"}
BOXES = {
    "train": {
        "a.jpg": [("no", 10, 5, 30, 40), ("sign: stop, red", 0, 0, 64, 48)],
        "b.png": [("Vögel", 20, 8, 60, 18)],
        "empty.jpg": [],
    },
    "val": {"c.jpg": [("7", 3, 4, 33, 44)]},
    "heldout": {"côte 1.JPG": [("7", 8, 12, 24, 36)]},
    "mined": {"d.jpg": [("no", 8, 9, 40, 30)]},
}


@pytest.fixture
def export(tmp_path):
    def write(kind, splits=tuple(BOXES), filled_in=False):
        """With `filled_in`, as `export --all` writes it: the model's boxes have scores, and images are marked."""

        def marked(name, *corners):
            return Box(
                name, *corners, by_model=name in BY_MODEL, score=0.75 if filled_in and name in BY_MODEL else None
            )

        sets = {
            split: [
                (
                    Image(name.encode().hex().ljust(32, "0"), str(write_image(tmp_path / name)), 64, 48),
                    Label.boxed(marked(*box) for box in boxes),
                )
                for name, boxes in BOXES[split].items()
            ]
            for split in splits
        }
        keys = {image.key for labelled in sets.values() for image, _ in labelled if filled_in}
        write_label_set(tmp_path / kind, LABEL_WRITERS[kind], sets, CLASSES, filled_in=keys)
        write_partly_known(tmp_path / kind / PARTIAL_FILE, [], {})
        return tmp_path / kind

    return write


def original(copy):
    """The name of the image that an existing file is a copy of."""
    assert Path(copy).is_file()
    return Path(copy).name.replace("-copy", "")


def rounded(name, corners):
    return (name, *np.round(np.array(corners, dtype=float), 2))


@pytest.mark.parametrize("filled_in", [False, True])
@pytest.mark.parametrize("split", BOXES)
def test_pycocotools(export, split, filled_in):
    root = export("coco", filled_in=filled_in) / ("mined" if split == "mined" else "")
    coco = COCO(root / f"annotations/instances_{split}.json")
    read = {original(root / split / image["file_name"]): [] for image in coco.imgs.values()}
    for annotation in coco.anns.values():
        x, y, width, height = annotation["bbox"]
        name, image = coco.cats[annotation["category_id"]]["name"], coco.imgs[annotation["image_id"]]
        read[original(root / split / image["file_name"])].append((name, x, y, x + width, y + height))
    assert read == BOXES[split]
    assert len(coco.loadRes([{**annotation, "score": 1} for annotation in coco.anns.values()]).anns) == len(coco.anns)


def read_with_datumaro(path, format_name, first_pixel=0):
    import datumaro

    dataset = datumaro.Dataset.import_from(str(path), format_name)
    names, read = dataset.categories()[datumaro.AnnotationType.label], {}
    for item in dataset:
        read.setdefault(item.subset, {})[original(item.media.path)] = sorted(
            rounded(names[box.label].name, np.subtract(box.points, [first_pixel, first_pixel, 0, 0]))
            for box in item.annotations
            if box.type == datumaro.AnnotationType.bbox
        )
    return read


@needs_consumers
@pytest.mark.parametrize(("kind", "format_name"), [("voc", "voc"), ("coco", "mmdet_coco")])
def test_datumaro(export, kind, format_name):
    root, first_pixel = export(kind, ["train", "val"]), int(kind == "voc")
    assert read_with_datumaro(root, format_name, first_pixel) == {split: BOXES[split] for split in ("train", "val")}
    export(kind, ["mined"])
    assert read_with_datumaro(root / "mined", format_name, first_pixel) == {"mined": BOXES["mined"]}


@needs_consumers
@pytest.mark.parametrize(("kind", "format_name"), [("voc", "voc"), ("coco", "mmdet_coco")])
def test_datumaro_sees_which_boxes_a_model_placed(export, kind, format_name):
    import datumaro

    dataset = datumaro.Dataset.import_from(str(export(kind, ["train", "val"])), format_name)
    names = dataset.categories()[datumaro.AnnotationType.label]
    boxes = (box for item in dataset for box in item.annotations)
    assert {names[box.label].name for box in boxes if str(box.attributes.get("model_labelled")) == "True"} == BY_MODEL


@needs_consumers
def test_datumaro_reads_the_suggestions_for_cvat(tmp_path):
    tasks = []
    for name, boxes in BOXES["train"].items():
        write_image(tmp_path / "images" / name.replace(".", "-copy."))
        suggested = tuple(Box(*box) for box in boxes)
        tasks.append(Task(Image("0" * 32, name, 64, 48), name.replace(".", "-copy."), "upgrade", suggested, ("no",)))
    WRITERS["cvat"](tmp_path, "001/box", tasks, CLASSES)
    assert list(read_with_datumaro(tmp_path / "annotations.xml", "cvat").values()) == [BOXES["train"]]


def read_with_ultralytics(path, split):
    from ultralytics.data.dataset import YOLODataset
    from ultralytics.data.utils import check_det_dataset
    from ultralytics.utils.ops import xywhn2xyxy

    data = check_det_dataset(str(path), autodownload=False)
    return {
        original(image["im_file"]): [
            rounded(data["names"][int(number)], corners)
            for number, corners in zip(image["cls"][:, 0], xywhn2xyxy(image["bboxes"], 64, 48), strict=True)
        ]
        for image in YOLODataset(str(path.parent / data[split]), data=data, augment=False).labels
    }


@needs_consumers
@pytest.mark.parametrize(
    ("splits", "folder", "loaded"),
    [
        (["train", "val", "mined"], "", {"train": "train", "val": "val"}),
        (["mined", "train", "val"], "mined", {"train": "mined", "val": "val"}),
        (["train"], "", {"train": "train", "val": "train"}),
        (["mined"], "mined", {"train": "mined", "val": "mined"}),
        (["val"], "", {"val": "val"}),
    ],
)
def test_ultralytics(ultralytics, export, splits, folder, loaded):
    path = export("yolo", splits) / folder / "data.yaml"
    for role, split in loaded.items():
        assert read_with_ultralytics(path, role) == BOXES[split]


@needs_consumers
def test_other_programs_read_a_set_that_a_model_filled_in(ultralytics, export):
    expected = {split: BOXES[split] for split in ("train", "val", "heldout")}
    yolo, voc, coco = (export(kind, expected, filled_in=True) for kind in ("yolo", "voc", "coco"))
    assert {split: read_with_ultralytics(yolo / "data.yaml", split) for split in expected} == expected
    assert read_with_datumaro(voc, "voc", first_pixel=1) == read_with_datumaro(coco, "mmdet_coco") == expected


def test_a_yolo_set_says_that_it_is_model_labelled_or_has_no_evaluation_images(export):
    root = export("yolo", ["train", "mined"])
    people, mined = ((root / folder / "data.yaml").read_text() for folder in ("", "mined"))
    assert "model_labelled" not in yaml.safe_load(people) and yaml.safe_load(mined)["model_labelled"] is True
    assert people.startswith("# There are no evaluation images")


@pytest.mark.parametrize("splits", [["train"], ["val"], ["train", "val", "mined"]])
def test_baod_reads_its_own_yolo_sets_and_keeps_mined_boxes_apart(export, splits):
    root = export("yolo", splits)
    for folder, expected in ((root, set(splits) - {"mined"}), (root / "mined", set(splits) & {"mined"})):
        if expected:
            dataset = read_dataset(folder / "data.yaml")
            read = {
                original(dataset.images[key].path): [rounded(box.name, box.corners) for box in label.boxes]
                for key, label in dataset.labels.items()
            }
            assert read == {name: boxes for split in expected for name, boxes in BOXES[split].items()}
            boxes = [box for label in dataset.labels.values() for box in label.boxes]
            assert all(box.by_model == (box.name in BY_MODEL) for box in boxes)
            assert any("model-labelled" in warning for warning in dataset.warnings) == ("mined" in expected)


@needs_consumers
@pytest.mark.parametrize(
    ("architecture", "options"),
    [("yolo11n", {}), ("yolo11n-seg", {"dynamic": True}), ("yolo11n", {"nms": True, "batch": 2}), ("yolov10n", {})],
)
def test_an_onnx_export_of_ultralytics_suggests_what_ultralytics_predicts(tmp_path, monkeypatch, architecture, options):
    monkeypatch.setenv("YOLO_CONFIG_DIR", str(tmp_path))
    monkeypatch.setenv("YOLO_OFFLINE", "true")
    monkeypatch.chdir(tmp_path)
    import torch
    from ultralytics import YOLO

    torch.manual_seed(0)
    yolo = YOLO(f"{architecture}.yaml")
    # Random weights find nothing until the normalisation has seen images, and the scores are raised.
    with torch.no_grad():
        for _ in range(60):
            yolo.model.train()(torch.rand(2, 3, 64, 64))
        for name, weight in yolo.model.named_parameters():
            if re.search(r"cv3\.\d\.2\.bias", name):
                weight.fill_(-1)
    exported = yolo.export(format="onnx", imgsz=128, simplify=False, **options)
    # It needs no resizing, where OpenCV and Pillow would differ, and is padded above and below.
    photo = write_image(tmp_path / "photo.png", (128, 96))
    reference = YOLO(exported, task=yolo.task)
    batch = [photo] * options.get("batch", 1)
    theirs = reference.predict(batch, conf=0.25, iou=0.6, imgsz=128, rect=False, verbose=False)[0].boxes.data.numpy()
    [ours] = open_model(*identify(exported), []).detect([Image("key", str(photo), 128, 96)])
    rows = np.column_stack([ours.boxes.clip(0, [128, 96] * 2), ours.scores, ours.classes])
    assert len(theirs) > 3
    assert all(np.abs(rows - row).max(axis=1).min() < 0.01 for row in theirs[:10])
