"""One cell: a simulation that shares its first round, and enters each result into `study.csv`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from detectron2.config import CfgNode
from filelock import FileLock
from torch import nn

from ...budget import Question
from ...budget.snapshot import Snapshot
from ...config import add_baod_config
from ...engine.choosing import PREDICTIONS_FILE, choose
from ...engine.evaluation import MATCHES_FILE
from ...engine.inference import build_detector
from ...engine.trainer import MODEL_FILE
from ...files import copy_file, read_json
from ...report.results import RESULT_FILE, read_results, table_row, write_result
from ...report.study_table import Row, add_rows, cell_of, read_study
from ..run_folder import stored_settings
from ..simulation import Simulation
from .identity import fingerprint, first_round_name
from .plan import Cell


def is_done(cell: Cell, rows: list[Row]) -> bool:
    rounds = {row["round"] for row in rows if cell_of(row) == cell.key}
    return rounds >= set(range(1, len(cell.cfg.BAOD.BUDGETS) + 1))


class _CellSimulation(Simulation):
    def __init__(self, cell: Cell) -> None:
        super().__init__(cell.cfg, resume=True)
        self.cell = cell
        self._shared: Path | None = None
        # A later grid may have added rounds to this folder.
        budgets, stored = self.cfg.BAOD.BUDGETS, tuple(stored_settings(self.folder).get("BAOD.BUDGETS", ()))
        if stored[: len(budgets)] == budgets:
            self.cfg.BAOD.BUDGETS = stored

    def _title(self, number: int) -> str:
        return f"{self.cell.key}, round {number}"

    def _introduce(self, warnings: list[str], summary: str) -> None:
        """The study has said it once for all cells."""

    def _train_and_score(self, number: int, cfg: CfgNode, snapshot: Snapshot) -> tuple[nn.Module, dict[str, Any]]:
        self._shared = None
        # Where the first order holds tags, the methods differ from the start in how they learn from them.
        if number > 1 or snapshot.counts()["tagged_images"]:
            return super()._train_and_score(number, cfg, snapshot)
        name = first_round_name(cfg, self._ledger.setting("data"), snapshot.known)
        shared = self._shared = self.cell.folder / "first_rounds" / name
        shared.mkdir(parents=True, exist_ok=True)
        with FileLock(shared / ".lock"):
            if not (shared / RESULT_FILE).exists():
                common = cfg.clone()
                common.OUTPUT_DIR = str(shared)
                write_result(shared, super()._train_and_score(number, common, snapshot)[1])
        for name in ("metrics.json", MATCHES_FILE, MODEL_FILE):
            if (shared / name).exists():
                copy_file(shared / name, Path(cfg.OUTPUT_DIR, name))
        return build_detector(cfg, str(shared / MODEL_FILE)), read_json(shared / RESULT_FILE)

    def _choose(self, cfg: CfgNode, model: nn.Module, snapshot: Snapshot, seconds: float) -> list[Question]:
        """The first method to score the pool with a shared model does so for all."""
        own, shared = Path(cfg.OUTPUT_DIR, PREDICTIONS_FILE), self._shared and self._shared / PREDICTIONS_FILE
        if shared and shared.exists():
            return choose(cfg, model, snapshot, seconds, str(shared))
        questions = choose(cfg, model, snapshot, seconds)
        if shared and own.exists():
            copy_file(own, shared)
        return questions

    def _tabulate(self) -> None:
        super()._tabulate()
        common = self.cell.key._asdict() | {"fingerprint": fingerprint(self.cell.cfg, self._ledger.setting("data"))}
        rows = [
            common
            | table_row(result)
            | {"budget_percent": budget, **{name: result[name] for name in ("mined_precision", "mined_recall")}}
            for budget, result in zip(self.cfg.BAOD.BUDGETS, read_results(self.folder), strict=False)
        ]
        with FileLock(self.cell.folder / ".table.lock"):
            add_rows(self.cell.folder, rows)


def run_cell(cell: Cell) -> None:
    add_baod_config(cell.cfg)
    folder = Path(cell.cfg.OUTPUT_DIR)
    folder.mkdir(parents=True, exist_ok=True)
    # A later grid may add rounds to a cell that is still running.
    with FileLock(folder / ".turn.lock"):
        if not is_done(cell, read_study(cell.folder)):
            _CellSimulation(cell).run()
