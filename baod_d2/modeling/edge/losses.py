"""What the second stage is taught by all that can be known of an image."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from .geometry import centres_and_sizes, giou_loss, overlaps, picked
from .truth import Marks, Truth

# From these IoUs on, a region learns its object's name, and its box.
_NAMED_FROM, _PLACED_FROM = 0.15, 0.35
_WEIGHT_OF_NAMING = 0.3


@dataclass(frozen=True)
class Matches:
    """For regions (B, N): the nearest object's box, class and IoU. Those that only pad the batch overlap nothing."""

    boxes: Tensor
    classes: Tensor
    overlaps: Tensor
    real: Tensor

    @classmethod
    def of(cls, regions: Tensor, real: Tensor, objects: Marks) -> Matches:
        best, nearest = (overlaps(regions, objects.boxes) * objects.real[:, None]).max(dim=2)
        return cls(picked(objects.boxes, nearest), objects.classes.gather(1, nearest), best * real, real.float())


def _ramp(values: Tensor, start: float, end: float) -> Tensor:
    return ((values - start) / (end - start)).clamp(0, 1)


def _mean(losses: Tensor, weights: Tensor, truth: Truth) -> Tensor:
    total, weight = truth.summed(losses * weights, weights)
    return total / weight.clamp(min=1)


def class_loss(logits: Tensor, tightness: Tensor, matches: Matches, truth: Truth) -> Tensor:
    overlaps, log_chances, classes = matches.overlaps, logits.log_softmax(dim=2), matches.classes[..., None]
    # Where nobody looked for a class, "background" only means "background, or that class".
    possible = functional.pad(truth.unknown, (0, 1), value=True)[:, None]
    background = log_chances.masked_fill(~possible, -torch.inf).logsumexp(dim=2)
    finding = -torch.lerp(background, log_chances.gather(2, classes)[..., 0], _ramp(overlaps, 0.3, 0.6))
    near = overlaps > _NAMED_FROM
    naming = _mean(-logits[..., :-1].log_softmax(dim=2).gather(2, classes)[..., 0], overlaps * near, truth)
    # Away from the known objects, a region may be the tight box of an unknown one.
    judged = near | ~truth.unknown.any(dim=1, keepdim=True)
    judging = functional.binary_cross_entropy_with_logits(tightness, _ramp(overlaps, 0.4, 0.9), reduction="none")
    return _mean(finding + 2 * judging * judged, matches.real, truth) + _WEIGHT_OF_NAMING * naming


def box_loss(refined: Tensor, matches: Matches, truth: Truth) -> Tensor:
    sizes = centres_and_sizes(matches.boxes)[1].repeat(1, 1, 2).clamp(min=1)
    errors = giou_loss(refined, matches.boxes) + ((refined - matches.boxes) / sizes).abs().mean(dim=2)
    return 2 * _mean(errors, (matches.overlaps > _PLACED_FROM).float(), truth)


def hint_loss(logits: Tensor, regions: Tensor, real: Tensor, truth: Truth) -> Tensor:
    """The rejected boxes are the last of the regions. Each hint is as heavy as one region."""
    points, rejected, log_chances = truth.points, truth.rejected, logits.log_softmax(dim=2)
    own = log_chances[:, regions.shape[1] - rejected.real.shape[1] :]
    others = own.scatter(2, rejected.classes[..., None], -torch.inf).logsumexp(dim=2) * rejected.real
    # Some region around a point is its object, and the model's likeliest is taken to be it.
    places = points.boxes[:, None, :, :2]
    around = ((places >= regions[:, :, None, :2]) & (places <= regions[:, :, None, 2:])).all(dim=3) & real[..., None]
    of_its_class = log_chances.gather(2, points.classes[:, None].expand_as(around))
    likeliest = of_its_class.masked_fill(~around, -torch.inf).amax(dim=1).where(points.real & around.any(dim=1), 0)
    [total], [count] = truth.summed(torch.cat([others, likeliest], dim=1)), truth.summed(real.float())
    return -total / count.clamp(min=1)
