import numpy as np
import pytest
import torch

from baod_d2.data.catalog import image_of
from baod_d2.engine.inference import mean_features
from baod_d2.modeling.features import open_features
from baod_d2.selection.cover import covering
from baod_d2.selection.first_order import first_order
from helpers import unlabelled_pool


def test_the_lazy_search_chooses_what_a_full_one_does():
    vectors = np.random.default_rng(0).normal(size=(60, 5)).astype(np.float32) * [1, 10, 100, 1, 1] + 7
    standard = torch.from_numpy((vectors - vectors.mean(axis=0)) / vectors.std(axis=0))
    likeness = torch.cosine_similarity(standard[:, None], standard[None], dim=2).clamp(min=0).numpy()
    chosen = []
    for _ in range(10):
        chosen.append(max(range(60), key=lambda row: likeness[[*chosen, row]].max(axis=0).sum()))
    assert covering(vectors, 10) == chosen


def test_identical_images_still_fill_the_order():
    assert len(set(covering(np.ones((9, 4), dtype=np.float32), 5))) == 5


@pytest.mark.parametrize("seed", range(3))
def test_the_first_order_boxes_one_image_of_every_kind_even_the_rare(make_cfg, seed):
    kinds = np.repeat(np.arange(8), [60, 40, 30, 20, 10, 5, 5, 5])
    vectors = (np.eye(8)[kinds] + np.random.default_rng(seed).normal(0, 0.01, (len(kinds), 8))).astype(np.float32)
    pool = unlabelled_pool(len(kinds))
    items = first_order(
        make_cfg({"SEED": seed}), pool, 8 * 34.5, lambda records: vectors[[int(one.key) for one in records]]
    )
    assert sorted(kinds[int(item.image)] for item in items) == list(range(8))


@pytest.mark.parametrize(("images", "boxes", "described"), [(9000, 4, 100), (9000, 700, 4000), (30, 60, 0), (30, 0, 0)])
def test_the_features_waited_for_follow_the_size_of_the_order(make_cfg, images, boxes, described):
    seen = []

    def describe(records):
        seen.extend(records)
        return np.random.default_rng(0).normal(size=(len(records), 4)).astype(np.float32)

    pool = unlabelled_pool(images)
    items = first_order(make_cfg({"BAOD.STRATEGY.FIRST_TAG_SHARE": 0}), pool, boxes * 34.5, describe)
    assert (len(seen), len(items)) == (described, min(images, boxes))


def test_an_image_is_described_by_its_mean_feature_which_is_kept_for_training(make_cfg, shape_records, tmp_path):
    cfg = make_cfg({"BAOD.CACHE.DIR": tmp_path / "cache"})
    means = mean_features(cfg, list(map(image_of, shape_records)))
    stored = [np.load(open_features(cfg).files.path(image_of(record).key)) for record in shape_records]
    assert means == pytest.approx(np.array([cells.astype(float).mean(axis=(0, 1)) for cells in stored]), abs=1e-4)
