import pytest
import torch

from baod_d2 import InputError, load_config
from baod_d2.data.catalog import registered, to_records
from baod_d2.engine.inference import build_detector, detect_all
from baod_d2.engine.trainer import HybridTrainer
from baod_d2.formats.dataset import read_dataset
from baod_d2.modeling.starter import load_starter, save_starter
from helpers import shared, words


@pytest.fixture
def starter(make_cfg, tmp_path, monkeypatch):
    """A random detector of three classes, saved as the tiny encoder's starter."""
    monkeypatch.setattr("baod_d2.modeling.starter.FOLDER", tmp_path)
    detector = build_detector(make_cfg(), "")
    save_starter(detector)
    return detector


@pytest.mark.parametrize(
    ("settings", "started"),
    [({}, True), ({"BAOD.TRAIN.STARTER": False}, False), ({"BAOD.FEATURES.CHANNELS": 24}, False)],
)
def test_training_starts_from_heads_that_fit_whatever_the_classes(make_cfg, shape_records, starter, settings, started):
    cfg = make_cfg({"DATASETS.TRAIN": "started", "MODEL.ROI_HEADS.NUM_CLASSES": 5, "SEED": 1} | settings)
    with registered("started", shape_records[:2], "abcde"):
        head = HybridTrainer(cfg, list("abcde")).detector.roi_heads.box_predictor
    assert torch.allclose(head.edges.weight, starter.roi_heads.box_predictor.edges.weight, atol=1e-3) == started
    assert torch.equal(head.cls_score.weight[0], head.cls_score.weight[4]) == started


def test_other_layers_of_the_encoder_get_no_starter(make_cfg, starter):
    assert not load_starter(build_detector(make_cfg({"BAOD.FEATURES.LAYERS": (2, 1)}), ""))


def test_the_shipped_starter_boxes_playing_cards_without_any_training(tmp_path):
    test = read_dataset(shared("data/playing_cards/test"))
    records = to_records([test.images[key] for key in sorted(test.labels)[:6]], test.labels, test.classes)
    cfg = load_config("baod.yaml", words({"MODEL.ROI_HEADS.NUM_CLASSES": 1, "BAOD.CACHE.DIR": tmp_path}))
    try:
        detector = build_detector(cfg, "")
    except InputError as error:
        pytest.skip(f"needs the small encoder: {error}")

    def share_found():
        from baod_d2.data.predictions import overlaps

        best = [
            overlaps(torch.tensor([known["bbox"] for known in record["annotations"]]).numpy(), found.boxes[:10]).max(1)
            for record, found in zip(records, detect_all(cfg, detector, records, ""), strict=True)
        ]
        return sum((own > 0.5).sum() for own in best) / sum(map(len, best))

    assert share_found() < 0.2
    assert load_starter(detector)
    assert share_found() > 0.6
