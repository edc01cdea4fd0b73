"""What the learner's worker does. It reads the ledger itself, so that the server spends no time on that."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from detectron2.config import CfgNode

from ..budget import Box, Question
from ..budget.actions import task_of
from ..budget.knowledge import NOTHING_KNOWN, iou
from ..budget.questions import Suggestions
from ..config_file import build_config
from ..data.predictions import Detections, Predictions, write_predictions
from ..engine.choosing import PREDICTIONS_FILE
from ..engine.resolution import at_trained_resolution, with_resolution
from ..engine.trainer import MODEL_FILE
from ..formats.records import Image
from ..modeling.features import open_features
from ..report.results import round_folder
from . import training
from .first_questions import first_questions
from .image_files import locate_images
from .inputs import Inputs, read_inputs
from .plan import page_actions, write_plan
from .prediction_log import PredictionLog
from .rounds import last_finished_round, published_round
from .schedule import FIRST_BOXED_IMAGES
from .store import Store

_LEAST_FIRST_ITERATIONS = 150
_UNANSWERED, _RANDOM_SHARE = "BAOD.TRAIN.UNANSWERED", "BAOD.CAMPAIGN.RANDOM_SHARE"
_LEAST_SCORE_SHOWN, _MOST_HIDDEN = 0.15, 30
_SAME_OBJECT = 0.5
# Order at most this share of the candidates, so that there is something to choose between.
_PART_OF_CANDIDATES = 0.25


def _inputs(folder: Path) -> Inputs:
    with Store.open(folder) as store:
        return read_inputs(store, locate_images(store))


def _inputs_without_skipped(folder: Path) -> Inputs:
    """Return inputs in which no skipped image is on sale. Each plan would choose the hard ones again."""
    with Store.open(folder) as store:
        inputs, skipped = read_inputs(store, locate_images(store)), store.ledger.skipped_images()
    snapshot = replace(inputs.snapshot, reserved=inputs.snapshot.reserved | skipped)
    at_random = [image for image in inputs.next_at_random if image.key not in skipped]
    return replace(inputs, snapshot=snapshot, next_at_random=at_random)


def campaign_config(folder: Path, settings: Mapping[str, Any], as_trained: bool = True) -> CfgNode:
    """Return the campaign's whole config; with `as_trained`, at the resolution of the newest model."""
    cfg = build_config([(key, value, folder) for key, value in settings.items()])
    newest = last_finished_round(folder)
    return at_trained_resolution(cfg, round_folder(folder, newest) / MODEL_FILE) if newest and as_trained else cfg


def cache_features(folder: Path, settings: Mapping[str, Any], images: Sequence[Image], seconds: float) -> int | None:
    """Cache features for about so long. Returns how many images are done, or `None` if no more can be cached."""
    cfg = campaign_config(folder, settings)
    return open_features(cfg).fill(images, seconds) if cfg.BAOD.CACHE.ENABLED else None


def _with_at_most(inputs: Inputs, most: Mapping[str, int]) -> Inputs:
    """Return the inputs with these settings lowered, where they are higher."""
    lowered = {key: min(value, inputs.settings[key]) for key, value in most.items() if key in inputs.settings}
    return replace(inputs, settings={**inputs.settings, **lowered})


def _without_waiting_for_features(inputs: Inputs) -> Inputs:
    """Return inputs in which the unanswered images that training takes are those whose features are cached."""
    snapshot = inputs.snapshot
    cfg = with_resolution(campaign_config(inputs.folder, inputs.settings, as_trained=False), snapshot)
    if not (cfg.BAOD.CACHE.ENABLED and inputs.settings.get(_UNANSWERED)):
        return inputs
    unanswered = [image for image in snapshot.pool if image.key not in snapshot.known]
    missing = set(open_features(cfg).missing(unanswered))
    inputs = replace(inputs, snapshot=replace(snapshot, pool=sorted(snapshot.pool, key=missing.__contains__)))
    return _with_at_most(inputs, {_UNANSWERED: len(unanswered) - len(missing)})


def train_promptly(folder: Path) -> None:
    """Train a round while people are waiting for it."""
    inputs = _inputs(folder)
    # People draw every box by hand until there is a model, so a rough one soon is worth more.
    hurried = {"BAOD.TRAIN.MIN_ITERATIONS": _LEAST_FIRST_ITERATIONS, _UNANSWERED: 0}
    training.train(_without_waiting_for_features(inputs) if published_round(inputs) else _with_at_most(inputs, hurried))


def _stored(predictions: Predictions, keys: Sequence[str]) -> dict[str, Detections]:
    """Return the stored detections of these images. A strategy that looks at none leaves no file."""
    found = zip(keys, predictions.get_all(keys), strict=True) if predictions.path.exists() else ()
    return {key: detections for key, detections in found if detections is not None}


def _candidates(cfg: CfgNode, inputs: Inputs, least: int, most: int, seed: int) -> tuple[list[Image], bool]:
    """Return a random sample of the unfinished images, as far as their features are cached; and whether that is all."""
    snapshot, classes = inputs.snapshot, frozenset(inputs.snapshot.classes)
    unfinished = [
        one for one in snapshot.unreserved if not classes <= snapshot.known.get(one.key, NOTHING_KNOWN).complete
    ]
    shuffled = [unfinished[index] for index in np.random.default_rng(seed).permutation(len(unfinished))]
    if cfg.BAOD.CACHE.ENABLED:
        files = open_features(cfg).files
        ready = list(itertools.islice((one for one in shuffled if files.path(one.key).exists()), most))
        chosen = list(dict.fromkeys([*ready, *shuffled[:least]]))[: max(len(ready), least)]
    else:
        chosen = shuffled[: max(most // 4, least)]
    return chosen, len(chosen) == len(unfinished)


def _with_scores(question: Question, found: Detections | None, inputs: Inputs, threshold: float) -> Question:
    """Return a question to box with the model's confidence, and the weaker detections that a slider can bring in."""
    if task_of(question.action) != "box" or found is None:
        return question
    classes, known = inputs.snapshot.classes, inputs.snapshot.known.get(question.image, NOTHING_KNOWN)
    detected = [
        (Box(classes[int(category)], round(x0), round(y0), round(x1), round(y1), by_model=True), round(score, 3))
        for x0, y0, x1, y1, score, category, _ in found.rows.tolist()
    ]
    scores = {}
    for box in (box for box in question.suggested if box.by_model):
        alike = [(iou(box, other), score) for other, score in detected if other.name == box.name]
        overlap, score = max(alike, default=(0.0, 0.0))
        scores[box] = score if overlap >= _SAME_OBJECT else threshold
    threshold, taken = min([threshold, *scores.values()]), (*question.suggested, *known.boxes, *known.rejected)
    weaker = [
        (box, score)
        for box, score in detected
        if _LEAST_SCORE_SHOWN <= score < threshold
        and min(box.x1 - box.x0, box.y1 - box.y0) >= 2
        and not any(other.name == box.name and iou(box, other) >= _SAME_OBJECT for other in taken)
    ][:_MOST_HIDDEN]
    return replace(question, suggestions=Suggestions.of_round(question.model, scores | dict(weaker), threshold))


def plan(folder: Path, seconds: float, least: int, most: int, seed: int) -> bool:
    """Write the next plan, from `least` to `most` candidates. Returns whether there is a model that chose it."""
    inputs = _inputs_without_skipped(folder)
    cfg, snapshot = campaign_config(folder, inputs.settings), inputs.snapshot
    candidates, are_all = _candidates(cfg, inputs, least, most, seed)
    if not (current := published_round(inputs)):
        if not last_finished_round(folder):
            write_plan(folder, first_questions(cfg, inputs, candidates))
        return False
    if inputs.settings.get(_RANDOM_SHARE) and len(snapshot.labelled) < FIRST_BOXED_IMAGES:
        # So few images give a precision and a recall only if many of them are random.
        inputs = replace(inputs, settings={**inputs.settings, _RANDOM_SHARE: 0.5})
    if not are_all:
        seconds = min(seconds, _PART_OF_CANDIDATES * len(candidates) * inputs.costs.box)
    keys = {image.key for image in candidates}
    pool = [image for image in snapshot.pool if image.key in keys or image.key in snapshot.known]
    some = replace(snapshot, pool=pool, reserved=frozenset(snapshot.known.keys() - keys))
    predictions = Predictions(current.folder / PREDICTIONS_FILE)
    earlier = _stored(predictions, [*snapshot.known, *snapshot.reserved])
    questions = training.propose(replace(inputs, snapshot=some), seconds, True, page_actions()) if keys else []
    found, threshold = _stored(predictions, list(keys)), cfg.BAOD.CAMPAIGN.SUGGESTION_THRESH
    # The images that were drawn at random are not among the candidates.
    logged = PredictionLog(folder).newest((one.image for one in questions if one.image not in found), by_detector=True)
    found |= {key: one.found for key, one in logged.items() if one.model.name == f"round {current.number}"}
    write_plan(folder, [_with_scores(question, found.get(question.image), inputs, threshold) for question in questions])
    if earlier:
        # The next round compares this model's predictions with the answers, also with those to its earlier plans.
        write_predictions(predictions.path, (earlier | found).items())
    return True
