"""Data sets in Detectron2's catalog, mining, the mapper and the loaders."""

__all__: list[str] = []
