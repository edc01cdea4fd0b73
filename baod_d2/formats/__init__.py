"""Annotation files and images, to and from plain records. Nothing here imports torch."""

__all__: list[str] = []
