"""`tag_class`: say whether one class is in an image. The reply is true or false."""

from __future__ import annotations

from collections.abc import Iterable

from ...errors import InputError
from ..knowledge import Knowledge
from ..questions import Question
from .action import Action
from .box import true_boxes
from .tag import TAG


def _facts(question: Question, reply: bool | Iterable[str]) -> Knowledge:
    if isinstance(reply, bool):
        return TAG.adds(question, question.classes if reply else ())
    return TAG.adds(question, reply)


def _check(question: Question) -> None:
    if len(question.classes) != 1:
        raise InputError(f"A question to tag_class needs one class in `classes`, not {len(question.classes)}.")


TAG_CLASS = Action(
    "tag_class",
    "Is this class in the image?",
    on_sale=lambda known, classes: not classes <= known.searched,
    price=lambda costs, _: costs.class_tag,
    adds=_facts,
    simulate=lambda question, truth: bool(true_boxes(question, truth)),
    of="class",
    check=_check,
)
