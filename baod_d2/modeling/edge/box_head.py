"""The second stage's network: it finds each of a region's four edges along a line of bins.

One small network serves both axes and every place along them, so each box teaches it several times over. A fully
connected head has to learn each place apart, which takes many more boxes and steps.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from .geometry import centres_and_sizes, pool, scaled

# The name of the backbone's map of evidence for each class.
EVIDENCE = "evidence"
# The parts of a box that are pooled: for what it holds, and for where its edges are.
_CORE, _WITH_CONTEXT = 0.8, 1.5
_TYPICAL_SIDE = 100
_DROPOUT = 0.1


def _with_neighbours(lines: Tensor) -> Tensor:
    """(..., P, C) to (..., P, 3 x C). A linear layer on that is a convolution, and on a CPU a much faster one."""
    padded = functional.pad(lines, (0, 0, 1, 1))
    return torch.cat([padded[..., :-2, :], lines, padded[..., 2:, :]], dim=-1)


class EdgeBoxHead(nn.Module):
    places: Tensor

    def __init__(self, channels: int, classes: int, bins: int, width: int, convolutions: int, hidden: int) -> None:
        """`width` is the channels of a pooled region, and `hidden` those of the layer that scores it."""
        super().__init__()
        self.bins = bins
        self.reduce, self.condition = nn.Linear(channels, width), nn.Linear(channels + 2, 2 * width)
        self.position = nn.Parameter(torch.zeros(bins * bins * width))
        self.convolutions = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for _ in range(convolutions))
        self.along = nn.ModuleList([nn.Linear(6 * width, width), nn.Linear(3 * width, width)])
        self.edges = nn.Linear(width, 4)
        # Each bin's centre, in box sides from the box's centre. At first an edge is expected where the box has it.
        self.register_buffer("places", ((torch.arange(bins) + 0.5) / bins - 0.5) * _WITH_CONTEXT, persistent=False)
        self.prior = nn.Parameter(-((self.places[:, None] - torch.tensor([-0.5, 0.5])) / 0.2).square().clamp(max=8) / 2)
        self.hidden = nn.Linear(2 * bins * width + channels + 2, hidden)
        self.cls_score, self.quality = nn.Linear(hidden, classes + 1), nn.Linear(hidden, 1)
        with torch.no_grad():
            for layer in (self.edges, self.cls_score, self.quality):
                layer.weight.mul_(0.1)
                layer.bias.zero_()

    def _lines(self, regions: Tensor, summary: Tensor) -> Tensor:
        """Regions (N, P, P, width) to (N, 2, P, width): a line of bins across, and one down."""
        # Conditioned on the box's core, a bin can say whether it belongs to this object and not to its neighbour.
        gain, shift = self.condition(summary)[:, None, None].chunk(2, dim=3)
        regions = torch.addcmul(shift + self.position.reshape(self.bins, self.bins, -1), regions, 1 + gain)
        maps = functional.gelu(regions).permute(0, 3, 1, 2)
        for convolution in self.convolutions:
            maps = maps + functional.gelu(convolution(maps))
        axes = [
            torch.cat([functional.avg_pool2d(maps, strip), functional.max_pool2d(maps, strip)], dim=1).flatten(2)
            for strip in ((self.bins, 1), (1, self.bins))
        ]
        lines = torch.stack(axes, dim=1).transpose(2, 3)
        for layer in self.along:
            lines = functional.gelu(layer(_with_neighbours(lines)))
        return lines

    def forward(
        self, cells: Tensor, evidence: Tensor, boxes: Tensor, real: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """From cells (B, H, W, C), evidence of the classes (B, H, W, K) and boxes (B, n, 4), for all N = B x n boxes:

        the logits of the classes and the background (N, K + 1), that of the box's tightness (N,), and a better box.
        Where the maps are padded, `real` (B, H, W) marks the images' own cells.
        """
        whole, reduced = torch.cat([cells, evidence], dim=3), self.reduce(cells)
        if real is not None:
            whole, reduced = whole * real[..., None], reduced * real[..., None]
        core, channels = pool(whole, scaled(boxes, _CORE), 1).flatten(1).float(), self.reduce.in_features
        centres, sizes = centres_and_sizes(boxes.reshape(-1, 4))
        summary = torch.cat([core[:, :channels], (sizes / _TYPICAL_SIDE).log()], dim=1)
        lines = self._lines(pool(reduced, scaled(boxes, _WITH_CONTEXT), self.bins), summary)

        # Each bin bids for the line's two edges, and says where in it they would lie.
        bids, shifts = self.edges(lines).float().chunk(2, dim=3)
        edges = ((bids + self.prior).softmax(dim=2) * (self.places[:, None] + 0.2 * shifts)).sum(dim=2)
        refined = (centres[..., None] + edges * sizes[..., None]).transpose(1, 2).flatten(1)

        hidden = functional.gelu(self.hidden(torch.cat([lines.flatten(1), summary.to(lines.dtype)], dim=1)))
        hidden = functional.dropout(hidden, _DROPOUT, self.training)
        logits = self.cls_score(hidden).float() + functional.pad(core[:, channels:], (0, 1))
        return logits, self.quality(hidden).float()[:, 0], refined
