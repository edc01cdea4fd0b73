import copy

import numpy as np
import pytest

from baod_d2 import InputError, PseudoLabelMapper
from baod_d2.data.loader import HybridBatches, training_batches
from baod_d2.data.predictions import TeacherStore, write_predictions
from baod_d2.engine.round import mined_boxes
from helpers import detections

PLAIN = {"BAOD.FEATURES.SCALES": (1, 1), "INPUT.RANDOM_FLIP": "none"}


def teach(cfg, record, *rows, iteration=0):
    write_predictions(TeacherStore(cfg.OUTPUT_DIR).path(iteration), [(record["image_key"], detections(*rows))])


def test_a_tagged_image_gets_mined_boxes_and_never_its_own(make_cfg, shape_records):
    cfg, record = make_cfg(PLAIN), shape_records[0] | {"tags": [1]}
    teach(cfg, record, (8, 8, 40, 40, 0.9, 0), (16, 8, 64, 48, 0.8, 1))
    mapped = PseudoLabelMapper(cfg, True)(record)
    assert mapped["weak"] and "image" not in mapped and "annotations" not in mapped
    assert mapped["instances"].gt_boxes.tensor.tolist() == [[16, 8, 64, 48]]
    assert mapped["instances"].gt_classes.tolist() == [1]


def test_an_image_with_nothing_to_mine_is_not_background_but_a_verified_negative_is(make_cfg, shape_records):
    cfg, record = make_cfg(), shape_records[0]
    mapper = PseudoLabelMapper(cfg, True)
    assert "instances" not in mapper(record | {"tags": [1]})
    teach(cfg, record, (8, 8, 40, 40, 0.9, 0))
    assert "instances" not in mapper(record | {"tags": [1]})
    assert "instances" not in mapper({key: value for key, value in record.items() if key != "annotations"})
    assert len(mapper(record | {"tags": []})["instances"]) == 0


def test_augmented_boxes_stay_on_their_objects(make_cfg, shape_records):
    mapper = PseudoLabelMapper(make_cfg({"BAOD.CACHE.ENABLED": False}), True)
    untouched = copy.deepcopy(shape_records)
    np.random.seed(0)
    for mapped in map(mapper, shape_records):
        for x, y in mapped["instances"].gt_boxes.get_centers().long():
            assert mapped["image"][:, y, x].min() > 120
    assert shape_records == untouched


def test_boxes_follow_the_grid_and_the_flip(make_cfg, shape_records):
    mapper, record = PseudoLabelMapper(make_cfg({"BAOD.FEATURES.WINDOWS": 0}), True), shape_records[0]
    x0, y0, x1, y1 = record["annotations"][0]["bbox"]
    np.random.seed(0)
    results = [mapper(record) for _ in range(12)]
    for mapped in results:
        rows, columns = mapped["grid"]
        left, right = (128 - x1, 128 - x0) if mapped["flip"] else (x0, x1)
        expected = [left * columns / 8, y0 * rows / 6, right * columns / 8, y1 * rows / 6]
        assert mapped["instances"].gt_boxes.tensor[0].tolist() == pytest.approx(expected)
    assert len({mapped["flip"] for mapped in results}) == 2 and len({mapped["grid"] for mapped in results}) > 2


def test_new_predictions_reach_running_workers(make_cfg, shape_records):
    cfg = make_cfg({"DATALOADER.NUM_WORKERS": 2, "SOLVER.MAX_ITER": 30})
    record = shape_records[0] | {"tags": [0, 1]}
    teach(cfg, record, (8, 8, 40, 40, 0.9, 0))
    batches = training_batches(cfg, [record], 0)
    assert next(batches)[0]["instances"].gt_classes.tolist() == [0]
    teach(cfg, record, (8, 8, 40, 40, 0.9, 1), iteration=1)
    assert [batch[0]["instances"].gt_classes.tolist() for batch in batches][-2:] == [[1], [1]]


def test_filtering_out_tagged_images_is_refused(make_cfg):
    with pytest.raises(InputError, match="FILTER_EMPTY_ANNOTATIONS"):
        PseudoLabelMapper(make_cfg({"DATALOADER.FILTER_EMPTY_ANNOTATIONS": True}), True)


@pytest.mark.parametrize(("boxed", "tagged", "expected"), [(10, 1000, 200), (90, 10, 360), (10, 0, 400)])
def test_tags_never_swamp_the_boxes(boxed, tagged, expected):
    batches = HybridBatches([False] * boxed + [True] * tagged, batch_size=4, boxed_share=0.5, seed=0)
    drawn = np.array([[position for position, _ in batches.batch(iteration)] for iteration in range(100)])
    assert np.bincount(drawn[drawn < boxed]).tolist() == [expected // boxed] * boxed


def test_the_report_shows_the_boxes_that_the_mapper_mines(make_cfg, shape_records):
    rejected = [{"bbox": [16, 8, 64, 48], "bbox_mode": 0, "category_id": 1}]
    hints = {"tags": [0, 1], "rejected": rejected, "points": [(24, 24, 0)]}
    cfg, record = make_cfg(PLAIN), shape_records[0] | hints
    teach(cfg, record, (8, 8, 40, 40, 0.9, 2), (16, 8, 64, 48, 0.8, 1), (72, 8, 96, 48, 0.7, 1))
    [(_, reported)] = mined_boxes(cfg, [record])
    mapped = PseudoLabelMapper(cfg, True)(record)["instances"]
    assert reported.boxes.tolist() == mapped.gt_boxes.tensor.tolist() == [[8, 8, 40, 40], [72, 8, 96, 48]]
