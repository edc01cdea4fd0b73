"""Simulated campaigns on data sets whose labels are known, and studies that compare them."""

__all__: list[str] = []
