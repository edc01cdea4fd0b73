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

from ...formats.images.grid import STRIDE
from ..backbone import EVIDENCE
from ..presence import PRESENCE, presence_within, rescored
from .box_head import EdgeBoxHead
from .geometry import centres_and_sizes, inside_image, picked, unpadded
from .losses import Matches, box_loss, class_loss, hint_loss
from .truth import Marks, Truth, padded

_LEAST_JITTER, _MOST_JITTER = 0.03, 0.23
_IOU_THAT_VOTES = 0.7
_CANDIDATES_A_DETECTION = 3


def _jittered(objects: Marks, count: int) -> tuple[Tensor, Tensor]:
    """Copies of each image's boxes, with each edge moved by a part of the box's size; and which of them are real."""
    draws = torch.randint(2**30, (len(objects.real), count), device=objects.real.device)
    rows = draws % objects.real.sum(dim=1, keepdim=True).clamp(min=1)
    copies = picked(objects.boxes, rows)
    spread = torch.empty_like(copies[..., :1]).uniform_(_LEAST_JITTER, _MOST_JITTER)
    moves = torch.randn_like(copies) * spread * centres_and_sizes(copies)[1].repeat(1, 1, 2)
    return copies + moves, objects.real.gather(1, rows)


def _around(points: Marks) -> tuple[Tensor, Tensor]:
    """A box of a few cells about each point, in case no proposal holds it."""
    places = points.boxes[..., :2]
    return torch.cat([places - 2 * STRIDE, places + 2 * STRIDE], dim=2), points.real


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
            "most_detections": cfg.TEST.DETECTIONS_PER_IMAGE * cfg.BAOD.FEATURES.TILES,
        }

    def _regions(self, proposals: Tensor, real: Tensor, truth: Truth) -> tuple[Tensor, Tensor]:
        # The best proposals are the likeliest to be drawn, since their mistakes cost most.
        luck = (torch.rand_like(proposals[..., 0]) * (real.cumsum(dim=1) + 5)).masked_fill(~real, torch.inf)
        drawn = luck.argsort(dim=1)[:, : self.proposed]
        kinds = [
            (picked(proposals, drawn), real.gather(1, drawn)),
            _jittered(truth.objects, self.jittered),
            _around(truth.points),
            (truth.rejected.boxes, truth.rejected.real),
        ]
        regions, real = (torch.cat(parts, dim=1) for parts in zip(*kinds, strict=True))
        return inside_image(regions, truth.sizes[:, 1:], truth.sizes[:, :1]), real

    def learn(self, features: dict[str, Tensor], proposals: Tensor, real: Tensor, truth: Truth) -> dict[str, Tensor]:
        """The losses of each part of the batch, from proposals (B, N, 4), best first, and which of them are real."""
        cells, evidence = (features[name].permute(0, 2, 3, 1) for name in (self.in_feature, EVIDENCE))
        regions, real = self._regions(proposals, real, truth)
        outputs = self.box_predictor(cells, evidence, regions, truth.real_cells(*cells.shape[1:3]))
        logits, tightness, refined = (output.unflatten(0, real.shape) for output in outputs)
        matches = Matches.of(regions, real, truth.objects)
        naming = class_loss(logits, tightness, matches, truth)
        if truth.points.real.numel() or truth.rejected.real.numel():
            naming = naming + hint_loss(logits, regions, real, truth)
        return {"loss_cls": naming, "loss_box_reg": box_loss(refined, matches, truth)}

    def detect(
        self, cells: Tensor, evidence: Tensor, presence: Tensor | None, proposals: Tensor, height: Any, width: Any
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """One image's boxes (N, 4), scores, classes and class entropies, best first. `presence` is (K, H, W)."""
        logits, tightness, refined = self.box_predictor(cells[None], evidence[None], proposals[None])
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
        if self.training and targets is not None:
            truth = Truth.of(targets, features[EVIDENCE].shape[1], features[EVIDENCE].device)
            losses = self.learn(features, *padded([own.proposal_boxes.tensor for own in proposals]), truth)
            return proposals, {name: loss[0] for name, loss in losses.items()}
        cells, evidence = (unpadded(features[name], images.image_sizes) for name in (self.in_feature, EVIDENCE))
        results = []
        for number, size in enumerate(images.image_sizes):
            presence = features[PRESENCE][number] if PRESENCE in features else None
            regions = proposals[number].proposal_boxes.tensor
            boxes, scores, classes, entropies = self.detect(cells[number], evidence[number], presence, regions, *size)
            fields = {"scores": scores, "pred_classes": classes, "entropies": entropies}
            results.append(Instances(size, pred_boxes=Boxes(boxes), **fields))
        return results, {}
