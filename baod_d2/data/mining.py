"""Turning a teacher's detections and an image's tags into boxes to train on."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import torch
from detectron2.config import CfgNode, configurable
from detectron2.structures import Boxes, pairwise_ioa
from detectron2.utils.registry import Registry
from torchvision.ops import batched_nms

from .predictions import Detections

__all__ = ["MINER_REGISTRY"]

MINER_REGISTRY = Registry("BAOD_MINER")

_NESTED = 0.7


class Miner(Protocol):
    def __call__(self, detections: Detections, tags: Sequence[int]) -> Detections: ...


def build_miner(cfg: CfgNode) -> Miner:
    miner: Miner = MINER_REGISTRY.get(cfg.BAOD.MINING.NAME)(cfg)
    return miner


@MINER_REGISTRY.register()
class NoiseCleaning:
    """The paper's Algorithm 1: keep the tagged classes, suppress overlaps above `alpha`, take the best `beta`."""

    @configurable
    def __init__(self, *, alpha: float, beta: int, across_classes: bool, score_thresh: float) -> None:
        self.alpha, self.beta, self.across_classes, self.score_thresh = alpha, beta, across_classes, score_thresh

    @classmethod
    def from_config(cls, cfg: CfgNode) -> dict[str, object]:
        mining = cfg.BAOD.MINING
        return {
            "alpha": mining.ALPHA,
            "beta": mining.BETA,
            "across_classes": mining.ACROSS_CLASSES,
            "score_thresh": mining.SCORE_THRESH,
        }

    def __call__(self, detections: Detections, tags: Sequence[int]) -> Detections:
        agreeing = detections[np.isin(detections.classes, tags) & (detections.scores > self.score_thresh)]
        rivals = np.zeros_like(agreeing.classes) if self.across_classes else agreeing.classes
        kept = batched_nms(*map(torch.from_numpy, (agreeing.boxes, agreeing.scores, rivals)), self.alpha)
        return agreeing[kept[: self.beta].numpy()]


@MINER_REGISTRY.register()
class EveryTag:
    """Each tag's best detection, and all others above the threshold, but for parts and groups of better ones."""

    def __init__(self, cfg: CfgNode) -> None:
        self.score_thresh = cfg.BAOD.MINING.SCORE_THRESH

    def __call__(self, detections: Detections, tags: Sequence[int]) -> Detections:
        agreeing = detections[np.isin(detections.classes, tags)]
        taken = agreeing.scores > self.score_thresh
        taken[np.unique(agreeing.classes, return_index=True)[1]] = True
        found = agreeing[taken]
        boxes = Boxes(torch.from_numpy(found.boxes))
        inside = pairwise_ioa(boxes, boxes).numpy() > _NESTED
        rivals = (inside | inside.T) & (found.classes[:, None] == found.classes)
        return found[~np.triu(rivals, 1).any(axis=0)]
