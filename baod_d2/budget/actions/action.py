"""What an action is, and the registry of those that can be bought."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from ...errors import InputError
from ...formats.records import Box
from ..knowledge import Classes, Knowledge
from ..questions import Question

if TYPE_CHECKING:
    from ..costs import Costs
    from .person import SimulatedPerson


@dataclass(frozen=True)
class Action:
    """A kind of question: where it is on sale, what it costs, and what a reply adds to what is known.

    Attributes:
        asks: the instruction to the annotator.
        on_sale: from what is known of an image and the current classes, whether it can be asked there.
        price: seconds, from the costs and the number of objects in the image, which may be `None`.
        adds: the facts that a reply to a question gives.
        simulate: the reply of a simulated annotator, from the question and the image's true boxes.
        task: the kind of task as which annotation tools and the page ask it. With none, `Campaign.submit` takes the
            reply.
        of: what it is asked of. An image can wait for answers on several of its classes or objects at once.
        charge: where prices are by the object, the seconds for an answer, if they depend on the work that it took.
        settled: from what is known and the classes asked about, whether other answers have left it nothing to ask.
        simulate_errors: in place of `simulate`, the reply of a simulated annotator who errs as people do.
        check: raises `InputError` for a question that could be ordered but never answered.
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
    simulate_errors: Callable[[Question, SimulatedPerson], Any] | None = None
    check: Callable[[Question], None] | None = None


class ActionRegistry:
    """Actions by name. It is used like Detectron2's registries, which cannot be imported without torch."""

    def __init__(self) -> None:
        self._actions: dict[str, Action] = {}

    def register(self, action: Action) -> Action:
        """Add an action under its name, and return it."""
        if action.name in self._actions:
            raise InputError(f"An action called {action.name!r} is registered already. Choose another name.")
        self._actions[action.name] = action
        return action

    def get(self, name: str) -> Action:
        """Return the action with this name, or raise `InputError`."""
        if name not in self._actions:
            raise InputError(f"No action is called {name!r}. Register it, or choose from {', '.join(self._actions)}.")
        return self._actions[name]

    def __contains__(self, name: str) -> bool:
        return name in self._actions

    def __iter__(self) -> Iterator[tuple[str, Action]]:
        return iter(self._actions.items())


ACTION_REGISTRY = ActionRegistry()


def is_unsearched(known: Knowledge, classes: Classes) -> bool:
    """Return whether nobody has boxed the image or looked for all these classes in it."""
    return not (known.boxed or classes <= known.searched)


def is_incomplete(known: Knowledge, classes: Classes) -> bool:
    """Return whether the image may hold an object of these classes that has no box."""
    return not classes <= known.complete
