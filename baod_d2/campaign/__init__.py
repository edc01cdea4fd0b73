"""The loop with people in it. Only `training.py` imports torch, and it runs as a job."""

from .campaign import Campaign, Training
from .values import Changes, Order, Proposal, Receipt, Status

__all__ = ["Campaign", "Changes", "Order", "Proposal", "Receipt", "Status", "Training"]
