"""What the quick learner learns from."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...budget import Knowledge
from ...formats.records import Image
from ..state import State

# These limits keep the time of a fit from growing with the campaign.
NEWEST_IMAGES = 60
_MOST_IMAGES, _LEAST_IMAGES_OF_A_CLASS, _LABELS_SEARCHED = 120, 5, 2000


def learns_at_once(settings: Mapping[str, Any]) -> bool:
    """Return whether a stored config asks for the quick learner, and has the detector that it is made of."""
    needed = ("BAOD.CAMPAIGN.QUICK_LEARNER", "BAOD.CACHE.ENABLED", "BAOD.FEATURES.KERNEL_PATCHES")
    has_edge_heads = settings.get("MODEL.ROI_HEADS.NAME") == "EdgeROIHeads"
    return all(map(settings.get, needed)) and has_edge_heads and not settings.get("BAOD.FEATURES.TUNED")


def _examples(state: State) -> dict[Image, Knowledge]:
    """Return the pool's newest images with boxes, and older ones of the classes that are rare among those."""
    examples: dict[Image, Knowledge] = {}
    images_of = collections.Counter[str]()
    for key in itertools.islice(reversed(state.labels.versions), _LABELS_SEARCHED):
        known = state.labels.of(key)
        if not known.has_boxes or key in state.evaluation or key not in state.images.readable:
            continue
        classes = {box.name for box in known.boxes}
        is_rare = any(images_of[name] < _LEAST_IMAGES_OF_A_CLASS for name in classes)
        if len(examples) < (_MOST_IMAGES if is_rare else NEWEST_IMAGES):
            examples[state.images.readable[key]] = known
            images_of.update(classes)
    return examples


@dataclass(frozen=True)
class Lesson:
    """All that a quick model follows from. Each job carries it, so that a worker which has died loses nothing.

    Attributes:
        boxed_images: the number of all the pool's images with boxes, of which `examples` are some.
        round: that of the newest long-trained model, or 0.
    """

    folder: Path
    settings: Mapping[str, Any]
    classes: list[str]
    examples: Mapping[Image, Knowledge]
    boxed_images: int
    round: int

    @classmethod
    def of(cls, folder: Path, state: State, newest_round: int) -> Lesson:
        return cls(folder, state.config, state.classes, _examples(state), state.labels.to_learn_from, newest_round)

    @property
    def has_objects(self) -> bool:
        return any(known.boxes for known in self.examples.values())
