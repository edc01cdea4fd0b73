"""The trainer, its hooks, inference, evaluation, and one round of them all."""

__all__: list[str] = []
