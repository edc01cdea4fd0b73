"""Recognising the boxes that come back as they were shown."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ..formats.records import Box

# Formats round coordinates, at worst to whole pixels.
ROUNDING_PIXELS = 0.51
_CELL_PIXELS = 8


def _is_unmoved(returned: float, shown: float) -> bool:
    # LabelImg saves 0 as 1, so a side at the second pixel is read as lying on the image's edge.
    return abs(returned - shown) <= ROUNDING_PIXELS or (returned == 0 and round(shown) == 1)


class ShownBoxes:
    """Boxes indexed by all four sides, so that finding one does not take longer the more there are.

    `box in shown` says whether a box lies as one of them does, of whatever class.
    """

    def __init__(self, boxes: Iterable[Box]) -> None:
        self._cells = collections.defaultdict[tuple[float, ...], list[Box]](list)
        for box in boxes:
            self._cells[tuple(side // _CELL_PIXELS for side in box.corners)].append(box)

    def lying_as(self, box: Box) -> Iterator[Box]:
        """Yield the boxes that have these corners, but for rounding."""
        if not self._cells:
            return
        steps = (-ROUNDING_PIXELS, ROUNDING_PIXELS)
        for cell in itertools.product(*({(side + step) // _CELL_PIXELS for step in steps} for side in box.corners)):
            yield from (one for one in self._cells.get(cell, ()) if all(map(_is_unmoved, box.corners, one.corners)))

    def __contains__(self, box: Box) -> bool:
        return any(self.lying_as(box))


def marked_like(boxes: Iterable[Box], shown: Iterable[Box]) -> tuple[Box, ...]:
    """Return the boxes, with those marked that a model had placed and the annotator left where they were."""
    placed = ShownBoxes(box for box in shown if box.by_model)
    return tuple(replace(box, by_model=True) if box in placed else box for box in boxes)


def restored(boxes: Iterable[Box], known: Iterable[Box]) -> list[Box]:
    """Return the boxes, with the flags and the exact corners of the known box that each of them stands for.

    Each known box stands for one box only. One that came back exactly has the first claim to it.
    """
    boxes = list(boxes)
    exact = collections.defaultdict[tuple[object, ...], list[Box]](list)
    for old in known:
        exact[old.name, old.corners].append(old)
    found = [same.pop() if (same := exact.get((box.name, box.corners))) else None for box in boxes]
    unclaimed = collections.Counter(itertools.chain.from_iterable(exact.values()))
    index = ShownBoxes(unclaimed)
    for position, box in enumerate(boxes):
        if not found[position]:
            near = (old for old in index.lying_as(box) if unclaimed[old])
            if nearest := min(near, key=lambda old: old.name != box.name, default=None):
                unclaimed[nearest] -= 1
                found[position] = replace(nearest, name=box.name)
    return [old or box for old, box in zip(found, boxes, strict=True)]
