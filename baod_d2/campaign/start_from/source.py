"""What a campaign stores of the user's model, and running that model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...errors import InputError
from ...files import require_version
from ...formats.records import Box, Image, folded
from ...selection.suggestions import in_whole_pixels
from ...suggesters.model import SuggestingModel, Translated
from ...suggesters.sources import Kind, open_model
from ..store import Store

FORMAT_VERSION = 1
SETTING = "start_from"
# Stored scores are rescaled so that every class has this threshold.
THRESHOLD = 0.5
_LEAST_SCORE_KEPT, _MOST_HIDDEN = 0.15, 30


@dataclass(frozen=True)
class Source:
    """The user's model, as plain data that a job can take along.

    Attributes:
        id: differs each time that `--start-from` is given.
        class_map: from `--map`: today's class, or "" for none, for the folded name of a model's class or of a prompt.
        classes, class_named: the campaign's classes today, and today's name for each folded name that one has had.
    """

    id: str
    kind: Kind
    location: str
    class_map: Mapping[str, str]
    classes: Sequence[str]
    class_named: Mapping[str, str]

    @classmethod
    def of(cls, store: Store) -> Source | None:
        """Return the campaign's `--start-from`, if it has one."""
        stored = store.ledger.setting(SETTING)
        return cls.read(store, stored) if stored else None

    @classmethod
    def read(cls, store: Store, stored: Mapping[str, Any]) -> Source:
        """Return the source that a value of the ledger's setting stands for."""
        require_version(store.folder, stored["version"], FORMAT_VERSION)
        named = store.class_named()
        class_map = {old: named.get(folded(new), "") for old, new in stored["class_map"].items()}
        return cls(stored["id"], stored["kind"], stored["location"], class_map, store.classes, named)

    def open(self, device: str | None) -> SuggestingModel:
        """Load the model. An open-vocabulary one is asked for the classes, and for what `--map` pairs with them."""
        asked = {folded(name): name for name in self.classes} | dict(self.class_map)
        if not (prompts := tuple(prompt for prompt, ours in asked.items() if ours in self.classes)):
            raise InputError(f"{self.location}: --map leaves it no class to suggest.")
        return open_model(self.kind, self.location, prompts, device)

    def translated(self, model: SuggestingModel) -> Translated:
        """Return the model in the campaign's classes, which are paired with its own by `--map`, or else by name."""
        ours_of = {**self.class_named, **self.class_map}
        names = {own: ours for own in model.classes if (ours := ours_of.get(folded(own), "")) in self.classes}
        return Translated(model, self.classes, names)


@dataclass(frozen=True)
class Suggested:
    """What the model suggests on some images.

    Attributes:
        asked, classes: the campaign's classes at the time, and those of them that the model can find.
        threshold: the model's usual one, at which the annotator is to see `THRESHOLD`.
        scores: for each image's key, its boxes with their rescaled scores.
    """

    asked: Sequence[str]
    classes: Sequence[str]
    threshold: float
    scores: Mapping[str, Mapping[Box, float]]


def rescaled(score: float, old_threshold: float, new_threshold: float) -> float:
    """Stretch the scale from 0 to 1 so that one threshold comes to lie on the other. No score changes its side."""
    if score < old_threshold:
        return min(round(score / old_threshold * new_threshold, 3), new_threshold - 0.001)
    share = (score - old_threshold) / (1 - old_threshold) if old_threshold < 1 else 0
    return max(round(new_threshold + share * (1 - new_threshold), 3), new_threshold)


def suggested_by(model: Translated, images: Sequence[Image]) -> Suggested:
    """Run the model. Of the boxes below their threshold, only the best are kept, for the annotator to ask for."""
    by_image = {}
    for image, found in zip(images, model.detect(images), strict=True):
        scores: dict[Box, float] = {}
        for *corners, score, number, _ in found.rows.tolist():
            name = model.classes[int(number)]
            for box in in_whole_pixels(name, [corners]):
                scores.setdefault(box, rescaled(score, model.thresholds[name], THRESHOLD))
        hidden = [box for box, score in scores.items() if _LEAST_SCORE_KEPT <= score < THRESHOLD][:_MOST_HIDDEN]
        by_image[image.key] = {box: score for box, score in scores.items() if score >= THRESHOLD or box in hidden}
    usual = float(np.median(list(model.thresholds.values()) or [THRESHOLD]))
    return Suggested(model.classes, sorted(model.thresholds), usual, by_image)


_loaded: dict[str, Translated] = {}


def suggest_in_a_job(source: Source, device: str | None, images: Sequence[Image]) -> Suggested:
    """Return `suggested_by` the model, which stays loaded in this process for the next job."""
    if (description := repr((source, device))) not in _loaded:
        _loaded.clear()
        _loaded[description] = source.translated(source.open(device))
    return suggested_by(_loaded[description], images)
