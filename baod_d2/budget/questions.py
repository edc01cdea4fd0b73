"""Questions and answers: the entries of the ledger."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..formats.records import Box
from .knowledge import NO_CLASSES, NOTHING_KNOWN, Classes, Knowledge


@dataclass(frozen=True, slots=True)
class Question:
    """One action on one image.

    Attributes:
        image: the key of the image's content.
        seconds: the price.
        value: what the strategy thought it worth.
        classes: those that it asks about.
        suggested: the boxes that the annotator is shown: the model's, and any that the image has of other classes.
        model: the round whose model chose it and made the suggestions.
        order, number: its order's number and its own, once it is in the ledger.
        path: the image's file, where a campaign hands the question out.
    """

    image: str
    action: str
    seconds: float
    value: float | None = None
    classes: Classes = NO_CLASSES
    suggested: tuple[Box, ...] = ()
    model: int | None = None
    order: int | None = None
    number: int | None = None
    path: str | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class Answer:
    """What someone said of an image.

    Attributes:
        seconds: what was charged. A correction is free.
        question: the number of the question that it replies to, which holds what was suggested.
        closes: whether that question is thereby answered in full. Late and partial answers close none.
        took: the seconds that the annotator really took, where they are known.
        replaces: whether it is a correction that takes back the earlier answers to its question.
        source, edited: its file, and the Unix time at which that says it was made.
    """

    image: str
    action: str
    facts: Knowledge
    seconds: float = 0.0
    question: int | None = None
    closes: bool = False
    correction: bool = False
    annotator: str | None = None
    took: float | None = None
    source: str | None = None
    edited: float | None = None
    number: int | None = None
    replaces: bool = False


def known_from(answers: Sequence[Answer]) -> Knowledge:
    """What an image's answers, oldest first, add up to."""
    replaced_at = {answer.question: position for position, answer in enumerate(answers) if answer.replaces}
    standing = (one.facts for position, one in enumerate(answers) if position >= replaced_at.get(one.question, 0))
    return functools.reduce(Knowledge.plus, standing, NOTHING_KNOWN)


@dataclass
class History:
    """All that was asked and answered about one image, oldest first. `open` holds the numbers of waiting questions."""

    questions: list[Question] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)
    open: set[int | None] = field(default_factory=set)

    def states(self) -> list[Knowledge]:
        """What was known before the first answer, and after each."""
        if any(answer.replaces for answer in self.answers):
            return [known_from(self.answers[:count]) for count in range(len(self.answers) + 1)]
        facts = (answer.facts for answer in self.answers)
        return list(itertools.accumulate(facts, Knowledge.plus, initial=NOTHING_KNOWN))

    def known_when_asked(self, question: Question) -> Knowledge:
        asked = question.number or 0
        return self.states()[sum(answer.number is not None and answer.number < asked for answer in self.answers)]

    def question(self, number: int | None) -> Question | None:
        return next((question for question in self.questions if question.number == number), None)

    def paid_for(self, question: Question) -> float:
        return sum(answer.seconds for answer in self.answers if answer.question == question.number)

    def waiting(self) -> list[Question]:
        return [question for question in self.questions if question.number in self.open]
