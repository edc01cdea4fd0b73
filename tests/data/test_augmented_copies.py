import numpy as np
import PIL.Image
import pytest
import torch

from baod_d2.budget.knowledge import Knowledge
from baod_d2.budget.snapshot import Snapshot
from baod_d2.data.augmented_copies import with_copies
from baod_d2.data.catalog import to_records
from baod_d2.data.mapper import build_mapper
from baod_d2.engine.inference import build_detector
from baod_d2.formats.grid import STRIDE
from baod_d2.formats.records import Box, Image


@pytest.fixture
def snapshot(tmp_path):
    """A red box on blue; and the same picture with a tag that has no box."""
    picture = PIL.Image.new("RGB", (300, 200), "blue")
    picture.paste("red", (60, 70, 130, 110))
    picture.save(tmp_path / "picture.png")
    images = [Image(key, str(tmp_path / "picture.png"), 300, 200) for key in ("whole", "partial")]
    boxes, red = (Box("red", 60, 70, 130, 110),), frozenset(["red"])
    known = {"whole": Knowledge(boxes, boxed=red), "partial": Knowledge(boxes, present=frozenset(["dog"]), boxed=red)}
    return Snapshot(["red", "dog", "cat"], images, known)


def red_corners(pixels):
    rows, columns = np.nonzero(pixels[..., 0].astype(int) - pixels[..., 2] > 70)
    return columns.min(), rows.min(), columns.max() + 1, rows.max() + 1


def test_the_boxes_of_copies_lie_on_their_objects(snapshot, tmp_path):
    larger = with_copies(snapshot, 30, tmp_path / "copies", 0, may_flip=True)
    copies, on_the_right = larger.pool[2:], 0
    assert len({image.key for image in copies}) == 30
    for image in copies:
        known, pixels = larger.known[image.key], np.asarray(PIL.Image.open(image.path))
        assert known.searched == {"red"} and pixels.shape[:2] == (image.height, image.width)
        for box in known.boxes:
            assert box.corners == pytest.approx(red_corners(pixels), abs=2)
            on_the_right += box.x0 > image.width / 2
    assert on_the_right > 3


@pytest.mark.parametrize("tiles", [1, 3])
def test_a_tuned_encoder_sees_the_view_that_the_mapper_boxed(snapshot, make_cfg, tiles):
    cfg = make_cfg({"BAOD.FEATURES.TUNED": 0.5, "BAOD.FEATURES.TILES": tiles})
    features, mapper = build_detector(cfg, "").backbone.features, build_mapper(cfg, True)
    [record] = to_records(snapshot.pool[:1], snapshot.known, snapshot.classes)
    np.random.seed(0)
    views = [view for view in map(mapper, [record] * 12) if len(view["instances"])]
    assert {view["flip"] for view in views} == {True, False}
    for view in views:
        pixels = features._view(snapshot.pool[0], view, 0).numpy()
        expected = view["instances"].gt_boxes.tensor[0] / STRIDE * features.encoder.patch
        assert torch.tensor(red_corners(pixels)).tolist() == pytest.approx(expected.tolist(), abs=2)
