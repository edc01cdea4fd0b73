"""`baod study`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ... import terminal
from ...data.catalog import to_records
from ...engine.inference import prepare_features
from ...errors import InputError
from ...formats.dataset import Dataset
from ...formats.images.similarity import near_copies
from ...guards import logging_to, sole_writer
from ...report.study_report import write_study_report
from ...report.study_statistics import Series, baseline_at, series_of
from ...report.study_summaries import scores
from ...report.study_table import read_study
from ..run_folder import data_fingerprint, start_or_resume
from ..simulation_data import data_of_run, open_pool_and_test_set, require_a_first_image
from .bootstrap import margins_of
from .cell import is_done
from .estimate import estimated_seconds
from .identity import fingerprint, require_consistent
from .plan import Cell, Study, read_study_config
from .workers import default_jobs, run_cells, threads_of_a_job


def _was_started_on(plan: Study, data: str) -> bool:
    done = {row["fingerprint"] for row in read_study(plan.folder)}
    return any(fingerprint(cell.cfg, data) in done for cell in plan.cells) or any(
        data_of_run(folder) == data for folder in plan.folder.glob("cells/*/*/seed_*")
    )


def _start_cells(cells: list[Cell], pool: Dataset, test: Dataset) -> None:
    """A run that was started on a pool keeps its near-copies, so this holds new cells to the pool of the old ones."""
    for cell in cells:
        if not data_of_run(Path(cell.cfg.OUTPUT_DIR)):
            cfg = cell.cfg.clone()
            cfg.MODEL.ROI_HEADS.NUM_CLASSES = len(pool.classes)
            Path(cfg.OUTPUT_DIR).mkdir(parents=True, exist_ok=True)
            start_or_resume(cfg, pool, test, cfg.SEED)


def _open_data(plan: Study) -> tuple[Dataset, Dataset]:
    first = plan.cells[0]
    for cell in plan.cells:
        if cell.cfg.DATASETS != first.cfg.DATASETS:
            raise InputError(f"{first.key.method} and {cell.key.method} differ in DATASETS. Set them in the study.")
    pool, test = open_pool_and_test_set(first.cfg, partial(_was_started_on, plan))
    for cell in plan.cells:
        require_a_first_image(cell.cfg, pool)
    terminal.warn_all(pool.warnings + test.warnings, "`baod check` lists them all")
    return pool, test


def _run(plan: Study, cells: list[Cell], pool: Dataset, test: Dataset) -> list[str]:
    jobs = plan.jobs or default_jobs(cells[0].cfg.MODEL.DEVICE)
    with logging_to(None):
        seconds = estimated_seconds(cells, pool, test, jobs, threads_of_a_job(jobs))
        terminal.say(
            f"{len(cells)} of {len(plan.cells)} cells to run, {jobs} at a time. Estimated time: "
            f"{terminal.duration(seconds)}, and that of caching any features."
        )
        # Before the jobs start, or each would compute the same ones.
        prepare_features(cells[0].cfg, to_records([*test.images.values(), *pool.images.values()], {}, ()))
    failures = []
    for failure in filter(None, run_cells(cells, jobs)):
        terminal.warn(failure)
        failures.append(failure)
    return failures


def _warn_of_unpaired_prices(plan: Study, done: Sequence[Series]) -> None:
    for series in done if any(series.method == plan.baseline for series in done) else ():
        if baseline_at(series.cost_ratio, plan.baseline, done) is None:
            terminal.warn(
                f"{series.method} has no margin at the prices {series.cost_ratio}, since {plan.baseline} did not run "
                "at them. STUDY.RATIOS gives all methods the same"
            )


def _say_scores(done: Sequence[Series]) -> None:
    for summary in (scores(done), scores(done, "coco_ap")):
        header, *body = ([method, ratio, *cells] for method, _, ratio, *cells in summary.grid())
        lines = [[summary.title, "prices", *header[2:]], *body]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        for line in lines if body else ():
            terminal.say("  ".join(map(str.ljust, line, widths)).rstrip())


def study(config_file: str, opts: Sequence[str]) -> None:
    plan = read_study_config(config_file, opts)
    pool, test = _open_data(plan)
    data = data_fingerprint(pool, test)
    with sole_writer(plan.folder):
        rows = read_study(plan.folder)
        require_consistent(plan.cells, [fingerprint(cell.cfg, data) for cell in plan.cells], rows)
        methods = {cell.key.method for cell in plan.cells} | {row["method"] for row in rows}
        if plan.subject and plan.subject not in methods:
            terminal.warn(f"the study has no method {plan.subject}, so its margins are left out. See STUDY.SUBJECT")
        if plan.baseline not in methods:
            terminal.warn(f"the study has no method {plan.baseline}, so its report has no margins. See STUDY.BASELINE")
        left = [cell for cell in plan.cells if not is_done(cell, rows)]
        if left and _was_started_on(plan, data) and near_copies(pool.images.values(), test.images.values()):
            _start_cells(left, pool, test)
        failures = _run(plan, left, pool, test) if left else []
        if done := series_of(read_study(plan.folder)):
            _warn_of_unpaired_prices(plan, done)
            _say_scores(done)
            more = [margins_of(plan.subject, done, plan.folder)]
            terminal.say(f"Report: {write_study_report(plan.folder, plan.baseline, plan.targets, more)}")
    if failures:
        raise InputError(f"{len(failures)} of {len(plan.cells)} cells failed, the first being {failures[0]}")
