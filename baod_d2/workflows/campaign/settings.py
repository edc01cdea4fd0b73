"""`baod init` and `baod set`: a campaign's classes, budget, prices and config."""

from __future__ import annotations

import os
import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from detectron2.config import CfgNode

from ... import terminal
from ...budget.durations import parse_money, parse_seconds
from ...budget.ledger import Ledger
from ...config_file import build_config, command_line_settings, flattened, read_settings
from ...errors import InputError
from ...formats.limits import MAX_CLASSES, require_at_most
from ...formats.records import clean_name, folded, mark_of
from ...report.results import LEDGER_FILE
from ..guards import sole_writer
from .additions import read_additions, take_in
from .matching import parse_class_map
from .state import FORMAT_VERSION, Campaign

_COST_KEYS = ("BAOD.COST.BOX", "BAOD.COST.TAG")
_PATH_KEYS = ("MODEL.WEIGHTS", "BAOD.FEATURES.MODEL", "BAOD.LEARN.FROM", "BAOD.CACHE.DIR")


def _parse_classes(listed: str) -> list[str]:
    names = [clean_name(name) for name in listed.replace(";", ",").split(",") if name.strip()]
    require_at_most("--classes", len(names), MAX_CLASSES, "classes")
    if not names or len(set(map(folded, names))) < len(names):
        raise InputError(f"--classes {listed!r}: name each class once, with commas between them, such as cat,dog.")
    for name in names:
        if (
            mark_of(name)
            or not name.isprintable()
            or name.startswith("$")
            or {"|", "="} & set(name[1:])
            or name[0] == "|"
        ):
            raise InputError(f"{name!r} cannot be a class: done, no_objects, a leading $, | and = mean other things.")
    return sorted(names, key=folded)


def _stored(settings: Sequence[tuple[str, Any, object]]) -> tuple[CfgNode, dict[str, Any]]:
    """The config, and the keys that were set. The rest, such as the device, follow the machine that opens it."""
    cfg = build_config(settings)
    values = dict(flattened(cfg))
    stored = {key: values[key] for key, _, _ in settings}
    for key in stored.keys() & _PATH_KEYS:
        if stored[key] and (os.path.exists(stored[key]) or key == "BAOD.CACHE.DIR"):
            stored[key] = os.path.abspath(os.path.expanduser(stored[key]))
    return cfg, stored


def _settings_of(campaign: Campaign) -> list[tuple[str, Any, object]]:
    return [(key, value, campaign.folder) for key, value in campaign.ledger.setting("config").items()]


def config_of(campaign: Campaign) -> CfgNode:
    """With today's classes and prices."""
    cfg, costs = build_config(_settings_of(campaign)), campaign.costs
    cfg.BAOD.COST.BOX, cfg.BAOD.COST.TAG = costs.box, costs.tag
    cfg.MODEL.ROI_HEADS.NUM_CLASSES = len(campaign.classes)
    cfg.OUTPUT_DIR = str(campaign.folder)
    return cfg


def init(
    folder: str,
    *,
    images: Sequence[str],
    classes: str,
    budget: str,
    rate: str | None,
    labels: Sequence[str],
    val: Sequence[str],
    class_map: Sequence[str],
    covers: str | None,
    config_file: str,
    opts: Sequence[str],
) -> None:
    root = Path(os.path.abspath(folder))
    if (root / LEDGER_FILE).exists():
        raise InputError(f"{root}: is a campaign already. `baod add` and `baod set` change it.")
    if used := [
        name for name in ("orders", "rounds", "config.yaml", "report.html", "model_final.pth") if (root / name).exists()
    ]:
        raise InputError(f"{root}: holds {used[0]}, which a campaign would overwrite. Choose another folder.")
    hourly_rate = parse_money(rate) if rate else None
    names, seconds, mapping = _parse_classes(classes), parse_seconds(budget, hourly_rate), parse_class_map(class_map)
    cfg, stored = _stored(read_settings(config_file, opts))
    found = read_additions(root, images, labels, val)
    evaluation_size = 0 if val else int(cfg.BAOD.CAMPAIGN.EVALUATION_SHARE * seconds / cfg.BAOD.COST.BOX)
    settings = {
        "campaign": FORMAT_VERSION,
        "id": secrets.token_hex(8),
        "home": str(root),
        "classes": names,
        "spellings": {name: name for name in names},
        "budget": seconds,
        "hourly_rate": hourly_rate,
        "costs": (cfg.BAOD.COST.BOX, cfg.BAOD.COST.TAG),
        "costs_set_at": 0,
        "config": stored,
        "evaluation_to_box": [],
        "given_evaluation": [],
    }
    with sole_writer(root, "writing"), Ledger.creating(root / LEDGER_FILE) as ledger:
        for name, value in settings.items():
            ledger.set(name, value)
        take_in(Campaign(root, ledger), found, mapping, covers, evaluation_size, cfg.SEED)
        held_out = len(ledger.setting("evaluation_to_box"))
    print(f"Started {root} with {terminal.duration(seconds)} to spend.")
    if held_out:
        cost = held_out * cfg.BAOD.COST.BOX
        print(
            f"{terminal.duration(cost)} of it ({cost / seconds:.0%}) will box {held_out} random images for evaluation."
        )
    print("`baod next` writes the first order.")


def _change_classes(campaign: Campaign, renames: dict[str, str], listed: str | None) -> None:
    classes, spellings = campaign.classes, campaign.spellings
    for old, new in renames.items():
        named = {folded(name): current for name, current in spellings.items()}
        if named.get(old) not in classes:
            raise InputError(f"--rename: {old!r} is not a class of this campaign ({', '.join(classes)}).")
        [new] = _parse_classes(new)
        if named.get(folded(new), named[old]) != named[old]:
            raise InputError(f"--rename: {new!r} is, or was, the name of another class. Choose a new name.")
        spellings = {name: new if current == named[old] else current for name, current in spellings.items()} | {
            new: new
        }
        classes = [new if name == named[old] else name for name in classes]
    if listed is not None:
        named = {folded(name): current for name, current in spellings.items()}
        classes = []
        for name in _parse_classes(listed):
            classes.append(named.get(folded(name), name))
            if folded(classes[-1]) != folded(name):
                raise InputError(f"--classes: {name!r} has been renamed to {classes[-1]!r}. Use that name.")
            spellings.setdefault(classes[-1], classes[-1])
    added = set(classes) - set(campaign.spellings.values()) - set(renames.values())
    if added and campaign.ledger.last_event():
        terminal.warn(
            f"images that are boxed already are not ordered again for {', '.join(sorted(added))}. To score it, bring "
            "evaluation images that cover it with `baod add --val`"
        )
    campaign.ledger.set("classes", sorted(classes, key=folded))
    campaign.ledger.set("spellings", spellings)


def change(
    folder: str, budget: str | None, rate: str | None, classes: str | None, renames: Sequence[str], opts: Sequence[str]
) -> None:
    if not (budget or rate or classes or renames or opts):
        raise InputError("There is nothing to set. Give --budget, --rate, --classes, --rename or KEY VALUE.")
    with Campaign.open(folder) as campaign, campaign.writing():
        ledger = campaign.ledger
        if rate:
            ledger.set("hourly_rate", parse_money(rate))
        if budget:
            ledger.set("budget", parse_seconds(budget, ledger.setting("hourly_rate")))
        _change_classes(campaign, parse_class_map(renames), classes)
        if opts:
            typed = command_line_settings(opts)
            cfg, stored = _stored([*_settings_of(campaign), *typed])
            ledger.set("config", stored)
            if any(key in _COST_KEYS for key, _, _ in typed):
                ledger.set("costs", (cfg.BAOD.COST.BOX, cfg.BAOD.COST.TAG))
                ledger.set("costs_set_at", ledger.last_event())
        left = campaign.left_seconds
        print(f"Classes: {', '.join(campaign.classes)}. Left to order: {terminal.duration(max(left, 0))}.")
