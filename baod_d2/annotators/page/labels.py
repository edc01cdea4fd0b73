"""Browsing and correcting all labels."""

from __future__ import annotations

import itertools
import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...budget import Box, Knowledge, Question
from ...budget.actions import BOX, TAG
from ...budget.questions import Answer
from ...campaign.store import Store
from ...campaign.submission import facts_of
from ...errors import InputError
from ...formats.records import Image
from .errors import ConflictError
from .mirror import Mirror
from .replies import Reply, box_fields, point_fields, read_boxes

Doubts = Mapping[str, Mapping[str, Any]]


def image_fields(image: Image) -> dict[str, Any]:
    name = os.path.basename(image.path).encode(errors="replace").decode()
    return {"key": image.key, "name": name, "width": image.width, "height": image.height}


def label_of(mirror: Mirror, key: str, doubts: Doubts) -> dict[str, Any]:
    known, doubt = mirror.of(key), doubts.get(key)
    return {
        "image": image_fields(mirror.image(key)),
        "boxes": [box_fields(box) for box in known.boxes],
        "points": point_fields(known.points),
        "present": sorted(known.present),
        "boxed": key in mirror.finished,
        "evaluation": key in mirror.evaluation,
        "doubt": doubt and {"reason": doubt["reason"], "box": box_fields(Box(*doubt["box"])) if doubt["box"] else None},
        "version": mirror.versions.get(key, 0),
    }


def browse(mirror: Mirror, doubts: Doubts, offset: int, limit: int, name: str | None) -> dict[str, Any]:
    known = mirror.known
    newest = (key for key in reversed(mirror.versions) if key not in doubts)
    keys = [
        key for key in itertools.chain(doubts, newest) if key in known and (name is None or name in known[key].present)
    ]
    labels = [label_of(mirror, key, doubts) for key in keys[offset : offset + limit]]
    return {"total": len(keys), "doubted": sum(key in doubts for key in keys[: len(doubts)]), "labels": labels}


def correct(store: Store, mirror: Mirror, key: str, annotator: str, correction: Reply) -> None:
    """The caller holds a transaction."""
    image, known = mirror.image(key), mirror.of(key)
    if (correction.get("boxes") is None) == (correction.get("tags") is None):
        raise InputError("A correction has either `boxes` or `tags`.")
    if not known:
        raise ConflictError("This image has no label to correct. It is labelled when its question comes.")
    question = Question(key, TAG.name, 0.0, classes=mirror.all_classes)
    if (said := correction.get("tags")) is None:
        question, said = replace(question, action=BOX.name), read_boxes(correction["boxes"], image, known.boxes)
    facts: Knowledge = facts_of(store, question, said, image)
    if (after := known.plus(facts)).present != facts.present:
        name = min(after.present ^ facts.present)
        raise InputError(f"Tags cannot overrule what the image's boxes say of {name!r}. Correct its boxes.")
    # A label that is confirmed unchanged is recorded too, which settles the doubt about it.
    if correction["version"] != mirror.versions[key]:
        if after == known:
            return
        raise ConflictError("Someone has changed this label meanwhile. Load it again.")
    store.ledger.record(Answer(key, question.action, facts, correction=True, annotator=annotator))
    store.ledger.cancel_if_answered(store.ledger.history(key).waiting())
