"""A moving average of a model's weights, which makes a steadier teacher than those of any one step."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn


def _trained(model: nn.Module) -> list[Tensor]:
    return [weight.detach() for weight in model.parameters() if weight.requires_grad]


class MovingAverage:
    """Not `AveragedModel`, which would copy the whole model, and the frozen encoder and its cached features with it."""

    def __init__(self, momentum: float) -> None:
        self.momentum = momentum
        self.weights: list[Tensor] = []

    def update(self, model: nn.Module, iteration: int) -> None:
        current = _trained(model)
        if not self.weights:
            self.weights = [weight.clone() for weight in current]
        # A checkpoint is loaded onto the host.
        self.weights = [mean.to(weight) for mean, weight in zip(self.weights, current, strict=True)]
        # A plain mean at first, or the random start would linger.
        decay = min(self.momentum, 1 - 1 / (iteration + 1))
        get_ema_multi_avg_fn(decay)(self.weights, current, iteration)

    @contextmanager
    def applied_to(self, model: nn.Module) -> Iterator[None]:
        """The model has the average, if there is one, until the block ends."""
        pairs = list(zip(_trained(model), self.weights, strict=False))
        own = [weight.clone() for weight, _ in pairs]
        try:
            for weight, mean in pairs:
                weight.copy_(mean)
            yield
        finally:
            for (weight, _), saved in zip(pairs, own, strict=True):
                weight.copy_(saved)
