"""Reading all labels."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...budget import Box
from ...budget.knowledge import Classes, Knowledge
from ...budget.questions import SKIP
from ...campaign.state import Images
from ...campaign.store import Store
from ...formats.records import Image
from .replies import box_fields, image_fields, image_of, point_fields

# By the image's key.
Doubts = Mapping[str, Mapping[str, Any]]


@dataclass(frozen=True)
class LabelsNow:
    """A copy of the campaign's state, so that going through all its objects holds up nobody's answer."""

    classes: Classes
    settings: Mapping[str, Any]
    images: Images
    evaluation: frozenset[str]
    known: Mapping[str, Knowledge]
    versions: Mapping[str, int]
    finished: frozenset[str]

    @classmethod
    def of(cls, store: Store) -> LabelsNow:
        with store.reading() as state:
            labels = state.labels
            copies = dict(labels.known), dict(labels.versions), frozenset(labels.finished)
            return cls(state.all_classes, state.config, state.images, state.evaluation, *copies)

    def image(self, key: str) -> Image:
        image = self.images.get(key)
        assert image
        return image

    def unfinished(self) -> list[str]:
        """Return the keys of the pool's images that may hold an object without a box."""
        return [key for key in self.images.pool if key not in self.finished]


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
