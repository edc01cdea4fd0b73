"""The allocators of `baod_d2.budget`, registered from outside so that it stays free of torch."""

from __future__ import annotations

from detectron2.config import CfgNode
from detectron2.utils.registry import Registry

from ..budget import Costs, Offer, Plan
from ..budget.allocator import solve_by_rounding, solve_exactly

__all__ = ["ALLOCATOR_REGISTRY"]

ALLOCATOR_REGISTRY = Registry("BAOD_ALLOCATOR")


@ALLOCATOR_REGISTRY.register()
class ExactAllocator:
    def __init__(self, cfg: CfgNode) -> None:
        pass

    def __call__(self, offer: Offer, budget: float, costs: Costs) -> Plan:
        return solve_exactly(offer, budget, costs)


@ALLOCATOR_REGISTRY.register()
class RoundingAllocator(ExactAllocator):
    def __call__(self, offer: Offer, budget: float, costs: Costs) -> Plan:
        return solve_by_rounding(offer, budget, costs)
