"""Image files: their identity, their pixels, and which of them look alike."""

__all__: list[str] = []
