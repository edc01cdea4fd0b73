import numpy as np
import pytest

from baod_d2.data.catalog import corners_of, image_of
from baod_d2.data.completion import overlaps
from baod_d2.engine import outlines
from baod_d2.engine.outlines import Outliner
from baod_d2.modeling.segmenter import Segmenter, open_segmenter
from helpers import detections


@pytest.fixture
def cfg(make_cfg, monkeypatch):
    """With the real SAM 2.1, on few and small images."""
    monkeypatch.setattr(outlines, "_IMAGES_TRIED", 3)
    return make_cfg({"BAOD.SEGMENTER.MODEL": "facebook/sam2.1-hiera-tiny", "BAOD.SEGMENTER.SIDE": 256})


def clicked(record):
    """The record with a point on its first object, and that object's box."""
    first = record["annotations"][0]
    box = np.array([corners_of(first)], dtype=np.float32)
    return record | {"tags": [0], "points": [(*box.reshape(2, 2).mean(axis=0).tolist(), first["category_id"])]}, box


def test_a_click_becomes_a_tight_box_and_is_segmented_once(cfg, shape_records, monkeypatch):
    outliner, (record, box) = Outliner(cfg, shape_records), clicked(shape_records[5])
    improved = outliner.improved(record, detections())
    assert overlaps(improved.boxes, box)[0, 0] > 0.8 and improved.classes[0] == record["points"][0][2]
    monkeypatch.setattr(Segmenter, "_segment", None)
    [candidates] = outliner.candidates(record, detections((*(box[0] + 4), 0.9, 0)))
    assert 2 <= len(candidates) <= 4 and overlaps(candidates, box).max() > 0.8


def test_a_segmenter_that_misses_the_drawn_boxes_goes_unused(cfg, shape_records):
    def widened(annotation):
        return annotation | {"bbox": np.add(annotation["bbox"], [-20, 0, 20, 0]).tolist()}

    drawn = [record | {"annotations": list(map(widened, record["annotations"]))} for record in shape_records]
    record, _ = clicked(shape_records[6])
    assert not len(Outliner(cfg, drawn).improved(record, detections()))
    assert len(open_segmenter(cfg).outlines(image_of(record), [record["points"][0][:2]])[0]) == 3
