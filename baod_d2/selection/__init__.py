"""What each action on each image is worth, and the order that follows from it."""

__all__: list[str] = []
