"""Renaming or deleting many objects at once, and undoing that. The caller of each function holds a transaction.

A batch is named by its annotator and its `made_at`, which each of its answers has as `edited`.
"""

from __future__ import annotations

import collections
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...budget import Box, Knowledge, Question
from ...budget.actions import VERIFY
from ...budget.knowledge import NOTHING_KNOWN, Classes
from ...budget.questions import EDIT, Answer, History
from ...campaign.answering import accept, facts_of
from ...campaign.filling_in import fill_in
from ...campaign.store import Store
from ...errors import InputError
from .corrections import UNDO, require_budget, taking_back
from .question_server import chargeable_seconds
from .replies import Reply, image_of, read_boxes

# The action with which a batch takes back an earlier verdict.
_WITHDRAW = "withdraw"


@dataclass(frozen=True)
class _Change:
    """An object's box, and what becomes of it: `None` if it is deleted. A suggested one is not in the label yet."""

    old: Box
    new: Box | None
    is_suggested: bool


def _answers_of(batch: Reply, history: History) -> list[Answer]:
    return [one for one in history.answers if (one.annotator, one.edited) == (batch["annotator"], batch["made_at"])]


def _is_taken_back(answer: Answer, history: History) -> bool:
    later = (one for one in history.answers if one.replaces and (one.number or 0) > (answer.number or 0))
    return any(one.question in (answer.question, answer.number) for one in later)


def _put_in_by_others(history: History, annotator: str, seen: int) -> set[Box]:
    """Return the boxes that someone else has added, or brought back, since a version."""
    answers = history.answers
    unseen = [at for at, one in enumerate(answers) if (one.number or 0) > seen and one.annotator != annotator]
    states = history.states() if unseen else []
    return {box for at in unseen for box in set(states[at + 1].boxes).difference(states[at].boxes)}


def _as_it_stands(store: Store, shown: Reply, answered: Sequence[Box], history: History, annotator: str) -> Box | None:
    """Return the box that an object of a batch stands for, or `None` if someone has settled or changed it since.

    Args:
        answered: the boxes of its image's label for which no other object of the batch stands.
    """
    state, key = store.state, shown["image"]
    image, known = image_of(state, key), state.labels.of(key)
    if not (name := store.ledger.renaming().names.get(shown["box"]["name"])):
        return None
    box = Box(name, *(shown["box"][side] for side in ("x0", "y0", "x1", "y1")))
    if not shown["suggested"]:
        # The page does not know which boxes are difficult or crowds.
        same = next((one for one in answered if (one.name, one.corners) == (name, box.corners)), None)
        return None if same in _put_in_by_others(history, annotator, shown["version"]) else same
    if key in state.evaluation:
        raise InputError("An evaluation image gets no boxes from a model.")
    [within] = read_boxes([shown["box"]], image)
    question = Question(key, VERIFY.name, 0.0, classes=frozenset([name]), suggested=(replace(within, name=name),))
    try:
        [box] = facts_of(store.ledger, question, "yes", image).boxes
    except InputError as error:
        raise InputError(str(error).removeprefix(f"{image.path}: ")) from None
    return box if (fill_in(known, [box], {name: 0}).boxes or ())[len(known.boxes) :] else None


def _verdict_on(box: Box, history: History) -> Answer | None:
    """Return the answer about this one object that has put it into the label, if there is one."""
    verdicts = (one for one in history.answers if one.facts.boxes == (box,) and not one.facts.boxed and not one.source)
    return next((one for one in verdicts if not _is_taken_back(one, history)), None)


def _answers(
    key: str, changes: Sequence[_Change], kept: Sequence[Box], boxed: Classes, history: History, seconds: float
) -> Iterator[Answer]:
    """Yield the answers that make these changes to an image's label, and claim nothing else about it.

    The classes that are `boxed` get their boxes anew, with those that are `kept`. Of any other class, only single
    objects are known, so each change is a verdict, which takes the place of an earlier one.
    """
    gone = {change.old for change in changes if not change.is_suggested}
    added = [change.new for change in changes if change.new]
    if edited := boxed.intersection(box.name for box in (*gone, *added)):
        boxes = (*kept, *dict.fromkeys(box for box in added if box not in kept))
        facts = Knowledge(tuple(box for box in boxes if box.name in edited), boxed=edited)
        yield Answer(key, EDIT, facts, correction=True)
    for change in changes:
        rejected: tuple[Box, ...] = () if change.old.name in boxed else (change.old,)
        if rejected and (earlier := _verdict_on(change.old, history)):
            yield replace(taking_back(earlier, ""), action=_WITHDRAW)
            rejected += earlier.facts.rejected
        single = (change.new,) if change.new and change.new.name not in boxed else ()
        if facts := Knowledge(single, rejected=tuple(box for box in rejected if box != change.new)):
            yield Answer(key, VERIFY.name, facts, seconds, correction=not change.is_suggested)


def change(store: Store, batch: Reply) -> dict[str, Any]:
    """Give a batch's objects its `name`, or delete them. Returns the positions of those in conflict, and the charge.

    The batch's seconds are shared among its objects, and the shares of the model's boxes are charged.
    """
    ledger, annotator, objects = store.ledger, batch["annotator"], batch["objects"]
    name = batch["name"] and ledger.renaming().names.get(batch["name"])
    if batch["name"] and not name:
        raise InputError(f"{batch['name']!r} is not among the classes.")
    positions = collections.defaultdict[str, list[int]](list)
    for position, shown in enumerate(objects):
        positions[image_of(store.state, shown["image"]).key].append(position)
    histories = {key: ledger.history(key) for key in positions}
    if any(_answers_of(batch, history) for history in histories.values()):
        return {"repeated": True, "conflicts": [], "charged": 0.0}
    if any(shown["suggested"] for shown in objects):
        require_budget(store.state)

    seconds = chargeable_seconds(batch["seconds"] / len(objects), VERIFY.name, NOTHING_KNOWN)
    conflicts, charged = [], 0.0
    for key, history in histories.items():
        known = store.state.labels.of(key)
        changes, kept = [], list(known.boxes)
        for position in positions[key]:
            shown = objects[position]
            if not (old := _as_it_stands(store, shown, kept, history, annotator)):
                conflicts.append(position)
                continue
            changes.append(_Change(old, replace(old, name=name, score=None) if name else None, shown["suggested"]))
            if not shown["suggested"]:
                # Of a box that the label has twice, the other copy stays.
                kept.remove(old)
        for answer in _answers(key, changes, kept, known.boxed, history, seconds):
            # The changes are made to the label as it is now, so they undo nobody's work on other objects.
            answer = replace(
                answer, annotator=annotator, edited=batch["made_at"], seen=store.state.labels.versions.get(key, 0)
            )
            if answer.replaces:
                ledger.record(answer)
            else:
                charged += accept(ledger, answer).charged
    return {"repeated": False, "conflicts": sorted(conflicts), "charged": round(charged, 3)}


def undo(store: Store, batch: Reply) -> dict[str, Any]:
    """Take a batch back in its `images`. Returns the positions of those whose labels have been changed since."""
    conflicts = []
    for position, key in enumerate(batch["images"]):
        history = store.ledger.history(image_of(store.state, key).key)
        made = _answers_of(batch, history)
        if not made or made[-1].action == UNDO:
            continue
        if not _says_the_same(history.known, history.up_to(made[-1].number).known):
            conflicts.append(position)
            continue
        before = history.answers[: history.answers.index(made[0])]
        for answer in made:
            undoing = replace(taking_back(answer, batch["annotator"]), seen=history.version, edited=batch["made_at"])
            if answer.action == _WITHDRAW:
                # The verdict that the batch withdrew counts again.
                *_, earlier = (one for one in before if answer.question in (one.question, one.number))
                undoing = replace(undoing, facts=earlier.facts)
            store.ledger.record(undoing)
    return {"conflicts": conflicts}


def _says_the_same(first: Knowledge, second: Knowledge) -> bool:
    """Return whether two labels differ in no more than the order of their boxes."""

    def in_order(known: Knowledge) -> Knowledge:
        return replace(known, boxes=tuple(sorted(known.boxes)), rejected=tuple(sorted(known.rejected)))

    return in_order(first) == in_order(second)
