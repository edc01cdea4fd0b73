"""Which runs are the same: what may be resumed, and what may be shared."""

from __future__ import annotations

import functools
import hashlib
import json
from collections.abc import Iterable, Sequence
from typing import Any

from detectron2.config import CfgNode

from ... import terminal
from ...config_file import build_config
from ...errors import InputError
from ...report.study_table import STUDY_FILE, CellKey, Row, cell_of
from ...settings.scope import affecting_results, affecting_training
from ..run_folder import settings_of
from .plan import Cell


@functools.cache
def _defaults() -> dict[str, Any]:
    return settings_of(build_config([]))


def _digest(settings: dict[str, Any], ignored: tuple[str, ...], *more: object) -> str:
    """Settings at their defaults are left out, so that a release with more keys gives the same digest."""
    ignored = (*ignored, "MODEL.ROI_HEADS.NUM_CLASSES")
    chosen = {
        key: value for key, value in settings.items() if value != _defaults().get(key) and not key.startswith(ignored)
    }
    # The letter keeps a spreadsheet from taking it for a number.
    return "h" + hashlib.sha256(json.dumps([chosen, *more], sort_keys=True).encode()).hexdigest()[:15]


def fingerprint(cfg: CfgNode, data: str) -> str:
    """Of all that decides a cell's results but its seed and its budgets."""
    return _digest(affecting_results(settings_of(cfg)), ("SEED",), data)


def first_round_name(cfg: CfgNode, data: str, boxed: Iterable[str]) -> str:
    """A first round that is shared has no tags to mine from."""
    return _digest(affecting_training(settings_of(cfg)), ("BAOD.MINING.",), data, sorted(boxed))


def require_consistent(cells: Sequence[Cell], fingerprints: Sequence[str], rows: Sequence[Row]) -> None:
    """All seeds of a method, done or planned, must share their settings, and each cell its budgets."""
    done = {(row["method"], row["cost_ratio"]): row["fingerprint"] for row in rows}
    planned: dict[tuple[str, str], str] = {}
    budgets: dict[tuple[CellKey, int], float] = {(cell_of(row), row["round"]): row["budget_percent"] for row in rows}
    for cell, own in zip(cells, fingerprints, strict=True):
        series = cell.key.method, cell.key.cost_ratio
        if done.get(series, own) != own:
            raise InputError(
                f"{cell.folder / STUDY_FILE}: {cell.key.method} was run with other settings or data. Go on with the "
                "original ones, give the method another name, or choose another OUTPUT_DIR."
            )
        if planned.setdefault(series, own) != own:
            raise InputError(f"Two different methods are called {cell.key.method}. Rename a file, or give a NAME.")
        for number, budget in enumerate(cell.cfg.BAOD.BUDGETS, 1):
            if (other := budgets.setdefault((cell.key, number), budget)) != budget:
                raise InputError(
                    f"{cell.key}: round {number} has the budget {other:g} in this study, and cannot also have "
                    f"{budget:g}. Add to BAOD.BUDGETS only at its end, or choose another OUTPUT_DIR."
                )
    first: dict[str, str] = {}
    for (method, _), own in planned.items():
        if first.setdefault(own, method) != method:
            terminal.warn(f"{first[own]} and {method} have the same settings; the study's own override a method's")
