"""The last stage: it moves each edge of a detection to where the image's pixels show it.

The stages before it see patches of 14 pixels. One small network serves all four edges, each turned so that its strip of
pixels runs from the inside of the box outwards. Boxes are given as shares of the picture's sides.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

# The picture has so many times the pixels that the encoder is shown, along each side.
MAGNIFICATION = 2
# Fainter detections are many, and seldom on an object.
LEAST_SCORE = 0.15
# A strip runs between these distances from its edge, in sides of the box, and overhangs the edge's ends.
_INSIDE, _OUTSIDE, _OVERHANG = -0.27, 0.2, 0.03
_SAMPLES_ACROSS, _SAMPLES_ALONG, _SAMPLES_OF_THE_OBJECT = 28, 24, 8
# Keeps the noise of a flat strip from being stretched like an edge.
_LEAST_CONTRAST = 0.15
# Standard deviations in sides of the box: of the earlier stages' errors, and of a person's.
_ERROR_OF_THE_HEADS, _ERROR_OF_A_LABEL = 0.04, 0.015


def _outwards(boxes: Tensor) -> Tensor:
    """Return for each edge of boxes (N, 4) the move that takes it outwards by a whole side."""
    sides = boxes[:, 2:] - boxes[:, :2]
    return torch.cat([-sides, sides], dim=1)


class PixelStage(nn.Module):
    """Until it is fitted it moves nothing. `PixelStageHook` fits it, apart from the detector's other weights."""

    places: Tensor
    stations: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("places", torch.linspace(_INSIDE, _OUTSIDE, _SAMPLES_ACROSS), persistent=False)
        self.register_buffer("stations", torch.linspace(-_OVERHANG, 1 + _OVERHANG, _SAMPLES_ALONG), persistent=False)
        self.over_pixels = nn.Sequential(
            nn.Conv2d(4, 16, 3, stride=(2, 1), padding=1),
            nn.GELU(),
            nn.Conv2d(16, 24, 3, padding=1),
            nn.GELU(),
            nn.Conv2d(24, 32, 3, stride=(2, 1), padding=(1, 2), dilation=(1, 2)),
            nn.GELU(),
        )
        # Objects stand on the ground and are lit from above, so the four edges are not quite alike.
        self.which_edge = nn.Parameter(torch.zeros(4, 64, 1))
        self.across = nn.Sequential(
            nn.Conv1d(64, 48, 3, padding=2, dilation=2),
            nn.GELU(),
            nn.Conv1d(48, 48, 3, padding=4, dilation=4),
            nn.GELU(),
        )
        self.bids = nn.Conv1d(48, 1, 3, padding=1, bias=False)
        nn.init.zeros_(self.bids.weight)
        self.requires_grad_(False)

    @property
    def is_fitted(self) -> bool:
        return bool(self.bids.weight.any())

    def strips(self, picture: Tensor, boxes: Tensor) -> Tensor:
        """Cut strips (N x 4, 4, along, across) for the edges of boxes (N, 4) from a normalised picture (1, 3, H, W).

        The fourth channel tells the picture from what lies beyond its border.
        """
        across = (boxes[..., None] + _outwards(boxes)[..., None] * self.places)[:, :, None]
        along = boxes[:, :2, None] + (boxes[:, 2:] - boxes[:, :2])[..., None] * self.stations
        across, along = torch.broadcast_tensors(across, along[:, [1, 0, 1, 0], :, None])
        is_upright = (torch.arange(4, device=boxes.device) % 2 == 0)[:, None, None]
        grid = 2 * torch.stack([across.where(is_upright, along), along.where(is_upright, across)], dim=4) - 1
        sampled = functional.grid_sample(
            picture, grid.reshape(1, -1, _SAMPLES_ACROSS, 2), padding_mode="border", align_corners=False
        )
        colours = sampled.reshape(3, -1, _SAMPLES_ALONG, _SAMPLES_ACROSS).transpose(0, 1)
        colours = colours - colours[..., :_SAMPLES_OF_THE_OBJECT].mean(dim=(2, 3), keepdim=True)
        colours = colours / (colours.square().mean(dim=(1, 2, 3), keepdim=True).sqrt() + _LEAST_CONTRAST)
        # A ramp, since a box often ends exactly at the border, where a step would turn on the last bit.
        in_picture = ((1 - grid.abs().amax(dim=4)) * 200 + 0.5).clamp(0, 1)
        return torch.cat([colours, in_picture.reshape(-1, 1, _SAMPLES_ALONG, _SAMPLES_ACROSS)], dim=1)

    def _logits(self, strips: Tensor) -> Tensor:
        """Return for each box and edge how well each of `places` suits it, (N, 4, across)."""
        maps = self.over_pixels(strips)
        lines = torch.cat([maps.mean(dim=2), maps.amax(dim=2)], dim=1)
        lines = (lines.reshape(-1, 4, 64, _SAMPLES_ACROSS) + self.which_edge).flatten(0, 1)
        logits: Tensor = self.bids(self.across(lines))
        return logits.reshape(-1, 4, _SAMPLES_ACROSS).float()

    def forward(self, strips: Tensor, boxes: Tensor) -> Tensor:
        """Return tighter boxes (N, 4), given their strips."""
        chances = (self._logits(strips) - (self.places / _ERROR_OF_THE_HEADS).square() / 2).softmax(dim=2)
        return (boxes + _outwards(boxes) * (chances * self.places).sum(dim=2)).clamp(0, 1)

    def loss(self, strips: Tensor, boxes: Tensor, true_boxes: Tensor) -> Tensor:
        """Return the cross-entropy of where the edges of loose boxes (N, 4) belong."""
        moves = ((true_boxes - boxes) / _outwards(boxes))[..., None]
        wanted = (-((self.places - moves) / _ERROR_OF_A_LABEL).square() / 2).softmax(dim=2)
        return functional.cross_entropy(self._logits(strips).flatten(0, 1), wanted.flatten(0, 1))
