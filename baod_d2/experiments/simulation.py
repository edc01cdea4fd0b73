"""The paper's experiment: rounds of annotation on a data set whose labels are hidden until they are paid for."""

from __future__ import annotations

import logging
import secrets
import time
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from detectron2.config import CfgNode
from torch import nn

from .. import terminal
from ..annotators.simulated import SimulatedAnnotator
from ..budget import Question
from ..budget.actions.person import AnnotatorErrors
from ..budget.ledger import EVALUATION, POOL, Ledger
from ..budget.order_file import ORDER_FILE, write_order
from ..budget.snapshot import Snapshot
from ..campaign.asking import on_sale, random_questions, reserve
from ..campaign.rounds import file_for_a_round
from ..campaign.store import Store
from ..config import add_baod_config
from ..data.catalog import Record, to_records
from ..data.loader import require_divisible_batch
from ..engine.choosing import choose
from ..engine.distributed import on_first_rank
from ..engine.evaluation import MATCHES_FILE
from ..engine.inference import build_detector, mean_features, prepare_features
from ..engine.resolution import at_trained_resolution, with_resolution
from ..engine.round import evaluate_model, mined_boxes, round_config, train_round, training_length
from ..engine.trainer import MODEL_FILE
from ..errors import InputError
from ..files import copy_file
from ..formats.records import Image
from ..guards import logging_to, sole_writer
from ..modeling.weights import classes_of
from ..report.results import FINAL_MODEL_FILE, LEDGER_FILE, RESULT_FILE, round_folder, write_result, write_rounds_csv
from ..report.run_report import write_report
from ..seeds import derive_seed
from ..selection.candidates import costs_of
from ..selection.first_order import first_order
from .run_folder import require_unused, start_or_resume, stored_settings
from .simulation_data import open_pool_and_test_set, open_test_set, require_a_first_image

_logger = logging.getLogger(__name__)

_MARGIN = 0.25


class Simulation:
    """Rounds of a simulated campaign. Every rank trains and scores; the first alone reads labels and writes."""

    def __init__(self, cfg: CfgNode, resume: bool) -> None:
        self.cfg, self.resume, self.folder = cfg.clone(), resume, Path(cfg.OUTPUT_DIR)
        self._held = ExitStack()

    def run(self) -> None:
        require_divisible_batch(self.cfg)
        with self._held:
            self._held.enter_context(logging_to(None))
            self.cfg.SEED, self.classes, self.pool, self.test = on_first_rank(self._open)
            self.cfg.MODEL.ROI_HEADS.NUM_CLASSES = len(self.classes)
            self.pool_seconds = on_first_rank(self._seconds_to_box_the_pool)
            self.budgets = [percent / 100 * self.pool_seconds for percent in self.cfg.BAOD.BUDGETS]
            for number in range(1, len(self.budgets) + 1):
                self._play_round(number)
            on_first_rank(self._publish)

    def _open(self) -> tuple[int, list[str], list[Image], list[Record]]:
        cfg = self.cfg
        if not self.resume:
            require_unused(self.folder)
        pool, test = open_pool_and_test_set(cfg)
        require_a_first_image(cfg, pool)
        cfg.MODEL.ROI_HEADS.NUM_CLASSES = len(pool.classes)
        # Weights that are missing or do not fit must fail before the folder counts as used.
        build_detector(cfg, cfg.MODEL.WEIGHTS)
        self._held.enter_context(sole_writer(self.folder))
        if not self.resume:
            # Another run may have come and gone while the images were read.
            require_unused(self.folder)
        seed = start_or_resume(cfg, pool, test, cfg.SEED if cfg.SEED >= 0 else secrets.randbits(31))
        self._held.enter_context(logging_to(self.folder / "log.txt"))
        for warning in pool.warnings + test.warnings:
            _logger.warning(warning)
        sizes = f"{len(pool.images)} images in the pool, {len(test.images)} for testing, {len(pool.classes)} classes"
        self._introduce(pool.warnings + test.warnings, f"{sizes}, on {cfg.MODEL.DEVICE}")
        self._annotator = SimulatedAnnotator(
            pool.labels, AnnotatorErrors(**{key.lower(): value for key, value in cfg.BAOD.ANNOTATOR.items()}), seed
        )
        self._ledger = self._held.enter_context(Ledger(self.folder / LEDGER_FILE))
        self._store = Store(self.folder, self._ledger)
        self._store.state.assume_readable(self._ledger.images(POOL))
        test_records = to_records(self._ledger.images(EVALUATION), test.labels, pool.classes)
        return seed, pool.classes, self._ledger.images(POOL), test_records

    def _seconds_to_box_the_pool(self) -> float:
        costs = costs_of(self.cfg)
        return self._annotator.seconds_to_box(self.pool, costs) if self._is_listed else len(self.pool) * costs.box

    @property
    def _is_listed(self) -> bool:
        """Whether the prices are by the object, from a list, which has no average that suits every data set."""
        return bool(self.cfg.BAOD.COST.LIST and costs_of(self.cfg).each_box)

    def _with_margin(self, seconds: float) -> float:
        """Return more than can be spent. Work stops at the budget, so questions that are quick lose no time."""
        return seconds * (1 + _MARGIN) if self._is_listed else seconds

    def _introduce(self, warnings: list[str], summary: str) -> None:
        terminal.warn_all(warnings, f"see {self.folder / 'log.txt'}")
        terminal.say(summary)

    def _title(self, number: int) -> str:
        return f"Round {number} of {len(self.budgets)}"

    def _buy(self, number: int) -> tuple[Snapshot, float] | None:
        """Have the round's order answered, unless that is done. `None` if the whole round is."""
        ledger, folder = self._ledger, round_folder(self.folder, number)
        if (folder / RESULT_FILE).exists() and ledger.last_order() >= min(number + 1, len(self.budgets)):
            return None
        if not ledger.last_order():
            unlabelled = Snapshot(self.classes, self.pool, {})
            # The first order is planned at the list's average, and the pool's images may be cheaper.
            at_average = self.cfg.BAOD.BUDGETS[0] / 100 * (len(self.pool) * costs_of(self.cfg).box)
            seconds = self._with_margin(max(self.budgets[0], at_average))
            reserve(self._store, first_order(self.cfg, unlabelled, seconds, partial(mean_features, self.cfg)), seconds)
        if ledger.open_questions(number):
            self._answer(number)
        known = ledger.knowledge(POOL, up_to_order=number)
        return Snapshot(self.classes, self.pool, known), ledger.spent_seconds(up_to_order=number)

    def _answer(self, number: int) -> None:
        """Have an order answered. If that leaves time, random images are boxed, as on the page once a plan runs out."""
        ledger, costs, budget = self._ledger, costs_of(self.cfg), self.budgets[number - 1]
        with ledger.transaction():
            self._annotator.answer(ledger, number, costs, budget)
            while self._is_listed and (state := self._store.state).budget.spent < budget:
                if not (question := next(random_questions(state, costs), None)):
                    break
                ledger.ask(on_sale(self._store, state, question) or question, number)
                self._annotator.answer(ledger, number, costs, budget)

    def _play_round(self, number: int) -> None:
        bought = on_first_rank(lambda: self._buy(number))
        if bought is None:
            return
        snapshot, spent = bought
        started, folder = time.monotonic(), round_folder(self.folder, number)
        iterations = training_length(self.cfg, self.cfg.BAOD.BUDGETS[number - 1] / 100 * len(self.pool))
        previous = round_folder(self.folder, number - 1) if number > 1 else None
        cfg = round_config(self.cfg, folder, previous, derive_seed(self.cfg.SEED, "round", number), iterations)
        cfg = with_resolution(cfg, snapshot)
        prepare_features(cfg, to_records(snapshot.labelled, {}, ()) + self.test)
        model, scores = self._train_and_score(number, cfg, snapshot)
        if number < len(self.budgets):
            # What an order could not spend is carried over, since each budget is a running total.
            questions = self._choose(cfg, model, snapshot, self._with_margin(max(0.0, self.budgets[number] - spent)))
            on_first_rank(lambda: self._order(number, questions))
        result = {
            "round": number,
            "spent_seconds": spent,
            "spent_percent": round(100 * spent / self.pool_seconds, 3),
            **snapshot.counts(),
            "bought": on_first_rank(lambda: self._ledger.seconds_by_action(up_to_order=number)),
            **scores,
            "iterations": iterations,
            "compute_seconds": round(time.monotonic() - started, 1),
        }
        on_first_rank(lambda: self._record(folder, result))
        terminal.say(
            f"{self._title(number)}: {terminal.duration(spent)} of annotation ({result['spent_percent']:.1f}%), "
            f"{result['boxed_images']} boxed, {result['tagged_images']} tagged: mAP {scores['map']:.1f}, "
            f"COCO AP {scores['coco_ap']:.1f}"
        )

    def _train_and_score(self, number: int, cfg: CfgNode, snapshot: Snapshot) -> tuple[nn.Module, dict[str, Any]]:
        model, mined = train_round(cfg, snapshot, self._title(number))
        labelled = to_records(snapshot.labelled, snapshot.known, self.classes)
        audit = on_first_rank(lambda: self._annotator.audit(self._ledger, dict(mined_boxes(cfg, labelled))))
        scores = evaluate_model(cfg, model, self.test, self.classes, Path(cfg.OUTPUT_DIR, MATCHES_FILE))
        return model, {**scores, **mined, **audit}

    def _choose(self, cfg: CfgNode, model: nn.Module, snapshot: Snapshot, seconds: float) -> list[Question]:
        return choose(cfg, model, snapshot, seconds)

    def _order(self, number: int, questions: list[Question]) -> None:
        """Place the order that follows round `number`."""
        paths = {image.key: image.path for image in self.pool}
        write_order(round_folder(self.folder, number) / ORDER_FILE, questions, paths)
        if self._ledger.last_order() == number:
            chosen = [replace(one, model=number) for one in questions]
            reserve(self._store, chosen, self._with_margin(self.budgets[number]))

    def _record(self, folder: Path, result: dict[str, Any]) -> None:
        if not (folder / RESULT_FILE).exists():
            write_result(folder, result)
        self._tabulate()

    def _tabulate(self) -> None:
        write_rounds_csv(self.folder)

    def _publish(self) -> None:
        last = round_folder(self.folder, len(self.budgets))
        copy_file(last / MODEL_FILE, file_for_a_round(self.folder, self.classes))
        self._tabulate()
        write_report(self.folder)


def simulate(cfg: CfgNode, resume: bool = False) -> None:
    # A spawned worker gets the config, but has not registered what it names.
    add_baod_config(cfg)
    Simulation(cfg, resume).run()
    terminal.say(f"Report: {Path(cfg.OUTPUT_DIR, 'report.html')}")


def evaluates_own_model(cfg: CfgNode) -> bool:
    return cfg.MODEL.WEIGHTS in ("", stored_settings(Path(cfg.OUTPUT_DIR)).get("MODEL.WEIGHTS"))


def evaluate_only(cfg: CfgNode) -> dict[str, Any]:
    """Score OUTPUT_DIR's final model on DATASETS.TEST; or MODEL.WEIGHTS, unless that run started from it."""
    add_baod_config(cfg)
    cfg = cfg.clone()
    weights = str(Path(cfg.OUTPUT_DIR, FINAL_MODEL_FILE)) if evaluates_own_model(cfg) else cfg.MODEL.WEIGHTS
    classes = classes_of(weights)
    if not classes:
        raise InputError(f"{weights}: is not a detector that BAOD trained. Train first, or set MODEL.WEIGHTS to one.")
    cfg = at_trained_resolution(cfg, weights)
    cfg.MODEL.ROI_HEADS.NUM_CLASSES = len(classes)
    with logging_to(None):
        test = on_first_rank(lambda: open_test_set(cfg, classes))
        terminal.warn_all(test.warnings, "`baod check` lists them all")
        terminal.say(f"Evaluating {weights}")
        records = to_records(map(test.images.__getitem__, sorted(test.images)), test.labels, classes)
        scores = evaluate_model(cfg, build_detector(cfg, weights), records, classes)
    return {"weights": weights, **scores}
