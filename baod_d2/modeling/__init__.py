"""The hybrid R-CNN, and the frozen backbone with its feature cache."""

__all__: list[str] = []
