from detectron2.structures import BoxMode

from baod_d2.engine.diagnosis import doubts, intervals
from helpers import detections

BOX = {"bbox": [0, 0, 10, 10], "bbox_mode": BoxMode.XYXY_ABS, "category_id": 0, "difficult": 0, "iscrowd": 0}


def test_an_interval_holds_the_score_narrows_with_more_images_and_needs_ten():
    def interval(count):
        found = [detections((0, 0, 10, 10, 0.9, 0)) if number % 2 else detections() for number in range(count)]
        overall, by_class = intervals([{"annotations": [BOX]}] * count, found, 2)
        assert by_class == [overall, None]
        return overall

    few, many = interval(12), interval(400)
    assert few[0] < many[0] <= 54.5 <= many[1] < few[1] and interval(9) is None


def test_a_wrong_class_and_a_missing_tag_are_doubted_and_a_right_label_is_not():
    records = [{"image_key": key, "annotations": [BOX]} for key in ("right", "wrong")]
    records.append({"image_key": "tags", "annotations": [], "tags": [0]})
    found = [detections((0, 0, 10, 10, score, category)) for score, category in ((0.9, 0), (0.95, 1), (0.8, 1))]
    assert [(doubt["key"], doubt["box"][0]) for doubt in doubts(records, found, ["cat", "dog"])] == [
        ("wrong", "dog"),
        ("tags", "dog"),
    ]
