"""The second stage: which regions it learns from, and how its outputs become detections."""

from __future__ import annotations

from typing import Any

import torch
from detectron2.config import CfgNode, configurable
from detectron2.layers import ShapeSpec
from detectron2.modeling import ROI_HEADS_REGISTRY
from detectron2.structures import Boxes, ImageList, Instances
from torch import Tensor, nn
from torchvision.ops import box_iou, nms

from ...formats.grid import STRIDE
from ..backbone import EVIDENCE
from ..coverage import hints_of
from ..presence import PRESENCE, presence_within, rescored
from .box_head import EdgeBoxHead
from .geometry import centres_and_sizes, inside_image, unpadded
from .losses import Matches, box_loss, class_loss, hint_loss

_LEAST_JITTER, _MOST_JITTER = 0.03, 0.23
_IOU_THAT_VOTES = 0.7
_CANDIDATES_A_DETECTION = 3


def _jittered(boxes: Tensor, count: int) -> Tensor:
    """Copies of the boxes, with each edge moved by a part of the box's size."""
    if not len(boxes):
        return boxes
    copies = boxes[torch.randperm(len(boxes) * count, device=boxes.device)[:count] % len(boxes)]
    spread = torch.empty_like(copies[:, :1]).uniform_(_LEAST_JITTER, _MOST_JITTER)
    return copies + torch.randn_like(copies) * spread * centres_and_sizes(copies)[1].repeat(1, 2)


def _around(points: Tensor) -> Tensor:
    """A box of a few cells about each point, in case no proposal holds it."""
    return torch.cat([points - 2 * STRIDE, points + 2 * STRIDE], dim=1)


@ROI_HEADS_REGISTRY.register()
class EdgeROIHeads(nn.Module):
    """A detection's score is the geometric mean of its class's probability and its box's tightness."""

    @configurable
    def __init__(
        self,
        *,
        in_feature: str,
        box_predictor: EdgeBoxHead,
        regions: int,
        jittered_share: float,
        score_thresh: float,
        nms_thresh: float,
        most_detections: int,
    ) -> None:
        """Each image trains on so many `regions`, of which `jittered_share` are made from its objects' boxes."""
        super().__init__()
        self.in_feature, self.box_predictor = in_feature, box_predictor
        self.jittered = round(regions * jittered_share)
        self.proposed = max(regions - self.jittered, 1)
        self.score_thresh, self.nms_thresh, self.most_detections = score_thresh, nms_thresh, most_detections

    @classmethod
    def from_config(cls, cfg: CfgNode, input_shape: dict[str, ShapeSpec]) -> dict[str, Any]:
        heads, box = cfg.MODEL.ROI_HEADS, cfg.MODEL.ROI_BOX_HEAD
        channels, sizes = input_shape[heads.IN_FEATURES[0]].channels, (box.CONV_DIM, box.NUM_CONV, box.FC_DIM)
        return {
            "in_feature": heads.IN_FEATURES[0],
            "box_predictor": EdgeBoxHead(channels, heads.NUM_CLASSES, box.POOLER_RESOLUTION, *sizes),
            "regions": heads.BATCH_SIZE_PER_IMAGE,
            "jittered_share": heads.POSITIVE_FRACTION,
            "score_thresh": heads.SCORE_THRESH_TEST,
            "nms_thresh": heads.NMS_THRESH_TEST,
            "most_detections": cfg.TEST.DETECTIONS_PER_IMAGE,
        }

    def _regions(self, proposals: Instances, target: Instances) -> Tensor:
        boxes, hints = proposals.proposal_boxes.tensor, hints_of(target)
        # The best proposals are the likeliest to be drawn, since their mistakes cost most.
        luck = torch.rand_like(boxes[:, 0]) * (torch.arange(len(boxes), device=boxes.device) + 6)
        made = [_jittered(target.gt_boxes.tensor, self.jittered), _around(hints.points), hints.rejected]
        return torch.cat([boxes[luck.argsort()[: self.proposed]], inside_image(torch.cat(made), *target.image_size)])

    def _losses(
        self, cells: list[Tensor], evidence: list[Tensor], proposals: list[Instances], targets: list[Instances]
    ) -> dict[str, Tensor]:
        regions = list(map(self._regions, proposals, targets))
        logits, tightness, refined = self.box_predictor(cells, evidence, regions)
        matches = Matches.of(regions, targets, logits.shape[1] - 1)
        by_image = zip(logits.split(list(map(len, regions))), regions, targets, strict=True)
        hinted = sum(hint_loss(*image) for image in by_image if hints_of(image[2])) / len(logits)
        return {"loss_cls": class_loss(logits, tightness, matches) + hinted, "loss_box_reg": box_loss(refined, matches)}

    def detect(
        self, cells: Tensor, evidence: Tensor, presence: Tensor | None, proposals: Tensor, height: Any, width: Any
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """One image's boxes (N, 4), scores, classes and class entropies, best first. `presence` is (K, H, W)."""
        logits, tightness, refined = self.box_predictor([cells], [evidence], [proposals])
        boxes = inside_image(refined, height, width)
        chances = logits.softmax(dim=1) if presence is None else rescored(logits, presence_within(presence, boxes))
        scores = (chances[:, :-1] * tightness.sigmoid()[:, None]).sqrt().flatten()
        best = scores.argsort(descending=True)[: _CANDIDATES_A_DETECTION * self.most_detections]
        class_count = self.box_predictor.cls_score.out_features - 1
        rows, classes = torch.div(best, class_count, rounding_mode="floor"), best % class_count
        candidates, scores = boxes[rows], scores[best]
        # Moved apart by class, boxes suppress and outvote only those of their own.
        apart = candidates + classes[:, None] * (candidates.max() + 1)
        kept = nms(apart, scores, self.nms_thresh)[: self.most_detections]
        votes = (box_iou(apart[kept], apart) > _IOU_THAT_VOTES) * (scores.square() + 1e-12)
        with torch.autocast(votes.device.type, enabled=False):
            voted = votes @ candidates / votes.sum(dim=1, keepdim=True)
        [found] = (scores[kept] > self.score_thresh).nonzero(as_tuple=True)
        entropies = -(chances * chances.clamp(min=1e-12).log()).sum(dim=1)
        return voted[found], scores[kept[found]], classes[kept[found]], entropies[rows[kept[found]]]

    def forward(
        self,
        images: ImageList,
        features: dict[str, Tensor],
        proposals: list[Instances],
        targets: list[Instances] | None = None,
    ) -> tuple[list[Instances], dict[str, Tensor]]:
        cells, evidence = (unpadded(features[name], images.image_sizes) for name in (self.in_feature, EVIDENCE))
        if self.training and targets is not None:
            return proposals, self._losses(cells, evidence, proposals, targets)
        results = []
        for number, size in enumerate(images.image_sizes):
            presence = features[PRESENCE][number] if PRESENCE in features else None
            regions = proposals[number].proposal_boxes.tensor
            boxes, scores, classes, entropies = self.detect(cells[number], evidence[number], presence, regions, *size)
            fields = {"scores": scores, "pred_classes": classes, "entropies": entropies}
            results.append(Instances(size, pred_boxes=Boxes(boxes), **fields))
        return results, {}
