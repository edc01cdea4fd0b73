"""Browsing and correcting all labels."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...budget import Box, Question
from ...budget.actions import BOX, TAG
from ...budget.knowledge import NOTHING_KNOWN
from ...budget.origins import restored
from ...budget.questions import CONFIRM, SKIP, Answer
from ...campaign.answering import Outcome, accept, facts_of
from ...campaign.store import Store
from ...errors import InputError
from .errors import ConflictError
from .replies import Reply, box_fields, image_fields, image_of, point_fields, read_boxes

# By the image's key.
Doubts = Mapping[str, Mapping[str, Any]]
CHANGED_MEANWHILE = "Someone has changed this label meanwhile. Load it again."
_UNDO = "undo"


def label_fields(store: Store, key: str, doubt: Mapping[str, Any] | None = None) -> dict[str, Any]:
    state = store.state
    image, known = image_of(state, key), state.labels.of(key)
    authors = [answer.annotator for answer in store.ledger.history(key).answers if answer.action != SKIP]
    complete = known.complete
    return {
        "image": image_fields(image),
        "boxes": [box_fields(box) for box in known.boxes],
        "points": point_fields(known.points),
        "present": sorted(known.present),
        "boxed": key in state.labels.finished,
        "stage": state.labels.stage(key) if known else None,
        "lacking": [name for name in state.classes if name not in complete],
        "evaluation": key in state.evaluation,
        "doubt": doubt and {"reason": doubt["reason"], "box": box_fields(Box(*doubt["box"])) if doubt["box"] else None},
        "version": state.labels.versions.get(key, 0),
        "annotator": authors[-1] if authors else None,
    }


def browse(store: Store, doubts: Doubts, offset: int, limit: int, name: str | None) -> dict[str, Any]:
    """Return a page of the labels, or of those that hold a class: the doubted ones first, and then the newest."""
    labels = store.state.labels
    newest = (key for key in reversed(labels.versions) if key not in doubts)
    keys = [key for key in itertools.chain(doubts, newest) if key in labels.known]
    keys = keys if name is None else [key for key in keys if name in labels.known[key].present]
    return {
        "total": len(keys),
        "doubted": sum(key in doubts for key in keys[: len(doubts)]),
        "labels": [label_fields(store, key, doubts.get(key)) for key in keys[offset : offset + limit]],
    }


def correct(store: Store, key: str, correction: Reply) -> Outcome:
    """Take a free correction of a whole label. The caller holds a transaction."""
    state = store.state
    image, known = image_of(state, key), state.labels.of(key)
    if (correction.get("boxes") is None) == (correction.get("tags") is None):
        raise InputError("A correction has either `boxes` or `tags`.")
    if not known:
        raise ConflictError("This image has no label to correct. It is labelled when its question comes.")
    question = Question(key, TAG.name, 0.0, classes=state.all_classes)
    if (said := correction.get("tags")) is None:
        question = replace(question, action=BOX.name)
        # A score says that nobody has checked the box.
        said = [replace(box, score=None) for box in restored(read_boxes(correction["boxes"], image), known.boxes)]
    try:
        facts = facts_of(store.ledger, question, said, image)
    except InputError as error:
        raise InputError(str(error).removeprefix(f"{image.path}: ")) from None
    if (after := known.plus(facts)).present != facts.present:
        name = min(after.present ^ facts.present)
        raise InputError(f"Tags cannot overrule what the image's boxes say of {name!r}. Correct its boxes.")
    is_unchanged = set(after.boxes) == set(known.boxes) and after.present == known.present
    action = CONFIRM if is_unchanged else question.action
    answer = Answer(key, action, facts, correction=True, annotator=correction["annotator"], seen=correction["version"])
    return accept(store.ledger, answer).outcome


def undo(store: Store, key: str, annotator: str, version: int) -> None:
    """Take back the correction that made this version of a label. The caller holds a transaction."""
    history = store.ledger.history(image_of(store.state, key).key)
    if version != history.version:
        raise ConflictError(CHANGED_MEANWHILE)
    last = history.answers[-1] if history.answers else None
    if not (last and last.correction and last.question is None and last.source is None):
        raise ConflictError("Only the last save in Labels can be undone.")
    answer = Answer(key, _UNDO, NOTHING_KNOWN, question=last.number, annotator=annotator, seen=version)
    store.ledger.record(replace(answer, correction=True, replaces=True))
