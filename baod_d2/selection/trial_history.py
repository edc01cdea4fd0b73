"""Simulated rounds inside the labels that are paid for, and the file that keeps their outcomes."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from detectron2.config import CfgNode

from .. import terminal
from ..data.catalog import Record
from ..errors import InputError
from ..files import require_version, write_json
from ..formats.documents import interpreting, parse_json
from .candidates import Candidates, Fit, FitAndScore

FORMAT_VERSION = 1
HISTORY_FILE = "lessons.json"
_FEWEST_IMAGES = 10
_HELD_OUT_SHARE = _KNOWN_SHARE = 0.3

TrialHistory = list[list[float]]


@dataclass(frozen=True)
class TrialSplit:
    """The boxed images in three parts: `known` has trained `start`, `pool` plays unlabelled, `held_out` scores."""

    known: list[Record]
    pool: list[Record]
    held_out: list[Record]
    start: Fit
    fit_and_score: FitAndScore


def split_for_trials(candidates: Candidates, rng: np.random.Generator) -> TrialSplit | None:
    boxed = [candidates.boxed[index] for index in rng.permutation(len(candidates.boxed))]
    held_out_end = round(_HELD_OUT_SHARE * len(boxed))
    known_end = held_out_end + round(_KNOWN_SHARE * len(boxed))
    held_out, known, pool = boxed[:held_out_end], boxed[held_out_end:known_end], boxed[known_end:]
    if candidates.fit_and_score is None or len(boxed) < _FEWEST_IMAGES:
        terminal.warn(f"the strategy needs {_FEWEST_IMAGES} boxed images to learn from, and has {len(boxed)}")
        return None
    return TrialSplit(known, pool, held_out, candidates.fit_and_score(known, held_out), candidates.fit_and_score)


def read_history(cfg: CfgNode, kind: str, width: int) -> TrialHistory:
    """The rows of `BAOD.LEARN.FROM`. They are numbers, not a pickled model, so any later release can read them."""
    path = cfg.BAOD.LEARN.FROM
    if not path:
        return []
    document = parse_json(path)
    with interpreting(f"{path} (BAOD.LEARN.FROM)"):
        require_version(Path(path), document["version"], FORMAT_VERSION)
        if document["kind"] != kind:
            raise InputError(f"{path}: holds what {document['kind']} learned, not {kind}. Check BAOD.LEARN.FROM.")
        rows = np.array(document["rows"], dtype=float).reshape(len(document["rows"]), width)
        if not np.isfinite(rows).all():
            raise ValueError("has a value that is not a number")
    return list(rows.tolist())


def write_history(cfg: CfgNode, kind: str, rows: TrialHistory) -> None:
    write_json(Path(cfg.OUTPUT_DIR, HISTORY_FILE), {"version": FORMAT_VERSION, "kind": kind, "rows": rows})
