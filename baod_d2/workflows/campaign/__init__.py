"""The loop with people in it. `status`, `ingest` and `cancel` do not import torch."""

__all__: list[str] = []
