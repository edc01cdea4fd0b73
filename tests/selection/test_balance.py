import numpy as np
import pytest

from baod_d2.budget import Knowledge
from baod_d2.selection.first_order import first_order
from baod_d2.selection.orders import choose_questions
from helpers import detections, unlabelled_pool

BOXES_ONLY = {"BAOD.STRATEGY.TAG_SHARE": 0}


def image(number, *found, **more):
    """`found` holds (score, class) pairs."""
    return {
        "image_key": str(number),
        "file_name": "",
        "found": detections(*((0, 0, 5, 5, *pair) for pair in found)),
        **more,
    }


def boxed(*classes):
    return {"annotations": [{"category_id": number} for number in classes]}


def ordered(cfg, records, seconds, paid=()):
    items = choose_questions(cfg, records, seconds, lambda records: [record["found"] for record in records], paid)
    assert sum(item.seconds for item in items) <= seconds + 1e-6
    return {
        action: [int(item.image) for item in items if item.action == action] for action in ("box", "tag", "upgrade")
    }


def test_an_order_evens_out_the_classes(make_cfg):
    pool = [image(number, (0.9, number // 20)) for number in range(60)]
    bought = ordered(make_cfg(BOXES_ONLY), pool, 12 * 34.5, [boxed(0)] * 9 + [boxed(1)] * 4)
    assert np.bincount(np.array(bought["box"]) // 20).tolist() == [0, 4, 8]


def test_a_tag_without_a_detection_is_boxed_first_and_a_detection_without_its_tag_counts_for_nothing(make_cfg):
    pool = [image(0, (0.9, 1), tags=[1]), image(1, tags=[1]), image(2, (0.95, 1), (0.9, 2), tags=[1])]
    assert ordered(make_cfg(BOXES_ONLY), pool, 3 * 32.9)["upgrade"] == [1, 0, 2]
    pool[2]["unknown_classes"] = [2]
    assert ordered(make_cfg(BOXES_ONLY), pool, 3 * 32.9)["upgrade"] == [1, 2, 0]


def test_crowded_images_are_bought_unless_each_box_is_charged(make_cfg):
    pool = [image(number, *[(0.9, 0)] * (9 if number < 10 else 1)) for number in range(20)]
    assert max(ordered(make_cfg(BOXES_ONLY), pool, 104)["box"]) < 10
    by_the_box = ordered(make_cfg(BOXES_ONLY | {"BAOD.COST.EACH_BOX": 10}), pool, 104)["box"]
    assert len(by_the_box) == 8 and min(by_the_box) >= 10


def test_tags_go_where_the_model_is_unsure(make_cfg):
    pool = [image(number, (0.5 if number % 2 else 0.99, 0)) for number in range(40)]
    tags = ordered(make_cfg({"BAOD.STRATEGY.TAG_SHARE": 1}), pool, 10 * 1.6)["tag"]
    assert len(tags) == 10 and all(number % 2 for number in tags)


@pytest.mark.parametrize(
    ("paid", "buys_tags"),
    [
        ([boxed(0), boxed(1, 1), boxed(2, 0)], True),
        ([boxed(0, 0), boxed()], True),
        ([boxed(), boxed()], True),
        ([boxed(0), boxed(0, 0)], False),
        ([boxed(*[0] * 12, 1), boxed(*[0] * 12, 1, 2)], False),
    ],
)
def test_tags_are_bought_only_where_they_say_something(make_cfg, paid, buys_tags):
    pool = [image(number, (0.6, 0)) for number in range(99)]
    assert bool(ordered(make_cfg(), pool, 20 * 34.5, paid)["tag"]) == buys_tags


@pytest.mark.parametrize(("images", "boxes", "tags"), [(100, 60, 862), (25, 20, 107), (12, 12, 0)])
def test_the_first_order_buys_tags_once_there_are_boxes_enough(make_cfg, images, boxes, tags):
    pool = unlabelled_pool(2000)
    configs = (make_cfg({"BAOD.STRATEGY.COVER_FIRST": False}, name) for name in ("baod_tags.yaml", "paper/rs.yaml"))
    items, random = (first_order(cfg, pool, images * 34.5, describe=None) for cfg in configs)
    assert [item.action for item in items] == ["box"] * boxes + ["tag"] * tags
    assert items[:boxes] == random[:boxes]


def test_a_sparse_pool_gets_tags_although_every_boxed_image_holds_the_class(make_cfg):
    pool = [image(number, *[(0.9, 0)] * (number < 10)) for number in range(200)]
    assert ordered(make_cfg(), pool, 20 * 34.5, [boxed(0)] * 30)["tag"]


def test_what_a_weak_model_misses_is_still_expected_to_cost(make_cfg):
    cfg, paid = make_cfg(BOXES_ONLY | {"BAOD.COST.EACH_BOX": 10}), [boxed(0), boxed(*[0] * 5)]
    assert len(ordered(cfg, [image(number) for number in range(500)], 340, paid)["box"]) in (9, 10)


def test_the_first_order_boxes_the_images_that_are_known_to_hold_something(make_cfg):
    pool = unlabelled_pool(900, {str(number): Knowledge(present={"cat"}) for number in range(9)})
    items = first_order(make_cfg({"BAOD.STRATEGY.COVER_FIRST": False}), pool, 1800, describe=None)
    assert sum(item.action == "upgrade" for item in items) == 9


def test_footage_of_one_scene_gets_its_share_of_tags(make_cfg):
    pool = unlabelled_pool(3000, perceptual_hash=1)
    items = first_order(make_cfg({"BAOD.STRATEGY.COVER_FIRST": False}), pool, 3450, describe=None)
    assert [item.action for item in items] == ["box"] * 60 + ["tag"] * 862
