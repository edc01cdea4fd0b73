"""Questions and answers: the entries of the ledger."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..formats.records import Box
from .knowledge import NO_CLASSES, NOTHING_KNOWN, Classes, Knowledge, Renaming

# The action of a question that is put to a second person, and of its answer. They are paid for, and change no label.
SECOND_OPINION = "second_opinion"
# The action of an answer that says nothing, for which only the time is charged.
SKIP = "skip"
# The action of a label that is saved unchanged, which ends the model's doubts about it.
CONFIRM = "confirm"
# The action of a change to single objects of boxed classes. It repeats their other boxes, which nobody has looked at.
EDIT = "edit"
# The annotator of a file's label that is a model's output. It marks also the images in which the model found nothing.
A_MODEL = "a model"


@dataclass(frozen=True)
class Suggestions:
    """A model's boxes for one image, each with its confidence.

    Attributes:
        model: the name under which the ledger keeps who suggested them, such as "round 3".
        threshold: boxes with a lower score are hidden until the annotator asks for them.
    """

    model: str
    scores: Mapping[Box, float]
    threshold: float = 0.0

    @classmethod
    def of_round(cls, number: int | None, scores: Mapping[Box, float], threshold: float) -> Suggestions:
        """Return the suggestions of the detector that a round has trained."""
        return cls("detector" if number is None else f"round {number}", scores, threshold)

    @property
    def shown(self) -> tuple[Box, ...]:
        return tuple(box for box, score in self.scores.items() if score >= self.threshold)

    @property
    def hidden(self) -> tuple[Box, ...]:
        return tuple(box for box, score in self.scores.items() if score < self.threshold)

    def renamed(self, renaming: Renaming) -> Suggestions:
        """Return them with today's class names, and without the classes that were removed."""
        scores = {new: score for box, score in self.scores.items() for new in renaming.of_boxes([box])}
        return Suggestions(self.model, scores, self.threshold)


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
        suggestions: where the page asks it, the scores of the model's boxes, and the weaker ones that are hidden.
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
    suggestions: Suggestions | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Answer:
    """What someone said of an image.

    Attributes:
        seconds: what was charged. A correction is free.
        question: the number of the question that it replies to, which holds what was suggested.
        closes: whether that question is thereby answered in full. Late and partial answers close none.
        took: the seconds that the annotator really took, where they are known.
        replaces: whether it is a correction that takes back the earlier answers to its question. To take back an
            answer that had no question, `question` is that answer's number.
        source: its file.
        edited: the Unix time at which its client says that it was made. It tells an answer that is sent again.
        number: its event's number in the ledger, which is the version of the label that it leaves.
        seen: the version of the label that was on the annotator's screen, if the client has said so.
        set_aside: whether it was in conflict with another's change, and so is kept but is no part of the label.
        threshold: the confidence from which suggestions were on the screen, if the client has said so.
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
    seen: int | None = None
    set_aside: bool = False
    threshold: float | None = None


def _standing(answers: Sequence[Answer]) -> list[Answer]:
    """Return the answers that have not been taken back."""
    replaced_at = {answer.question: position for position, answer in enumerate(answers) if answer.replaces}
    return [
        answer
        for position, answer in enumerate(answers)
        if position >= replaced_at.get(answer.question, 0) and answer.number not in replaced_at
    ]


def known_from(answers: Sequence[Answer]) -> Knowledge:
    """Return what an image's answers, oldest first, add up to."""
    return functools.reduce(Knowledge.plus, (answer.facts for answer in _standing(answers)), NOTHING_KNOWN)


def classes_from_a_model(answers: Sequence[Answer]) -> Classes:
    """Return the classes whose label was taken from a model's output, and which no person has finished since."""
    classes = NO_CLASSES
    for answer in _standing(answers):
        if answer.annotator == A_MODEL and answer.source:
            classes |= answer.facts.searched
        elif answer.action != EDIT:
            classes -= answer.facts.complete
    return classes


def edited_classes(answers: Sequence[Answer]) -> Classes:
    """Return the boxed classes in which a person has changed single objects."""
    return NO_CLASSES.union(*(answer.facts.boxed for answer in _standing(answers) if answer.action == EDIT))


@dataclass
class History:
    """All that was asked and answered about one image, oldest first.

    Attributes:
        answers: those that make up its label.
        open: the numbers of the questions that are waiting.
        aside: the answers that are paid for and change no label: second opinions, and those that were in conflict.
    """

    questions: list[Question] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)
    open: set[int | None] = field(default_factory=set)
    aside: list[Answer] = field(default_factory=list)

    def add(self, answer: Answer) -> None:
        """Append an answer, and close its question if it does so."""
        (self.aside if answer.set_aside or answer.action == SECOND_OPINION else self.answers).append(answer)
        if answer.closes:
            self.open.discard(answer.question)

    @property
    def version(self) -> int:
        """The label's version: the number of its last answer, or 0."""
        return (self.answers[-1].number or 0) if self.answers else 0

    def states(self) -> list[Knowledge]:
        """Return what was known before the first answer, and after each."""
        if any(answer.replaces for answer in self.answers):
            return [known_from(self.answers[:count]) for count in range(len(self.answers) + 1)]
        facts = (answer.facts for answer in self.answers)
        return list(itertools.accumulate(facts, Knowledge.plus, initial=NOTHING_KNOWN))

    def up_to(self, event: int | None) -> History:
        """Return the label's answers as they were once the event with this number had happened."""
        return History(answers=[one for one in self.answers if one.number is not None and one.number <= (event or 0)])

    @property
    def known(self) -> Knowledge:
        return known_from(self.answers)

    def known_when_asked(self, question: Question) -> Knowledge:
        return self.up_to(question.number).known

    def question(self, number: int | None) -> Question | None:
        return next((question for question in self.questions if question.number == number), None)

    def replies_to(self, number: int | None) -> list[Answer]:
        """Return every answer to the question with this number, oldest first, with those that were set aside."""
        replies = (one for one in (*self.answers, *self.aside) if number is not None and one.question == number)
        return sorted(replies, key=lambda one: one.number or math.inf)

    def paid_for(self, question: Question) -> float:
        return sum(answer.seconds for answer in self.replies_to(question.number))

    def waiting(self) -> list[Question]:
        return [question for question in self.questions if question.number in self.open]
