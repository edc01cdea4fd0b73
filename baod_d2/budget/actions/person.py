"""How a simulated person sees an image, for the actions whose simulation makes people's errors."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...formats.records import Box, Image
from ...seeds import derive_seed


@dataclass(frozen=True)
class AnnotatorErrors:
    """How strict and how careless a simulated annotator is.

    Attributes:
        accepted_iou: it accepts a box that overlaps its object by this much.
        error_rate: the share of verdicts that are wrong, and of picks that are random.
        scatter: the standard deviation of a click about the object's centre, in sides of its box.
    """

    accepted_iou: float = 0.7
    error_rate: float = 0.05
    scatter: float = 0.1


@dataclass(frozen=True)
class SimulatedPerson:
    """A simulated annotator in front of the image with this `key`, whose true boxes are `truth`."""

    key: str
    image: Image
    truth: tuple[Box, ...]
    errors: AnnotatorErrors
    seed: int

    def rng(self, *about: object) -> np.random.Generator:
        """Return a generator seeded by what is asked, so that methods which ask the same get the same reply."""
        return np.random.default_rng(derive_seed(self.seed, "annotator", self.key, repr(about)))
