"""Scoring the logged predictions against the answers that came after them."""

from __future__ import annotations

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..budget import Knowledge
from ..data.mistakes import compare
from ..data.predictions import Detections
from ..errors import InputError
from ..report.precision_recall import LEAST_RECENT, Estimate, ScoredImage, mistakes_in_an_image, recent_count
from ..report.quality import DETECTOR, LEAST_IMAGES, QUICK_LEARNER, images_with_objects, quality_figures, withheld
from .prediction_log import Prediction, PredictionLog
from .store import Store

_MOST_OTHER_IMAGES = 150


def can_score(known: Knowledge | None) -> bool:
    """Return whether people have boxed an image. A model's boxes that nobody checked are no answer."""
    return bool(known and known.boxed and all(box.score is None for box in known.boxes))


@dataclass(frozen=True)
class Answers:
    """What scoring needs of a campaign at one moment, so that it can go on without holding anybody up.

    Attributes:
        names: today's name for every name that a class has had.
        held_out: the random images of the pool that are never trained on.
        unfinished: the images whose objects are not all known.
        labels: what all answers teach, in boxes.
    """

    folder: Path
    classes: list[str]
    names: Mapping[str, str]
    known: Mapping[str, Knowledge]
    held_out: frozenset[str]
    unfinished: Sequence[str]
    labels: float
    goal: str

    @classmethod
    def of(cls, store: Store) -> Answers:
        with store.reading() as state:
            labels = state.labels
            return cls(
                store.folder,
                state.classes,
                store.ledger.renaming().names,
                dict(labels.known),
                frozenset(state.evaluation_to_box),
                list(state.images.readable.keys() - labels.finished),
                labels.worth,
                state.config.get("BAOD.CAMPAIGN.GOAL", "detector"),
            )


def score(prediction: Prediction, known: Knowledge, answers: Answers, thresholds: Mapping[str, float]) -> ScoredImage:
    """Compare in the classes that the model knew and people have boxed. `thresholds` overrule the model's own."""
    classes = answers.classes
    prediction = prediction.renumbered(answers.names, classes)
    own, complete = prediction.model.thresholds, known.complete
    numbers = {name: number for number, name in enumerate(classes) if name in own and name in complete}
    least = np.array([thresholds.get(name, own[name]) if name in numbers else np.inf for name in classes], np.float32)
    found = prediction.found[prediction.found.scores >= least[prediction.found.classes]]
    boxes = [box for box in known.boxes if box.name in numbers]
    objects = Detections.of([box.corners for box in boxes], np.ones(len(boxes)), [numbers[box.name] for box in boxes])
    kept = np.bincount([numbers[box.name] for box in boxes if box.by_model], minlength=len(classes))
    return ScoredImage(compare(found, objects, len(classes)), prediction.model.labels, kept)


def _scored(
    answers: Answers, by_detector: bool, thresholds: Mapping[str, float]
) -> tuple[list[ScoredImage], list[ScoredImage], list[ScoredImage]]:
    """Return the recent images that count, the earlier ones, and other recent ones, which were chosen."""
    log = PredictionLog(answers.folder)
    labels = {key: value for key, value in log.images(by_detector).items() if can_score(answers.known.get(key))}
    drawn = log.drawn() | answers.held_out
    random = [key for key in labels if key in drawn]
    chosen = [key for key in labels if key not in drawn]
    count = recent_count([labels[key] for key in random])
    oldest = labels[random[count - 1]] if random else 0

    def scored(keys: Sequence[str], least: Mapping[str, float]) -> list[ScoredImage]:
        return [score(one, answers.known[key], answers, least) for key, one in log.newest(keys, by_detector).items()]

    # Today's thresholds would not suit the scores of much older models.
    earlier = scored(random[count : count + _MOST_OTHER_IMAGES], {})
    # A short sitting has so few random images, and those so early, that chance misleads more than choosing does.
    lacking = max(LEAST_RECENT - count, 0)
    filling = [replace(one, was_chosen=True) for one in scored(chosen[:lacking], thresholds)]
    others = scored([key for key in chosen[lacking:_MOST_OTHER_IMAGES] if labels[key] >= oldest], thresholds)
    return scored(random[:count], thresholds) + filling, earlier, others


def _errors_left(answers: Answers, an_image: Estimate, expected: Mapping[str, float]) -> dict[str, Any]:
    """Return the corrections that the model's labels of the unfinished images would need.

    Images that were chosen for their errors leave easier ones behind. `expected` allows for that, where it is given.
    """
    total = an_image.value * len(answers.unfinished)
    if expected:
        usual = statistics.fmean(expected.values())
        total = sum(expected.get(key, usual) for key in answers.unfinished)
    low = total * an_image.low / an_image.value if an_image.value else 0
    high = total + (an_image.high - an_image.value) * len(answers.unfinished)
    return {"errors_left": round(total), "errors_left_interval": [round(low), round(high)]}


def _figures(answers: Answers, round_number: int, thresholds: Mapping[str, float] | None) -> dict[str, Any]:
    log = PredictionLog(answers.folder)
    newest = log.round(round_number)
    tuned = {answers.names.get(name, ""): least for name, least in newest.thresholds.items()} if newest else {}
    model, labels = DETECTOR, newest.labels if newest else answers.labels
    recent, earlier, chosen = _scored(answers, True, thresholds or tuned)
    if images_with_objects(recent) < LEAST_IMAGES and thresholds is None:
        model, labels = QUICK_LEARNER, answers.labels
        recent, earlier, chosen = _scored(answers, False, {})
    figures = quality_figures(model, answers.classes, labels, recent, earlier, chosen)
    if not figures["quality"]["withheld"]:
        expected = log.expected_errors(round_number) if model == DETECTOR else {}
        # Images are chosen for having many objects or errors, which matters far more to a count than to a share.
        random = [one for one in recent if not one.was_chosen]
        typical = random if len(random) >= LEAST_IMAGES else recent
        figures |= _errors_left(answers, mistakes_in_an_image(typical), expected)
        if answers.goal == "labels":
            low, high = figures["errors_left_interval"]
            figures["quality"]["summary"].append(
                f"Its labels for the {len(answers.unfinished):,} images that nobody has finished would need about "
                f"{figures['errors_left']:,} corrections (probably {low:,} to {high:,})."
            )
    return figures


def quality_of(answers: Answers, round_number: int, thresholds: Mapping[str, float] | None = None) -> dict[str, Any]:
    """Return the fields of the status that say how good the model is, and how many errors are left.

    They are those of the detector, whose newest round is `round_number`, or of the quick learner until the detector
    has been scored on enough images. With `thresholds`, they are the detector's at those scores, or withheld.
    """
    fields = {"goal": answers.goal, "errors_left": None, "errors_left_interval": None}
    try:
        return fields | _figures(answers, round_number, thresholds)
    except InputError as error:
        return fields | withheld(str(error).removeprefix(f"{answers.folder}/").rstrip("."))
