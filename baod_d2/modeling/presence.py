"""Which classes an image holds, and where: a linear classifier on frozen features, which learns from tags directly."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..formats.images.grid import STRIDE

PRESENCE = "presence"
# Each image's frozen features (patches, channels), and its tags (images, classes) as 1, 0, or NaN for unknown.
Batch = tuple[Sequence[Tensor], Tensor]

_CERTAIN, _FAINTEST = 30.0, 1e-20
_RATE, _WEIGHT_DECAY = 0.01, 0.5


def _pooled(patch_logits: Tensor) -> Tensor:
    """A soft maximum: one small object is enough for a tag, and an absent class is absent from every patch."""
    return patch_logits.logsumexp(dim=-2) - torch.ones_like(patch_logits).sum(dim=-2).log()


def _covered(starts: Tensor, ends: Tensor, along: Tensor) -> Tensor:
    """How much of each patch in the line `along` lies between a start and an end, which are in pixels."""
    edges = torch.ones_like(along).cumsum(dim=0)
    return (
        torch.minimum(ends[..., None] / STRIDE, edges) - torch.maximum(starts[..., None] / STRIDE, edges - 1)
    ).relu()


def presence_within(evidence: Tensor, boxes: Tensor) -> Tensor:
    """Return the log-probability (..., boxes, classes) of each tag, if the image held only what is inside the box.

    `evidence` (..., classes, rows, columns) is the classifier's. `boxes` has four columns, or four for each class.
    """
    x0, y0, x1, y1 = (boxes[..., side::4].transpose(-1, -2) for side in range(4))
    one_map = evidence.flatten(0, evidence.ndim - 3)[0]
    rows, columns = _covered(y0, y1, one_map[:, 0]), _covered(x0, x1, one_map[0])
    peaks = evidence.amax(dim=(-2, -1), keepdim=True)
    # Faint evidence would vanish in float16.
    with torch.autocast(evidence.device.type, enabled=False):
        inside = (rows @ (evidence - peaks).exp() * columns).sum(dim=-1)
    return functional.logsigmoid(inside.clamp(min=_FAINTEST).log() + peaks[..., 0]).transpose(-1, -2)


def rescored(logits: Tensor, presence: Tensor) -> Tensor:
    """Probabilities of the classes and the background, from the boxes' logits and `presence_within` them.

    The heads alone say whether the box is an object; the classifier has a say in which class it is.
    """
    objectness = 1 - logits.softmax(dim=1)[:, -1:]
    scores = objectness * (logits[:, :-1] + presence).softmax(dim=1) * (presence / 2).exp()
    return torch.cat([scores, (1 - scores.sum(dim=1, keepdim=True)).clamp(min=0)], dim=1)


class PresenceClassifier(nn.Module):
    """Until it is fitted, it finds every class in every image, and so changes no score."""

    weight: Tensor
    bias: Tensor

    def __init__(self, channels: int, classes: int) -> None:
        super().__init__()
        # Buffers, which the detector's optimizer leaves alone.
        self.register_buffer("weight", torch.zeros(channels, classes))
        self.register_buffer("bias", torch.full((classes,), _CERTAIN))

    def reset(self) -> None:
        self.weight.zero_()
        self.bias.fill_(_CERTAIN)

    def forward(self, frozen: Tensor) -> Tensor:
        """(N, rows, columns, channels) to evidence (N, classes, rows, columns), whose logsumexp is a tag's logit."""
        logits = ((frozen.float() @ self.weight).float() + self.bias).permute(0, 3, 1, 2)
        return logits - torch.ones_like(logits).sum(dim=(2, 3), keepdim=True).log()

    def fit(self, batch_of: Callable[[int], Batch], steps: int, shares: Tensor) -> None:
        """`shares` (classes,) is the part of the images that hold each class."""
        sample = torch.cat(list(batch_of(0)[0])).float()
        mean, spread = sample.mean(dim=0), sample.std(dim=0, correction=0).clamp(min=1e-3)[:, None]
        weight = torch.zeros_like(self.weight, requires_grad=True)
        bias = shares.to(self.bias).logit(eps=0.01).requires_grad_()
        optimizer = torch.optim.AdamW([weight], _RATE, weight_decay=_WEIGHT_DECAY)
        optimizer.add_param_group({"params": [bias], "weight_decay": 0.0})
        for step in range(steps):
            for group in optimizer.param_groups:
                group["lr"] = _RATE * (1 + math.cos(math.pi * step / steps)) / 2
            features, tags = batch_of(step)
            scaled, tags = weight / spread, tags.to(weight)
            logits = torch.stack([_pooled(own.float() @ scaled) for own in features]) - mean @ scaled + bias
            loss = functional.binary_cross_entropy_with_logits(
                logits, tags.nan_to_num(), weight=1 - tags.isnan().float()
            )
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        self.weight.copy_(weight.detach() / spread)
        self.bias.copy_(bias.detach() - mean @ self.weight)
