"""Config keys, files and rules, as far as they can be handled without Detectron2, and so without torch."""

__all__: list[str] = []
