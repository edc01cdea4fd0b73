"""The optimizers that `BAOD.TRAIN.OPTIMIZER` names."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from detectron2.config import CfgNode
from detectron2.solver import build_optimizer, get_default_optimizer_params
from detectron2.solver.build import maybe_add_gradient_clipping
from torch import Tensor, nn

_MOMENTUM, _MOMENTUM_OF_SQUARES = 0.9, 0.99
_NEWTON_SCHULZ, _NEWTON_SCHULZ_STEPS = (3.4445, -4.775, 2.0315), 4
_LEAST_SIDE_OF_A_MATRIX = 32
_RATE_OF_THE_REST, _DECAY_OF_EVIDENCE = 0.75, 0.5


def orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with all but its faintest singular values brought near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    matrix, (linear, cubic, quintic) = matrix / (matrix.norm() + 1e-7), _NEWTON_SCHULZ
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix


class Muon(torch.optim.Optimizer):
    """Muon for the groups that are `orthogonal`, and AdamW for the rest.

    torch's own is missing before 2.9, takes no convolutions, and computes in bfloat16, which most processors emulate.
    """

    def __init__(self, groups: list[dict[str, Any]], lr: float) -> None:
        super().__init__(groups, {"lr": lr, "weight_decay": 0.0, "orthogonal": False})

    def _moments(self, name: str, weights: list[Tensor]) -> list[Tensor]:
        for weight in weights:
            if name not in self.state[weight]:
                self.state[weight][name] = torch.zeros_like(weight)
        return [self.state[weight][name] for weight in weights]

    def _updates(self, weights: list[Tensor], gradients: list[Tensor], orthogonal: bool) -> Sequence[Tensor]:
        """The `_foreach` operations serve all weights with one launch on a GPU."""
        means, steps = self._moments("mean", weights), [self.state[weight].get("steps", 0) + 1 for weight in weights]
        for weight, count in zip(weights, steps, strict=True):
            self.state[weight]["steps"] = count
        torch._foreach_lerp_(means, gradients, 1 - _MOMENTUM)
        if orthogonal:
            matrices = [orthogonalised(own.flatten(1)) for own in torch._foreach_lerp(gradients, means, _MOMENTUM)]
            # As large as a typical step of AdamW, so that one learning rate suits both.
            torch._foreach_mul_(matrices, [0.2 * math.sqrt(max(matrix.shape)) for matrix in matrices])
            return [matrix.reshape(weight.shape) for matrix, weight in zip(matrices, weights, strict=True)]
        squares = self._moments("squares", weights)
        torch._foreach_lerp_(squares, torch._foreach_mul(gradients, gradients), 1 - _MOMENTUM_OF_SQUARES)
        spreads = torch._foreach_div(squares, [1 - _MOMENTUM_OF_SQUARES**count for count in steps])
        torch._foreach_sqrt_(spreads)
        torch._foreach_add_(spreads, 1e-8)
        torch._foreach_mul_(spreads, [1 - _MOMENTUM**count for count in steps])
        return torch._foreach_div(means, spreads)

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            if weights := [weight for weight in group["params"] if weight.grad is not None]:
                updates = self._updates(weights, [weight.grad for weight in weights], group["orthogonal"])
                torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
                torch._foreach_sub_(weights, list(updates), alpha=group["lr"])


def _build_muon(cfg: CfgNode, model: nn.Module) -> torch.optim.Optimizer:
    rate = cfg.SOLVER.BASE_LR
    groups: list[dict[str, Any]] = [
        {"params": [], "orthogonal": True, "weight_decay": cfg.SOLVER.WEIGHT_DECAY},
        {"params": [], "lr": _RATE_OF_THE_REST * rate, "weight_decay": _DECAY_OF_EVIDENCE},
        {"params": [], "lr": _RATE_OF_THE_REST * rate},
    ]
    hidden, evidence, rest = (group["params"] for group in groups)
    for name, weight in model.named_parameters():
        # A layer with an output for each class is no hidden one, however many classes there are.
        is_hidden = weight.ndim > 1 and min(weight.flatten(1).shape) >= _LEAST_SIDE_OF_A_MATRIX and "cls_" not in name
        if weight.requires_grad:
            (evidence if name.endswith("evidence.weight") else hidden if is_hidden else rest).append(weight)
    optimizer: torch.optim.Optimizer = maybe_add_gradient_clipping(cfg, Muon)(groups, rate)
    return optimizer


def _build_adamw(cfg: CfgNode, model: nn.Module) -> torch.optim.Optimizer:
    groups = get_default_optimizer_params(model, weight_decay_norm=cfg.SOLVER.WEIGHT_DECAY_NORM)
    adamw = maybe_add_gradient_clipping(cfg, torch.optim.AdamW)
    optimizer: torch.optim.Optimizer = adamw(
        groups, cfg.SOLVER.BASE_LR, weight_decay=cfg.SOLVER.WEIGHT_DECAY, fused=True
    )
    return optimizer


OPTIMIZERS: dict[str, Callable[[CfgNode, nn.Module], torch.optim.Optimizer]] = {
    "AdamW": _build_adamw,
    "Muon": _build_muon,
    "SGD": build_optimizer,
}
