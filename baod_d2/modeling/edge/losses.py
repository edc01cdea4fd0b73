"""What the second stage is taught by all that can be known of an image."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from detectron2.structures import Instances
from torch import Tensor
from torch.nn import functional
from torchvision.ops import box_iou, generalized_box_iou_loss

from ..coverage import hints_of, unknown_classes
from .geometry import centres_and_sizes

# From these IoUs on, a region learns its object's name, and its box.
_NAMED_FROM, _PLACED_FROM = 0.15, 0.35
_WEIGHT_OF_NAMING = 0.3


@dataclass(frozen=True)
class Matches:
    """For each of N regions: its nearest object's box, class and IoU; and (N, K), the classes unknown in its image."""

    boxes: Tensor
    classes: Tensor
    overlaps: Tensor
    unknown: Tensor

    @classmethod
    def of(cls, regions: list[Tensor], targets: list[Instances], class_count: int) -> Matches:
        parts = []
        for boxes, target in zip(regions, targets, strict=True):
            unknown = torch.zeros(class_count, dtype=torch.bool, device=boxes.device)
            unknown[sorted(unknown_classes(target))] = True
            if len(target):
                overlaps, nearest = box_iou(boxes, target.gt_boxes.tensor).max(dim=1)
                matched = target.gt_boxes.tensor[nearest], target.gt_classes[nearest], overlaps
            else:
                matched = boxes, torch.zeros_like(boxes[:, 0], dtype=torch.long), torch.zeros_like(boxes[:, 0])
            parts.append((*matched, unknown.expand(len(boxes), -1)))
        return cls(*map(torch.cat, zip(*parts, strict=True)))


def _ramp(values: Tensor, start: float, end: float) -> Tensor:
    return ((values - start) / (end - start)).clamp(0, 1)


def _mean(losses: Tensor, weights: Tensor) -> Tensor:
    return (losses * weights).sum() / weights.sum().clamp(min=1)


def class_loss(logits: Tensor, tightness: Tensor, matches: Matches) -> Tensor:
    overlaps, log_chances = matches.overlaps, logits.log_softmax(dim=1)
    # Where nobody looked for a class, "background" only means "background, or that class".
    possible = functional.pad(matches.unknown, (0, 1), value=True)
    background = log_chances.masked_fill(~possible, -torch.inf).logsumexp(dim=1)
    own, is_object = log_chances.gather(1, matches.classes[:, None])[:, 0], _ramp(overlaps, 0.3, 0.6)
    finding = -torch.lerp(background, own, is_object).mean()
    near = overlaps > _NAMED_FROM
    naming = _mean(functional.cross_entropy(logits[:, :-1], matches.classes, reduction="none"), overlaps * near)
    # Away from the known objects, a region may be the tight box of an unknown one.
    judged = (near | ~matches.unknown.any(dim=1)).float()
    judging = functional.binary_cross_entropy_with_logits(tightness, _ramp(overlaps, 0.4, 0.9), judged)
    return finding + _WEIGHT_OF_NAMING * naming + 2 * judging


def box_loss(refined: Tensor, matches: Matches) -> Tensor:
    sizes = centres_and_sizes(matches.boxes)[1].repeat(1, 2).clamp(min=1)
    errors = generalized_box_iou_loss(refined, matches.boxes) + ((refined - matches.boxes) / sizes).abs().mean(dim=1)
    return 2 * _mean(errors, (matches.overlaps > _PLACED_FROM).float())


def hint_loss(logits: Tensor, regions: Tensor, target: Instances) -> Tensor:
    """For one image, whose rejected boxes are the last of its regions. As heavy as one region for each hint."""
    hints, log_chances = hints_of(target), logits.log_softmax(dim=1)
    rejected = log_chances[len(regions) - len(hints.rejected) :]
    others = rejected.scatter(1, hints.rejected_classes[:, None], -torch.inf).logsumexp(dim=1)
    # Some region around a point is its object, and the model's likeliest is taken to be it.
    places = hints.points[:, None]
    around = ((places >= regions[:, :2]) & (places <= regions[:, 2:])).all(dim=2)
    likeliest = log_chances[:, hints.point_classes].T.masked_fill(~around, -torch.inf).amax(dim=1)
    return -(others.sum() + likeliest[around.any(dim=1)].sum())
