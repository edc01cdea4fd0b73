"""Training on a snapshot of the ledger, which stays free for `ingest` and `status` meanwhile."""

from __future__ import annotations

import hashlib
import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from detectron2.config import CfgNode
from torch import nn

from ... import terminal
from ...budget.ledger import EVALUATION, POOL, encode_label
from ...data.catalog import Record, to_records
from ...engine.diagnosis import doubts
from ...engine.evaluation import evaluate, match
from ...engine.inference import detect_all
from ...engine.intervals import with_intervals
from ...engine.round import Snapshot, round_config, train_round, training_length
from ...engine.trainer import MODEL_FILE
from ...errors import InputError
from ...files import read_json, replacing, write_json, write_text
from ...formats.records import Image, Label
from ...report.results import FINAL_MODEL_FILE, RESULT_FILE, round_folder, write_result, write_rounds_csv
from ...seeds import derive_seed
from ..guards import logging_to, sole_writer
from .settings import config_of
from .state import Campaign, describe_lost
from .status import write_report

_INPUTS_FILE = "inputs.json"
# These change what is ordered, or how fast, but not what a model learns.
_NOT_TRAINING = (
    "BAOD.COST.",
    "BAOD.STRATEGY.",
    "BAOD.LEARN.",
    "BAOD.ALLOCATOR",
    "BAOD.CAMPAIGN.",
    "BAOD.CACHE.DIR",
    "BAOD.CACHE.MAX_GB",
)


@dataclass(frozen=True)
class Moment:
    """The campaign as it stood when a command began."""

    cfg: CfgNode
    pool: Snapshot
    evaluation_images: list[Image]
    evaluation_labels: Mapping[str, Label]
    spent_seconds: float
    settings: dict[str, Any]

    @property
    def can_train(self) -> bool:
        return any(label.boxes for label in self.pool.labels.values())


@contextmanager
def at_work(campaign: Campaign) -> Iterator[Moment]:
    with sole_writer(campaign.folder, "training"), logging_to(campaign.folder / "log.txt"):
        with campaign.writing():
            campaign.settle_in()
        (pool, evaluation), lost = campaign.survey(POOL, EVALUATION)
        if lost:
            terminal.warn(describe_lost(lost))
        with campaign.ledger.snapshot():
            labels = campaign.labels(POOL)
            usable = {image.key: labels[image.key] for image in pool if image.key in labels}
            reserved = frozenset(item.image for item in campaign.ledger.open_items())
            settings = campaign.ledger.setting("config")
            moment = Moment(
                config_of(campaign),
                Snapshot(campaign.classes, pool, usable, reserved),
                evaluation,
                campaign.labels(EVALUATION),
                campaign.ledger.spent_seconds(),
                {key: value for key, value in settings.items() if not key.startswith(_NOT_TRAINING)},
            )
        yield moment


def _fingerprint(labels: Mapping[str, Label], *more: object) -> str:
    content = [[(key, encode_label(label)) for key, label in labels.items()], *more]
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _label_seconds(moment: Moment) -> float:
    """What the pool's labels would cost today, the free ones included."""
    cost = moment.cfg.BAOD.COST
    return float(sum(cost.TAG if label.boxes is None else cost.BOX for label in moment.pool.labels.values()))


def _round_for(campaign: Campaign, moment: Moment) -> tuple[int, CfgNode]:
    """The last round if it has the same labels, whether it finished or not; otherwise a new one."""
    classes = moment.pool.classes
    fingerprint = _fingerprint(moment.pool.labels, classes, moment.settings)
    earlier = {int(path.parent.name): read_json(path) for path in campaign.folder.glob(f"rounds/*/{_INPUTS_FILE}")}
    number = max(earlier, default=0)
    if not number or earlier[number]["fingerprint"] != fingerprint:
        number += not number or (round_folder(campaign.folder, number) / MODEL_FILE).exists()
        shutil.rmtree(round_folder(campaign.folder, number), ignore_errors=True)
        iterations = training_length(moment.cfg, _label_seconds(moment) / moment.cfg.BAOD.COST.BOX)
        network = {key: value for key, value in moment.settings.items() if key.startswith(("MODEL.", "BAOD.FEATURES."))}
        earlier[number] = {"fingerprint": fingerprint, "detector": [classes, network], "iterations": iterations}
        write_json(round_folder(campaign.folder, number) / _INPUTS_FILE, earlier[number])
    has_teacher = earlier.get(number - 1, {}).get("detector") == earlier[number]["detector"]
    previous = round_folder(campaign.folder, number - 1) if has_teacher else None
    seed, iterations = derive_seed(moment.cfg.SEED, "round", number), earlier[number]["iterations"]
    cfg = round_config(moment.cfg, round_folder(campaign.folder, number), previous, seed, iterations)
    if not (has_teacher or cfg.BAOD.TEACHER.REFRESH_PERIOD or cfg.BAOD.TRAIN.BURN_IN):
        # Tags that the user brought along would otherwise wait a whole round for a teacher.
        cfg.BAOD.TEACHER.REFRESH_PERIOD = (iterations + 1) // 2
    return number, cfg


def _assess(cfg: CfgNode, model: nn.Module, moment: Moment, test: list[Record]) -> dict[str, Any]:
    classes, pool = moment.pool.classes, moment.pool
    labelled = to_records((image for image in pool.pool if image.key in pool.labels), pool.labels, classes)
    found = detect_all(cfg, model, test + labelled, "Evaluating")
    scores: dict[str, Any] = {"map": None, "classes": {}, "map_interval": None}
    if test:
        scores = evaluate(test, found[: len(test)], classes)
        scores = with_intervals(scores, match(test, found[: len(test)], len(classes)), classes)
    return scores | {"evaluation_images": len(test), "doubts": doubts(test + labelled, found, classes)}


def bring_up_to_date(campaign: Campaign, moment: Moment, next_seconds: float | None) -> tuple[CfgNode, nn.Module]:
    """Train unless the last model has seen these labels; with `next_seconds`, also leave an order in its folder."""
    number, cfg = _round_for(campaign, moment)
    folder = Path(cfg.OUTPUT_DIR)
    model, mined = train_round(cfg, moment.pool, next_seconds, f"Training round {number}")
    boxed = {key: label for key, label in moment.evaluation_labels.items() if label.complete}
    test = to_records((image for image in moment.evaluation_images if image.key in boxed), boxed, moment.pool.classes)
    fingerprint = _fingerprint(boxed, len(test))
    if not (folder / RESULT_FILE).exists() or read_json(folder / RESULT_FILE)["evaluated_on"] != fingerprint:
        boxed_images = sum(label.boxes is not None for label in moment.pool.labels.values())
        result = {
            "round": number,
            "spent_seconds": moment.spent_seconds,
            "spent_percent": round(100 * moment.spent_seconds / (len(moment.pool.pool) * cfg.BAOD.COST.BOX), 3),
            "label_seconds": _label_seconds(moment),
            "boxed_images": boxed_images,
            "tagged_images": len(moment.pool.labels) - boxed_images,
            **_assess(cfg, model, moment, test),
            **mined,
            "iterations": cfg.SOLVER.MAX_ITER,
            "evaluated_on": fingerprint,
        }
        write_result(folder, result)
    with replacing(campaign.folder / FINAL_MODEL_FILE) as partial:
        shutil.copyfile(folder / MODEL_FILE, partial)
    write_text(campaign.folder / "config.yaml", moment.cfg.dump())
    write_rounds_csv(campaign.folder)
    return cfg, model


def train(folder: str) -> None:
    with Campaign.open(folder) as campaign, at_work(campaign) as moment:
        if not moment.can_train:
            raise InputError(f"{campaign.folder}: has no boxes to train on yet. Run `baod next`, and ingest the work.")
        bring_up_to_date(campaign, moment, None)
        write_report(campaign)
    print(f"Model: {campaign.folder / FINAL_MODEL_FILE}\nReport: {campaign.folder / 'report.html'}")
