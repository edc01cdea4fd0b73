import numpy as np
import pytest
import torch
from detectron2.modeling import build_model
from detectron2.utils.events import EventStorage
from torch.nn import functional
from torchvision.ops import box_iou, generalized_box_iou_loss

from baod_d2 import PseudoLabelMapper
from baod_d2.budget import Box, Knowledge, Point
from baod_d2.data.catalog import image_of, to_records
from baod_d2.engine.optimizers import Muon, orthogonalised
from baod_d2.modeling.edge.geometry import giou_loss, overlaps, pool

CLASSES = ["circle", "square", "triangle"]
CIRCLE = Box("circle", 8, 8, 40, 40)


def trained(model):
    """The pixel stage is fitted apart from the other weights."""
    return [weight for name, weight in model.named_parameters() if ".pixel_stage." not in name]


@pytest.mark.parametrize("bins", [1, 4])
def test_pooling_gives_the_mean_of_densely_sampled_features_also_beyond_the_map(bins):
    cells, samples = torch.randn(5, 7, 3, generator=torch.Generator().manual_seed(0)), 100 * bins
    boxes = torch.tensor([[10.0, 20, 90, 70], [-30, -9, 50, 120], [33, 41, 36, 45]])
    for box, pooled in zip(boxes, pool(cells[None], boxes[None], bins), strict=True):
        places = box[:2] + (torch.arange(samples)[:, None] + 0.5) / samples * (box[2:] - box[:2])
        grid = torch.stack(torch.meshgrid(*(2 * places / torch.tensor([112, 80]) - 1).T, indexing="xy"), dim=2)
        sampled = functional.grid_sample(cells.permute(2, 0, 1)[None], grid[None], align_corners=False)
        torch.testing.assert_close(pooled, functional.avg_pool2d(sampled, 100)[0].permute(1, 2, 0), atol=1e-3, rtol=0)


@pytest.mark.parametrize("shape", [(40, 90), (90, 40)])
def test_muon_keeps_a_gradients_directions_and_evens_out_their_lengths(shape):
    gradient = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(gradient, full_matrices=False)
    lengths = left.T @ orthogonalised(gradient) @ right.T
    torch.testing.assert_close(lengths, lengths.diag().diag(), atol=1e-4, rtol=0)
    assert lengths.diag().min() > 0.6 and lengths.diag().max() < 1.3


def test_muon_gives_the_other_weights_the_steps_of_adamw():
    torch.manual_seed(0)
    ours, theirs = ([torch.ones(3, 2, requires_grad=True), torch.ones(4, requires_grad=True)] for _ in range(2))
    optimizers = (
        Muon([{"params": ours, "weight_decay": 0.3}], 0.1),
        torch.optim.AdamW(theirs, 0.1, (0.9, 0.99), weight_decay=0.3),
    )
    for step in range(5):
        for own, other in zip(ours, theirs, strict=True):
            own.grad = other.grad = None if step == own.ndim else torch.randn_like(own)
        for optimizer in optimizers:
            optimizer.step()
    torch.testing.assert_close(ours, theirs)


def test_overlaps_in_a_batch_are_torchvisions():
    first, second = torch.rand(2, 3, 20, 2, 2, generator=torch.Generator().manual_seed(0)).cumsum(dim=3).flatten(3)
    torch.testing.assert_close(overlaps(first, second), torch.stack(list(map(box_iou, first, second))))
    torch.testing.assert_close(giou_loss(first, second), generalized_box_iou_loss(first, second))


@pytest.mark.parametrize("heads", ["_together", "_in_turn"])
def test_an_images_losses_do_not_depend_on_the_others_in_its_batch(make_cfg, shape_records, monkeypatch, heads):
    """All proposals become regions, and no box is jittered, so that nothing is left to chance."""
    monkeypatch.setattr("baod_d2.modeling.edge.box_head._DROPOUT", 0)
    regions = {"MODEL.ROI_HEADS.POSITIVE_FRACTION": 0, "MODEL.ROI_HEADS.BATCH_SIZE_PER_IMAGE": 60}
    cfg = make_cfg(regions | {"BAOD.FEATURES.DROPOUT": 0, "BAOD.FEATURES.SCALES": (0.6, 1.6)})
    np.random.seed(0)
    torch.manual_seed(0)
    model, views = build_model(cfg), list(map(PseudoLabelMapper(cfg, True), shape_records[:12]))
    small = min(views, key=lambda view: view["grid"])
    large = max((view for view in views if len(view["instances"]) > 1), key=lambda view: view["grid"])
    # A crowd on the weakest proposal, which `_in_turn` keeps only if it has no other.
    [proposals], _ = model.proposal_generator(*model._extract([small]))
    small |= {"point_rows": torch.tensor([[20.0, 30, 1]]), "crowds": proposals.proposal_boxes[-1:]}
    large |= {"weak": True, "unknown_classes": [2], "rejected_rows": torch.tensor([[9.0, 9, 70, 60, 1]])}
    assert small["grid"] != large["grid"] and len(small["instances"]) != len(large["instances"])
    with EventStorage():
        alone = model([small]), model([large])
        if heads == "_in_turn":
            monkeypatch.setattr(type(model), "has_edge_heads", False)
        joined = model([small, large])
    torch.testing.assert_close(joined, {name: (alone[0][name] + alone[1][name]) / 2 for name in joined})


@pytest.fixture
def pushes(make_cfg, shape_records):
    """Which way one image's loss pushes the biases of each class's score, and of the first stage's."""
    cfg = make_cfg({"BAOD.FEATURES.SCALES": (1, 1), "INPUT.RANDOM_FLIP": "none"})

    def gradients(known):
        torch.manual_seed(0)
        model, image = build_model(cfg), image_of(shape_records[0])
        [record] = to_records([image], {image.key: known}, CLASSES)
        with EventStorage():
            sum(model([PseudoLabelMapper(cfg, True)(record)]).values()).backward()
        assert all(weight.grad is not None and weight.grad.isfinite().all() for weight in trained(model))
        classes, first_stage = model.roi_heads.box_predictor.cls_score, model.proposal_generator.output
        return dict(zip([*CLASSES, "any"], [*-classes.bias.grad[:3], -first_stage.bias.grad[0]], strict=True))

    return gradients


def test_only_classes_that_were_looked_for_are_taught_as_absent(pushes):
    empty, partly_known = pushes(Knowledge(boxed=CLASSES)), pushes(Knowledge(boxed={"circle"}))
    assert max(empty.values()) < 0
    assert partly_known["circle"] < 0 <= min(partly_known["square"], partly_known["triangle"], partly_known["any"])


def test_a_single_box_a_point_and_a_rejected_box_each_teach_their_class(pushes):
    for known, sign in (
        (Knowledge([CIRCLE]), 1),
        (Knowledge(points=[Point("circle", 20, 20)]), 1),
        (Knowledge(rejected=[CIRCLE]), -1),
    ):
        pushed = pushes(known)
        assert sign * pushed["circle"] > 1e-3 and sign * pushed["square"] < 0 and pushed["any"] >= 0


@pytest.mark.parametrize(
    ("config", "proposals"), [("frozen_dinov2.yaml", "DenseProposals"), ("baod.yaml", "HybridRPN")]
)
def test_each_stage_trains_beside_detectron2s_other(make_cfg, shape_records, config, proposals):
    cfg = make_cfg({"MODEL.PROPOSAL_GENERATOR.NAME": proposals}, config)
    model = build_model(cfg)
    with EventStorage():
        sum(model(list(map(PseudoLabelMapper(cfg, True), shape_records[:3]))).values()).backward()
    assert all(weight.grad.isfinite().all() and weight.grad.any() for weight in trained(model))


def test_the_neck_of_a_gpu_gives_the_maps_of_a_cpus(make_cfg):
    backbone = build_model(make_cfg({"BAOD.FEATURES.DROPOUT": 0})).backbone
    torch.nn.init.normal_(backbone.evidence.weight)
    crops = [torch.randn(6, 8, 64), torch.randn(9, 5, 64)]
    views = [{"grid": (7, 10), "flip": True}, {"grid": (9, 5), "flip": False}]
    expected = {name: functional.pad(maps, (0, 2, 0, 3)) for name, maps in backbone._one_by_one(crops, views).items()}
    torch.testing.assert_close(backbone._all_at_once(crops, views), expected, atol=1e-4, rtol=1e-4)
