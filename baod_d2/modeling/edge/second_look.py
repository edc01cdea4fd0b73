"""The second look: where the first one suspects small objects, the same weights look again at magnified windows.

Windows lie on a lattice, so that later models find their features in the cache. Their places are in cells of the
magnified image, x before y. The exports trace all of this.
"""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor
from torchvision.ops import batched_nms

from ...formats.images.grid import STRIDE
from .found import Found
from .geometry import areas, row_numbers

# The most cells along a side of a window.
WINDOW_SIDE = 14
# An object is small, and better seen in a window, up to so many magnified cells along its mean side.
_SMALL = 7.0
# The zoom lies in this range, and aims to give the small objects so many cells along a side.
_LEAST_ZOOM, _MOST_ZOOM, _WANTED_SIDE = 2, 3, 3.0
# The mean side of a small object in cells of the image itself.
SMALL_SIDE = _SMALL / _LEAST_ZOOM
# A window is worth encoding when the chances of the small proposals in it add up to this.
_LEAST_WORTH = 0.3
# A box that comes within so many cells of a window's edge may go on beyond it.
_MARGIN = 0.25


class Windows(NamedTuple):
    """N windows on the images of a batch."""

    images: Tensor  # The number of each one's image.
    zooms: Tensor  # (N, 1)
    grids: Tensor  # (N, 2): the columns and rows of the whole magnified image.
    corners: Tensor  # (N, 2)
    worthwhile: Tensor

    @property
    def sides(self) -> Tensor:
        """Their columns and rows, (N, 2)."""
        return self.grids.clamp(max=WINDOW_SIDE)

    def rows(self, selection: Tensor | slice) -> Windows:
        return Windows(*(column[selection] for column in self))

    def where(self, condition: Tensor) -> Windows:
        return self.rows(condition.nonzero()[:, 0])


def _held(boxes: Tensor, corners: Tensor, grids: Tensor) -> Tensor:
    """Return whether boxes (..., 4) are small and lie clear of the edges of windows, other than the image's own."""
    ends = corners + grids.clamp(max=WINDOW_SIDE)
    clear = ((boxes[..., :2] > corners + _MARGIN) | (corners <= 0)) & (
        (boxes[..., 2:] < ends - _MARGIN) | (ends >= grids)
    )
    return clear[..., 0] & clear[..., 1] & (areas(boxes) < _SMALL**2)


def _zooms(boxes: Tensor, chances: Tensor) -> Tensor:
    """Return each image's zoom (B, 1), from the typical size of its small proposals (B, N, 4), which are in cells."""
    sides = areas(boxes).clamp(min=1e-4).sqrt()
    weights = chances.square() * (sides < SMALL_SIDE)
    typical = ((weights * sides.log()).sum(dim=1) / weights.sum(dim=1).clamp(min=1e-12)).exp()
    return (_WANTED_SIDE / typical).round().clamp(_LEAST_ZOOM, _MOST_ZOOM)[:, None]


def choose_windows(proposals: Tensor, chances: Tensor, sizes: Tensor, count: int) -> Windows:
    """Return `count` windows on each image, best first. Each holds the most small proposals that no earlier one does.

    Args:
        proposals: (B, N, 4), in pixels.
        chances: (B, N), that each is an object.
        sizes: (B, 2), each image's width and height.
    """
    zooms = _zooms(proposals / STRIDE, chances)
    boxes, grids = proposals / STRIDE * zooms[..., None], ((sizes / STRIDE).ceil() * zooms)[:, None]
    sides, step = grids.clamp(max=WINDOW_SIDE), WINDOW_SIDE // 2
    centred = (boxes[..., :2] + boxes[..., 2:] - sides) / 2
    candidates = torch.minimum(((centred / step).round() * step).clamp(min=0), grids - sides)
    holds = _held(boxes[:, None], candidates[:, :, None], grids[:, None]).float()
    choices, worths = [], []
    for _ in range(count):
        worth, choice = (holds * chances[:, None]).sum(dim=2).max(dim=1, keepdim=True)
        chances = chances * (1 - holds.gather(1, choice[..., None].expand_as(holds[:, :1]))[:, 0])
        choices.append(choice)
        worths.append(worth)
    chosen = torch.cat(choices, dim=1)
    images = row_numbers(chosen).flatten()
    corners = candidates[images, chosen.flatten()]
    return Windows(images, zooms[images], grids[images, 0], corners, torch.cat(worths, dim=1).flatten() > _LEAST_WORTH)


def merged(first: Found, second: Found, windows: Windows, class_count: int, nms_thresh: float) -> Found:
    """Join the detections in whole images with those in `windows`, which `second.images` number."""
    own = windows.rows(second.images)
    cells = second.boxes / STRIDE + own.corners.repeat(1, 2)
    second = second._replace(images=own.images, boxes=cells * STRIDE / own.zooms)
    second = second.where(_held(cells, own.corners, own.grids) & own.worthwhile)

    looked_at = (first.images[:, None] == windows.images) & windows.worthwhile
    magnified = first.boxes[:, None] / STRIDE * windows.zooms
    # Larger boxes cannot overlap a window's enough to suppress them, and stay as the first look left them.
    contested = (looked_at & (areas(magnified) * nms_thresh < _SMALL**2)).float().sum(dim=1) > 0
    rivals = first.where(contested).joined(second)
    winners = batched_nms(rivals.boxes, rivals.scores, rivals.images * class_count + rivals.classes, nms_thresh)
    found = first.where(~contested).joined(rivals.rows(winners))
    return found.rows(found.scores.argsort(descending=True))


def cut_windows(magnified: Tensor, windows: Windows, patch: int) -> Tensor:
    """Return the pixels (N, 3, h, w) of windows on one magnified image (3, H, W), whose cells are `patch` wide."""
    starts, (width, height) = windows.corners.long() * patch, (windows.sides[0].long() * patch).unbind()
    columns = starts[:, :1] + torch.arange(width, device=starts.device)  # type: ignore[call-overload]
    rows = starts[:, 1:] + torch.arange(height, device=starts.device)  # type: ignore[call-overload]
    return magnified.permute(1, 2, 0)[rows[:, :, None], columns[:, None]].permute(0, 3, 1, 2)
