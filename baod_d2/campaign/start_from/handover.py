"""In which classes BAOD's own model has overtaken the user's, judged on images that neither had seen."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ...budget.knowledge import Knowledge, iou
from ...formats.records import Box

_SAME_OBJECT_IOU = 0.5
# A class is judged on its last so many objects, since BAOD's model keeps getting better; and not on fewer than these.
_RECENT_OBJECTS, _LEAST_OBJECTS = 50, 10


@dataclass(frozen=True)
class Contest:
    """For one class in one image: its objects, and how many errors fewer BAOD's model made than the user's."""

    name: str
    objects: int
    lead: int


def _errors(suggested: Sequence[Box], objects: Sequence[Box]) -> int:
    """Return the number of wrong boxes and of missed objects."""
    missed, wrong = list(objects), 0
    for box in suggested:
        overlap, nearest = max(((iou(box, one), row) for row, one in enumerate(missed)), default=(0.0, 0))
        if overlap >= _SAME_OBJECT_IOU:
            del missed[nearest]
        else:
            wrong += 1
    return wrong + len(missed)


def contests_in(known: Knowledge, theirs: Sequence[Box], own: Sequence[Box]) -> list[Contest]:
    """Compare two models' boxes with a person's, in each class whose objects are all known."""
    contests = []
    for name in known.complete & {box.name for box in (*known.boxes, *theirs, *own)}:
        objects, their_boxes, own_boxes = (
            [box for box in some if box.name == name] for some in (known.boxes, theirs, own)
        )
        contests.append(Contest(name, len(objects), _errors(their_boxes, objects) - _errors(own_boxes, objects)))
    return contests


def overtaken(newest_first: Iterable[Contest]) -> frozenset[str]:
    """Return the classes in which BAOD's model has lately made fewer errors."""
    objects, lead = Counter[str](), Counter[str]()
    for contest in newest_first:
        if objects[contest.name] < _RECENT_OBJECTS:
            objects[contest.name] += contest.objects
            lead[contest.name] += contest.lead
    return frozenset(name for name in objects if objects[name] >= _LEAST_OBJECTS and lead[name] > 0)
