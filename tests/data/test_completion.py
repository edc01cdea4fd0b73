import pytest

from baod_d2 import PseudoLabelMapper
from baod_d2.budget import Box, Knowledge, Point
from baod_d2.data.catalog import image_of, known_of, to_records, unanswered
from baod_d2.data.predictions import TeacherStore, write_predictions
from helpers import detections

CLASSES = ["circle", "square", "triangle"]
PLAIN = {"BAOD.FEATURES.SCALES": (1, 1), "INPUT.RANDOM_FLIP": "none", "BAOD.MINING.SCORE_THRESH": 0.5}
LEFT, RIGHT, BELOW = (8, 8, 40, 40), (80, 8, 112, 40), (8, 56, 40, 88)


@pytest.fixture
def taught(make_cfg, shape_records):
    """The boxes with their classes, and the unknown classes, that the model is given for what is known."""

    def map_one(known, *found, thresh=0.6):
        cfg, image = make_cfg(PLAIN | {"BAOD.MINING.UNKNOWN_THRESH": thresh}), image_of(shape_records[0])
        [record] = to_records([image], {image.key: known}, CLASSES)
        assert known_of(record, CLASSES) == known
        write_predictions(TeacherStore(cfg.OUTPUT_DIR).path(0), [(image.key, detections(*found))])
        mapped = PseudoLabelMapper(cfg, True)(record if known else unanswered(record, 3))
        if "instances" not in mapped:
            return None
        boxes = zip(mapped["instances"].gt_boxes.tensor.tolist(), mapped["instances"].gt_classes.tolist(), strict=True)
        return {(*box, number) for box, number in boxes}, mapped.get("unknown_classes", [])

    return map_one


def test_an_accepted_box_replaces_the_teachers_and_the_rest_of_the_image_stays_unknown(taught):
    known = Knowledge((Box("circle", *LEFT, by_model=True),))
    found = (10, 8, 44, 46, 0.9, 0), (*RIGHT, 0.8, 0), (*BELOW, 0.55, 1)
    assert taught(known, *found) == ({(*LEFT, 0), (*RIGHT, 0)}, [0, 1, 2])
    assert taught(known, *found, thresh=1) == ({(*LEFT, 0)}, [0, 1, 2])


def test_a_rejected_box_is_not_mined(taught):
    known = Knowledge(rejected=(Box("circle", *LEFT),))
    assert taught(known, (*LEFT, 0.9, 0), (*RIGHT, 0.7, 2)) == ({(*RIGHT, 2)}, [0, 1, 2])


def test_each_click_gets_the_box_around_it_under_its_own_class_and_nothing_else_is_mined(taught):
    known = Knowledge(points=(Point("square", 26, 22),), clicked=frozenset(CLASSES))
    assert taught(known, (*RIGHT, 0.9, 1), (0, 0, 128, 96, 0.8, 1), (*LEFT, 0.6, 0)) == ({(*LEFT, 1)}, [])


def test_a_click_that_no_box_explains_is_not_background(taught):
    known = Knowledge(points=(Point("square", 26, 22), Point("circle", 96, 24)), clicked=frozenset(CLASSES))
    assert taught(known, (*RIGHT, 0.9, 0)) == ({(*RIGHT, 0)}, [1])


def test_an_unanswered_image_teaches_sure_detections_and_never_background(taught):
    assert taught(Knowledge(), (*LEFT, 0.9, 1), (*RIGHT, 0.55, 1)) == ({(*LEFT, 1)}, [0, 1, 2])
    assert taught(Knowledge(), (*RIGHT, 0.55, 1)) is None


def test_a_class_that_is_known_to_be_absent_is_not_mined(taught):
    known = Knowledge(searched=frozenset(["square"]))
    assert taught(known, (*LEFT, 0.9, 1), (*RIGHT, 0.8, 0)) == ({(*RIGHT, 0)}, [0, 2])
