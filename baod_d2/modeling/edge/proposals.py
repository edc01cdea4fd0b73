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
from torchvision.ops import nms

from ...formats.images.grid import STRIDE
from .geometry import centres_and_sizes, giou_loss, inside_image, overlaps, picked, unpadded
from .truth import Marks, Truth

_CELLS_AN_OBJECT = 13
_LOG_OF_THE_WIDEST_BOX = 6


@torch.no_grad()
def _assign(centres: Tensor, boxes: Tensor, real: Tensor, objects: Marks) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Give each object the cells that lie near its centre and box it best, as TOOD does.

    Returns, each (B, cells): the cell's object, its weight (0 for background), its score's target, and whether it lies
    in any object.
    """
    middles, sizes = centres_and_sizes(objects.boxes[:, :, None])
    # An object that is smaller than a cell still gets the nearest one.
    reach = (sizes / 2).clamp(min=STRIDE / 2 + 0.5)
    across, down = (((centres[:, axis] - middles[..., axis]) / reach[..., axis]).square() for axis in (0, 1))
    inside = (torch.maximum(across, down) < 1) & objects.real[..., None] & real[:, None]
    overlap = overlaps(objects.boxes, boxes).nan_to_num().clamp(0, 1) * real[:, None]
    # Far from an object the exponential would underflow, which is slow on a CPU.
    fitness = (overlap + 0.05).square() * (-(across + down).clamp(max=2)).exp() * inside
    best = fitness.topk(min(_CELLS_AN_OBJECT, len(centres)), dim=2).values
    weights, owners = (fitness * (fitness >= best[..., -1:]) / best[..., :1].clamp(min=1e-9)).max(dim=1)
    return owners, weights, weights * (0.2 + 0.8 * overlap.amax(dim=2).gather(1, owners)), inside.any(dim=1)


@PROPOSAL_GENERATOR_REGISTRY.register()
class DenseProposals(nn.Module):
    """It needs no anchors, and learns from every cell instead of a sample."""

    @configurable
    def __init__(
        self,
        *,
        in_feature: str,
        channels: int,
        classes: int,
        pre_nms: tuple[int, int],
        post_nms: tuple[int, int],
        nms_thresh: float,
    ) -> None:
        """`pre_nms` and `post_nms` are how many boxes are kept, in testing and in training."""
        super().__init__()
        self.in_feature, self.classes = in_feature, classes
        self.pre_nms, self.post_nms, self.nms_thresh = pre_nms, post_nms, nms_thresh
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
            "classes": cfg.MODEL.ROI_HEADS.NUM_CLASSES,
            "pre_nms": (rpn.PRE_NMS_TOPK_TEST * tiles, rpn.PRE_NMS_TOPK_TRAIN * tiles),
            "post_nms": (rpn.POST_NMS_TOPK_TEST * tiles, rpn.POST_NMS_TOPK_TRAIN),
            "nms_thresh": rpn.NMS_THRESH,
        }

    def _predict(self, cells: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """(B, H, W, C) to each cell's logit (B, H x W), box (B, H x W, 4) and centre (H x W, 2)."""
        outputs = self.output(functional.gelu(self.hidden(cells.flatten(1, 2)))).float()
        rows, columns = (torch.arange(side, device=cells.device) for side in cells.shape[1:3])
        centres = (torch.stack(torch.meshgrid(rows, columns, indexing="ij")[::-1], dim=2).flatten(0, 1) + 0.5) * STRIDE
        # Less half a cell, so that a small object's box need not hold the cell's centre.
        reach = (outputs[..., 1:].clamp(max=_LOG_OF_THE_WIDEST_BOX).exp() - 0.5) * STRIDE
        return outputs[..., 0], torch.cat([centres - reach[..., :2], centres + reach[..., 2:]], dim=2), centres

    def propose(self, cells: Tensor, height: Any, width: Any) -> tuple[Tensor, Tensor]:
        """One image's boxes (N, 4) and their logits, best first."""
        logits, boxes = (part[0].detach() for part in self._predict(cells[None])[:2])
        top = logits.argsort(descending=True)[: self.pre_nms[self.training]]
        logits, boxes = logits[top], inside_image(boxes[top], height, width)
        kept = nms(boxes, logits, self.nms_thresh)[: self.post_nms[self.training]]
        return boxes[kept], logits[kept]

    @torch.no_grad()
    def _best(self, logits: Tensor, boxes: Tensor, real: Tensor, sizes: Tensor) -> tuple[Tensor, Tensor]:
        """What `propose` does, for a batch: boxes (B, N, 4), best first, and which of them are kept."""
        logits, top = logits.masked_fill(~real, -torch.inf).topk(min(self.pre_nms[True], logits.shape[1]), dim=1)
        boxes = inside_image(picked(boxes, top), sizes[:, 1:], sizes[:, :1])
        # Moved apart by image, boxes suppress only those of their own.
        apart = boxes + torch.arange(len(boxes), device=boxes.device)[:, None, None] * (sizes.max() + 1)
        survivors = nms(apart.flatten(0, 1), logits.flatten(), self.nms_thresh)
        kept = real.new_zeros(top.numel()).index_fill_(0, survivors, True).view_as(top) & real.gather(1, top)
        return boxes, kept & (kept.cumsum(dim=1) <= self.post_nms[True])

    def learn(self, features: dict[str, Tensor], truth: Truth) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        """Proposals (B, N, 4), which of them are real, and the losses of each part of the batch."""
        cells = features[self.in_feature].permute(0, 2, 3, 1)
        (logits, boxes, centres), real = self._predict(cells), truth.real_cells(*cells.shape[1:3]).flatten(1)
        owners, weights, wanted, on_an_object = _assign(centres, boxes, real, truth.objects)
        taught = real & (on_an_object | ~truth.unknown.any(dim=1, keepdim=True))
        # The many easy cells would drown the rest.
        focus = (logits.detach().sigmoid() - wanted).abs() * taught
        scoring = functional.binary_cross_entropy_with_logits(logits, wanted, focus, reduction="none")
        objects = picked(truth.objects.boxes, owners)
        placing = giou_loss(boxes.where(weights[..., None] > 0, objects), objects) * weights
        scoring, placing, weight = truth.summed(scoring, placing, weights)
        weight = torch.maximum(weight.detach(), truth.parts.sum(dim=1)).clamp(min=1)
        losses = {"loss_rpn_cls": 2 * scoring / weight, "loss_rpn_loc": placing / weight}
        return *self._best(logits, boxes, real, truth.sizes), losses

    def forward(
        self, images: ImageList, features: dict[str, Tensor], targets: list[Instances] | None = None
    ) -> tuple[list[Instances], dict[str, Tensor]]:
        proposals, maps = [], features[self.in_feature]
        for cells, size in zip(unpadded(maps.detach(), images.image_sizes), images.image_sizes, strict=True):
            boxes, logits = self.propose(cells, *size)
            proposals.append(Instances(size, proposal_boxes=Boxes(boxes), objectness_logits=logits))
        if not self.training or targets is None:
            return proposals, {}
        losses = self.learn(features, Truth.of(targets, self.classes, maps.device))[2]
        return proposals, {name: loss[0] for name, loss in losses.items()}
