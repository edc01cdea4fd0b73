"""`tag`: name the classes that an image holds. The reply is a list of them."""

from __future__ import annotations

from collections.abc import Iterable

from ...formats.records import Box
from ..knowledge import Knowledge
from ..questions import Question
from .action import Action, is_unsearched
from .box import true_boxes


def _facts(question: Question, names: Iterable[str]) -> Knowledge:
    return Knowledge(present=frozenset([names] if isinstance(names, str) else names), searched=question.classes)


def _simulate(question: Question, truth: tuple[Box, ...]) -> set[str]:
    return {box.name for box in true_boxes(question, truth)}


TAG = Action("tag", "Name every class present.", is_unsearched, lambda costs, _: costs.tag, _facts, _simulate, "tag")
