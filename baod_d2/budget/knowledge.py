"""What is known about an image, and how answers add up to it."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

from ..formats.records import Box, Label

Classes = frozenset[str]
NO_CLASSES: Classes = frozenset()
_IOU_OF_ONE_OBJECT = 0.7


@dataclass(frozen=True, slots=True, order=True)
class Point:
    """A place on an object, in pixels of the upright image."""

    name: str
    x: float
    y: float

    @classmethod
    def at_centre_of(cls, box: Box) -> Point:
        """Return a point of the box's class at its centre."""
        return cls(box.name, (box.x0 + box.x1) / 2, (box.y0 + box.y1) / 2)


def iou(first: Box, second: Box) -> float:
    width = max(min(first.x1, second.x1) - max(first.x0, second.x0), 0)
    height = max(min(first.y1, second.y1) - max(first.y0, second.y0), 0)
    areas = sum((box.x1 - box.x0) * (box.y1 - box.y0) for box in (first, second))
    return width * height / (areas - width * height) if width * height else 0.0


def is_among(box: Box, others: Iterable[Box]) -> bool:
    return any(box.name == other.name and iou(box, other) >= _IOU_OF_ONE_OBJECT for other in others)


def holds(box: Box, point: Point) -> bool:
    return box.name == point.name and box.x0 <= point.x <= box.x1 and box.y0 <= point.y <= box.y1


def _unboxed(points: Iterable[Point], boxes: Iterable[Box]) -> list[Point]:
    """Each box stands for the point nearest its centre. Others in it are objects that it overlaps."""
    left = list(dict.fromkeys(points))
    for box in boxes if left else ():
        centre = Point.at_centre_of(box)
        if inside := [point for point in left if holds(box, point)]:
            left.remove(min(inside, key=lambda point: math.hypot(point.x - centre.x, point.y - centre.y)))
    return left


def _union(first: Classes, second: Classes) -> Classes:
    """One of the two wherever that will do, so that many images share one set of all classes."""
    if first is second or second <= first:
        return first
    return second if first <= second else first | second


@dataclass(frozen=True, slots=True)
class Knowledge:
    """The facts about one image: those of one answer, or of all its answers together. It is false while it is empty.

    Attributes:
        boxes: objects with their boxes.
        points: objects of which only a place is known.
        rejected: boxes that are known not to be an object of their class.
        present: the classes that the image holds. Those of `boxes` and `points` are added.
        searched: the classes that were looked for, which are absent unless present. `present` and `boxed` are added.
        boxed: the classes of which someone drew every box, which may be none.
        clicked: the classes of which every object has a box or a point. They are added to `searched`.
        loose: boxes that lie on an object of their class, and are known to fit it badly.
    """

    boxes: tuple[Box, ...] = ()
    points: tuple[Point, ...] = ()
    rejected: tuple[Box, ...] = ()
    present: Classes = NO_CLASSES
    searched: Classes = NO_CLASSES
    boxed: Classes = NO_CLASSES
    clicked: Classes = NO_CLASSES
    loose: tuple[Box, ...] = ()

    def __post_init__(self) -> None:
        boxes, points, boxed = tuple(self.boxes), tuple(self.points), frozenset(self.boxed)
        present = frozenset([*self.present, *(box.name for box in boxes), *(point.name for point in points)])
        clicked = frozenset(self.clicked)
        searched = functools.reduce(_union, (boxed, clicked, present), frozenset(self.searched))
        values = boxes, points, tuple(self.rejected), present, searched, boxed, clicked, tuple(self.loose)
        for name, value in zip(self.__slots__, values, strict=True):
            object.__setattr__(self, name, value)

    @classmethod
    def from_label(cls, label: Label, classes: Classes) -> Knowledge:
        """Return a label's facts. `classes` are those that it looked for, unless it says so itself."""
        searched = _union(classes if label.covers is None else label.covers, label.tags)
        return cls(label.boxes or (), (), (), label.tags, searched, NO_CLASSES if label.boxes is None else searched)

    def __bool__(self) -> bool:
        return bool(self.searched or self.rejected or self.loose)

    @property
    def absent(self) -> Classes:
        """The classes that were looked for and not found."""
        return self.searched - self.present

    @property
    def complete(self) -> Classes:
        """The classes whose objects are all known. Only for these is the rest of the image background."""
        partial = self.present - self.boxed
        if self.clicked:
            partial -= self.clicked.difference(point.name for point in self.points)
        return self.searched - partial if partial else self.searched

    @property
    def has_boxes(self) -> bool:
        """Whether the image counts as boxed, if only in part, and not as tagged."""
        return bool(self.boxed or self.boxes)

    def has_judged(self, box: Box) -> bool:
        """Return whether a verdict on this box would be no news."""
        return box.name in self.complete or is_among(box, (*self.boxes, *self.rejected)) or box in self.loose

    def as_label(self) -> Label:
        """Return what a label file can say of it: the tags, any boxes, and the classes looked for."""
        return Label(self.present, self.boxes if self.has_boxes else None, self.searched)

    def plus(self, answer: Knowledge) -> Knowledge:
        """Return what is known after one more answer.

        The later answer stands for the classes that it speaks of, except that tags never overrule objects.
        Nor does a late yes to a model's box change a class that someone has boxed since.
        """
        if not self:
            return answer
        settled = self.boxed - answer.boxed
        new = [box for box in answer.boxes if not (box.by_model and box.name in settled)]
        single = [box for box in new if box.name not in answer.boxed]
        kept = (
            box
            for box in self.boxes
            if box.name not in answer.boxed and not is_among(box, single) and box not in answer.rejected
        )
        boxes, boxed, clicked = (*kept, *new), _union(self.boxed, answer.boxed), _union(self.clicked, answer.clicked)
        # Clicks on all objects of a class replace its earlier points.
        earlier = [point for point in self.points if point.name not in answer.clicked]
        # A badly boxed object may have its point already, and a box that replaces another has used up its own.
        pointed = [box for box in answer.loose if any(holds(box, point) for point in earlier)]
        added = _unboxed([point for point in answer.points if point not in earlier], (*pointed, *boxes))
        points = (*_unboxed(earlier, (box for box in single if not is_among(box, self.boxes))), *added)
        return Knowledge(
            boxes,
            tuple(point for point in points if point.name not in boxed),
            tuple(
                dict.fromkeys((*(box for box in self.rejected if not is_among(box, answer.boxes)), *answer.rejected))
            ),
            ((self.present - answer.searched) | answer.present) - boxed - clicked,
            _union(self.searched, answer.searched),
            boxed,
            clicked,
            tuple(box for box in dict.fromkeys((*self.loose, *answer.loose)) if box.name not in boxed),
        )

    def about(self, classes: Iterable[str]) -> Knowledge:
        """Return the facts about these classes alone."""
        return Renaming({name: name for name in classes})(self)


NOTHING_KNOWN = Knowledge()


class Renaming:
    """Gives facts the class names of a mapping, and drops the classes that it lacks."""

    def __init__(self, names: Mapping[str, str]) -> None:
        self.names, self.classes = names, frozenset(names.values())
        self.of_classes: Callable[[Classes], Classes] = functools.cache(
            lambda classes: frozenset(names[name] for name in classes if name in names)
        )

    def of_boxes(self, boxes: Iterable[Box]) -> tuple[Box, ...]:
        named = ((box, self.names.get(box.name)) for box in boxes)
        return tuple(box if box.name == name else replace(box, name=name) for box, name in named if name)

    def __call__(self, known: Knowledge) -> Knowledge:
        points = tuple(
            replace(point, name=self.names[point.name]) for point in known.points if point.name in self.names
        )
        classes = map(self.of_classes, (known.present, known.searched, known.boxed, known.clicked))
        present, searched, boxed, clicked = classes
        boxes, rejected, loose = map(self.of_boxes, (known.boxes, known.rejected, known.loose))
        return Knowledge(boxes, points, rejected, present, searched, boxed, clicked, loose)
