"""Curves, galleries and HTML, from the ledger and the result files. Nothing here imports torch."""

__all__: list[str] = []
