"""Between the page's JSON values and the ledger's questions and facts."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ...budget import Box, Knowledge, Point, Question
from ...budget.actions import BUILT_IN_ACTIONS, CLICK, PICK, TAG, TAG_CLASS, VERIFY, subject_of, task_of
from ...budget.ledger import Ledger
from ...budget.origins import marked_like, restored
from ...budget.questions import History, known_from
from ...campaign.answering import facts_of
from ...campaign.asking import as_exported
from ...campaign.queue import group_of
from ...campaign.state import State
from ...errors import InputError
from ...formats.records import Image
from .errors import NotFoundError

Reply = Mapping[str, Any]
_FIELDS = {
    TAG.name: "tags",
    TAG_CLASS.name: "present",
    VERIFY.name: "verdict",
    PICK.name: "choice",
    CLICK.name: "points",
}


@dataclass(frozen=True)
class Asked:
    """A leased question. `entry` is as the ledger has it, and `shown` as it was first asked.

    They differ for a second opinion.
    """

    entry: Question
    shown: Question
    history: History

    @classmethod
    def read(cls, ledger: Ledger, entry: Question) -> Asked:
        first = ledger.first_asked_as(entry.number or 0)
        return cls(entry, (first != entry.number and ledger.question(first)) or entry, ledger.history(entry.image))

    @property
    def is_second_opinion(self) -> bool:
        return self.entry.number != self.shown.number

    @property
    def kind(self) -> str:
        """The built-in action as which the page asks it."""
        return self.shown.action if self.shown.action in BUILT_IN_ACTIONS else task_of(self.shown.action) or "box"


def image_of(state: State, key: str) -> Image:
    if not (image := state.images.get(key)):
        raise NotFoundError("The campaign has no such image.")
    return image


def image_fields(image: Image) -> dict[str, Any]:
    name = os.path.basename(image.path).encode(errors="replace").decode()
    return {"key": image.key, "name": name, "width": image.width, "height": image.height}


def box_fields(box: Box, score: float | None = None) -> dict[str, Any]:
    return {"name": box.name, "x0": box.x0, "y0": box.y0, "x1": box.x1, "y1": box.y1, "score": score}


def point_fields(points: Iterable[Point]) -> list[dict[str, Any]]:
    return [{"name": point.name, "x": point.x, "y": point.y} for point in points]


def _suggested(question: Question) -> tuple[Box, ...]:
    return question.suggested + (question.suggestions.hidden if question.suggestions else ())


def question_fields(state: State, asked: Asked) -> dict[str, Any]:
    """Return a question with what was known of its image when it was asked."""
    question = asked.shown
    then = asked.history.up_to(question.number)
    known = then.known.about(state.classes)
    scores = question.suggestions.scores if question.suggestions else {}
    boxes = list(map(box_fields, known.boxes)) if task_of(question.action) == "box" or asked.kind == CLICK.name else []
    is_of_objects = subject_of(question.action) == "object"
    if is_of_objects or task_of(question.action) == "box":
        copies = set() if is_of_objects else set(map(as_exported, known.boxes))
        # A strategy may suggest boxes without saying how sure it is.
        boxes += [box_fields(box, scores.get(box, 1.0)) for box in _suggested(question) if box not in copies]
    classes = {box.name for box in question.suggested} if is_of_objects else question.classes
    return {
        "id": asked.entry.number,
        "action": asked.kind,
        "group": group_of(question),
        "image": image_fields(image_of(state, question.image)),
        "classes": [name for name in state.classes if name in classes],
        "boxes": boxes,
        "threshold": question.suggestions.threshold if question.suggestions else 0.0,
        "points": point_fields(known.points),
        "present": sorted(known.present),
        "evaluation": question.image in state.evaluation,
        "seconds": question.seconds,
        "version": then.version,
    }


def _within(image: Image, x: float, y: float) -> tuple[float, float]:
    return min(max(x, 0), image.width), min(max(y, 0), image.height)


def read_boxes(given: Iterable[Reply], image: Image) -> list[Box]:
    """Return the boxes, cut to the image."""
    boxes = []
    for one in given:
        corners = *_within(image, one["x0"], one["y0"]), *_within(image, one["x1"], one["y1"])
        boxes.append(Box(one["name"], *corners).moved(*corners))
    return boxes


def _changed(before: Iterable[Box], after: Iterable[Box]) -> set[str]:
    return {box.name for box in set(before) ^ set(after)}


def facts_from(ledger: Ledger, asked: Asked, reply: Reply, image: Image, seen: int) -> Knowledge:
    """Return what a reply says. `seen` is the version of the label that was on the screen."""
    question = asked.shown
    field = _FIELDS.get(asked.kind, "boxes")
    if (said := reply.get(field)) is None:
        raise InputError(f"An answer to {asked.kind!r} needs `{field}`, or `skip`.")
    if field == "boxes":
        drawn, renaming = read_boxes(said, image), ledger.renaming(with_removed=True)
        if unknown := {box.name for box in drawn} - renaming.names.keys():
            raise InputError(f"{min(unknown)!r} is not among the classes.")
        # A correction takes back the question's earlier answers, so it is compared with the label without them.
        others = [one for one in asked.history.up_to(seen).answers if one.question != question.number]
        before = ledger.renaming()(known_from(others)).boxes
        alike = (replace(box, by_model=True) for box in read_boxes(reply.get("alike") or (), image))
        boxes = marked_like(restored(renaming.of_boxes(drawn), before), (*_suggested(question), *alike))
        # All the image's boxes were on screen, so a change to another class, such as a new one, is meant too.
        # A client may still show them as they were when the question was asked, though.
        as_asked = ledger.renaming()(asked.history.known_when_asked(question)).boxes
        classes = question.classes | (_changed(before, boxes) & _changed(restored(as_asked, before), boxes))
        question = replace(question, classes=classes)
        said = [box for box in boxes if box.name in classes]
    elif field == "points":
        said = [Point(one["name"], *_within(image, one["x"], one["y"])) for one in said]
    elif field == "choice" and said < 0:
        said = None
    elif said == "class":
        if not reply.get("name"):
            raise InputError('The verdict "class" needs the `name` of the right one.')
        said = "class", reply["name"]
    return facts_of(ledger, question, said, image)


def reply_from(asked: Asked, facts: Knowledge) -> dict[str, Any]:
    """Return the reply that gives these facts."""
    if not facts:
        return {"skip": True}
    match _FIELDS.get(asked.kind, "boxes"):
        case "boxes":
            return {"boxes": [box_fields(box) for box in facts.boxes]}
        case "tags":
            return {"tags": sorted(facts.present)}
        case "present":
            return {"present": bool(facts.present)}
        case "points":
            return {"points": point_fields(facts.points)}
        case "choice":
            return {"choice": asked.shown.suggested.index(facts.boxes[0]) if facts.boxes else -1}
    if facts.boxes and facts.rejected:
        return {"verdict": "class", "name": facts.boxes[0].name}
    return {"verdict": "yes" if facts.boxes else "no" if facts.rejected else "loose"}
