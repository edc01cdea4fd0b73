"""Finding the objects in an image that resemble one which has just been boxed there."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ..formats.images.grid import STRIDE
from ..formats.records import Image
from .backbone import OUTPUT
from .edge.box_head import EVIDENCE
from .edge.geometry import areas, centres_and_sizes, inside_image, intersections, pool, scaled
from .edge.pixel_stage import LEAST_SCORE, MAGNIFICATION

# The part of a box that tells what it holds.
_CORE = 0.7
_MOST_COPIES, _PLACES_IN_A_PATCH, _BOX_PASSES = 100, 4, 2
# A copy that the box head has not fitted is mostly the looser box, and should lose to a fitted one.
_WEIGHT_OF_A_PLAIN_COPY = 0.7
# Two boxes are on one object if so much of the smaller one lies in the other.
_SHARED_BY_ONE_OBJECT = 0.6


def _descriptions(patches: Tensor, boxes: Tensor) -> Tensor:
    """Return a unit vector (N, C) for each box (N, 4) on a map of patches (rows, columns, C)."""
    return functional.normalize(pool(patches[None], scaled(boxes[None], _CORE), 1).flatten(1), dim=1)


def _copies(patches: Tensor, example: Tensor) -> tuple[Tensor, Tensor]:
    """Return copies (N, 4) of the example (1, 4), moved to where the patches match its own, and how well they do."""
    directions = functional.normalize(patches, dim=2).permute(2, 0, 1)[None]
    rows, columns = patches.shape[:2]
    x0, y0, x1, y1 = (example[0] / STRIDE).round().long().tolist()
    left, top = min(x0, columns - 1), min(y0, rows - 1)
    template = directions[..., top : max(y1, top + 1), left : max(x1, left + 1)]
    matches = functional.conv2d(directions, template) / template[0, 0].numel()
    # Objects seldom lie a whole number of patches apart.
    size = [(side - 1) * _PLACES_IN_A_PATCH + 1 for side in matches.shape[2:]]
    matches = functional.interpolate(matches, size, mode="bicubic", align_corners=True)[0]
    is_peak = (matches == functional.max_pool2d(matches, 3, stride=1, padding=1))[0]
    best, order = matches[0][is_peak].sort(descending=True)
    shifts = is_peak.nonzero()[order[:_MOST_COPIES]].flip(1) / _PLACES_IN_A_PATCH - example.new_tensor([left, top])
    return example + STRIDE * shifts.repeat(1, 2), best[:_MOST_COPIES].clamp(0, 1)


def _on_distinct_objects(boxes: Tensor, scores: Tensor, example: Tensor) -> Tensor:
    """Return the rows of the boxes that clash with neither the example nor a better one, as its parts and groups do."""
    rows = scores.argsort(descending=True)[: int((scores > LEAST_SCORE).sum())]
    ranked = torch.cat([example, boxes[rows]])
    smaller = torch.minimum(areas(ranked)[:, None], areas(ranked))
    clashes = (intersections(ranked[:, None], ranked) >= _SHARED_BY_ONE_OBJECT * smaller).cpu().numpy()
    kept = [0]
    for rank in range(1, len(ranked)):
        if not clashes[rank, kept].any():
            kept.append(rank)
    return rows[[rank - 1 for rank in kept[1:]]]


def _tightened(detector: Any, image: Image, shares: Tensor) -> Tensor:
    """Return boxes (N, 4), in shares of the image's sides, as the pixel stage would move them."""
    if (stage := detector.pixel_stage) is None or not stage.is_fitted or not len(shares):
        return shares
    [picture] = detector.backbone.features.pictures([image], MAGNIFICATION)
    tight: Tensor = stage(stage.strips(picture, shares), shares)
    return tight


@torch.no_grad()
def boxes_like(detector: Any, image: Image, corners: Sequence[float]) -> tuple[Tensor, Tensor]:
    """Return boxes (N, 4) in the image's pixels, and scores (N,) for being tight boxes on other objects like one.

    The candidates are the default detector's proposals and copies of the example, each fitted to its object by the
    box head. The copies also compete as they are, since the heads may never have seen such an object.
    """
    [frozen] = detector.backbone.features.get([image])
    patches = frozen.float()
    # What all of an image's patches share says nothing about its objects.
    patches = (patches - patches.mean(dim=(0, 1))) / patches.std(dim=(0, 1), correction=0).clamp(min=1e-3)
    size = patches.new_tensor([[patches.shape[1] * STRIDE, patches.shape[0] * STRIDE]])
    scale = (size / size.new_tensor([image.width, image.height])).repeat(1, 2)
    example = size.new_tensor([corners]) * scale
    [wanted] = _descriptions(patches, example)

    maps = detector.eval().backbone.neck(frozen[None])
    proposals, _, real = detector.proposal_generator.propose(maps, size)
    copies, matches = _copies(patches, example)
    boxes = torch.cat([proposals[real], copies])
    cells, evidence = (maps[name].permute(0, 2, 3, 1) for name in (OUTPUT, EVIDENCE))
    for _ in range(_BOX_PASSES):
        _, tightness, refined = detector.roi_heads.box_predictor(cells, evidence, boxes[None])
        boxes = inside_image(refined[None], size[:, 1:], size[:, :1])[0]
    boxes = torch.cat([boxes, inside_image(copies[None], size[:, 1:], size[:, :1])[0]])
    quality = torch.cat([tightness.sigmoid().sqrt(), _WEIGHT_OF_A_PLAIN_COPY * matches])

    likeness = (_descriptions(patches, boxes) @ wanted).clamp(min=0).sqrt()
    ratios = centres_and_sizes(boxes)[1] / centres_and_sizes(example)[1]
    fit_of_size = (-ratios.clamp(min=1e-3).log().square().mean(dim=1)).exp()
    scores = likeness * fit_of_size * quality
    rows, sides = _on_distinct_objects(boxes, scores, example), size.repeat(1, 2)
    return (_tightened(detector, image, boxes[rows] / sides) * sides / scale).cpu(), scores[rows].cpu()
