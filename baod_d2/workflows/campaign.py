"""An earlier import path of `baod_d2.campaign`."""

from ..campaign import Campaign, Changes, Order, Proposal, Receipt, Status, Training

__all__ = ["Campaign", "Changes", "Order", "Proposal", "Receipt", "Status", "Training"]
