"""What a campaign's methods return. Each shows itself as the command would print it, also in a notebook."""

from __future__ import annotations

import collections
import html
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ..budget import Question
from ..budget.actions import CORRECT, task_of
from ..formats.annotations.tags_csv import join_tags
from ..report.templating import render
from ..terminal import duration

# An image can have several of these.
_COUNTED = {"verify": "boxes to verify", "pick": "boxes to pick", "tag_class": "classes to look for"}


class _Shown:
    warnings: list[str]

    def __repr__(self) -> str:
        return "\n".join([str(self), *(f"warning: {warning}" for warning in self.warnings)])

    def _repr_html_(self) -> str:
        return f'<pre style="white-space: pre-wrap">{html.escape(repr(self))}</pre>'


@dataclass(frozen=True, repr=False)
class Proposal(_Shown):
    """Questions that are worth asking. Nothing is reserved for them yet."""

    questions: list[Question]
    warnings: list[str] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        """What the questions are expected to cost."""
        return round(sum(question.seconds for question in self.questions), 6)

    def __str__(self) -> str:
        counts = collections.Counter(task_of(question.action) or question.action for question in self.questions)
        corrections = sum(question.action == CORRECT.name for question in self.questions)
        to_box = f"{counts.pop('box', 0)} images to box" + f" ({corrections} by correcting)" * bool(corrections)
        parts = [f"{to_box} and {counts.pop('tag', 0)} to tag"]
        parts += [f"{count} {_COUNTED.get(action, f'to {action}')}" for action, count in counts.items()]
        return f"{', '.join(parts)}, about {duration(self.seconds)}"


@dataclass(frozen=True, repr=False, kw_only=True)
class Order(Proposal):
    """An order's open questions, and where the annotators find them.

    Attributes:
        tool, folder: the tool and its task lists; `None` where the answers come through `Campaign.submit`.
        pages: the task lists' addresses on the tool's server.
        is_new: false if it was open already, so that nothing more was reserved.
        also_open: the other orders that were open already.
    """

    number: int
    tool: str | None
    folder: Path | None
    pages: list[str]
    is_new: bool
    also_open: tuple[Order, ...] = ()

    def _description(self) -> str:
        heading = f"Order {self.number}{f', for {self.tool}' if self.tool else ''}: {super().__str__()}."
        steps = self.pages or ["Each task list there has its steps in README.txt."]
        return "\n".join([heading, str(self.folder), *steps] if self.folder else [heading])

    def __str__(self) -> str:
        waiting = "That is still open, so nothing more was ordered. --new orders more; `baod cancel` gives it up."
        return "\n".join([*(order._description() for order in (*self.also_open, self)), *[waiting] * (not self.is_new)])


@dataclass(frozen=True, repr=False)
class Receipt(_Shown):
    """What came in.

    Attributes:
        seconds: what was charged.
        delivered, corrected: the labels that were taken: new ones, and free replacements.
        unordered: those of `delivered` that closed no question.
        not_taken: the number of all other images, by the reason. `warnings` names those that need attention.
        still_open: the questions that are on order now.
        version: from `submit`, the version of the image's label after it.
    """

    seconds: float
    delivered: int
    corrected: int
    unordered: int
    not_taken: dict[str, int]
    still_open: int
    warnings: list[str]
    version: int | None = None

    def __str__(self) -> str:
        counts = {"delivered": self.delivered, "corrected": self.corrected, **self.not_taken}
        counts["of the new not on order"] = self.unordered
        lines = [
            *(f"{count:>7}  {what}" for what, count in counts.items() if count),
            f"Charged {duration(self.seconds)}.",
        ]
        if self.still_open:
            advice = "`baod cancel` gives them up; `baod next --new` orders more."
            lines.append(f"{self.still_open} questions are still on order. {advice}")
        return "\n".join(lines)


@dataclass(frozen=True, repr=False)
class Changes(_Shown):
    """What `add`, `set` or `cancel` did, in sentences, and the classes and the time to order that they leave."""

    done: list[str]
    classes: list[str]
    left_seconds: float
    warnings: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        left = f"Classes: {join_tags(self.classes)}. Left to order: {duration(self.left_seconds)}."
        return "\n".join([*self.done, left])


@dataclass(frozen=True, repr=False)
class Status(_Shown):
    """The fields of `baod status --json`."""

    budget_seconds: float
    spent_seconds: float
    ordered_seconds: float
    left_seconds: float
    overrun_seconds: float
    hourly_rate: float | None
    images: int
    boxed_images: int
    tagged_images: int
    evaluation_images: int
    missing_images: list[str]
    classes: list[str]
    open_orders: dict[str, int]
    prices: dict[str, dict[str, Any]]
    model: dict[str, Any] | None
    warnings: list[str]
    partly_boxed_images: int = 0
    bought: dict[str, dict[str, float]] = field(default_factory=dict)
    target: dict[str, Any] | None = None
    precision: float | None = None
    recall: float | None = None
    precision_interval: list[float] | None = None
    recall_interval: list[float] | None = None
    quality: dict[str, Any] = field(default_factory=dict)
    goal: str = "detector"
    errors_left: int | None = None
    errors_left_interval: list[int] | None = None

    def as_dict(self) -> dict[str, Any]:
        """Return the fields as JSON values."""
        return asdict(self)

    def __str__(self) -> str:
        return render("status.txt", **vars(self))

    def __repr__(self) -> str:
        return str(self)
