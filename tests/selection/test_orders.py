import numpy as np
import pytest

from baod_d2 import STRATEGY_REGISTRY
from baod_d2.selection.orders import choose_questions
from baod_d2.selection.strategies import Candidates, uncertainties
from helpers import detections


def pool(count):
    return [{"image_key": str(number), "file_name": "", "width": 9, "height": 9} for number in range(count)]


def entropy_rises_with_the_key(records):
    return [detections((0, 0, 5, 5, 0.9, 0, int(record["image_key"]) / 100)) for record in records]


def ordered(cfg, records, seconds, action):
    items = choose_questions(cfg, records, seconds, entropy_rises_with_the_key)
    assert sum(item.seconds for item in items) <= seconds + 1e-6
    return sorted(int(item.image) for item in items if item.action == action)


def test_an_image_with_no_detection_does_not_look_easy():
    found = [detections((0, 0, 5, 5, 0.9, 0, entropy), (0, 0, 5, 5, 0.1, 0, 9)) for entropy in (0.1, 0.4, 0.8)]
    assert uncertainties([*found, detections()], 0.3) == pytest.approx([0.1, 0.4, 0.8, 0.4])
    assert np.isfinite(uncertainties([detections()], 0.3)).all()


@pytest.mark.parametrize("name", [name for name, _ in STRATEGY_REGISTRY])
def test_contract_of_every_strategy(make_cfg, tmp_path, name):
    (tmp_path / "run").mkdir()
    records = pool(30)
    for record in records[::3]:
        record["tags"] = [0]
    candidates = Candidates(records, lambda: entropy_rises_with_the_key(records))
    first, second = (STRATEGY_REGISTRY.get(name)(make_cfg())(candidates, np.random.default_rng(1)) for _ in range(2))
    assert np.array_equal(first.table(), second.table())
    boxes, tags, upgrades = np.isfinite(first.table()[:3])
    assert np.array_equal([boxes, upgrades], [~candidates.tagged, candidates.tagged])
    assert np.array_equal(tags, ~candidates.tagged) or (first.tag_share == 0 and not tags.any())


def test_the_papers_methods_buy_what_they_should(make_cfg):
    def bought(method):
        cfg = make_cfg(config=f"paper/{method}.yaml")
        return ordered(cfg, pool(100), 345, "box"), ordered(cfg, pool(100), 345, "tag")

    assert bought("us") == (list(range(90, 100)), [])
    assert bought("sus") == (list(range(10)), [])
    assert bought("us_hybrid") == (list(range(92, 100)), list(range(43)))
    boxes, tags = bought("opt_us")
    assert boxes == list(range(92, 100)) and tags == list(range(43))
    boxes, tags = bought("rs")
    assert len(boxes) == 10 and min(boxes) < 50 and not tags
    boxes, tags = bought("rs_hybrid")
    assert (len(boxes), len(tags)) == (8, 43) and max(tags) > 50


def test_boxed_images_and_verified_negatives_are_not_for_sale(make_cfg):
    records = pool(4)
    records[0] |= {"annotations": []}
    records[1] |= {"annotations": [], "tags": []}
    records[2] |= {"annotations": [], "tags": [1]}
    assert [ordered(make_cfg(), records, 999, action) for action in ("box", "tag", "upgrade")] == [[3], [], [2]]


def test_a_huge_pool_can_be_scored_in_part(make_cfg):
    scored = []

    def score(records):
        scored.extend(record["image_key"] for record in records)
        return entropy_rises_with_the_key(records)

    items = choose_questions(make_cfg({"BAOD.STRATEGY.MAX_CANDIDATES": 20}), pool(500), 200, score)
    assert len(scored) == 20 and items and {item.image for item in items} <= set(scored)


def test_near_duplicates_do_not_crowd_an_order(make_cfg):
    hashes = np.random.default_rng(0).integers(2**62, size=51).tolist()
    # The fifty most uncertain images are frames of one shot.
    records = [record | {"perceptual_hash": hashes[min(number, 50)]} for number, record in enumerate(pool(100))]
    cfg = make_cfg({"BAOD.STRATEGY.SPREAD_OVER_SCENES": True}, "paper/us.yaml")
    assert ordered(cfg, records, 34.5 * 5, "box") == [46, 47, 48, 49, 99]
    assert len(ordered(cfg, records[50:], 34.5 * 5, "box")) == 5
