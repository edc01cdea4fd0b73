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

from ..budget import Question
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
from .assessment import assess, evaluation_fingerprint, evaluation_records
from .final_model import FinalRequest
from .inputs import Inputs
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


def _publish(cfg: CfgNode, inputs: Inputs, current: Round, result: dict[str, Any] | None) -> None:
    publish(current.folder / MODEL_FILE, file_for_a_round(inputs.folder, inputs.snapshot.classes), cfg)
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
        iterations = training_length(campaign_cfg, inputs.label_seconds / inputs.costs.box)
        current = on_first_rank(lambda: round_to_train(inputs, iterations))
        cfg = with_resolution(_config_of_round(campaign_cfg, current), snapshot)
        model, mined = train_round(cfg, snapshot, f"Training round {current.number}")
        evaluated_on, stored, result = evaluation_fingerprint(inputs), current.folder / RESULT_FILE, None
        if on_first_rank(lambda: not stored.exists() or read_json(stored)["evaluated_on"] != evaluated_on):
            result = {
                "round": current.number,
                "spent_seconds": inputs.spent_seconds,
                "spent_percent": round(100 * inputs.spent_seconds / (len(snapshot.pool) * inputs.costs.box), 3),
                "label_seconds": inputs.label_seconds,
                **image_counts(snapshot.known.values(), snapshot.classes),
                **assess(cfg, model, inputs),
                **mined,
                "iterations": current.iterations,
                "evaluated_on": evaluated_on,
            }
        on_first_rank(lambda: _publish(campaign_cfg, inputs, current, result))


def train_final(inputs: Inputs, request: FinalRequest) -> None:
    """Make the final fit, and publish it."""
    cfg = _config_of(inputs)
    require_divisible_batch(cfg)
    with _sole_job(inputs, "training"):
        length = training_length(cfg, inputs.label_seconds / inputs.costs.box)
        fit_final(cfg, inputs.snapshot, evaluation_records(inputs), length, request)


def propose(inputs: Inputs, seconds: float, suggest: bool, actions: Collection[str]) -> list[Question]:
    """Choose among these actions with the newest published model."""
    with _sole_job(inputs, "choosing questions"):
        current = on_first_rank(lambda: published_round(inputs))
        assert current
        cfg = at_trained_resolution(_config_of_round(_config_of(inputs), current), current.folder / MODEL_FILE)
        model = build_detector(cfg, str(current.folder / MODEL_FILE))
        questions = choose(cfg, model, inputs.snapshot, seconds, actions=actions)
        if suggest:
            questions = with_suggestions(cfg, model, inputs.snapshot, questions)
    return [replace(question, model=current.number) for question in questions]


def describe(inputs: Inputs, images: Sequence[Image]) -> NDArray[np.float32]:
    """Return each image's mean features, (images, channels)."""
    with _sole_job(inputs, "choosing questions"):
        return on_first_rank(lambda: mean_features(_config_of(inputs), images))
