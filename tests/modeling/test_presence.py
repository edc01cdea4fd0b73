import pytest
import torch

from baod_d2.data.catalog import registered
from baod_d2.data.mapper import build_mapper
from baod_d2.engine.inference import build_detector
from baod_d2.engine.trainer import HybridTrainer
from baod_d2.formats.images.grid import STRIDE
from baod_d2.modeling.presence import PresenceClassifier, presence_within, rescored


def images_with(tags):
    """Noise, in which one patch of twenty shows each tagged class."""
    features = torch.randn(len(tags), 20, 8) + 3
    for number in range(tags.shape[1]):
        features[:, number, number] += 8 * tags[:, number]
    return features


def test_tags_alone_teach_it_and_unknown_ones_teach_nothing():
    torch.manual_seed(0)

    def batch_of(step):
        tags = (torch.rand(16, 2) < 0.4).float()
        features = images_with(tags)
        # Taken as absent, these would leave class 1 present in a fifth of the images that show it.
        tags[3:, 1] = torch.nan
        return list(features), tags

    classifier, tags = PresenceClassifier(8, 2), (torch.rand(200, 2) < 0.4).float()
    classifier.fit(batch_of, 600, torch.tensor([0.4, 0.4]))
    found = classifier(images_with(tags)[:, None]).logsumexp(dim=(2, 3)) > 0
    assert ((found == tags).float().mean(dim=0) > 0.95).all()


def test_an_unfitted_classifier_changes_no_score():
    torch.manual_seed(0)
    logits, [evidence] = torch.randn(5, 4), PresenceClassifier(8, 3)(torch.randn(1, 20, 27, 8))
    presence = presence_within(evidence, torch.tensor([[3.0, 3, 5, 5]]))
    assert torch.allclose(rescored(logits, presence), logits.softmax(dim=1), atol=1e-6)


def test_a_box_goes_to_the_class_that_the_classifier_sees_there():
    heads, image = torch.tensor([[0.5, 0.3, 0.2]]), torch.tensor([[1e-6, 0.81]])
    assert rescored(heads.log(), image.log())[0].tolist() == pytest.approx([0, 0.72, 0.28], abs=1e-4)


@pytest.mark.parametrize("boxes_for_each", [1, 3])
def test_a_box_has_the_evidence_of_the_pixels_inside_it(boxes_for_each):
    torch.manual_seed(0)
    evidence = 8 * torch.randn(3, 4, 6) - 20
    pixels = evidence.double().exp().repeat_interleave(STRIDE, 1).repeat_interleave(STRIDE, 2) / STRIDE**2
    starts = torch.randint(-9, 3 * STRIDE, (30, boxes_for_each, 2))
    boxes = torch.cat([starts, starts + torch.randint(10, 5 * STRIDE, starts.shape)], dim=2)
    with torch.autocast("cpu", torch.float16):
        found = presence_within(evidence, boxes.flatten(1).float())
    for own, corners in zip(found, boxes.clamp(min=0).expand(-1, 3, -1).tolist(), strict=True):
        odds = torch.stack([pixels[number, y0:y1, x0:x1].sum() for number, (x0, y0, x1, y1) in enumerate(corners)])
        assert own.tolist() == pytest.approx((odds / (1 + odds)).log().tolist(), abs=1e-3)


def test_detections_lose_their_score_away_from_the_evidence_whatever_shares_their_batch(
    make_cfg, shape_records, monkeypatch
):
    def evidence_on_the_left(self, frozen):
        evidence = torch.full((1, 3, *frozen.shape[1:3]), -30.0)
        evidence[..., 0] = 30
        return evidence

    cfg = make_cfg()
    torch.manual_seed(0)
    model, mapper = build_detector(cfg, "").eval(), build_mapper(cfg, is_train=False)
    wide, tall = ({**mapper(shape_records[0]), "grid": grid} for grid in ((4, 12), (12, 4)))
    monkeypatch.setattr(
        model.backbone.features, "get", lambda images: [stored[grid] for grid in list(stored)[: len(images)]]
    )
    stored = {
        record["grid"]: torch.randn(*record["grid"], len(model.backbone.presence.weight)) for record in (wide, tall)
    }

    def left_edges(batch):
        with torch.no_grad():
            return model.inference(batch, do_postprocess=False)[0].pred_boxes.tensor[:, 0]

    assert left_edges([wide]).max() > STRIDE
    monkeypatch.setattr(PresenceClassifier, "forward", evidence_on_the_left)
    assert left_edges([wide]).max() < STRIDE and left_edges([wide, tall]).max() < STRIDE


@pytest.mark.parametrize(("shown_in_column", "least_images", "used"), [(0, 32, True), (0, 33, False), (6, 32, False)])
def test_a_classifier_goes_unused_on_few_images_or_if_it_sees_a_class_elsewhere_than_in_its_boxes(
    make_cfg, shape_records, monkeypatch, shown_in_column, least_images, used
):
    """Every other image has an object in its two left columns."""
    settings = {"DATASETS.TRAIN": "placed", "MODEL.ROI_HEADS.NUM_CLASSES": 1, "SOLVER.MAX_ITER": 200}
    settings["BAOD.FEATURES.PRESENCE_IMAGES"] = least_images
    boxed = {"bbox": [0, 0, 32, 96], "bbox_mode": 0, "category_id": 0}
    records = [record | {"annotations": [boxed] * (row % 2)} for row, record in enumerate(shape_records[:32])]
    torch.manual_seed(0)
    stored = {record["image_key"]: torch.randn(6, 8, 64) for record in records}
    for record in records[1::2]:
        stored[record["image_key"]][:, shown_in_column : shown_in_column + 2, :16] += 6
    with registered("placed", records, "a"):
        trainer = HybridTrainer(make_cfg(settings | {"BAOD.HOOKS": ("PresenceHook",)}), ["a"])
        backbone, trainer.max_iter = trainer.detector.backbone, 200
        monkeypatch.setattr(backbone.features, "get", lambda images: [stored[image.key] for image in images])
        trainer._hooks[-1].before_train()
    assert backbone.presence.weight.any() == used
