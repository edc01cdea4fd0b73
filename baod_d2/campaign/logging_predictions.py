"""Filling the prediction log from the rounds' detectors, and tuning thresholds on it. Every rank runs this."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from pathlib import Path

import numpy as np
from detectron2.config import CfgNode
from torch import nn

from ..data.catalog import Record, is_complete, key_of, to_records
from ..data.predictions import Detections, Predictions
from ..detector.thresholds import tune_thresholds
from ..engine.choosing import PREDICTIONS_FILE
from ..engine.distributed import on_first_rank
from ..engine.inference import recall_or_predict
from ..formats.records import Image
from ..selection.label_errors import fit_error_model, of_open_classes
from .inputs import Inputs
from .prediction_log import Model, Prediction, PredictionLog
from .quality import can_score

_MOST_SCORED_AT_ONCE = 300
# Models with less than this share of the last scored one's labels give other scores, and count only to make up numbers.
_RECENT_SHARE, _LEAST_RECENT, _MOST_RECENT = 0.4, 30, 1000


def model_of(cfg: CfgNode, inputs: Inputs, number: int) -> Model:
    """Return a round's model as the log has it or, if it is older than the log, as well as it can be told."""
    untuned = dict.fromkeys(inputs.snapshot.classes, cfg.BAOD.CAMPAIGN.SUGGESTION_THRESH)
    return PredictionLog(inputs.folder).round(number) or Model(f"round {number}", inputs.trained.worth, untuned)


def log_predictions(
    cfg: CfgNode,
    model: Callable[[], nn.Module],
    inputs: Inputs,
    number: int,
    images: Sequence[Image],
    drawn: Collection[str] = (),
) -> None:
    """Log what a round's model finds in images whose boxes it has not seen. `cfg` is that round's."""
    if not images:
        return
    scored = Path(cfg.OUTPUT_DIR, PREDICTIONS_FILE)
    earlier = on_first_rank(lambda: str(scored) if scored.exists() else "")
    found = dict(recall_or_predict(cfg, earlier, model, to_records(images, {}, ()), "Predicting ahead of the answers"))

    def write() -> None:
        by = model_of(cfg, inputs, number)
        PredictionLog(inputs.folder).add({key: Prediction(by, one) for key, one in found.items()}, True, drawn)

    on_first_rank(write)


def not_yet_scored(inputs: Inputs, number: int) -> list[Image]:
    """Return the boxed images that a round has neither trained on nor predicted, the random ones first."""
    log = PredictionLog(inputs.folder)
    if not (model := log.round(number)):
        return []
    done = log.learnt_by(number) | {key for key, labels in log.images(True).items() if labels == model.labels}
    known, random = {**inputs.snapshot.known, **inputs.evaluation_known}, log.drawn() | inputs.held_out
    images = [*inputs.snapshot.labelled, *(one for one in inputs.evaluation_images if one.key in inputs.held_out)]
    unscored = (image for image in images if image.key not in done and can_score(known.get(image.key)))
    return sorted(unscored, key=lambda image: (image.key not in random, image.key))[:_MOST_SCORED_AT_ONCE]


def logged_pairs(inputs: Inputs) -> list[tuple[Record, Detections]]:
    """Return recently boxed images of the pool, each with what a detector found before it had learnt from it.

    The evaluation set is left out, since this steers the campaign.
    """
    log, snapshot = PredictionLog(inputs.folder), inputs.snapshot
    labels = {key: value for key, value in log.images(True).items() if can_score(snapshot.known.get(key))}
    least = _RECENT_SHARE * max(labels.values(), default=0)
    count = min(max(sum(value >= least for value in labels.values()), _LEAST_RECENT), _MOST_RECENT)
    predictions, pairs = log.newest(list(labels)[:count], True), []
    for image in (image for image in snapshot.labelled if image.key in predictions):
        prediction = predictions[image.key].renumbered(inputs.names, snapshot.classes)
        known = snapshot.known[image.key]
        # An object of a class that was added later is not one that the model missed.
        known = known.about(known.complete & prediction.model.thresholds.keys())
        if known.boxed:
            pairs.append((to_records([image], {image.key: known}, snapshot.classes)[0], prediction.found))
    return pairs


def log_expected_errors(
    cfg: CfgNode, inputs: Inputs, number: int, logged: Sequence[tuple[Record, Detections]], thresholds: Sequence[float]
) -> None:
    """Log the errors that a round's labels would probably have, in the unfinished images that it has just scored."""
    scored, snapshot = Predictions(Path(cfg.OUTPUT_DIR, PREDICTIONS_FILE)), inputs.snapshot
    if not scored.path.exists():
        return
    errors_of = fit_error_model(logged, np.array(thresholds))
    records = [one for one in to_records(snapshot.unreserved, snapshot.known, snapshot.classes) if not is_complete(one)]
    errors = {
        key_of(record): errors_of(of_open_classes(record, found, len(thresholds)))
        for record, found in zip(records, scored.get_all(map(key_of, records)), strict=True)
        if found is not None
    }
    PredictionLog(inputs.folder).set_expected_errors(number, errors)


def tuned_thresholds(cfg: CfgNode, inputs: Inputs) -> dict[str, float]:
    """Return for each class the score from which a detection should count, going by the log."""
    pairs = logged_pairs(inputs)
    records, detections = [record for record, _ in pairs], [found for _, found in pairs]
    return tune_thresholds(records, detections, inputs.snapshot.classes, cfg.BAOD.CAMPAIGN.SUGGESTION_THRESH)
