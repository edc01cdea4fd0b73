"""Detectron2's standard RoI heads, which also report each detection's class entropy."""

from __future__ import annotations

from typing import Any

import torch
from detectron2.config import CfgNode
from detectron2.layers import ShapeSpec
from detectron2.modeling import ROI_HEADS_REGISTRY, FastRCNNOutputLayers, StandardROIHeads
from detectron2.structures import Instances
from torch import Tensor

from .coverage import unknown_classes
from .pooler import SeparablePooler
from .presence import PRESENCE, presence_within, rescored


class EntropyOutputLayers(FastRCNNOutputLayers):
    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        # bf16 has too few digits to rank scores or to place corners.
        logits, deltas = super().forward(features)
        return logits.float(), deltas.float()

    def losses(self, predictions: tuple[Tensor, Tensor], proposals: list[Instances]) -> dict[str, Tensor]:
        logits, deltas = predictions
        if proposals and proposals[0].has("unknown_classes"):
            # Where nobody looked for a class, "background" only means "background, or that class".
            background = torch.cat([part.gt_classes for part in proposals]) == self.num_classes
            possible = torch.cat([part.unknown_classes for part in proposals]) & background[:, None]
            objects, rest = logits[:, :-1], logits[:, -1:]
            merged = torch.cat([objects.masked_fill(~possible, -torch.inf), rest], dim=1).logsumexp(1, keepdim=True)
            logits = torch.cat([objects.masked_fill(possible, -torch.inf), merged], dim=1)
        return super().losses((logits, deltas), proposals)

    def predict_probs(self, predictions: tuple[Tensor, Tensor], proposals: list[Instances]) -> tuple[Tensor, ...]:
        if not proposals[0].has(PRESENCE):
            return tuple(super().predict_probs(predictions, proposals))
        presence = torch.cat([part.get(PRESENCE) for part in proposals])
        return tuple(rescored(predictions[0], presence).split([len(part) for part in proposals]))

    def inference(
        self, predictions: tuple[Tensor, Tensor], proposals: list[Instances]
    ) -> tuple[list[Instances], list[Tensor]]:
        detections, kept = super().inference(predictions, proposals)
        for found, rows, probabilities in zip(
            detections, kept, self.predict_probs(predictions, proposals), strict=True
        ):
            found.entropies = torch.special.entr(probabilities[rows]).sum(dim=1)
        return detections, kept


@ROI_HEADS_REGISTRY.register()
class HybridROIHeads(StandardROIHeads):
    """Has the parameters of `StandardROIHeads`, so weights move freely between the two."""

    def _forward_box(self, features: dict[str, Tensor], proposals: list[Instances]) -> Any:
        if PRESENCE not in features:
            return super()._forward_box(features, proposals)
        maps = [features[name] for name in self.box_in_features]
        pooled = self.box_pooler(maps, [part.proposal_boxes for part in proposals])
        predictions = self.box_predictor(self.box_head(pooled))
        refined = self.box_predictor.predict_boxes(predictions, proposals)
        for part, evidence, boxes in zip(proposals, features[PRESENCE], refined, strict=True):
            part.set(PRESENCE, presence_within(evidence, boxes))
        return self.box_predictor.inference(predictions, proposals)[0]

    def label_and_sample_proposals(self, proposals: list[Instances], targets: list[Instances]) -> list[Instances]:
        sampled: list[Instances] = super().label_and_sample_proposals(proposals, targets)
        if any(map(unknown_classes, targets)):
            for part, target in zip(sampled, targets, strict=True):
                unknown = torch.tensor([number in unknown_classes(target) for number in range(self.num_classes)])
                part.unknown_classes = unknown.to(part.gt_classes.device).expand(len(part), -1)
        return sampled

    @classmethod
    def _init_box_head(cls, cfg: CfgNode, input_shape: dict[str, ShapeSpec]) -> dict[str, Any]:
        parts: dict[str, Any] = super()._init_box_head(cfg, input_shape)
        parts["box_predictor"] = EntropyOutputLayers(cfg, parts["box_head"].output_shape)
        head = cfg.MODEL.ROI_BOX_HEAD
        if cfg.BAOD.CACHE.ENABLED and (head.POOLER_TYPE, head.POOLER_SAMPLING_RATIO) == ("ROIAlignV2", 0):
            stride = input_shape[cfg.MODEL.ROI_HEADS.IN_FEATURES[0]].stride
            parts["box_pooler"] = SeparablePooler(head.POOLER_RESOLUTION, 1 / stride)
        return parts
