"""Using a trained detector: from Python, on folders and videos, and through its exports."""

from .detector import Detector

__all__ = ["Detector"]
