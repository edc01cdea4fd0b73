import pytest
import torch
from detectron2.modeling import build_model
from detectron2.modeling.poolers import ROIPooler
from detectron2.structures import Boxes
from detectron2.utils.events import EventStorage

from baod_d2 import PseudoLabelMapper
from baod_d2.modeling.pooler import SeparablePooler


def losses_of(model, batch):
    torch.manual_seed(0)
    with EventStorage():
        return model(batch)


@pytest.fixture(params=["baod.yaml", "baod_rpn.yaml"])
def config(request):
    return request.param


@pytest.fixture
def model_and_inputs(make_cfg, shape_records, config):
    cfg = make_cfg({"BAOD.FEATURES.SCALES": (1, 1)}, config)
    return build_model(cfg), list(map(PseudoLabelMapper(cfg, True), shape_records[:4]))


@pytest.mark.parametrize(("part", "other"), [("strong", "weak"), ("weak", "strong")])
def test_on_drawn_or_mined_boxes_the_losses_are_detectron2s(make_cfg, small_resnet, shape_records, part, other):
    cfg = make_cfg(small_resnet, "faster_rcnn_R_50_FPN.yaml")
    hybrid, batch = build_model(cfg), list(map(PseudoLabelMapper(cfg, True), shape_records[:2]))
    cfg.MODEL.META_ARCHITECTURE, cfg.MODEL.ROI_HEADS.NAME = "GeneralizedRCNN", "StandardROIHeads"
    stock = build_model(cfg)
    stock.load_state_dict(hybrid.state_dict())
    ours = losses_of(hybrid, [record | {"weak": part == "weak"} for record in batch])
    for name, loss in losses_of(stock, batch).items():
        assert ours[f"{name}_{part}"].item() == pytest.approx(loss.item()) and ours[f"{name}_{other}"] == 0


def test_the_two_parts_are_weighted_apart(model_and_inputs):
    model, inputs = model_and_inputs
    batch = [inputs[0] | {"weak": True}, *inputs[1:]]
    even = losses_of(model, batch)
    model.loss_weights = {"strong": 2.0, "weak": 0.25}
    for name, loss in losses_of(model, batch).items():
        assert loss.item() == pytest.approx(even[name].item() * (2 if name.endswith("strong") else 0.25))
    assert even["loss_cls_strong"].item() == pytest.approx(3 * even["loss_cls_weak"].item(), rel=0.1)


@pytest.mark.parametrize("kind", ["strong", "weak", "nothing mined"])
def test_every_batch_gives_every_key_and_every_gradient(model_and_inputs, kind):
    model, inputs = model_and_inputs
    record = inputs[0] | {"weak": kind != "strong"}
    if kind == "nothing mined":
        del record["instances"]
    losses = losses_of(model, [record])
    assert list(losses) == list(losses_of(model, [inputs[0], inputs[1] | {"weak": True}]))
    assert {name.rpartition("_")[2] for name, loss in losses.items() if loss} == {kind} - {"nothing mined"}
    sum(losses.values()).backward()
    assert all(weight.grad is not None for weight in model.parameters() if weight.requires_grad)


@pytest.mark.parametrize("config", ["baod_rpn.yaml"])
def test_a_crowd_is_not_taught_as_background(model_and_inputs):
    model, [record, *_] = model_and_inputs

    def background_samples(record):
        with EventStorage() as storage:
            model([record])
            return storage.latest()["roi_head/num_bg_samples"][0]

    assert background_samples(record | {"crowds": Boxes(torch.tensor([[0.0, 0, 128, 96]]))}) <= 1
    assert background_samples(record) > 20


@pytest.mark.parametrize("config", ["baod_rpn.yaml"])
def test_a_class_that_nobody_looked_for_is_not_taught_as_absent(model_and_inputs):
    model, [record, *_] = model_and_inputs
    record["instances"] = record["instances"][:0]

    def gradients(record):
        model.zero_grad()
        sum(losses_of(model, [record]).values()).backward()
        objectness = model.proposal_generator.rpn_head.objectness_logits.bias.grad
        return model.roi_heads.box_predictor.cls_score.bias.grad[:3].sign().tolist(), bool(objectness.any())

    # A positive gradient pushes a class down.
    assert gradients(record) == ([1, 1, 1], True)
    assert gradients(record | {"unknown_classes": [1]}) == ([1, -1, 1], False)


def test_cached_features_and_pixels_give_the_same_map(make_cfg, shape_records):
    cfg = make_cfg({"INPUT.MIN_SIZE_TEST": 96})
    model = build_model(cfg).eval()
    cached = model.backbone.forward_cached([PseudoLabelMapper(cfg, False)(shape_records[0])])["patches"]
    cfg.BAOD.CACHE.ENABLED = False
    pixels = model.preprocess_image([PseudoLabelMapper(cfg, False)(shape_records[0])]).tensor
    assert (model.backbone(pixels)["patches"] - cached).abs().mean() < 0.03 * cached.abs().mean()


def test_a_flipped_record_gets_the_mirrored_map(make_cfg, shape_records):
    cfg = make_cfg()
    backbone, record = build_model(cfg).eval().backbone, PseudoLabelMapper(cfg, False)(shape_records[0])
    torch.nn.init.zeros_(backbone.mix[0].weight)
    plain, flipped = backbone.forward_cached([record, record | {"flip": True}])["patches"]
    assert torch.equal(plain.flip(2), flipped) and not torch.equal(plain, flipped)


def test_the_pooler_equals_roi_align_forwards_and_backwards():
    torch.manual_seed(0)
    features = torch.randn(3, 6, 13, 22, requires_grad=True)
    corners = (torch.rand(40, 2, 2) * torch.tensor([22 * 16, 13 * 16])).sort(dim=1).values.reshape(40, 4)
    corners[0] = torch.tensor([0, 0, 22 * 16, 13 * 16])
    boxes = [Boxes(part) for part in corners.split([25, 0, 15])]
    ours, theirs = (
        pool([features], boxes) for pool in (SeparablePooler(5, 1 / 16), ROIPooler(5, [1 / 16], 0, "ROIAlignV2"))
    )
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)
    upstream = torch.randn_like(theirs)
    torch.testing.assert_close(
        *(torch.autograd.grad(out, features, upstream) for out in (ours, theirs)), atol=1e-4, rtol=0
    )
