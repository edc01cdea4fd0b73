from dataclasses import replace

import numpy as np
import PIL.Image
import pytest
import torch
from detectron2.engine import DefaultPredictor
from torchvision.ops import box_iou

from baod_d2.budget.knowledge import Knowledge
from baod_d2.data.catalog import image_of, registered, to_records
from baod_d2.engine.inference import build_detector, detect_all
from baod_d2.engine.pixel_stage_hook import _drawn_objects, fit_pixel_stage
from baod_d2.engine.trainer import HybridTrainer
from baod_d2.formats.records import Box, Image
from baod_d2.modeling.edge.pixel_stage import MAGNIFICATION
from baod_d2.modeling.features import open_features
from baod_d2.modeling.starter import load_starter
from baod_d2.modeling.weights import load_weights, save_weights

PATCH = Box("a", 90, 60, 230, 160)
SIZES = torch.tensor([320, 240] * 2)
# Each edge is off by another amount, so that no mix-up of edges or signs goes unseen.
MOVES = torch.tensor([[-8.0, 4, -7, 6], [7, -6, 5, -3]])


@pytest.fixture
def make_cfg(make_cfg):
    return lambda more=None: make_cfg({"BAOD.FEATURES.PIXEL_STAGE": True} | (more or {}))


@pytest.fixture
def boxed_as(tmp_path):
    picture = PIL.Image.new("RGB", (320, 240), "grey")
    picture.paste("red", tuple(map(int, PATCH.corners)))
    picture.save(tmp_path / "picture.png")

    def records(box):
        known = Knowledge((box,), boxed=frozenset("abc"))
        return to_records([Image("patch", str(tmp_path / "picture.png"), 320, 240)], {"patch": known}, "abc")

    return records


def tightened(detector, record, boxes):
    [picture] = detector.backbone.features.pictures([image_of(record)], MAGNIFICATION)
    stage, shares = detector.pixel_stage, boxes / SIZES
    return stage(stage.strips(picture, shares), shares) * SIZES


def test_the_shipped_stage_moves_every_edge_towards_the_object(make_cfg, boxed_as):
    detector, [record] = build_detector(make_cfg(), ""), boxed_as(PATCH)
    true = torch.tensor([PATCH.corners], dtype=torch.float32)
    torch.testing.assert_close(tightened(detector, record, true + MOVES), true + MOVES, atol=1e-3, rtol=0)
    load_starter(detector)
    left = (tightened(detector, record, true + MOVES) - true).abs() / MOVES.abs()
    assert left.max() < 0.8 and left.mean() < 0.55


def test_it_learns_the_margin_that_people_leave_but_not_from_kept_suggestions(make_cfg, boxed_as):
    roomy, detector = Box("a", 80, 52, 240, 168), build_detector(make_cfg(), "")
    fit_pixel_stage(detector, boxed_as(replace(roomy, by_model=True)), 5, seed=0)
    assert not detector.pixel_stage.is_fitted
    load_starter(detector)
    fit_pixel_stage(detector, boxed_as(roomy), 25, seed=0)
    wanted = torch.tensor([roomy.corners], dtype=torch.float32)
    assert box_iou(tightened(detector, boxed_as(roomy)[0], wanted + MOVES / 2), wanted).min() > 0.95


@pytest.mark.parametrize("corners", [(400, 60, 500, 160), (90, -200, 230, -100), (90, 60, 90, 160), (230, 160, 90, 60)])
def test_a_box_without_pixels_in_a_users_own_dicts_teaches_nothing(make_cfg, boxed_as, corners):
    detector = build_detector(make_cfg(), "")
    fit_pixel_stage(detector, boxed_as(Box("a", *corners)), 1, seed=0)
    assert not detector.pixel_stage.is_fitted


@pytest.mark.parametrize(("tiles", "kept"), [(1, 12), (4, 2)])
def test_large_objects_in_tiles_take_no_more_memory_than_without(make_cfg, boxed_as, tiles, kept):
    features = open_features(make_cfg({"BAOD.FEATURES.PATCHES": 540, "BAOD.FEATURES.TILES": tiles}))
    [record] = boxed_as(Box("a", 20, 20, 300, 220))
    objects = _drawn_objects(features, [record | {"annotations": record["annotations"] * 20}], most=12, seed=0)
    assert len(objects) == kept


def test_training_fits_it_from_nothing(make_cfg, shape_records):
    cfg = make_cfg({"DATASETS.TRAIN": "edges", "BAOD.TRAIN.STARTER": False, "SOLVER.MAX_ITER": 3})
    with registered("edges", shape_records[:2], "abc"):
        trainer = HybridTrainer(cfg, list("abc"))
        assert not trainer.detector.pixel_stage.is_fitted
        trainer.run()
    assert trainer.detector.pixel_stage.is_fitted


def test_weights_from_before_it_load_and_predict_as_they_did(make_cfg, shape_records, tmp_path):
    earlier, today = make_cfg({"BAOD.FEATURES.PIXEL_STAGE": False}), make_cfg()
    stored, loaded = build_detector(earlier, ""), build_detector(today, "")
    save_weights(tmp_path / "model.pth", stored, list("abc"))
    load_weights(loaded, str(tmp_path / "model.pth"))
    [before], [after] = (detect_all(today, one, shape_records[:1], "") for one in (stored, loaded))
    assert len(before) and np.array_equal(before.rows, after.rows)


def test_batches_and_detectron2s_predictor_both_move_the_boxes(make_cfg, shape_records, tmp_path):
    cfg, records = make_cfg({"BAOD.FEATURES.SECOND_LOOK": 0}), shape_records[:3]
    torch.manual_seed(0)
    detector = build_detector(cfg, "")
    loose = detect_all(cfg, detector, records, "")
    save_weights(tmp_path / "loose.pth", detector, list("abc"))
    load_starter(detector)
    save_weights(tmp_path / "tight.pth", detector, list("abc"))
    for record, before, after in zip(records, loose, detect_all(cfg, detector, records, ""), strict=True):
        pixels = np.array(PIL.Image.open(record["file_name"]))
        assert np.array_equal(before.scores, after.scores) and np.abs(before.boxes - after.boxes).max() > 1
        # Boxes that were moved on another image's pixels would differ from those of the image alone.
        np.testing.assert_allclose(detect_all(cfg, detector, [record], "")[0].boxes[:5], after.boxes[:5], atol=0.01)

    def predicted(name):
        own = make_cfg({"MODEL.WEIGHTS": tmp_path / name, "BAOD.FEATURES.SECOND_LOOK": 0, "INPUT.MIN_SIZE_TEST": 96})
        return DefaultPredictor(own)(pixels[..., ::-1])["instances"].pred_boxes.tensor

    assert (predicted("loose.pth") - predicted("tight.pth")).abs().max() > 1
