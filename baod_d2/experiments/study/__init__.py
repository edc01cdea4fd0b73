"""Simulations of several methods, cost ratios and seeds, compared."""

__all__: list[str] = []
