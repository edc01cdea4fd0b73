"""Starting a campaign, and changing its budget, prices and config."""

from __future__ import annotations

import os
import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..budget import Costs
from ..budget.durations import Amount, money_of, seconds_of
from ..budget.ledger import POOL, Ledger
from ..errors import InputError
from ..guards import sole_writer
from ..report.results import FINAL_MODEL_FILE, LEDGER_FILE
from ..settings.encoders import MODEL_KEY, describe_encoder
from ..settings.files import Setting, flattened
from ..settings.plain import plain_config, plainly_checked
from ..terminal import duration
from .additions import Sources, read_additions, take_in
from .initial_weights import require_fitting_weights
from .start_from.setting import require_source, try_start
from .status import REPORT_FILE
from .store import FORMAT_VERSION, ORDERS, Store
from .values import Changes

_PATH_KEYS = ("MODEL.WEIGHTS", "BAOD.FEATURES.MODEL", "BAOD.LEARN.FROM", "BAOD.CACHE.DIR")
_GOAL_KEY = "BAOD.CAMPAIGN.GOAL"
_GOALS = {"detector": "the best detector", "labels": "the fewest errors in the labels of the whole pool"}


def naming_goal(goal: str | None) -> list[Setting]:
    return [] if goal is None else [(_GOAL_KEY, goal, "--goal")]


def _checked(settings: Sequence[Setting]) -> dict[str, Any]:
    """Return the values that are set, with paths that hold from any working directory."""
    if (values := plainly_checked(settings)) is None:
        from ..config_file import build_config

        whole = dict(flattened(build_config(settings)))
        values = {key: whole[key] for key, _, _ in settings}
    for key in values.keys() & _PATH_KEYS:
        if values[key] and (os.path.exists(values[key]) or key == "BAOD.CACHE.DIR"):
            values[key] = os.path.abspath(os.path.expanduser(values[key]))
    return values


def _require_unused(folder: Path) -> None:
    if (folder / LEDGER_FILE).exists():
        raise InputError(f"{folder}: is a campaign already. `baod add` and `baod set` change it.")
    for name in (ORDERS, "rounds", "config.yaml", REPORT_FILE, FINAL_MODEL_FILE):
        if (folder / name).exists():
            raise InputError(f"{folder}: holds {name}, which a campaign would overwrite. Choose another folder.")


def start(
    folder: Path,
    sources: Sources,
    classes: list[str],
    seconds: float,
    hourly_rate: float | None,
    settings: Sequence[Setting],
    start_from: str | None = None,
) -> Changes:
    """Make a campaign's ledger from its first images and labels. It appears whole or not at all."""
    _require_unused(folder)
    chosen = _checked(settings)
    require_fitting_weights(chosen, settings, len(classes))
    if start_from is not None:
        require_source(start_from)
    cfg, found = plain_config(chosen), read_additions(folder, sources)
    box_seconds = Costs.from_settings(cfg.BAOD.COST, len(classes)).box
    stored = {
        "campaign": FORMAT_VERSION,
        "id": secrets.token_hex(8),
        "home": str(folder),
        "classes": classes,
        "spellings": {name: name for name in classes},
        "budget": seconds,
        "hourly_rate": hourly_rate,
        "costs_set_at": 0,
        # With BAOD's defaults. The device, unless it is set, follows the machine that opens the campaign.
        "config": dict(flattened(cfg)) | chosen,
        "evaluation_to_box": [],
        "given_evaluation": [],
    }
    evaluation_size = 0 if sources.val else int(cfg.BAOD.CAMPAIGN.EVALUATION_SHARE * seconds / box_seconds)
    with sole_writer(folder, "writing"):
        # Another start may have come and gone while the images were read.
        _require_unused(folder)
        with Ledger.creating(folder / LEDGER_FILE) as ledger:
            for name, value in stored.items():
                ledger.set(name, value)
            store = Store(folder, ledger)
            done = take_in(store, found, evaluation_size, cfg.SEED)
            if start_from is not None:
                tried = try_start(store, start_from, sources.class_map)
                tried.store_in(store)
                done.append(tried.done)
                found.problems.warnings += tried.warnings
            held_out = len(ledger.setting("evaluation_to_box"))
            done += describe_encoder(cfg.BAOD.FEATURES.MODEL, len(ledger.images(POOL)))
    done.append(f"Started {folder} with {duration(seconds)} to spend.")
    if held_out:
        cost = held_out * box_seconds
        done.append(f"{duration(cost)} of it ({cost / seconds:.0%}) will box {held_out} random images for evaluation.")
    return Changes(done, classes, seconds, found.problems.warnings)


def change_budget(store: Store, budget: Amount | None, rate: Amount | None) -> tuple[list[str], list[str]]:
    """Set the total and the hourly rate, where given. Returns what was done, and warnings. The caller is writing."""
    done, warnings = [], []
    if rate is not None:
        store.ledger.set("hourly_rate", money_of(rate))
        done.append(f"An hour now costs {money_of(rate):g}.")
    if budget is not None:
        before = store.state.budget
        store.ledger.set("budget", total := seconds_of(budget, store.state.hourly_rate))
        done.append(f"The budget is now {duration(total)}; it was {duration(before.total)}.")
        if total < before.spent:
            warnings.append(f"{duration(before.spent)} are spent already, so nothing more will be asked")
    return done, warnings


def change_goal(store: Store, goal: str) -> str:
    """Set what the budget is spent on. Returns what was done. The caller is `writing()`."""
    change_config(store, naming_goal(goal))
    return f"The goal is now {_GOALS[goal]}. Questions that are chosen already stay."


def change_config(store: Store, settings: Sequence[Setting]) -> list[str]:
    """Store new settings. Returns what was done, and what a new encoder will take. The caller is `writing()`."""
    ledger = store.ledger
    stored: Mapping[str, Any] = ledger.setting("config")
    values = _checked([*((key, value, store.folder) for key, value in stored.items()), *settings])
    changed = {key: values[key] for key, _, _ in settings}
    require_fitting_weights({**stored, **changed}, settings, len(store.classes))
    ledger.set("config", {**stored, **changed})
    if any(key.startswith("BAOD.COST.") for key in changed):
        ledger.set("costs_set_at", ledger.last_event())
    now = ledger.setting("config")
    done = [
        f"{key} was {now[key]!r} already."
        if stored.get(key) == now[key]
        else f"{key} is now {now[key]!r}" + (f"; it was {stored[key]!r}." if key in stored else ".")
        for key in changed
    ]
    return done + (describe_encoder(changed[MODEL_KEY], len(ledger.images(POOL))) if MODEL_KEY in changed else [])
