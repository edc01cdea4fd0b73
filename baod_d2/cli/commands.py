"""Each command calls a workflow and prints what it returns. It imports what it needs when it runs."""

from __future__ import annotations

import functools
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import terminal

if TYPE_CHECKING:
    from ..campaign import Campaign


def _is_first_rank() -> bool:
    return os.environ.get("RANK", "0") == "0"


def _show(value: Any) -> None:
    for warning in value.warnings:
        terminal.warn(warning)
    print(value)


def _campaign(folder: str) -> Campaign:
    from ..campaign import Campaign

    return Campaign(folder)


def _with_model(folder: str, command: Callable[[Campaign], None]) -> None:
    from .. import jobs
    from ..campaign import Campaign
    from ..campaign.store import Store

    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        with Store.open(folder) as store:
            device = store.ledger.setting("config").get("MODEL.DEVICE")
        jobs.lead_ranks(lambda run: command(Campaign(folder, run)), device)
    else:
        # A script that loaded Detectron2 before calling `main` may have changed it in ways that a child would miss.
        command(Campaign(folder, jobs.run_here if "detectron2" in sys.modules else jobs.run_in_child))


def init(opts: list[str], **options: Any) -> None:
    from ..campaign import Campaign

    _show(Campaign.create(settings=opts, **options).created)
    print("`baod annotate` opens the page. For another tool, `baod next` writes the first order.")


def annotate(folder: str, port: int | None, host: str | None, browser: bool) -> None:
    import threading
    import webbrowser

    from ..server.serving import serve

    def announce(address: str) -> None:
        print(f"Annotate at {address}", flush=True)
        terminal.say("Every answer is saved as it comes. Ctrl-C stops the server.")
        if browser:
            # Some browsers return only when their window is closed.
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()

    serve(folder, host, port, announce)


def next_order(folder: str, **options: Any) -> None:
    _with_model(folder, lambda campaign: _show(campaign.next(**options)))


def ingest(folder: str, paths: list[str], **options: Any) -> None:
    _show(_campaign(folder).ingest(paths, **options))


def status(folder: str, as_json: bool) -> None:
    found = _campaign(folder).status()
    print(json.dumps(found.as_dict()) if as_json else found)


def add(folder: str, **options: Any) -> None:
    _show(_campaign(folder).add(**options))


def change(
    folder: str, added: list[str], removed: list[str], renames: list[str], opts: list[str], **options: Any
) -> None:
    names: dict[str, Any] = {"add_classes": ",".join(added), "remove_classes": ",".join(removed)}
    _show(_campaign(folder).set(**names, rename=renames, settings=opts, **options))


def cancel(folder: str, number: int | None) -> None:
    _show(_campaign(folder).cancel(number))


def train(folder: str, **options: Any) -> None:
    def command(campaign: Campaign) -> None:
        print(f"Model: {campaign.train(**options).path}\nReport: {campaign.folder / 'report.html'}")

    _with_model(folder, command)


def predict(folder: str, images: str, out: str, **options: Any) -> None:
    from ..detector import Detector

    written = Detector.load(folder).write_predictions(images, out, **options)
    terminal.warn_all(written.warnings, "`baod check` lists those about files")
    print(f"{written}\nWritten to {os.path.abspath(os.path.expanduser(out))}")


def evaluate(model: str, as_json: bool, **options: Any) -> None:
    from ..detector import Detector

    scores = Detector.load(model).evaluate(**options)
    terminal.warn_all(scores.warnings, "`baod check` lists them all")
    print(json.dumps(scores.as_dict()) if as_json else scores)


def export(folder: str, kind: str, **options: Any) -> None:
    print(f"Written to {_campaign(folder).export(kind, **options)}")


def check(path: str, as_json: bool) -> int:
    from ..formats.check import check, describe

    summary = check(path)
    print(json.dumps(summary) if as_json else describe(summary))
    return 1 if summary["errors"] else 0


def simulate(
    config_file: str,
    opts: list[str],
    resume: bool,
    eval_only: bool,
    num_gpus: int,
    final: bool,
    minutes: float | None,
    encoder: str | None,
) -> None:
    from ..campaign.final_model import final_request
    from ..config_file import build_config
    from ..engine.distributed import launch
    from ..errors import InputError
    from ..experiments import final_fit, simulation
    from ..experiments.run_folder import as_started, stored_settings
    from ..settings.encoders import naming_encoder, with_default_encoder
    from ..settings.files import read_settings

    if final and eval_only:
        raise InputError("--eval-only trains nothing, so it cannot go with --final.")
    request = final_request(final, minutes, encoder if final else None)
    settings = read_settings(config_file, opts)
    if not stored_settings(Path(build_config(settings).OUTPUT_DIR)):
        settings = with_default_encoder(settings + naming_encoder(encoder))
    elif not final:
        # A run keeps its encoder and refuses another, but its final fit may have any.
        settings += naming_encoder(encoder)
    cfg = build_config(settings)
    if resume or (eval_only and simulation.evaluates_own_model(cfg)):
        cfg = build_config(as_started(settings, Path(cfg.OUTPUT_DIR)))
    if not eval_only:
        work = functools.partial(final_fit.simulate_and_fit, request=request) if request else simulation.simulate
        launch(functools.partial(work, cfg, resume), num_gpus, cfg.MODEL.DEVICE)
        return
    scores = launch(functools.partial(simulation.evaluate_only, cfg), num_gpus, cfg.MODEL.DEVICE)
    if _is_first_rank():
        print(json.dumps(scores, indent=2, ensure_ascii=False))


def study(config_file: str, opts: list[str]) -> None:
    from ..experiments.study.command import study

    study(config_file, opts)


def doctor(config_file: str, opts: list[str]) -> int:
    from .doctor import examine

    failed = False
    for finding in examine(config_file, opts):
        print(f"{'ok' if finding.ok else 'FAILED':8}{finding.part}: {finding.detail}", flush=True)
        failed |= not finding.ok
    return int(failed)
