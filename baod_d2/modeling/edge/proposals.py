"""The first stage: each cell scores whether it is on an object of any class, and guesses that object's box."""

from __future__ import annotations

from typing import Any

import torch
from detectron2.config import CfgNode, configurable
from detectron2.layers import ShapeSpec
from detectron2.modeling import PROPOSAL_GENERATOR_REGISTRY
from detectron2.structures import Boxes, ImageList, Instances
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import box_iou, generalized_box_iou_loss, nms

from ...formats.grid import STRIDE
from ..coverage import unknown_classes
from .geometry import centres_and_sizes, inside_image, unpadded

_CELLS_AN_OBJECT = 13
_LOG_OF_THE_WIDEST_BOX = 6


@torch.no_grad()
def _assign(centres: Tensor, boxes: Tensor, objects: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Give each object the cells that lie near its centre and box it best, as TOOD does.

    Returns, each (cells,): the cell's object, its weight (0 for background), its score's target, and whether it lies in
    any object.
    """
    if not len(objects):
        nothing = torch.zeros_like(centres[:, 0])
        return nothing.long(), nothing, nothing, nothing.bool()
    middles, sizes = centres_and_sizes(objects)
    # An object that is smaller than a cell still gets the nearest one.
    offsets = (centres - middles[:, None]).abs() / (sizes[:, None] / 2).clamp(min=STRIDE / 2 + 0.5)
    overlaps, inside = box_iou(objects, boxes).clamp(0, 1), offsets.amax(dim=2) < 1
    fitness = (overlaps + 0.05).square() * (-offsets.square().sum(dim=2)).exp() * inside
    best = fitness.topk(min(_CELLS_AN_OBJECT, len(centres)), dim=1).values
    weights, owners = (fitness * (fitness >= best[:, -1:]) / best[:, :1].clamp(min=1e-9)).max(dim=0)
    return owners, weights, weights * (0.2 + 0.8 * overlaps.amax(dim=1)[owners]), inside.any(dim=0)


@PROPOSAL_GENERATOR_REGISTRY.register()
class DenseProposals(nn.Module):
    """It needs no anchors, and learns from every cell instead of a sample."""

    @configurable
    def __init__(
        self, *, in_feature: str, channels: int, pre_nms: tuple[int, int], post_nms: tuple[int, int], nms_thresh: float
    ) -> None:
        """`pre_nms` and `post_nms` are how many boxes are kept, in testing and in training."""
        super().__init__()
        self.in_feature, self.pre_nms, self.post_nms, self.nms_thresh = in_feature, pre_nms, post_nms, nms_thresh
        self.hidden, self.output = nn.Linear(channels, channels), nn.Linear(channels, 5)
        with torch.no_grad():
            self.output.weight.mul_(0.1)
            self.output.bias.copy_(torch.tensor([-3.0, 1, 1, 1, 1]))

    @classmethod
    def from_config(cls, cfg: CfgNode, input_shape: dict[str, ShapeSpec]) -> dict[str, Any]:
        rpn, tiles = cfg.MODEL.RPN, cfg.BAOD.FEATURES.TILES
        return {
            "in_feature": rpn.IN_FEATURES[0],
            "channels": input_shape[rpn.IN_FEATURES[0]].channels,
            "pre_nms": (rpn.PRE_NMS_TOPK_TEST * tiles, rpn.PRE_NMS_TOPK_TRAIN * tiles),
            "post_nms": (rpn.POST_NMS_TOPK_TEST * tiles, rpn.POST_NMS_TOPK_TRAIN),
            "nms_thresh": rpn.NMS_THRESH,
        }

    def _predict(self, cells: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """(H, W, C) to each cell's logit (H x W,), box (H x W, 4) and centre (H x W, 2)."""
        outputs = self.output(functional.gelu(self.hidden(cells.flatten(0, 1)))).float()
        rows, columns = (torch.arange(side, device=cells.device) for side in cells.shape[:2])
        centres = (torch.stack(torch.meshgrid(rows, columns, indexing="ij")[::-1], dim=2).flatten(0, 1) + 0.5) * STRIDE
        # Less half a cell, so that a small object's box need not hold the cell's centre.
        reach = (outputs[:, 1:].clamp(max=_LOG_OF_THE_WIDEST_BOX).exp() - 0.5) * STRIDE
        return outputs[:, 0], torch.cat([centres - reach[:, :2], centres + reach[:, 2:]], dim=1), centres

    def _best(self, logits: Tensor, boxes: Tensor, height: Any, width: Any) -> tuple[Tensor, Tensor]:
        top = logits.detach().argsort(descending=True)[: self.pre_nms[self.training]]
        logits, boxes = logits.detach()[top], inside_image(boxes.detach()[top], height, width)
        kept = nms(boxes, logits, self.nms_thresh)[: self.post_nms[self.training]]
        return boxes[kept], logits[kept]

    def propose(self, cells: Tensor, height: Any, width: Any) -> Tensor:
        """One image's boxes (N, 4), best first."""
        return self._best(*self._predict(cells)[:2], height, width)[0]

    def _losses(self, logits: Tensor, boxes: Tensor, centres: Tensor, target: Instances) -> Tensor:
        """The sums of the score's loss, of the box's loss, and of the objects' weights."""
        objects = target.gt_boxes.tensor
        owners, weights, wanted, on_an_object = _assign(centres, boxes, objects)
        # The many easy cells would drown the rest.
        focus = (logits.detach().sigmoid() - wanted).abs()
        if unknown_classes(target):
            focus = focus * on_an_object
        scoring = functional.binary_cross_entropy_with_logits(logits, wanted, focus, reduction="sum")
        [taken] = weights.nonzero(as_tuple=True)
        placing = generalized_box_iou_loss(boxes[taken], objects[owners[taken]]) * weights[taken]
        return torch.stack([scoring, placing.sum(), weights.sum()])

    def forward(
        self, images: ImageList, features: dict[str, Tensor], targets: list[Instances] | None = None
    ) -> tuple[list[Instances], dict[str, Tensor]]:
        predictions = list(map(self._predict, unpadded(features[self.in_feature], images.image_sizes)))
        proposals = []
        for (logits, boxes, _), size in zip(predictions, images.image_sizes, strict=True):
            best, scores = self._best(logits, boxes, *size)
            proposals.append(Instances(size, proposal_boxes=Boxes(best), objectness_logits=scores))
        if not self.training or targets is None:
            return proposals, {}
        sums = [self._losses(*predicted, target) for predicted, target in zip(predictions, targets, strict=True)]
        scoring, placing, weight = torch.stack(sums).sum(dim=0)
        weight = weight.detach().clamp(min=len(targets))
        return proposals, {"loss_rpn_cls": 2 * scoring / weight, "loss_rpn_loc": placing / weight}
