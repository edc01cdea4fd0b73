"""The quick learner's jobs. Each imports torch when it is called, in the worker, which keeps one model between them."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from ...formats.records import Box, Image
from .lesson import Lesson

if TYPE_CHECKING:
    from .model import QuickModel


@functools.cache
def _model() -> QuickModel:
    from .model import QuickModel

    return QuickModel()


def prepare(lesson: Lesson, image: Image) -> None:
    _model().prepare(lesson, image)


def suggest(lesson: Lesson, image: Image) -> dict[Box, float]:
    return _model().suggest(lesson, image)


def practise(lesson: Lesson) -> bool:
    return _model().practise(lesson)


def alike(lesson: Lesson, image: Image, example: Box) -> dict[Box, float]:
    return _model().alike(lesson, image, example)
