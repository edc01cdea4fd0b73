"""The share of each order and plan that boxes random images, so that precision and recall stand for the pool."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

from ..budget import Question
from ..budget.knowledge import NOTHING_KNOWN
from ..formats.records import Image
from .asking import question_to_box
from .inputs import Inputs


def images_to_draw(inputs: Inputs, seconds: float) -> Sequence[Image]:
    """Return the random images that get `BAOD.CAMPAIGN.RANDOM_SHARE` of the seconds: rounded up, to at most half."""
    share, images = inputs.settings.get("BAOD.CAMPAIGN.RANDOM_SHARE", 0), seconds / inputs.costs.box
    return inputs.next_at_random[: min(math.ceil(share * images), int(images / 2))]


def questions_to_box(inputs: Inputs, images: Sequence[Image]) -> list[Question]:
    """Return a question to box each of these images."""
    known = inputs.snapshot.known
    return [question_to_box(image.key, known.get(image.key, NOTHING_KNOWN), inputs.costs) for image in images]


def interleaved(first: Sequence[Question], second: Sequence[Question]) -> list[Question]:
    """Merge two lists evenly, so that a plan which is left unfinished has had its share of each."""
    placed = (((position / len(part), one) for position, one in enumerate(part)) for part in (first, second))
    return [one for _, one in sorted(itertools.chain.from_iterable(placed), key=lambda pair: pair[0])]
