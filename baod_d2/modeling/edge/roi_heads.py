"""The second stage: which regions it learns from, and how its outputs become detections."""

from __future__ import annotations

from typing import Any

import torch
from detectron2.config import CfgNode, configurable
from detectron2.layers import ShapeSpec
from detectron2.modeling import ROI_HEADS_REGISTRY
from detectron2.structures import ImageList, Instances
from torch import Tensor, nn

from ...formats.images.grid import STRIDE
from ..kernel import KERNEL_SHARES, RESPONSES, renamed
from ..presence import PRESENCE, presence_within, rescored
from .box_head import EVIDENCE, EdgeBoxHead
from .found import Found
from .geometry import (
    centres_and_sizes,
    first_marked,
    inside_image,
    overlaps,
    picked,
    pool,
    real_cells,
    row_numbers,
    scaled,
    sizes_of,
    surviving,
)
from .losses import Matches, box_loss, class_loss, hint_loss
from .pixel_stage import PixelStage
from .truth import Marks, Truth, padded

_LEAST_JITTER, _MOST_JITTER = 0.03, 0.23
_IOU_THAT_VOTES = 0.7
_CORE_THAT_NAMES = 0.7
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
        passes: int = 1,
        pixel_stage: PixelStage | None = None,
    ) -> None:
        """
        Args:
            regions: how many each image trains on, of which `jittered_share` are made from its objects' boxes.
            passes: how often the box head runs in inference, each time on its last boxes. The results are averaged.
            pixel_stage: tightens the detections. `HybridRCNN` runs it, since the heads get no pixels.
        """
        super().__init__()
        self.passes = passes
        self.pixel_stage = pixel_stage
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
            "passes": cfg.BAOD.FEATURES.BOX_PASSES,
            "pixel_stage": PixelStage() if cfg.BAOD.FEATURES.PIXEL_STAGE else None,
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
        outputs = self.box_predictor(cells, evidence, regions, real_cells(truth.sizes, *cells.shape[1:3]))
        logits, tightness, refined = (output.unflatten(0, real.shape) for output in outputs)
        matches = Matches.of(regions, real, truth.objects)
        naming = class_loss(logits, tightness, matches, truth)
        if truth.points.real.numel() or truth.rejected.real.numel():
            naming = naming + hint_loss(logits, regions, real, truth)
        return {"loss_cls": naming, "loss_box_reg": box_loss(refined, matches, truth)}

    def _score(self, features: dict[str, Tensor], proposals: Tensor, sizes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return each proposal's better box (B, N, 4), its scores (B, N, K), and the entropy of its class (B, N)."""
        cells, evidence = (features[name].permute(0, 2, 3, 1) for name in (self.in_feature, EVIDENCE))
        real, boxes, passes = real_cells(sizes, *cells.shape[1:3]), proposals, []
        for _ in range(self.passes):
            logits, tightness, refined = self.box_predictor(cells, evidence, boxes, real)
            boxes = inside_image(refined.view_as(proposals), sizes[:, 1:], sizes[:, :1])
            passes.append((logits, tightness, boxes))
        logits, tightness, boxes = (torch.stack(outputs).mean(dim=0) for outputs in zip(*passes, strict=True))
        if PRESENCE in features:
            chances = rescored(logits, presence_within(features[PRESENCE], boxes).flatten(0, 1))
        else:
            chances = logits.softmax(dim=1)
        if RESPONSES in features:
            responses = pool(features[RESPONSES].permute(0, 2, 3, 1), scaled(boxes, _CORE_THAT_NAMES), 1)
            chances = renamed(chances, responses.flatten(1).float(), features[KERNEL_SHARES])
        scores = (chances[:, :-1] * tightness.sigmoid()[:, None]).sqrt()
        entropies = -(chances * chances.clamp(min=1e-12).log()).sum(dim=1)
        return boxes, scores.reshape(*proposals.shape[:2], -1), entropies.reshape(proposals.shape[:2])

    def detect(self, features: dict[str, Tensor], proposals: Tensor, real: Tensor, sizes: Tensor) -> Found:
        """Turn proposals (B, N, 4), of which `real` marks some, into detections in images of `sizes` (B, 2)."""
        boxes, scores, entropies = self._score(features, proposals, sizes)
        scores, class_count = (scores * real[..., None]).flatten(1), self.box_predictor.cls_score.out_features - 1
        best = scores.argsort(dim=1, descending=True)[:, : _CANDIDATES_A_DETECTION * self.most_detections]
        rows, classes = torch.div(best, class_count, rounding_mode="floor"), best % class_count
        boxes, scores = picked(boxes, rows), scores.gather(1, best)
        survived = surviving(boxes, scores, row_numbers(best) * class_count + classes, self.nms_thresh)
        kept = first_marked(survived, self.most_detections)
        same_class = classes.gather(1, kept)[..., None] == classes[:, None]
        votes = ((overlaps(picked(boxes, kept), boxes) > _IOU_THAT_VOTES) & same_class) * (scores.square() + 1e-12)[
            :, None
        ]
        with torch.autocast(votes.device.type, enabled=False):
            voted = votes @ boxes / votes.sum(dim=2, keepdim=True)
        columns = (
            row_numbers(kept),
            voted,
            *(own.gather(1, kept) for own in (scores, classes, entropies.gather(1, rows))),
        )
        found = Found(*(column.flatten(0, 1) for column in columns))
        return found.where(survived.gather(1, kept).flatten() & (found.scores > self.score_thresh))

    def forward(
        self,
        images: ImageList,
        features: dict[str, Tensor],
        proposals: list[Instances],
        targets: list[Instances] | None = None,
    ) -> tuple[list[Instances], dict[str, Tensor]]:
        regions, real = padded([own.proposal_boxes.tensor for own in proposals])
        if self.training and targets is not None:
            truth = Truth.of(targets, features[EVIDENCE].shape[1], regions.device)
            return proposals, {name: loss[0] for name, loss in self.learn(features, regions, real, truth).items()}
        found = self.detect(features, regions, real, sizes_of(images, regions.device))
        return found.as_instances(images.image_sizes), {}
