"""The kinds of question that can be bought, as rows of a table."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from ..errors import InputError
from ..formats.records import Box
from .knowledge import Classes, Knowledge, is_among
from .origins import marked_like
from .questions import Question

if TYPE_CHECKING:
    from .costs import Costs


@dataclass(frozen=True)
class Action:
    """
    Attributes:
        asks: the instruction to the annotator.
        on_sale: from what is known of an image and the current classes, whether it can be asked there.
        price: seconds, from the costs and the number of objects in the image, which may be `None`.
        adds: the facts that a reply to a question gives.
        simulate: the reply of a simulated annotator, from the question and the image's true boxes.
        task: the kind of task list in which annotation tools can ask it. With none, `Campaign.submit` takes the reply.
        of: what it is asked of. An image can wait for answers on several of its classes or objects at once.
        charge: where prices are by the object, the seconds for an answer, if they depend on the work that it took.
        settled: from what is known and the classes asked about, whether other answers have left it nothing to ask.
    """

    name: str
    asks: str
    on_sale: Callable[[Knowledge, Classes], bool]
    price: Callable[[Costs, float | None], float]
    adds: Callable[[Question, Any], Knowledge]
    simulate: Callable[[Question, tuple[Box, ...]], Any] | None = None
    task: Literal["box", "tag"] | None = None
    of: Literal["image", "class", "object"] = "image"
    charge: Callable[[Costs, Question, Knowledge], float] | None = None
    settled: Callable[[Knowledge, Classes], bool] | None = None


class ActionRegistry:
    """Used like Detectron2's registries, which cannot be imported without torch."""

    def __init__(self) -> None:
        self._actions: dict[str, Action] = {}

    def register(self, action: Action) -> Action:
        if action.name in self._actions:
            raise InputError(f"An action called {action.name!r} is registered already. Choose another name.")
        self._actions[action.name] = action
        return action

    def get(self, name: str) -> Action:
        if name not in self._actions:
            raise InputError(f"No action is called {name!r}. Register it, or choose from {', '.join(self._actions)}.")
        return self._actions[name]

    def __contains__(self, name: str) -> bool:
        return name in self._actions

    def __iter__(self) -> Iterator[tuple[str, Action]]:
        return iter(self._actions.items())


ACTION_REGISTRY = ActionRegistry()


def task_of(action: str) -> str | None:
    """A ledger may hold actions that this process has not registered. No tool can ask those."""
    return ACTION_REGISTRY.get(action).task if action in ACTION_REGISTRY else None


def subject_of(action: str) -> str:
    return ACTION_REGISTRY.get(action).of if action in ACTION_REGISTRY else "image"


def is_answered(question: Question, known: Knowledge) -> bool:
    """Whether what is known leaves a question nothing to ask. Of an action that it cannot judge, it says no."""
    if question.action in ACTION_REGISTRY and (settled := ACTION_REGISTRY.get(question.action).settled):
        return settled(known, question.classes)
    task, subject = task_of(question.action), subject_of(question.action)
    if subject == "object":
        return all(map(known.has_judged, question.suggested))
    if task == "tag" or subject == "class":
        return question.classes <= known.searched
    return task is not None and question.classes <= known.complete


def clash(first: Question, second: Question) -> bool:
    """Whether two questions about one image cannot be open together, since one might answer the other."""
    subjects = {subject_of(first.action), subject_of(second.action)}
    if subjects == {"object"}:
        return any(is_among(box, second.suggested) for box in first.suggested)
    return "image" in subjects or (subjects == {"class"} and not first.classes.isdisjoint(second.classes))


def _unsearched(known: Knowledge, classes: Classes) -> bool:
    return not (known.boxed or classes <= known.searched)


def _unfinished(known: Knowledge, classes: Classes) -> bool:
    return bool(known.searched) and not classes <= known.complete


def _price_of_boxing(costs: Costs, objects: float | None) -> float:
    return costs.base + costs.each_box * objects if costs.each_box and objects is not None else costs.box


def _price_of_upgrading(costs: Costs, objects: float | None) -> float:
    if costs.each_box and objects is not None:
        return max(costs.base - costs.tag, 0.0) + costs.each_box * objects
    return costs.upgrade


def _from_boxes(question: Question, boxes: Iterable[Any]) -> Knowledge:
    drawn = (box if isinstance(box, Box) else Box(*box) for box in boxes)
    return Knowledge(marked_like(drawn, question.suggested), boxed=question.classes)


def _from_tags(question: Question, names: Iterable[str]) -> Knowledge:
    return Knowledge(present=frozenset([names] if isinstance(names, str) else names), searched=question.classes)


def _true_boxes(question: Question, truth: tuple[Box, ...]) -> list[Box]:
    return [box for box in truth if box.name in question.classes]


def _true_tags(question: Question, truth: tuple[Box, ...]) -> set[str]:
    return {box.name for box in _true_boxes(question, truth)}


BOX = ACTION_REGISTRY.register(
    Action("box", "Box every object.", _unsearched, _price_of_boxing, _from_boxes, _true_boxes, "box")
)
TAG = ACTION_REGISTRY.register(
    Action("tag", "Name every class present.", _unsearched, lambda costs, _: costs.tag, _from_tags, _true_tags, "tag")
)
UPGRADE = ACTION_REGISTRY.register(
    Action("upgrade", "Box what is not boxed yet.", _unfinished, _price_of_upgrading, _from_boxes, _true_boxes, "box")
)
# Those of the paper's Eq. 1, which are on every offer.
PAPER_ACTIONS = (BOX.name, TAG.name, UPGRADE.name)
