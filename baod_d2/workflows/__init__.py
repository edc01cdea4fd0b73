"""Whole jobs: each joins the ledger, the engine and an annotator into one loop."""

__all__: list[str] = []
