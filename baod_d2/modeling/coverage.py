"""Labels that say less than all. Unknown classes may be anywhere in the image, and are never taught as absent."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import torch
from detectron2.modeling import PROPOSAL_GENERATOR_REGISTRY
from detectron2.modeling.proposal_generator import RPN
from detectron2.structures import Boxes, Instances, pairwise_ioa
from torch import Tensor


def with_unknown_classes(target: Instances, classes: Iterable[int]) -> Instances:
    # Fields of Instances have a value for each object; only a name with an underscore can describe the image.
    target._unknown_classes = frozenset(classes)
    return target


def unknown_classes(target: Instances) -> frozenset[int]:
    return getattr(target, "_unknown_classes", frozenset())


@dataclass(frozen=True)
class Hints:
    """Points (n, 2) on objects that have no box, and boxes (m, 4) that are known not to be of their class."""

    points: Tensor
    point_classes: Tensor
    rejected: Tensor
    rejected_classes: Tensor


def with_hints(target: Instances, points: Tensor | None, rejected: Tensor | None) -> Instances:
    """From the mapper's rows, whose last column is the class."""
    target._hints = points, rejected
    return target


def hints_of(target: Instances) -> Hints:
    points, rejected = (
        (torch.zeros(0, columns) if rows is None else rows).to(target.gt_boxes.device)
        for rows, columns in zip(getattr(target, "_hints", (None, None)), (3, 5), strict=True)
    )
    return Hints(points[:, :2], points[:, 2].long(), rejected[:, :4], rejected[:, 4].long())


@PROPOSAL_GENERATOR_REGISTRY.register()
class HybridRPN(RPN):
    """Has the parameters of `RPN`. Where classes are unknown, only anchors on known objects serve as negatives."""

    def label_and_sample_anchors(
        self, anchors: list[Boxes], gt_instances: list[Instances]
    ) -> tuple[list[Tensor], list[Tensor]]:
        labels, matched = super().label_and_sample_anchors(anchors, gt_instances)
        for image_labels, target in zip(labels, gt_instances, strict=True):
            if unknown_classes(target):
                on_known_object = (pairwise_ioa(target.gt_boxes, Boxes.cat(anchors)) > 0.2).any(dim=0)
                image_labels.masked_fill_((image_labels == 0) & ~on_known_object, -1)
        return labels, matched
