import numpy as np
import pytest
from detectron2.evaluation.pascal_voc_evaluation import voc_eval
from detectron2.structures import BoxMode

from baod_d2.data.catalog import to_records
from baod_d2.engine.evaluation import evaluate
from baod_d2.formats.dataset import read_dataset
from helpers import detections, shared


def noisy_detections(records, class_count):
    """Shifted, doubled and mislabelled copies of the truth, with whole corners and no two scores alike."""
    rng = np.random.default_rng(0)
    scores = iter(rng.permutation(100_000) / 100_000)
    found = []
    for record in records:
        rows = []
        for annotation in record["annotations"] * 2:
            x0, y0, x1, y1 = annotation["bbox"]
            corners = np.round(annotation["bbox"] + rng.uniform(-0.3, 0.3, 4) * ([x1 - x0, y1 - y0] * 2))
            category = annotation["category_id"] if rng.random() < 0.8 else rng.integers(class_count)
            rows.append((*corners, next(scores), category))
        found.append(detections(*rows))
    return found


@pytest.mark.parametrize("source", ["generated", "VOC2007"])
def test_equals_detectron2s_voc_eval(source, shapes, tmp_path, monkeypatch):
    root, split = (shapes, "train") if source == "generated" else (shared("data/VOC2007"), "val1k")
    # Detectron2 0.6 still uses this alias, which some numpy releases lack.
    monkeypatch.setattr(np, "bool", bool, raising=False)
    dataset = read_dataset(root / f"ImageSets/Main/{split}.txt")
    records = to_records(dataset.images.values(), dataset.labels, dataset.classes)
    found = noisy_detections(records, len(dataset.classes))
    ours = evaluate(records, found, dataset.classes)
    expected = []
    for number, name in enumerate(dataset.classes):
        lines = [
            f"{record['file_name'].rpartition('/')[2][:-4]} {score} {x0 + 1} {y0 + 1} {x1} {y1}"
            for record, own in zip(records, found, strict=True)
            for x0, y0, x1, y1, score, category, _ in own.rows.tolist()
            if category == number
        ]
        (tmp_path / f"{name}.txt").write_text("\n".join(lines))
        paths = (tmp_path / "{}.txt", root / "Annotations/{}.xml", root / f"ImageSets/Main/{split}.txt")
        expected.append(100 * voc_eval(*map(str, paths), name, ovthresh=0.5, use_07_metric=True)[2])
    assert [scores["map"] for scores in ours["classes"].values()] == pytest.approx(expected, abs=1e-3)
    assert ours["map"] == pytest.approx(np.mean(expected), abs=1e-3) and 10 < ours["map"] < 90


def image(*annotations):
    return {"annotations": [{"bbox_mode": BoxMode.XYXY_ABS, "category_id": 0, **fields} for fields in annotations]}


def test_an_overlap_of_exactly_a_half_misses_and_absent_classes_are_left_out():
    records = [image({"bbox": [0, 0, 10, 10]})]
    assert evaluate(records, [detections((0, 0, 10, 5, 0.9, 0))], ["a", "b"])["map"] == 0
    scores = evaluate(records, [detections((0, 0, 10, 7.2, 0.9, 0), (0, 0, 9, 9, 0.9, 1))], ["a", "b"])
    assert (scores["map"], scores["coco_ap"], scores["coco_ap50"], scores["coco_ap75"]) == (100, 50, 100, 0)
    assert scores["classes"]["b"] == {"objects": 0, "map": None, "coco_ap": None}


@pytest.mark.parametrize(("flag", "found"), [("difficult", (50, 50, 90, 90)), ("iscrowd", (60, 60, 70, 70))])
def test_difficult_objects_and_crowds_count_neither_way(flag, found):
    records = [image({"bbox": [0, 0, 10, 10]}, {"bbox": [50, 50, 90, 90], flag: 1})]
    for more in ([], [(*found, 0.99, 0)]):
        scores = evaluate(records, [detections(*more, (0, 0, 10, 10, 0.9, 0))], ["a"])
        assert (scores["map"], scores["coco_ap"]) == (100, 100)


def test_a_class_that_nobody_looked_for_is_not_scored_as_absent():
    records = [image({"bbox": [0, 0, 10, 10]}), image()]
    found = [detections((0, 0, 10, 10, 0.5, 0)), detections((0, 0, 10, 10, 0.9, 0))]
    assert evaluate(records, found, ["a"])["map"] == 50
    records[1]["unknown_classes"] = [0]
    assert [evaluate(records, found, ["a"])[metric] for metric in ("map", "coco_ap")] == [100, 100]


def test_no_detections_score_nothing():
    scores = evaluate([image({"bbox": [0, 0, 10, 10]})], [detections()], ["a"])
    assert (scores["map"], scores["coco_ap"]) == (0, 0)
