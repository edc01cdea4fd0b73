from pathlib import Path

import numpy as np
import PIL.Image
import pytest

from baod_d2.data.catalog import corners_of, image_of
from baod_d2.data.predictions import overlaps
from baod_d2.engine import outlines
from baod_d2.engine.outlines import Outliner
from baod_d2.formats.images.reading import inspect_image
from baod_d2.modeling.segmenter import Segmenter, open_segmenter
from helpers import detections


@pytest.fixture
def cfg(make_cfg, monkeypatch, tmp_path):
    """With the real SAM 2.1, on few and small images."""
    monkeypatch.setattr(outlines, "_IMAGES_TRIED", 3)
    segmenter = {"BAOD.SEGMENTER.MODEL": "facebook/sam2.1-hiera-tiny", "BAOD.SEGMENTER.SIDE": 256}
    # The usual cache is shared, and holds the outlines of whichever tests ran before.
    return make_cfg(segmenter | {"BAOD.CACHE.DIR": tmp_path / "cache"})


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


@pytest.mark.parametrize("kept_bytes", [0, 200])
def test_a_damaged_cache_is_made_anew(cfg, shape_records, kept_bytes):
    segmenter, image = open_segmenter(cfg), image_of(shape_records[5])
    [before] = segmenter.outlines(image, [(30, 30)])
    [cache] = Path(cfg.BAOD.CACHE.DIR).rglob("outlines-*/*.sqlite")
    cache.write_bytes(cache.read_bytes()[:kept_bytes].ljust(cache.stat().st_size, b"\xff"))
    assert np.array_equal(segmenter.outlines(image, [(30, 30)])[0], before)


def test_a_small_object_in_a_large_photo_is_found_in_a_crop(make_cfg, tmp_path):
    true = (2500, 700, 2512, 714)
    photo = PIL.Image.new("RGB", (4000, 3000), (90, 110, 80))
    photo.paste((240, 40, 40), true)
    photo.save(tmp_path / "photo.jpg", quality=95)
    image, _ = inspect_image(str(tmp_path / "photo.jpg"))
    segmenter = open_segmenter(make_cfg({"BAOD.SEGMENTER.MODEL": "facebook/sam2.1-hiera-tiny"}))
    found = segmenter.outlines_within(image, (2400, 650, 2700, 820), (2506, 707))
    assert found[0, :4].tolist() == pytest.approx(true, abs=2)


def test_a_segmenter_that_misses_the_drawn_boxes_goes_unused(cfg, shape_records):
    def widened(annotation):
        return annotation | {"bbox": np.add(annotation["bbox"], [-20, 0, 20, 0]).tolist()}

    drawn = [record | {"annotations": list(map(widened, record["annotations"]))} for record in shape_records]
    record, _ = clicked(shape_records[6])
    assert not len(Outliner(cfg, drawn).improved(record, detections()))
    assert len(open_segmenter(cfg).outlines(image_of(record), [record["points"][0][:2]])[0]) == 3
