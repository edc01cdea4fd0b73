"""Import paths of release 0.1, kept for the programs that use them."""

__all__: list[str] = []
