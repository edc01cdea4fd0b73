"""What is on sale: whether a question can be asked, given what is known of its image and what it is waiting for."""

from __future__ import annotations

from collections.abc import Iterable

from ..knowledge import Classes, Knowledge, is_among
from ..questions import Question
from .action import ACTION_REGISTRY


def task_of(action: str) -> str | None:
    """Return "box" or "tag" if annotation tools can ask the action. One that is not registered has no task."""
    return ACTION_REGISTRY.get(action).task if action in ACTION_REGISTRY else None


def subject_of(action: str) -> str:
    """Return what the action is asked of: "image", "class" or "object"."""
    return ACTION_REGISTRY.get(action).of if action in ACTION_REGISTRY else "image"


def is_answered(question: Question, known: Knowledge) -> bool:
    """Return whether what is known leaves the question nothing to ask. For an unknown action, that is false."""
    if question.action in ACTION_REGISTRY and (settled := ACTION_REGISTRY.get(question.action).settled):
        return settled(known, question.classes)
    task, subject = task_of(question.action), subject_of(question.action)
    if subject == "object":
        has_its_box = any(is_among(box, known.boxes) for box in question.suggested)
        return has_its_box or all(map(known.has_judged, question.suggested))
    if task == "tag" or subject == "class":
        return question.classes <= known.searched
    return task is not None and question.classes <= known.complete


def clash(first: Question, second: Question) -> bool:
    """Return whether two questions about one image cannot be open together, since one might answer the other."""
    subjects = {subject_of(first.action), subject_of(second.action)}
    if subjects == {"object"}:
        return any(is_among(box, second.suggested) for box in first.suggested)
    return "image" in subjects or (subjects == {"class"} and not first.classes.isdisjoint(second.classes))


def can_ask(question: Question, known: Knowledge, waiting: Iterable[Question], classes: Classes) -> bool:
    """Return whether the question is on sale, and none of the image's open questions is in its way."""
    action = ACTION_REGISTRY.get(question.action)
    if not action.on_sale(known, classes) or any(clash(question, other) for other in waiting):
        return False
    asks_about_all = action.of == "image" and not question.classes
    return asks_about_all or not is_answered(question, known)
