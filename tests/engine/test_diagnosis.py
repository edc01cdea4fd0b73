from detectron2.structures import BoxMode

from baod_d2.engine.diagnosis import doubts
from helpers import detections

BOX = {"bbox": [0, 0, 10, 10], "bbox_mode": BoxMode.XYXY_ABS, "category_id": 0, "difficult": 0, "iscrowd": 0}


def test_a_wrong_class_and_a_missing_tag_are_doubted_and_a_right_label_is_not():
    records = [{"image_key": key, "annotations": [BOX]} for key in ("right", "wrong")]
    records.append({"image_key": "tags", "annotations": [], "tags": [0]})
    found = [detections((0, 0, 10, 10, score, category)) for score, category in ((0.9, 0), (0.95, 1), (0.8, 1))]
    assert [(doubt["key"], doubt["box"][0]) for doubt in doubts(records, found, ["cat", "dog"])] == [
        ("wrong", "dog"),
        ("tags", "dog"),
    ]
