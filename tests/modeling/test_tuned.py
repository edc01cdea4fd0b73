import numpy as np
import PIL.Image
import pytest
import torch

from baod_d2.budget.knowledge import Knowledge
from baod_d2.budget.snapshot import Snapshot
from baod_d2.data.catalog import to_records
from baod_d2.data.mapper import build_mapper
from baod_d2.engine.inference import build_detector
from baod_d2.formats.images.grid import STRIDE
from baod_d2.formats.records import Box, Image
from baod_d2.modeling.weights import save_weights


@pytest.fixture
def snapshot(tmp_path):
    """A red box on blue."""
    picture = PIL.Image.new("RGB", (300, 200), "blue")
    picture.paste("red", (60, 70, 130, 110))
    picture.save(tmp_path / "picture.png")
    known = Knowledge((Box("red", 60, 70, 130, 110),))
    return Snapshot(["red", "dog", "cat"], [Image("key", str(tmp_path / "picture.png"), 300, 200)], {"key": known})


def red_corners(pixels):
    rows, columns = np.nonzero(pixels[..., 0].astype(int) - pixels[..., 2] > 70)
    return columns.min(), rows.min(), columns.max() + 1, rows.max() + 1


@pytest.mark.parametrize("tiles", [1, 3])
def test_a_tuned_encoder_sees_the_view_that_the_mapper_boxed(snapshot, make_cfg, tiles):
    cfg = make_cfg({"BAOD.FEATURES.TUNED": 0.5, "BAOD.FEATURES.TILES": tiles})
    features, mapper = build_detector(cfg, "").backbone.features, build_mapper(cfg, True)
    [record] = to_records(snapshot.pool, snapshot.known, snapshot.classes)
    np.random.seed(0)
    views = [view for view in map(mapper, [record] * 30) if len(view["instances"])]
    assert {view["flip"] for view in views} == {True, False}
    for view in views:
        pixels = features._at_patch_size(view["view_pixels"]).numpy()
        expected = view["instances"].gt_boxes.tensor[0] / STRIDE * features.encoder.patch
        assert torch.tensor(red_corners(pixels)).tolist() == pytest.approx(expected.tolist(), abs=2)


def test_tuning_starts_from_a_frozen_detector_without_a_warning(make_cfg, tmp_path, caplog):
    save_weights(tmp_path / "frozen.pth", build_detector(make_cfg(), ""), list("abc"))
    with caplog.at_level("WARNING"):
        tuned = build_detector(make_cfg({"BAOD.FEATURES.TUNED": 0.5}), str(tmp_path / "frozen.pth"))
    assert "backbone.tuned.0" in tuned.state_dict() and not caplog.records
