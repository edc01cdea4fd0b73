"""A kernel ridge regression from frozen patches to classes, which names objects well after very few boxes.

The trained heads learn a class from the mean of a box, so a box is one example. Here each of its patches is one, and
the fit has a closed form.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

# The names of the backbone's map of responses, and of the part of the decision that they get.
RESPONSES, KERNEL_SHARES = "responses", "kernel_shares"

_BANDWIDTH, _RIDGE = 0.35, 0.1
# A response of 1 is worth this much as a logit.
_SHARPNESS = 12.0
# Responses that sum to less than these tell nothing more about the class, and about there being an object.
_FAINT, _FAINTEST = 0.2, 0.02


def _similarity(first: Tensor, second: Tensor) -> Tensor:
    return ((first @ second.T - 1) / _BANDWIDTH).exp()


def renamed(chances: Tensor, responses: Tensor, shares: Tensor) -> Tensor:
    """Return better probabilities (N, K + 1) of boxes' classes and the background, given their mean responses (N, K).

    `shares` (K,) is the part of the decision that the responses get. A class whose share is 0 keeps its probability.
    """
    of_classes, fitted, share = chances[:, :-1], shares > 0, shares.max()
    strength = responses.clamp(min=0).sum(dim=1, keepdim=True)
    of_the_kernel = _SHARPNESS * responses / strength.clamp(min=_FAINT)
    logits = ((1 - share) * of_classes.clamp(min=1e-12).log() + share * of_the_kernel).masked_fill(~fitted, -1e4)
    is_an_object = (of_classes * fitted).sum(dim=1, keepdim=True) * strength.clamp(_FAINTEST, 1) ** share
    scores = torch.where(fitted, is_an_object * logits.softmax(dim=1), of_classes)
    return torch.cat([scores, (1 - scores.sum(dim=1, keepdim=True)).clamp(min=0)], dim=1)


class KernelClassifier(nn.Module):
    """Responds to each patch with about 1 for the class of the object that it lies on, and 0 for the others.

    Until it is fitted it has no share in any decision, and so changes no score.
    """

    mean: Tensor
    spread: Tensor
    patches: Tensor
    coefficients: Tensor
    share: Tensor

    def __init__(self, channels: int, classes: int, patches: int) -> None:
        super().__init__()
        # Buffers, which the detector's optimizer leaves alone.
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("spread", torch.ones(channels))
        self.register_buffer("patches", torch.zeros(patches, channels, dtype=torch.float16))
        self.register_buffer("coefficients", torch.zeros(patches, classes))
        self.register_buffer("share", torch.zeros(()))

    @property
    def shares(self) -> Tensor:
        """Its share (classes,) in naming each class, which is 0 for those that it has no patches of."""
        return self.share * (self.coefficients.abs().sum(dim=0) > 0)

    def _directions(self, frozen: Tensor) -> Tensor:
        return functional.normalize((frozen.float() - self.mean) / self.spread, dim=-1)

    def forward(self, frozen: Tensor) -> Tensor:
        """Frozen features (N, rows, columns, channels) to responses (N, classes, rows, columns)."""
        # The coefficients are large and cancel each other, which half precision would spoil.
        with torch.autocast(frozen.device.type, enabled=False):
            responses = _similarity(self._directions(frozen), self.patches.float()) @ self.coefficients
        return responses.permute(0, 3, 1, 2)

    @torch.no_grad()
    def fit(self, frozen: Tensor, classes: Tensor, share: float) -> None:
        """Fit to patches (M, channels), of which it holds a limited number. The background is the last of `classes`."""
        count, class_count = len(frozen), self.coefficients.shape[1]
        self.mean.copy_(frozen.float().mean(dim=0))
        self.spread.copy_(frozen.float().std(dim=0, correction=0).clamp(min=1e-3))
        self.patches.zero_()[:count] = self._directions(frozen)
        held = self.patches[:count].float()
        gram = _similarity(held, held) + _RIDGE * torch.eye(count, device=held.device)
        wanted = functional.one_hot(classes, class_count + 1)[:, :-1].to(held)
        self.coefficients.zero_()[:count] = torch.cholesky_solve(wanted, torch.linalg.cholesky(gram))
        self.share.fill_(share)
