"""How a simulated annotator replies to the questions that a model has prepared. It errs, as people do."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..errors import InputError
from ..formats.records import Box, Image
from ..seeds import derive_seed
from .actions import ACTION_REGISTRY
from .assisted_actions import CLICK, CORRECT, LOOSE, NO, OTHER_CLASS, PICK, VERIFY, YES
from .knowledge import Point, iou
from .questions import Question

_IOU_OF_THE_SAME_OBJECT = 0.3


@dataclass(frozen=True)
class Habits:
    """
    Attributes:
        accepted_iou: it accepts a box that overlaps its object by this much.
        error_rate: the share of verdicts that are wrong, and of picks that are random.
        scatter: the standard deviation of a click about the object's centre, in sides of its box.
    """

    accepted_iou: float = 0.7
    error_rate: float = 0.05
    scatter: float = 0.1


class _Reply:
    def __init__(self, question: Question, image: Image, truth: Sequence[Box], habits: Habits, seed: int) -> None:
        self.question, self.image, self.truth, self.habits, self.seed = question, image, truth, habits, seed

    def _luck(self, *about: object) -> np.random.Generator:
        """It follows from the seed and what is asked, so that methods which ask the same get the same."""
        return np.random.default_rng(derive_seed(self.seed, "annotator", self.question.image, repr(about)))

    def _judge(self, box: Box, objects: Sequence[Box]) -> tuple[Any, Box | None]:
        """The verdict, and the object that the box is taken for."""
        own = max((one for one in objects if one.name == box.name), key=lambda one: iou(box, one), default=None)
        nearest = max(objects, key=lambda one: iou(box, one), default=None)
        overlap, errs = (
            iou(box, own) if own else 0.0,
            self._luck(box.name, box.corners).random() < self.habits.error_rate,
        )
        if overlap >= self.habits.accepted_iou:
            return NO if errs else YES, own
        near = own if overlap >= _IOU_OF_THE_SAME_OBJECT else None
        if errs:
            return YES, near
        if nearest and iou(box, nearest) >= self.habits.accepted_iou:
            return (OTHER_CLASS, nearest.name), nearest
        return LOOSE if near else NO, near

    def verify(self) -> Any:
        return self._judge(self.question.suggested[0], self.truth)[0]

    def pick(self) -> int | None:
        boxes = self.question.suggested
        luck = self._luck([(box.name, box.corners) for box in boxes])
        if luck.random() < self.habits.error_rate:
            return int(luck.integers(len(boxes)))
        overlaps = [max((iou(box, one) for one in self.truth if one.name == box.name), default=0) for box in boxes]
        return int(np.argmax(overlaps)) if max(overlaps) >= self.habits.accepted_iou else None

    def click(self) -> list[Point]:
        points = []
        for box in (box for box in self.truth if box.name in self.question.classes):
            centre, offset = Point.at_centre_of(box), self._luck("click", box.corners).normal(0, self.habits.scatter, 2)
            place = np.array([centre.x, centre.y]) + offset * (box.x1 - box.x0, box.y1 - box.y0)
            points.append(Point(box.name, *place.clip(0, (self.image.width, self.image.height)).tolist()))
        return points

    def correct(self) -> list[Box]:
        """A suggestion that is kept stays the model's box. Every object that none stands for is drawn."""
        kept, undrawn = [], [box for box in self.truth if box.name in self.question.classes]
        for box in (box for box in self.question.suggested if box.name in self.question.classes):
            verdict, taken_for = self._judge(box, undrawn)
            if verdict not in (NO, LOOSE):
                kept.append(box if verdict == YES else replace(box, name=verdict[1]))
                if taken_for:
                    undrawn.remove(taken_for)
        return kept + undrawn


def simulated_reply(question: Question, image: Image, truth: tuple[Box, ...], habits: Habits, seed: int) -> Any:
    reply, action = _Reply(question, image, truth, habits, seed), ACTION_REGISTRY.get(question.action)
    fallible = {VERIFY: reply.verify, PICK: reply.pick, CLICK: reply.click, CORRECT: reply.correct}
    if action in fallible:
        return fallible[action]()
    if action.simulate is None:
        raise InputError(f"The action {action.name!r} has no `simulate`, so it cannot be simulated.")
    return action.simulate(question, truth)
