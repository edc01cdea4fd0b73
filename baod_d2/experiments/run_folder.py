"""A simulation's OUTPUT_DIR: starting one, and checking that a resumed one is the same run."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from detectron2.config import CfgNode

from .. import terminal
from ..budget.ledger import EVALUATION, POOL, Ledger
from ..config_file import build_config
from ..errors import InputError
from ..files import write_text
from ..formats.dataset import Dataset
from ..report.results import LEDGER_FILE
from ..settings.files import Setting, flattened, is_shipped
from ..settings.scope import WITHOUT_EFFECT, affecting_results

_OUTPUTS = (LEDGER_FILE, "rounds", "rounds.csv", "report.html", "model_final.pth", "config.yaml")


def require_unused(folder: Path) -> None:
    if used := [name for name in _OUTPUTS if (folder / name).exists()]:
        advice = "Add --resume to go on with it, or choose" if LEDGER_FILE in used else "Choose"
        raise InputError(f"{folder}: holds an earlier run ({used[0]}). {advice} another OUTPUT_DIR.")


def settings_of(cfg: CfgNode) -> dict[str, Any]:
    """As they come back from a ledger."""
    return dict(json.loads(json.dumps(dict(flattened(cfg)))))


def data_fingerprint(pool: Dataset, test: Dataset) -> str:
    return hashlib.sha256(json.dumps([sorted(pool.images), sorted(test.images), pool.classes]).encode()).hexdigest()


def _require_same_run(ledger: Ledger, settings: dict[str, Any], fingerprint: str) -> None:
    folder, advice = ledger.path.parent, "Resume with the original settings, or choose another OUTPUT_DIR."
    if ledger.setting("data") != fingerprint:
        raise InputError(f"{folder}: was started on other images or classes. {advice}")
    stored = ledger.setting("config")
    for key in sorted(affecting_results(stored).keys() & settings.keys()):
        if stored[key] != settings[key]:
            raise InputError(f"{folder}: was started with {key} {stored[key]}, not {settings[key]}. {advice}")
    # Rounds may be added at the end.
    if settings["BAOD.BUDGETS"][: len(stored["BAOD.BUDGETS"])] != stored["BAOD.BUDGETS"]:
        raise InputError(f"{folder}: was started with BAOD.BUDGETS {stored['BAOD.BUDGETS']}. {advice}")


def start_or_resume(cfg: CfgNode, pool: Dataset, test: Dataset, seed: int) -> int:
    """Make the ledger, or check the one that is there. Returns the run's seed, which is `seed` for a new run."""
    folder = Path(cfg.OUTPUT_DIR)
    settings, fingerprint = settings_of(cfg), data_fingerprint(pool, test)
    resuming = (folder / LEDGER_FILE).exists()
    if not resuming:
        require_unused(folder)
    with (Ledger if resuming else Ledger.creating)(folder / LEDGER_FILE) as ledger, ledger.transaction():
        if resuming:
            seed = ledger.setting("config")["SEED"] if cfg.SEED < 0 else cfg.SEED
            _require_same_run(ledger, settings | {"SEED": seed}, fingerprint)
        ledger.set("config", settings | {"SEED": seed})
        ledger.set("data", fingerprint)
        ledger.set("classes", pool.classes)
        ledger.add_images(pool.images.values(), POOL)
        ledger.add_images(test.images.values(), EVALUATION)
    saved = cfg.clone()
    saved.SEED = seed
    write_text(folder / "config.yaml", saved.dump())
    return seed


def stored_settings(folder: Path) -> dict[str, Any]:
    """The whole config of the run in `folder`; empty if there is no run."""
    if not (folder / LEDGER_FILE).exists():
        return {}
    with Ledger(folder / LEDGER_FILE) as ledger:
        return dict(ledger.setting("config"))


def as_started(settings: Sequence[Setting], folder: Path) -> list[Setting]:
    """The settings for going on with the run in `folder`, whatever has become of the defaults and the shipped configs.

    The user's own settings stay, so that a change in them is noticed and refused.
    """
    if not (stored := stored_settings(folder)):
        return list(settings)
    known = settings_of(build_config([]))
    kept = {key: value for key, value in affecting_results(stored).items() if key in known}
    free = [setting for setting in settings if not is_shipped(setting[2]) or setting[0].startswith(WITHOUT_EFFECT)]
    started = [*((key, value, folder) for key, value in kept.items()), *free]
    now, then = (affecting_results(settings_of(build_config(some))) for some in (settings, started))
    if changed := [
        key for key in now if now[key] != then[key] and key != "MODEL.ROI_HEADS.NUM_CLASSES" and key != "SEED"
    ]:
        examples = "; ".join(f"{key} {then[key]}, not {now[key]}" for key in changed[:3])
        terminal.warn(f"{folder} keeps the settings that it was started with, such as {examples}")
    return started
