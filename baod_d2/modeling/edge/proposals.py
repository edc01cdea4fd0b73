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

from ...formats.images.grid import STRIDE
from .geometry import (
    centres_and_sizes,
    first_marked,
    giou_loss,
    inside_image,
    overlaps,
    picked,
    real_cells,
    row_numbers,
    sizes_of,
    surviving,
)
from .truth import Marks, Truth

_CELLS_AN_OBJECT = 13
_LOG_OF_THE_WIDEST_BOX = 6
_NEVER = -1e4  # The logit of a cell that only pads the batch.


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

    @torch.no_grad()
    def _best(self, logits: Tensor, boxes: Tensor, real: Tensor, sizes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the likeliest boxes (B, N, 4), best first, their logits, and which of them survive suppression."""
        top = logits.masked_fill(~real, -torch.inf).argsort(dim=1, descending=True)[:, : self.pre_nms[self.training]]
        boxes, real = inside_image(picked(boxes, top), sizes[:, 1:], sizes[:, :1]), real.gather(1, top)
        logits = logits.gather(1, top).masked_fill(~real, _NEVER)
        kept = surviving(boxes, logits, row_numbers(top), self.nms_thresh) & real
        return boxes, logits, kept & (kept.long().cumsum(dim=1) <= self.post_nms[self.training])

    def propose(self, features: dict[str, Tensor], sizes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return proposals (B, N, 4), best first, their logits, and which of them are real.

        `sizes` (B, 2) holds each image's width and height.
        """
        cells = features[self.in_feature].permute(0, 2, 3, 1)
        real = real_cells(sizes, *cells.shape[1:3]).flatten(1)
        boxes, logits, kept = self._best(*self._predict(cells)[:2], real, sizes)
        rows = first_marked(kept, self.post_nms[self.training])
        return picked(boxes, rows), logits.gather(1, rows), kept.gather(1, rows)

    def learn(self, features: dict[str, Tensor], truth: Truth) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        """Proposals (B, N, 4), which of them are real, and the losses of each part of the batch."""
        cells = features[self.in_feature].permute(0, 2, 3, 1)
        (logits, boxes, centres), real = self._predict(cells), real_cells(truth.sizes, *cells.shape[1:3]).flatten(1)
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
        proposals, _, kept = self._best(logits, boxes, real, truth.sizes)
        return proposals, kept, losses

    def forward(
        self, images: ImageList, features: dict[str, Tensor], targets: list[Instances] | None = None
    ) -> tuple[list[Instances], dict[str, Tensor]]:
        maps = features[self.in_feature]
        proposals = [
            Instances(size, proposal_boxes=Boxes(boxes[real]), objectness_logits=logits[real])
            for size, boxes, logits, real in zip(
                images.image_sizes, *self.propose(features, sizes_of(images, maps.device)), strict=True
            )
        ]
        if not self.training or targets is None:
            return proposals, {}
        losses = self.learn(features, Truth.of(targets, self.classes, maps.device))[2]
        return proposals, {name: loss[0] for name, loss in losses.items()}
