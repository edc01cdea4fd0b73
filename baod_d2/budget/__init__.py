"""Actions, prices, the allocator and the ledger. Nothing here imports torch."""

from ..formats.records import Box
from .actions import ACTION_REGISTRY, Action
from .allocator import Plan, allocate
from .costs import Costs
from .knowledge import Knowledge, Point
from .offer import Offer
from .questions import Question

__all__ = ["ACTION_REGISTRY", "Action", "Box", "Costs", "Knowledge", "Offer", "Plan", "Point", "Question", "allocate"]
