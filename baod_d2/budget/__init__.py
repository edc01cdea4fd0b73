"""Prices, the allocator and the ledger. Nothing here imports torch."""

from .allocator import Plan, allocate
from .costs import Costs
from .offer import Offer

__all__ = ["Costs", "Offer", "Plan", "allocate"]
