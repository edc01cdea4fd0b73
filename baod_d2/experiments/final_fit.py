"""The final fit: one long training on everything that is paid for. Every rank runs it, and the first alone writes."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from detectron2.config import CfgNode
from detectron2.utils import comm

from .. import terminal
from ..budget.ledger import POOL, Ledger
from ..budget.snapshot import Snapshot
from ..campaign.final_model import FinalRequest
from ..campaign.rounds import LATEST_MODEL_FILE
from ..data.catalog import Record, to_records
from ..engine.distributed import on_first_rank
from ..engine.final_plan import FinalPlan, Times, describe, make_plan, require_time_to_finish, time_of
from ..engine.inference import prepare_features
from ..engine.resolution import with_resolution
from ..engine.round import evaluate_model, train_round, training_length
from ..engine.trainer import MODEL_FILE
from ..errors import InputError
from ..files import copy_file, read_json, require_version, write_json
from ..guards import logging_to, sole_writer
from ..modeling.weights import publish
from ..report.results import FINAL_MODEL_FILE, LEDGER_FILE, RESULT_FILE, write_result
from ..seeds import derive_seed
from .final_name import name_of_fit
from .simulation import simulate
from .simulation_data import open_test_set

FORMAT_VERSION = 1
_PLAN_FILE = "plan.json"


def _stored_plan(folder: Path) -> FinalPlan | None:
    if not (folder / _PLAN_FILE).exists():
        return None
    stored = read_json(folder / _PLAN_FILE)
    require_version(folder / _PLAN_FILE, stored.pop("version"), FORMAT_VERSION)
    return FinalPlan(**stored)


def _train(
    cfg: CfgNode, snapshot: Snapshot, test: Sequence[Record], plan: FinalPlan, times: Times, deadline: float
) -> tuple[CfgNode, dict[str, Any]]:
    """Returns the config of the last stage, whose OUTPUT_DIR has the model, and its scores."""
    folder = Path(cfg.OUTPUT_DIR)

    def train(stage: CfgNode, name: str, share_of_time: float, title: str) -> Any:
        stage.OUTPUT_DIR, stage.SEED = str(folder / name), derive_seed(cfg.SEED, "final", name)
        limited = stage.clone()
        if deadline < math.inf:
            limited.BAOD.TRAIN.MAX_SECONDS = max(share_of_time * (deadline - time.time() - times.scoring), 1e-3)
        return train_round(limited, snapshot, title)[0]

    stage = plan.first_config(cfg)
    prepare_features(stage, [*to_records(snapshot.labelled, {}, ()), *test])
    model = train(stage, "training", times.training / (times.training + times.tuning), "Final fit")
    if plan.tuning_iterations:
        stage = plan.tuning_config(cfg, str(folder / "training" / MODEL_FILE))
        model = train(stage, "tuning", 1.0, "Tuning the encoder")
    return stage, evaluate_model(stage, model, test, snapshot.classes) if test else {"map": None}


def fit_final(
    cfg: CfgNode,
    snapshot: Snapshot,
    test: Sequence[Record],
    length: int,
    request: FinalRequest,
    thresholds: Mapping[str, float] | None = None,
) -> None:
    """Publish into `OUTPUT_DIR`, whose lock the caller holds. `length` is that of a round on these labels."""
    home = Path(cfg.OUTPUT_DIR)
    if request.encoder and cfg.MODEL.BACKBONE.NAME != "build_frozen_backbone":
        raise InputError(f"{home}: its detector has a backbone of its own, and takes no --encoder.")
    name = on_first_rank(lambda: name_of_fit(cfg, snapshot, request))
    folder = home / name

    def finish(stage: CfgNode, result: dict[str, Any]) -> None:
        tuned = {"thresholds": dict(thresholds)} if thresholds else {}
        publish(Path(stage.OUTPUT_DIR, MODEL_FILE), folder / FINAL_MODEL_FILE, stage, final=str(name), **tuned)
        write_result(folder, result)

    if on_first_rank(lambda: not (folder / RESULT_FILE).exists()):
        cfg = with_resolution(cfg, snapshot)
        cfg.OUTPUT_DIR = str(folder)
        if stored := on_first_rank(lambda: _stored_plan(folder)):
            plan, times = stored, time_of(stored, cfg, snapshot, test)
        else:
            on_first_rank(lambda: require_time_to_finish(request.deadline))
            terminal.say("Timing a few steps, to see how long the final fit takes here.")
            plan, times = make_plan(cfg, snapshot, test, length, request.encoder, request.started, request.deadline)
            on_first_rank(lambda: write_json(folder / _PLAN_FILE, {"version": FORMAT_VERSION, **asdict(plan)}))
        terminal.say(describe(plan, times, cfg) + " It goes on from where it stopped." * bool(stored))
        with terminal.expecting("Final fit", times.total):
            stage, scores = _train(cfg, snapshot, test, plan, times, request.deadline)
        seconds = round(time.time() - request.started, 1)
        on_first_rank(
            lambda: finish(stage, {**snapshot.counts(), **asdict(plan), **scores, "compute_seconds": seconds})
        )
    on_first_rank(lambda: _put_in_place(folder, home))


def _put_in_place(folder: Path, home: Path) -> None:
    copy_file(folder / FINAL_MODEL_FILE, home / FINAL_MODEL_FILE)
    (home / LATEST_MODEL_FILE).unlink(missing_ok=True)
    result = read_json(folder / RESULT_FILE)
    scores = "" if result["map"] is None else f": mAP {result['map']:.1f}, COCO AP {result['coco_ap']:.1f}"
    terminal.say(f"Final fit{scores}; see {folder / RESULT_FILE}")


def simulate_and_fit(cfg: CfgNode, resume: bool, request: FinalRequest) -> None:
    """The rounds take none of the request's minutes."""
    simulate(cfg, resume)
    cfg, folder, request = cfg.clone(), Path(cfg.OUTPUT_DIR), replace(request, started=time.time())

    def read() -> tuple[int, Snapshot, list[Record]]:
        held.enter_context(sole_writer(folder))
        with Ledger(folder / LEDGER_FILE) as ledger:
            classes = ledger.setting("classes")
            test = open_test_set(cfg, classes)
            records = to_records(map(test.images.__getitem__, sorted(test.images)), test.labels, classes)
            return (
                ledger.setting("config")["SEED"],
                Snapshot(classes, ledger.images(POOL), ledger.knowledge(POOL)),
                records,
            )

    with ExitStack() as held, logging_to(folder / "log.txt" if comm.is_main_process() else None):
        cfg.SEED, snapshot, test = on_first_rank(read)
        cfg.MODEL.ROI_HEADS.NUM_CLASSES = len(snapshot.classes)
        fit_final(cfg, snapshot, test, training_length(cfg, cfg.BAOD.BUDGETS[-1] / 100 * len(snapshot.pool)), request)
