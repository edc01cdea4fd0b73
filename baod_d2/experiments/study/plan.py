"""From a study's config file to its cells, in the order in which they run."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from detectron2.config import CfgNode

from ...budget.costs import PRICE_LISTS, RATIOS, price_list
from ...config_file import build_config
from ...errors import InputError
from ...report.results import LEDGER_FILE
from ...report.study_table import EACH_BOX, CellKey
from ...selection.candidates import costs_of
from ...settings.files import (
    LIST_KEY,
    RATIO_KEY,
    SHIPPED,
    Setting,
    apply_settings,
    command_line_settings,
    expanded,
    find_config,
    flattened,
    is_shipped,
    read_settings,
)
from ..run_folder import as_started, stored_settings

MAX_CELLS = 2000
_AXES = ("METHODS", "RATIOS", "SEEDS")
_DEFAULTS = {
    "METHODS": (),  # config files, or baod, or the names of those in configs/baselines and configs/paper
    "RATIOS": (),  # of high, medium, low and the price lists; by default the prices in BAOD.COST
    "SEEDS": (0,),
    "NAME": "",  # for a grid's only method; by default that of its file
    "MORE": (),  # further grids, each with its own METHODS, RATIOS, SEEDS, NAME and config settings
    "JOBS": 0,  # cells that run side by side; by default one for each GPU or core
    "BASELINE": "rs",  # the method that margins are taken over
    "SUBJECT": "",  # a method whose margin over each of the others gets an interval over seeds and test images
    "TARGETS": (),  # the report gives the budget that reaches each of these mAPs; by default the baseline's own
}


@dataclass(frozen=True)
class Cell:
    """One simulation, whose OUTPUT_DIR lies inside the study's `folder`."""

    key: CellKey
    cfg: CfgNode
    folder: Path


@dataclass(frozen=True)
class Study:
    folder: Path
    cells: list[Cell]
    jobs: int
    baseline: str
    targets: tuple[float, ...]
    subject: str


def _options(settings: Sequence[Setting]) -> CfgNode:
    node = CfgNode({"STUDY": dict(_DEFAULTS)})
    apply_settings(node, [setting for setting in settings if setting[0].startswith("STUDY.")])
    for key in ("METHODS", "RATIOS"):
        # On a command line, `rs,us` and `[rs, us]` are no Python literals, and arrive as one text.
        names = (name.strip("[]() '\"") for item in node.STUDY[key] for name in str(item).split(","))
        node.STUDY[key] = tuple(filter(None, names))
    return node.STUDY


def _for_cells(settings: Sequence[Setting]) -> list[Setting]:
    return [setting for setting in settings if not setting[0].startswith("STUDY.")]


def _grid_settings(grid: Any, source: Path) -> list[Setting]:
    if not isinstance(grid, dict):
        raise InputError(f"{source}: each entry of STUDY.MORE must hold KEY: VALUE settings, not {grid!r:.80}.")
    pairs = ((f"STUDY.{key}" if key in (*_AXES, "NAME") else key, value) for key, value in flattened(grid))
    return list(expanded(pairs, source))


def _method_file(name: str, study_file: Path) -> Path:
    if not name.lower().endswith((".yaml", ".yml")):
        stem = re.sub("[- ]", "_", name.lower())
        places = [f"{stem}.yaml"] if stem.startswith("baod") else [f"baselines/{stem}.yaml", f"paper/{stem}.yaml"]
        name = next((place for place in places if (SHIPPED / place).is_file()), places[-1])
    return find_config(name, Path() if Path(name).is_file() else study_file.parent)


def _prices_of(ratio: str | None) -> list[Setting]:
    if ratio and ratio not in (*RATIOS, *PRICE_LISTS):
        raise InputError(f"STUDY.RATIOS cannot hold {ratio!r:.80}. Choose from {', '.join((*RATIOS, *PRICE_LISTS))}.")
    return list(expanded([(RATIO_KEY if ratio in RATIOS else LIST_KEY, ratio)] if ratio else [], "STUDY.RATIOS"))


def _ratio_of(cfg: CfgNode, asked: str | None) -> str:
    """The list `paper` has the prices of `high`, and goes by that name unless the study asks for it."""
    costs, name = costs_of(cfg), cfg.BAOD.COST.LIST
    if name and (name != "paper" or name == asked):
        listed = asdict(price_list(name, cfg.MODEL.ROI_HEADS.NUM_CLASSES))
        own = (f"{key.replace('_', ' ')} {value:g}" for key, value in asdict(costs).items() if value != listed[key])
        return " ".join((name, *own))
    if costs.each_box:
        return f"base {costs.base:g} {EACH_BOX} {costs.each_box:g} tag {costs.tag:g}"
    names = (name for name, known in RATIOS.items() if known.prices == costs.prices)
    return next(names, f"box {costs.box:g} tag {costs.tag:g}")


def _first_run(series: CellKey, folder: Path) -> Path | None:
    return min((ledger.parent for ledger in series.folder_in(folder).parent.glob(f"*/{LEDGER_FILE}")), default=None)


def _series_of(method: str, ratio: str | None, own: list[Setting], folder: Path) -> CellKey:
    """A study from before there were price lists goes on at its prices, whichever list a shipped config names now."""
    unlisted = [setting for setting in own if not (setting[0] == LIST_KEY and is_shipped(setting[2]))]
    if len(unlisted) < len(own):
        earlier = CellKey(method, _ratio_of(build_config(unlisted), ratio), 0)
        if (run := _first_run(earlier, folder)) and LIST_KEY not in stored_settings(run):
            return earlier
    return CellKey(method, _ratio_of(build_config(own), ratio), 0)


def _cells_of(settings: list[Setting], study_file: Path, folder: Path) -> Iterator[Cell]:
    grid = _options(settings)
    if not grid.METHODS:
        raise InputError(f"{study_file}: names no methods. Set STUDY.METHODS, such as [rs, opt_us].")
    if not grid.SEEDS or not all(isinstance(seed, int) and seed >= 0 for seed in grid.SEEDS):
        raise InputError(f"{study_file}: STUDY.SEEDS must be whole numbers from 0, such as [0, 1, 2].")
    if len(grid.METHODS) * len(grid.SEEDS) * max(len(grid.RATIOS), 1) > MAX_CELLS:
        raise InputError(f"{study_file}: a grid may have up to {MAX_CELLS} cells. Divide the study.")
    if grid.NAME and not (len(grid.METHODS) == 1 and re.fullmatch(r"\w[\w .+-]{0,79}", grid.NAME)):
        raise InputError(f"{study_file}: NAME {grid.NAME!r:.80} must name one method, in letters, digits and _.+-")
    for ratio, name in itertools.product([ratio.lower() for ratio in grid.RATIOS] or [None], grid.METHODS):
        method = _method_file(name, study_file)
        own = [*read_settings(method, ()), *_for_cells(settings), *_prices_of(ratio)]
        series = _series_of(grid.NAME or method.stem, ratio, own, folder)
        # All seeds of a method, also those added later, have the settings of the first that was started.
        started = _first_run(series, folder)
        cfg = build_config(as_started(own, started) if started else own)
        for seed in grid.SEEDS:
            key, cfg = series._replace(seed=seed), cfg.clone()
            cfg.SEED, cfg.OUTPUT_DIR = seed, str(key.folder_in(folder))
            yield Cell(key, cfg, folder)


def read_study_config(config_file: str, opts: Sequence[str]) -> Study:
    """A method's file comes first; then the study's settings, its grid's, and the command line's."""
    study_file = find_config(config_file)
    written, typed = read_settings(study_file, ()), command_line_settings(opts)
    options, typed_keys = _options(written + typed), {key for key, _, _ in typed}
    if "SEED" in typed_keys:
        raise InputError("command line: a study takes its seeds from STUDY.SEEDS, not from SEED.")
    if typed_keys & {"BAOD.COST.BOX", "BAOD.COST.TAG"} or any(key == LIST_KEY and name for key, name, _ in typed):
        typed.insert(0, ("STUDY.RATIOS", (), "command line"))
    if options.JOBS < 0 or not all(isinstance(target, (int, float)) for target in options.TARGETS):
        raise InputError(f"{study_file}: STUDY.JOBS must be 0 or more, and STUDY.TARGETS a list of numbers.")
    outputs = [value for key, value, _ in written + typed if key == "OUTPUT_DIR"]
    folder = Path(str(outputs[-1]) if outputs else f"output/{study_file.stem}")
    cells: list[Cell] = []
    grids: list[Any] = [{}, *(() if "STUDY.METHODS" in typed_keys else options.MORE)]
    for grid in grids:
        cells += _cells_of(written + _grid_settings(grid, study_file) + typed, study_file, folder)
    return Study(folder, cells, options.JOBS, options.BASELINE, options.TARGETS, options.SUBJECT)
