"""Training a campaign's model, and choosing with it. Every rank runs this, and the first alone writes."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from detectron2.config import CfgNode
from detectron2.utils import comm
from numpy.typing import NDArray
from torch import nn

from ..budget import Question
from ..budget.actions import task_of
from ..budget.knowledge import NOTHING_KNOWN
from ..budget.worth import image_counts
from ..config_file import build_config
from ..data.loader import require_divisible_batch
from ..engine.choosing import choose, with_suggestions
from ..engine.distributed import on_first_rank
from ..engine.inference import build_detector, mean_features
from ..engine.resolution import at_trained_resolution, with_resolution
from ..engine.round import round_config, train_round, training_length
from ..engine.trainer import MODEL_FILE
from ..experiments.final_fit import fit_final
from ..files import read_json, write_text
from ..formats.records import Image
from ..guards import logging_to, sole_writer
from ..modeling.weights import publish
from ..report.results import RESULT_FILE, write_result, write_rounds_csv
from ..seeds import derive_seed
from ..selection.label_errors import LabelErrorSampling
from .assessment import assess, evaluation_fingerprints, evaluation_records
from .final_model import FinalRequest
from .inputs import Inputs
from .logging_predictions import (
    log_expected_errors,
    log_predictions,
    logged_pairs,
    model_of,
    not_yet_scored,
    tuned_thresholds,
)
from .prediction_log import PredictionLog
from .random_sample import images_to_draw, interleaved, questions_to_box
from .rounds import Round, file_for_a_round, published_round, round_to_train
from .status import write_report
from .store import Store

# A job that was stopped a moment ago may still be going down.
_SECONDS_TO_WAIT = 2


def _config_of(inputs: Inputs) -> CfgNode:
    """Return the campaign's whole config, with today's classes and prices."""
    cfg = build_config([(key, value, inputs.folder) for key, value in inputs.settings.items()])
    cfg.BAOD.COST.update(inputs.costs.as_settings())
    cfg.MODEL.ROI_HEADS.NUM_CLASSES, cfg.OUTPUT_DIR = len(inputs.snapshot.classes), str(inputs.folder)
    return cfg


def _config_of_round(cfg: CfgNode, current: Round) -> CfgNode:
    seed = derive_seed(cfg.SEED, "round", current.number)
    cfg = round_config(cfg, current.folder, current.teacher, seed, current.iterations)
    if not (current.teacher or cfg.BAOD.TEACHER.REFRESH_PERIOD or cfg.BAOD.TRAIN.BURN_IN):
        # Tags that the user brought along would otherwise wait a whole round for a teacher.
        cfg.BAOD.TEACHER.REFRESH_PERIOD = (current.iterations + 1) // 2
    return cfg


@contextmanager
def _sole_job(inputs: Inputs, purpose: str) -> Iterator[None]:
    with ExitStack() as held:
        on_first_rank(lambda: held.enter_context(sole_writer(inputs.folder, purpose, _SECONDS_TO_WAIT)))
        held.enter_context(logging_to(inputs.folder / "log.txt" if comm.is_main_process() else None))
        yield


def _config_of_published(inputs: Inputs, published: Round) -> CfgNode:
    return at_trained_resolution(_config_of_round(_config_of(inputs), published), published.folder / MODEL_FILE)


def _score_before_learning(inputs: Inputs) -> None:
    """Have the published model predict the newly boxed images, while it is still the newest and has not seen them."""
    published = on_first_rank(lambda: published_round(inputs))
    if published and (images := on_first_rank(lambda: not_yet_scored(inputs, published.number))):
        cfg, weights = _config_of_published(inputs, published), str(published.folder / MODEL_FILE)
        log_predictions(cfg, lambda: build_detector(cfg, weights), inputs, published.number, images)


def _enter_in_log(cfg: CfgNode, model: nn.Module, inputs: Inputs, current: Round) -> dict[str, float]:
    """Log a round that has just been trained, with its predictions on held-out images. Returns its thresholds."""
    thresholds = on_first_rank(lambda: tuned_thresholds(cfg, inputs))
    learnt = [key for key, known in inputs.snapshot.known.items() if known.has_boxes]
    log = PredictionLog(inputs.folder)
    on_first_rank(lambda: log.add_round(current.number, inputs.trained.worth, thresholds, learnt))
    held_out = on_first_rank(lambda: not_yet_scored(inputs, current.number))
    log_predictions(cfg, lambda: model, inputs, current.number, held_out)
    return thresholds


def _publish(
    cfg: CfgNode, inputs: Inputs, current: Round, result: dict[str, Any] | None, thresholds: dict[str, float]
) -> None:
    target = file_for_a_round(inputs.folder, inputs.snapshot.classes)
    publish(current.folder / MODEL_FILE, target, cfg, thresholds=thresholds)
    write_text(inputs.folder / "config.yaml", cfg.dump())
    if result:
        write_result(current.folder, result)
    write_rounds_csv(inputs.folder)
    inputs.trained.write(inputs.folder)
    with Store.open(inputs.folder) as store:
        write_report(store)


def train(inputs: Inputs) -> None:
    """Train unless the last model has seen these labels; then score the model, and publish it."""
    campaign_cfg, snapshot = _config_of(inputs), inputs.snapshot
    require_divisible_batch(campaign_cfg)
    with _sole_job(inputs, "training"):
        _score_before_learning(inputs)
        iterations = training_length(campaign_cfg, inputs.label_seconds / inputs.costs.box)
        current = on_first_rank(lambda: round_to_train(inputs, iterations))
        cfg = with_resolution(_config_of_round(campaign_cfg, current), snapshot)
        model, mined = train_round(cfg, snapshot, f"Training round {current.number}")
        evaluated_on, stored, result = list(evaluation_fingerprints(inputs)), current.folder / RESULT_FILE, None
        if on_first_rank(lambda: not stored.exists() or read_json(stored)["evaluated_on"] not in evaluated_on):
            result = {
                "round": current.number,
                "spent_seconds": inputs.spent_seconds,
                "spent_percent": round(100 * inputs.spent_seconds / (len(snapshot.pool) * inputs.costs.box), 3),
                "label_seconds": inputs.label_seconds,
                **image_counts(snapshot.known.values(), snapshot.classes),
                **assess(cfg, model, inputs),
                **mined,
                "iterations": current.iterations,
                "evaluated_on": evaluated_on[0],
            }
        thresholds = _enter_in_log(cfg, model, inputs, current)
        on_first_rank(lambda: _publish(campaign_cfg, inputs, current, result, thresholds))


def train_final(inputs: Inputs, request: FinalRequest) -> None:
    """Make the final fit, and publish it."""
    cfg = _config_of(inputs)
    require_divisible_batch(cfg)
    with _sole_job(inputs, "training"):
        length = training_length(cfg, inputs.label_seconds / inputs.costs.box)
        _score_before_learning(inputs)
        thresholds = on_first_rank(lambda: tuned_thresholds(cfg, inputs))
        fit_final(cfg, inputs.snapshot, evaluation_records(inputs), length, request, thresholds)


def _choose_for_goal(
    cfg: CfgNode, model: nn.Module, inputs: Inputs, number: int, seconds: float, actions: Collection[str]
) -> list[Question]:
    for_labels = cfg.BAOD.CAMPAIGN.GOAL == "labels"
    if not (for_labels or cfg.BAOD.STRATEGY.FIT_WORTH):
        return choose(cfg, model, inputs.snapshot, seconds, actions=actions)
    logged = on_first_rank(lambda: logged_pairs(inputs))
    thresholds = on_first_rank(lambda: [*model_of(cfg, inputs, number).thresholds.values()])
    if for_labels:
        cfg = cfg.clone()
        cfg.defrost()
        cfg.BAOD.STRATEGY.NAME = LabelErrorSampling.__name__
        # Frames that look alike all need their labels.
        cfg.BAOD.STRATEGY.SPREAD_OVER_SCENES = False
    questions = choose(
        cfg, model, inputs.snapshot, seconds, actions=actions, logged=lambda: logged, thresholds=thresholds
    )
    if for_labels:
        on_first_rank(lambda: log_expected_errors(cfg, inputs, number, logged, thresholds))
        # A plan is seldom finished, so what removes the most errors for a second comes first. An upgrade can be free.
        questions.sort(key=lambda question: -(question.value or 0) / (question.seconds or inputs.costs.tag))
    return questions


def propose(inputs: Inputs, seconds: float, suggest: bool, actions: Collection[str]) -> list[Question]:
    """Choose among these actions with the newest published model, add random images, and log its predictions."""
    with _sole_job(inputs, "choosing questions"):
        current = on_first_rank(lambda: published_round(inputs))
        assert current
        cfg, snapshot = _config_of_published(inputs, current), inputs.snapshot
        model = build_detector(cfg, str(current.folder / MODEL_FILE))
        drawn = {image.key: image for image in images_to_draw(inputs, seconds)}
        at_random = questions_to_box(inputs, list(drawn.values()))
        others = replace(inputs, snapshot=replace(snapshot, reserved=snapshot.reserved.union(drawn)))
        left = seconds - sum(question.seconds for question in at_random)
        questions = interleaved(at_random, _choose_for_goal(cfg, model, others, current.number, left, actions))
        images = {image.key: image for image in snapshot.pool} | drawn
        if suggest:
            questions = with_suggestions(cfg, model, replace(snapshot, pool=list(images.values())), questions)
        to_box = (question.image for question in questions if task_of(question.action) == "box")
        unseen = [images[key] for key in to_box if not snapshot.known.get(key, NOTHING_KNOWN).has_boxes]
        unseen += on_first_rank(lambda: not_yet_scored(inputs, current.number))
        log_predictions(cfg, lambda: model, inputs, current.number, unseen, drawn)
    return [replace(question, model=current.number) for question in questions]


def describe(inputs: Inputs, images: Sequence[Image]) -> NDArray[np.float32]:
    """Return each image's mean features, (images, channels)."""
    with _sole_job(inputs, "choosing questions"):
        return on_first_rank(lambda: mean_features(_config_of(inputs), images))
