"""An earlier import path of `baod_d2.detector`."""

from ..detector import Detector

__all__ = ["Detector"]
