"""The one rule for answers, whoever gives them: new, repeated, corrected or in conflict; and what they are charged."""

from __future__ import annotations

import collections
import enum
import math
from dataclasses import dataclass, replace
from typing import Any

from ..budget import ACTION_REGISTRY, Box, Costs, Knowledge, Question
from ..budget.actions import subject_of, task_of
from ..budget.ledger import Ledger
from ..budget.origins import ShownBoxes
from ..budget.questions import SECOND_OPINION, SKIP, Answer, History, known_from
from ..errors import InputError
from ..formats.records import Image

# A narrower box would not survive the rounding of an export.
_LEAST_SIDE = 0.1


class Outcome(enum.Enum):
    """What became of an answer. The values are those of the HTTP API."""

    SAVED = "saved"
    CORRECTED = "corrected"
    SKIPPED = "skipped"
    REPEATED = "repeated"
    CONFLICT = "conflict"


@dataclass(frozen=True)
class Decision:
    """An answer's outcome, and the answer as the ledger keeps it; `None` if it has it already."""

    outcome: Outcome
    answer: Answer | None = None

    @property
    def charged(self) -> float:
        return self.answer.seconds if self.answer else 0.0


def facts_of(ledger: Ledger, question: Question, reply: Any, image: Image) -> Knowledge:
    """Return what a reply says, in today's class names. Raises `InputError` if it is no reply to that question."""
    try:
        facts = ACTION_REGISTRY.get(question.action).adds(question, reply)
        places = [box.corners for box in (*facts.boxes, *facts.rejected)]
        places += [(point.x, point.y, point.x, point.y) for point in facts.points]
        inside = all(0 <= x0 <= x1 <= image.width and 0 <= y0 <= y1 <= image.height for x0, y0, x1, y1 in places)
    except (TypeError, ValueError) as error:
        raise InputError(f"{image.path}: {reply!r:.80} is no reply to {question.action!r} ({error}).") from None
    slivers = {box for box in facts.boxes if min(box.x1 - box.x0, box.y1 - box.y0) < _LEAST_SIDE}
    if not inside or (slivers and slivers.difference(ledger.known(image.key).boxes)):
        raise InputError(
            f"{image.path}: each box must be (class, x0, y0, x1, y1) of some area, at least {_LEAST_SIDE} pixels wide "
            f"and high, and lie within the image's {image.width} x {image.height} pixels, as must each point."
        )
    renaming = ledger.renaming(with_removed=True)
    if unknown := facts.searched.union(box.name for box in facts.rejected) - renaming.names.keys():
        names = ", ".join(sorted(map(repr, unknown)))
        raise InputError(f"{image.path}: {names} is not among the classes ({', '.join(ledger.setting('classes'))}).")
    facts = renaming(facts)
    # Boxes of other classes that came back as they were shown are no news, and have only been rounded.
    shown = {box for box in question.suggested if box.name not in question.classes}
    untouched = {box.name for box in shown} - {box.name for box in facts.boxes if box not in shown}
    return facts.about(facts.searched - untouched) if untouched & facts.present else facts


def without_paid(boxes: tuple[Box, ...], before: Knowledge) -> tuple[Box, ...]:
    """Return the boxes but those that were verified or picked, which are only shown so that nobody draws them again."""
    paid = ShownBoxes(box for box in before.boxes if box.name not in before.boxed)
    return tuple(box for box in boxes if box not in paid)


def rest_of_price(question: Question, facts: Knowledge, history: History, costs: Costs) -> float:
    """Return the seconds for an answer that is not charged by the clock.

    The pieces of an answer together cost the question's price or, where each box is charged, that of the boxes.
    """
    whole = question.seconds
    paid = history.paid_for(question)
    if facts.has_boxes or not task_of(question.action):
        facts = history.known.plus(facts).about(question.classes) if paid else facts
        if task_of(question.action) == "box":
            before = history.known_when_asked(question)
            facts = replace(facts, boxes=without_paid(facts.boxes, before))
            question = replace(question, suggested=without_paid(question.suggested, before))
        whole = costs.charge(question, facts)
    return max(whole - paid, 0.0)


def is_own(earlier: Answer, answer: Answer) -> bool:
    """Return whether both answers come from one source: one annotator's replies to one question, or files."""
    if answer.source and earlier.source:
        # Files name no version, so `annotators/files/reconcile.py` has decided between them.
        return True
    names = {earlier.annotator, answer.annotator} - {None}
    return answer.question is not None and earlier.question == answer.question and len(names) < 2 and not answer.source


def version_seen(answer: Answer, history: History) -> int:
    """Return the version that the answer names; or else that of its question, or of its own last answer to it."""
    if answer.seen is not None:
        return answer.seen
    same_question = (earlier for earlier in history.answers if earlier.question == answer.question)
    own = (earlier.number or 0 for earlier in same_question if is_own(earlier, answer))
    return max(answer.question or 0, max(own, default=0))


def _statements(known: Knowledge) -> set[tuple[object, ...]]:
    """Return all that a label says, piece by piece, so that two versions of it can be compared."""
    boxes_of = collections.defaultdict[str, set[Box]](set)
    for box in known.boxes:
        boxes_of[box.name].add(box)
    return {
        *(("box", box) for box in known.boxes),
        *(("point", point) for point in known.points),
        *(("rejected", box) for box in known.rejected),
        *(("is present", name, name in known.present) for name in known.searched),
        *(("all boxes", name, frozenset(boxes_of[name])) for name in known.boxed),
    }


def _undoes_a_change(answer: Answer, history: History) -> bool:
    """Return whether the answer would undo any part of what someone else has changed since it saw the label."""
    seen = version_seen(answer, history)
    unseen = [
        position
        for position, other in enumerate(history.answers)
        if (other.number or math.inf) > seen and not is_own(other, answer)
    ]
    if not unseen:
        return False
    states = list(map(_statements, history.states()))
    after = _statements(known_from([*history.answers, answer]))
    added = set().union(*(states[position + 1] - states[position] for position in unseen))
    return bool((states[-1] - after) & added)


def _sent_before(answer: Answer, history: History, ledger: Ledger) -> Answer | None:
    """Return the answer that this one repeats. `edited` only names an answer; it never says which one is later."""
    if answer.source:
        candidates = [one for one in history.aside if one.source and answer.seen != history.version]
    elif answer.edited is not None:
        candidates = [one for one in history.replies_to(answer.question) if one.edited == answer.edited]
    else:
        # A client that has seen today's label, and sends an earlier answer again, means to go back to that.
        goes_back = answer.seen == history.version and history.answers and history.answers[-1].facts != answer.facts
        candidates = [] if goes_back else history.replies_to(answer.question)
    today = ledger.renaming()
    return next((one for one in reversed(candidates) if today(one.facts) == today(answer.facts)), None)


def _as_first_or_later(answer: Answer, history: History) -> Answer:
    """Mark a reply as the one that its question is paid for, or as a free correction of that."""
    earlier = history.replies_to(answer.question)
    is_open = answer.question in history.open
    # A skip was charged for the look alone, and what came from a file may have been only a piece of the answer.
    paid = [one for one in earlier if (one.action != SKIP or answer.action == SKIP) and (one.closes or not one.source)]
    if is_open or not paid:
        return replace(answer, closes=is_open)
    # A second verdict on a box would otherwise stand beside the first.
    replaces = subject_of(answer.action) == "object" or any(not one.source for one in earlier)
    return replace(answer, correction=True, replaces=replaces)


def _with_removed_classes(answer: Answer, history: History, ledger: Ledger) -> Answer:
    """Return a correction with what is known of the classes that were removed, which its annotator could not see."""
    replaced = known_from([one for one in history.answers if one.question == answer.question])
    hidden = replaced.searched - ledger.renaming().classes - answer.facts.searched
    return replace(answer, facts=history.known.about(hidden).plus(answer.facts)) if hidden else answer


def decide(ledger: Ledger, history: History, answer: Answer) -> Decision:
    """Work out what an answer means for its image, without writing anything.

    Args:
        answer: its `seconds` are charged if it is the first answer to its question, also if it is in conflict. An
            answer from a file, or without a question, says itself whether it is a `correction`, and what it `closes`.
    """
    if repeated := _sent_before(answer, history, ledger):
        later = (one for one in history.answers if is_own(one, answer) and (one.number or 0) > (repeated.number or 0))
        return Decision(Outcome.CONFLICT if repeated.set_aside and not any(later) else Outcome.REPEATED)
    if answer.question is not None and not answer.source:
        answer = _as_first_or_later(answer, history)
    elif any(earlier.set_aside for earlier in history.replies_to(answer.question)):
        # A file tells a correction by the label, which does not show an answer that was paid for and set aside.
        answer = replace(answer, correction=True)
    is_opinion = answer.question is not None and history.question(answer.question) is None
    if is_opinion:
        # It changes no label, so there is nothing to take back or to be in conflict with.
        answer = replace(answer, replaces=False, action=answer.action if answer.action == SKIP else SECOND_OPINION)
    elif answer.replaces and answer.action != SKIP and subject_of(answer.action) == "image":
        answer = _with_removed_classes(answer, history, ledger)
    outcome = Outcome.SKIPPED if answer.action == SKIP else Outcome.CORRECTED if answer.correction else Outcome.SAVED
    if not is_opinion and _undoes_a_change(answer, history):
        outcome = Outcome.CONFLICT
        is_paid = bool(history.replies_to(answer.question)) or answer.question is None
        answer = replace(answer, set_aside=True, replaces=False, correction=answer.correction and is_paid)
    elif answer.replaces and known_from([*history.answers, answer]) == history.known:
        # It is kept all the same, so that it is known if it comes again after a later correction.
        outcome = Outcome.REPEATED
    return Decision(outcome, replace(answer, seconds=0.0, took=None) if answer.correction else answer)


def cancel_settled(ledger: Ledger, key: str) -> None:
    """Cancel an image's open questions to which its answers leave nothing to ask, as a late one may."""
    ledger.cancel_if_answered(question for question in ledger.waiting_for(key) if question.action != SECOND_OPINION)


def accept(ledger: Ledger, answer: Answer, history: History | None = None) -> Decision:
    """Take an answer exactly once. The caller holds a transaction, and may have read the image's `history` in it."""
    decision = decide(ledger, history or ledger.history(answer.image), answer)
    if decision.answer is None:
        return decision
    number = ledger.record(decision.answer)
    cancel_settled(ledger, answer.image)
    return replace(decision, answer=replace(decision.answer, number=number))


def accept_reply(ledger: Ledger, question: Question, reply: Any, costs: Costs, **about: Any) -> Decision:
    """Take a program's reply to an ordered question, at the question's price. `about` are fields of `Answer`."""
    with ledger.transaction():
        history = ledger.history(question.image)
        if (asked := history.question(question.number)) is None:
            raise InputError(
                f"{ledger.path.parent}: has not ordered that question. Take it from an order's `questions`."
            )
        # A question that was handed out after a class was removed did not ask about that class.
        given = ledger.renaming(with_removed=True).of_classes(question.classes)
        asked = replace(asked, classes=asked.classes & given or asked.classes)
        facts = facts_of(ledger, asked, reply, ledger.image(asked.image))
        seconds = rest_of_price(asked, facts, history, costs)
        return accept(ledger, Answer(asked.image, asked.action, facts, seconds, asked.number, **about), history)
