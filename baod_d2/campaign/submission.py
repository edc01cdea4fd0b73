"""An answer that names its question, from a program and not from a file."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

from ..budget import ACTION_REGISTRY, Knowledge, Question
from ..budget.actions import is_answered
from ..budget.knowledge import Renaming
from ..budget.questions import Answer
from ..errors import InputError
from ..formats.records import Image
from .intake import receipt_for
from .reconcile import Outcome, rest_of_price
from .store import Store
from .values import Receipt


def facts_of(store: Store, question: Question, reply: Any, image: Image) -> Knowledge:
    try:
        facts = ACTION_REGISTRY.get(question.action).adds(question, reply)
        places = [
            *(box.corners for box in (*facts.boxes, *facts.rejected)),
            *((one.x, one.y) * 2 for one in facts.points),
        ]
        inside = all(0 <= x0 <= x1 <= image.width and 0 <= y0 <= y1 <= image.height for x0, y0, x1, y1 in places)
    except (TypeError, ValueError) as error:
        raise InputError(f"{image.path}: {reply!r:.80} is no reply to {question.action!r} ({error}).") from None
    if not inside or not all(box.x0 < box.x1 and box.y0 < box.y1 for box in facts.boxes):
        raise InputError(
            f"{image.path}: each box must be (class, x0, y0, x1, y1) of some area, and lie within the image's "
            f"{image.width} x {image.height} pixels, as must each point."
        )
    spellings = store.spellings
    if unknown := facts.searched.union(box.name for box in facts.rejected) - spellings.keys():
        names = ", ".join(sorted(map(repr, unknown)))
        raise InputError(f"{image.path}: {names} is not among the classes ({', '.join(store.classes)}).")
    facts = Renaming(spellings)(facts)
    # Boxes of other classes that came back as they were shown are no news, and have only been rounded.
    shown = {box for box in question.suggested if box.name not in question.classes}
    untouched = {box.name for box in shown} - {box.name for box in facts.boxes if box not in shown}
    return facts.about(facts.searched - untouched) if untouched & facts.present else facts


def submit(store: Store, question: Question, reply: Any, by: str | None, took: float | None) -> Receipt:
    if took is not None and not 0 < took < math.inf:
        raise InputError(f"`took` is a number of seconds above 0, not {took!r}.")
    ledger = store.ledger
    with ledger.transaction():
        history = ledger.history(question.image)
        asked = history.question(question.number)
        if asked is None:
            raise InputError(f"{store.folder}: has not ordered that question. Take it from an order's `questions`.")
        # A question that was handed out after a class was removed did not ask about that class.
        given = Renaming(store.spellings).of_classes(question.classes)
        asked = replace(asked, classes=asked.classes & given or asked.classes)
        facts, current = facts_of(store, asked, reply, ledger.image(asked.image)), history.states()[-1]
        earlier = [answer for answer in history.answers if answer.question == asked.number]
        # A message that is sent again may arrive after its correction.
        if any(answer.facts == facts for answer in earlier):
            return receipt_for(store, [], {Outcome.KNOWN.value: 1}, [])
        answer = Answer(asked.image, asked.action, facts, 0.0, asked.number, annotator=by, took=took)
        is_open = asked.number in history.open
        # What came from a file may have been only a piece of the answer.
        replied = any(one.closes or one.source is None for one in earlier)
        if not is_open and (replied or is_answered(asked, current)):
            # A second verdict on a box would otherwise stand beside the first.
            answer = replace(answer, correction=True, replaces=ACTION_REGISTRY.get(asked.action).of == "object")
        else:
            answer = replace(answer, seconds=rest_of_price(asked, facts, history, store.costs), closes=is_open)
        ledger.record(answer)
        # A late answer may leave a later question about its image nothing to ask.
        ledger.cancel_if_answered(other for other in history.waiting() if other.number != asked.number)
        return receipt_for(store, [answer], {}, [])
