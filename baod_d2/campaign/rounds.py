"""Rounds, one for each set of labels and settings that was trained on: which is newest, and where it is published."""

from __future__ import annotations

import functools
import hashlib
import json
import shutil
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

from .. import terminal
from ..budget import Knowledge
from ..files import read_json, require_version, write_json
from ..modeling.weights_header import read_header
from ..report.results import FINAL_MODEL_FILE, RESULT_FILE, round_folder
from ..settings.scope import affecting_training
from .inputs import Inputs

FORMAT_VERSION = 2
LATEST_MODEL_FILE = "model_latest.pth"
_INPUTS_FILE, _MODEL_FILE = "inputs.json", "model.pth"
# Part of the format of version 1, whose fingerprints left out these settings alone.
_NOT_IN_VERSION_1 = (
    *("BAOD.COST.", "BAOD.STRATEGY.", "BAOD.LEARN.", "BAOD.ALLOCATOR", "BAOD.CAMPAIGN."),
    *("BAOD.CACHE.DIR", "BAOD.CACHE.MAX_GB"),
)
# The first fingerprints of version 2 were made when a box had no score.
_CELLS_BEFORE_THE_SCORE = 8


@dataclass(frozen=True)
class Round:
    """One training. `teacher` is the folder of the round before, if its model has the same classes and network."""

    number: int
    folder: Path
    iterations: int
    teacher: Path | None


def _digest(parts: Iterable[str]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part.encode())
    return digest.hexdigest()


def fingerprints(known: Mapping[str, Knowledge], *more: object) -> Iterator[str]:
    """Yield today's digest of these labels and of any further JSON values, and then the one that was stored before."""
    short = functools.cache(lambda classes: _digest([json.dumps(sorted(classes))]))
    for cells in (astuple, lambda mark: astuple(mark)[:_CELLS_BEFORE_THE_SCORE]):
        rows = (
            [key, facts.boxes, facts.points, facts.rejected, facts.loose]
            + [short(classes) for classes in (facts.present, facts.searched, facts.boxed, facts.clicked)]
            for key, facts in known.items()
        )
        yield _digest(json.dumps(row, sort_keys=True, default=cells) for part in (rows, more) for row in part)


def _fingerprint_of_version_1(inputs: Inputs) -> str:
    """Return the hash of one JSON text of all labels, the classes and the settings, fed in piece by piece."""

    def pieces() -> Iterator[str]:
        yield "[["
        for position, (key, known) in enumerate(inputs.snapshot.known.items()):
            label = known.as_label()
            boxes = None if label.boxes is None else [astuple(box)[:7] for box in label.boxes]
            stored = {"tags": sorted(label.tags), "boxes": boxes, "covers": sorted(known.searched)}
            yield ", " * bool(position) + json.dumps([key, json.dumps(stored, ensure_ascii=False)])
        settings = {key: value for key, value in inputs.settings.items() if not key.startswith(_NOT_IN_VERSION_1)}
        yield f"], {json.dumps(inputs.snapshot.classes)}, {json.dumps(settings, sort_keys=True)}]"

    return _digest(pieces())


def _fingerprints_of(inputs: Inputs, version: int = FORMAT_VERSION) -> Iterator[str]:
    if version == 1:
        return iter([_fingerprint_of_version_1(inputs)])
    return fingerprints(inputs.snapshot.known, inputs.snapshot.classes, affecting_training(inputs.settings))


def _network(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: value
        for key, value in affecting_training(settings).items()
        if key.startswith(("MODEL.", "BAOD.FEATURES."))
    }


def _has_todays_detector(stored: Mapping[str, Any], inputs: Inputs) -> bool:
    classes, settings = stored["detector"]
    return bool(classes == inputs.snapshot.classes and _network(settings) == _network(inputs.settings))


def _stored_rounds(folder: Path) -> dict[int, dict[str, Any]]:
    rounds = {}
    for path in folder.glob(f"rounds/*/{_INPUTS_FILE}"):
        stored = rounds[int(path.parent.name)] = {"version": 1, **read_json(path)}
        require_version(path, stored["version"], FORMAT_VERSION)
    return rounds


def _round(inputs: Inputs, rounds: Mapping[int, Mapping[str, Any]], number: int) -> Round:
    has_teacher = number - 1 in rounds and _has_todays_detector(rounds[number - 1], inputs)
    teacher = round_folder(inputs.folder, number - 1) if has_teacher else None
    return Round(number, round_folder(inputs.folder, number), rounds[number]["iterations"], teacher)


def round_to_train(inputs: Inputs, iterations: int) -> Round:
    """Return the last round if it has the same labels, finished or not; otherwise a new one of so many iterations."""
    rounds = _stored_rounds(inputs.folder)
    number = max(rounds, default=0)
    if not number or rounds[number]["fingerprint"] not in _fingerprints_of(inputs, rounds[number]["version"]):
        number += not number or (round_folder(inputs.folder, number) / _MODEL_FILE).exists()
        shutil.rmtree(round_folder(inputs.folder, number), ignore_errors=True)
        rounds[number] = {
            "version": FORMAT_VERSION,
            "fingerprint": next(_fingerprints_of(inputs)),
            "detector": [inputs.snapshot.classes, _network(inputs.settings)],
            "iterations": iterations,
        }
        write_json(round_folder(inputs.folder, number) / _INPUTS_FILE, rounds[number])
    return _round(inputs, rounds, number)


def last_finished_round(folder: Path) -> int:
    """Return the number of the newest round that has a result, or 0."""
    return max((int(path.parent.name) for path in folder.glob(f"rounds/*/{RESULT_FILE}")), default=0)


def published_round(inputs: Inputs) -> Round | None:
    """Return the newest finished round, if its model has today's classes and network."""
    number = last_finished_round(inputs.folder)
    rounds = _stored_rounds(inputs.folder)
    return _round(inputs, rounds, number) if number in rounds and _has_todays_detector(rounds[number], inputs) else None


def file_for_a_round(folder: Path, classes: list[str]) -> Path:
    """Return where a round publishes its model. A final fit keeps its place while it has the right classes."""
    published, latest = folder / FINAL_MODEL_FILE, folder / LATEST_MODEL_FILE
    header = read_header(published, published)
    if "final" in header and header["classes"] == classes:
        terminal.warn(
            f"{published} is still the final fit, which `predict` and `export` use. The last round's model is "
            f"{latest.name}. After new labels, make another with --final"
        )
        return latest
    if "final" in header:
        terminal.warn(
            f"the classes have changed, so a round's model replaces the final fit. That is kept in "
            f"{folder / header['final']}"
        )
    latest.unlink(missing_ok=True)
    return published


def newest_model(folder: Path) -> Path:
    """Return what `Detector.load` takes for the model that was trained last, be it a round's or a final fit."""
    return folder / LATEST_MODEL_FILE if (folder / LATEST_MODEL_FILE).exists() else folder
