"""What one label from a file means for the ledger, given the image's history.

A file does not say which question it answers, or whether it is new. That is worked out here.
"""

from __future__ import annotations

import enum
from dataclasses import dataclass, replace

from ...budget import Costs
from ...budget.actions import BOX, PAPER_ACTIONS, TAG, UPGRADE, is_answered, task_of
from ...budget.knowledge import Classes, Knowledge
from ...budget.origins import ROUNDING_PIXELS, marked_like
from ...budget.questions import A_MODEL, Answer, History, Question
from ...campaign.answering import rest_of_price, without_paid
from ...campaign.status import ALREADY_KNOWN
from ...formats.annotations.copy_names import key_in_name, order_in_name
from ...formats.records import Box, Label, same_label
from .matching import Returned


class Objection(enum.Enum):
    """Why a label is not taken, as a receipt says it."""

    KNOWN = ALREADY_KNOWN
    UNCONFIRMED = "only the suggested boxes, without the annotator's mark"
    OUTDATED = "an earlier label, or an older file (--force takes it)"
    PEOPLES_WORK = "a model's output for what is labelled already"
    UNPROVEN = "an image listed without objects, which may only be unvisited"
    CONTRADICTED = "tags that contradict the image's boxes"


@dataclass(frozen=True)
class Terms:
    """What holds for every label of one intake. `costs` is `None` for labels that the user had already.

    `unnamed_orders` are those of release 0.1, whose copies never have the order in their names.
    """

    costs: Costs | None
    classes: Classes
    unnamed_orders: frozenset[int]
    force: bool = False


def same_facts(first: Knowledge, second: Knowledge) -> bool:
    """Return whether two labels are equal but for rounding, and for which classes were looked for."""
    return same_label(first.as_label(), second.as_label(), ROUNDING_PIXELS)


def _same_boxes(first: tuple[Box, ...], second: tuple[Box, ...]) -> bool:
    return same_label(Label.boxed(first), Label.boxed(second), ROUNDING_PIXELS)


def _named_question(returned: Returned, history: History, terms: Terms) -> Question | None:
    """Return the question that a copy's name gives: its order, or none for the first thing asked of its image."""
    entry, questions = returned.entry, [question for question in history.questions if task_of(question.action)]
    names = (entry.name, entry.source) if entry.one_image_file else (entry.name,)
    if order := next(filter(None, map(order_in_name, names)), None):
        return next((question for question in questions if question.order == order), None)
    unnamed = [
        question
        for question in questions
        if question.order in terms.unnamed_orders
        or (question is history.questions[0] and not history.known_when_asked(question))
    ]
    return unnamed[0] if len(unnamed) == 1 and any(map(key_in_name, names)) else None


def _likely_question(label: Label, history: History) -> Question | None:
    """Return the last question that could have had this answer."""
    questions = [question for question in history.questions if task_of(question.action)]
    if label.boxes is None:
        questions = [question for question in questions if task_of(question.action) == "tag"] or questions
    for question in reversed(questions):
        # A file from before a class was added must not pass for proof that the class is absent.
        if label.tags & question.classes or not history.known_when_asked(question).boxed:
            return question
    return None


def _said(returned: Returned, question: Question | None, history: History, terms: Terms) -> Knowledge:
    """Return the label's facts, for the classes that it states, or were asked, or that its file spoke of before."""
    label, same_file = returned.label, [one for one in history.answers if one.source == returned.entry.source]
    if label.covers is not None:
        return Knowledge.from_label(label, terms.classes)
    if question is None:
        # It answers none of the questions, and so says nothing of their classes.
        asked = [one.classes for one in history.questions if task_of(one.action)]
        unasked = terms.classes.difference(*asked) if asked else terms.classes
        return Knowledge.from_label(label, same_file[-1].facts.searched if same_file else unasked)
    if not label.tags and task_of(question.action) == "tag":
        label = replace(label, boxes=None)
    said = Knowledge.from_label(label, question.classes)
    # Boxes of other classes that came back as they were shown are no news, and have only been rounded.
    shown = Knowledge(returned.renaming.of_boxes(question.suggested))
    others = said.present - question.classes
    untouched = {name for name in others if _same_boxes(said.about([name]).boxes, shown.about([name]).boxes)}
    return said.about(said.searched - untouched) if untouched and said.boxed else said


def _is_suggestion(returned: Returned, history: History) -> bool:
    boxes, renaming = returned.label.boxes, returned.renaming
    shown = (renaming.of_boxes(question.suggested) for question in history.questions if question.suggested)
    return boxes is not None and any(_same_boxes(boxes, suggested) for suggested in shown)


def _is_outdated(returned: Returned, known: Knowledge, history: History, names_version: bool) -> bool:
    """Return whether the file is an old one. Its date counts only where it has no version to compare."""
    entry, last = returned.entry, history.answers[-1]
    time = entry.edited or entry.exported
    if time and last.edited and time < last.edited and (last.source or not names_version):
        return True
    # Copying or exporting again makes an old label look new; only the tool's record of an edit can revive it.
    earlier = zip(history.states()[1:], history.answers, strict=True)
    seen_at = [answer.edited for state, answer in earlier if same_facts(state, known)]
    return bool(seen_at) and (entry.edited is None or entry.edited in seen_at)


def _objection_to_tags(said: Knowledge, current: Knowledge, history: History) -> Objection | None:
    """Tags on a boxed image can only add to what is known of the classes that are not boxed."""
    both = said.searched & (current.boxed | {box.name for box in current.boxes})
    if said.present & both != current.present & both:
        seen = any(not one.facts.has_boxes and one.facts.present == said.present for one in history.answers)
        return Objection.KNOWN if seen else Objection.CONTRADICTED
    return Objection.KNOWN if current.plus(said) == current else None


def _objection_to_change(
    returned: Returned, said: Knowledge, history: History, terms: Terms, is_due: bool, names_version: bool
) -> Objection | None:
    """`is_due` says that the label is surely the answer to a question that lacked one."""
    states = history.states()
    current, known = states[-1], states[-1].plus(said)
    if same_facts(current, known):
        widens = returned.label.covers is not None and known.searched != current.searched
        return None if widens or is_due else Objection.KNOWN
    only_adds_classes = same_facts(current, known.about(current.searched))
    is_news = only_adds_classes and not any(same_facts(state, known) for state in states[1:])
    return (
        Objection.OUTDATED
        if not (terms.force or is_news or is_due) and _is_outdated(returned, known, history, names_version)
        else None
    )


def _charged(answer: Answer, history: History, waiting: Question | None, terms: Terms) -> Answer:
    """Price an answer as it was ordered; or at today's prices if it was not, or where each box is charged."""
    current, costs = history.known, terms.costs
    action = (TAG if not answer.facts.has_boxes else UPGRADE if current.searched else BOX).name
    # The question may have been cancelled, and the work is still of its kind.
    asked = waiting or history.question(answer.question)
    if asked and asked.action not in PAPER_ACTIONS and task_of(asked.action) == task_of(action):
        action = asked.action
    price = costs.price(action, len(without_paid(answer.facts.boxes, current))) if costs else 0.0
    if asked and task_of(asked.action) == task_of(action) and (waiting or action not in PAPER_ACTIONS):
        answer = replace(answer, question=asked.number)
        if costs and (asked.action == action or history.paid_for(asked)):
            price = rest_of_price(asked, answer.facts, history, costs)
    answer = replace(answer, action=action, seconds=price)
    if waiting and is_answered(replace(waiting, classes=waiting.classes & terms.classes), current.plus(answer.facts)):
        return replace(answer, question=waiting.number, closes=True)
    return answer


def reconcile(returned: Returned, history: History, terms: Terms) -> Answer | Objection:
    """Return the answer that a label stands for, or the reason why it is none."""
    entry, current = returned.entry, history.known
    if not entry.confirmed and _is_suggestion(returned, history):
        return Objection.UNCONFIRMED
    named = _named_question(returned, history, terms)
    ordered = named if named and (named.order or 0) > 0 else None
    question = named or _likely_question(returned.label, history)
    said, time = _said(returned, question, history, terms), entry.edited or entry.exported
    if not said:
        return Objection.UNPROVEN
    shown = (box for one in history.questions for box in one.suggested)
    said = replace(said, boxes=marked_like(said.boxes, (*shown, *current.boxes)))
    waiting = next((one for one in history.waiting() if task_of(one.action) and (one.order or 0) > 0), None)
    # Single boxes do not make an image boxed, unless they are known to be all of its objects.
    first_boxes = bool(said.boxed) and not (current.boxed or (current.boxes and said.boxed <= current.complete))
    # Nor is the first search of an image a correction of what was said about one of its boxes or classes.
    first_search = bool(said.searched - current.searched) and not any(task_of(one.action) for one in history.answers)
    # The question may have been cancelled since; and an open one may be answered in the task of an earlier one.
    newly_boxed = said.boxed - current.boxed if current.boxed else said.boxed
    boxes_what_was_asked = any(
        one and task_of(one.action) == "box" and not one.classes.isdisjoint(newly_boxed) for one in (question, waiting)
    )
    if current:
        if current.has_boxes and not said.has_boxes and (objection := _objection_to_tags(said, current, history)):
            return objection
        if not said.present and not entry.proves_absence and (current.present & said.searched or boxes_what_was_asked):
            return Objection.UNPROVEN
        # An export without a name or a time of its own may be the earlier answer to a request for tags, "no objects".
        dated = time != history.answers[-1].edited and bool(entry.edited or entry.one_image_file)
        is_due = boxes_what_was_asked and bool(named or (question is waiting and first_boxes and dated))
        if named and named is waiting and task_of(named.action) == "tag":
            is_due = is_due or not named.classes.isdisjoint(said.searched - current.searched)
        if not (first_boxes and said.boxes) and (
            objection := _objection_to_change(returned, said, history, terms, is_due or first_search, bool(ordered))
        ):
            return objection
    answer = Answer(
        returned.image.key, (BOX if said.has_boxes else TAG).name, said, question=question.number if question else None
    )
    annotator = A_MODEL if entry.model_labelled else entry.annotator
    answer = replace(answer, annotator=annotator, took=entry.seconds, source=entry.source, edited=time)
    if terms.force or not (ordered and terms.costs):
        # A task list's copy was made at its question's version. Any other file is meant for the label as it is now.
        answer = replace(answer, seen=history.version)
    if not current or first_boxes or first_search or boxes_what_was_asked:
        return _charged(answer, history, waiting, terms)
    # A correction is free. In a conflict, though, it is the work for a question that has not been paid for.
    price = rest_of_price(ordered, said, history, terms.costs) if ordered and terms.costs else 0.0
    return replace(answer, correction=True, seconds=price)
