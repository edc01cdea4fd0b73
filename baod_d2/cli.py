"""The `baod` command: argument parsing only. Each command imports what it needs when it runs."""

from __future__ import annotations

import argparse
import functools
import io
import json
import os
import sqlite3
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

from . import __version__
from .errors import InputError

__all__ = ["main"]

_NO_DETECTRON2 = (
    "This command needs Detectron2, which pip cannot install. Use conda-forge's (`conda install -c conda-forge "
    "detectron2`, or `make env` in a checkout of BAOD), and install BAOD into that environment."
)


def _check(args: argparse.Namespace) -> int:
    from .formats.check import check, describe

    summary = check(args.path)
    print(json.dumps(summary) if args.json else describe(summary))
    return 1 if summary["errors"] else 0


def _simulate(args: argparse.Namespace) -> None:
    from .config_file import load_config
    from .engine.distributed import launch
    from .workflows.simulation import evaluate_only, simulate

    cfg = load_config(args.config_file, args.opts)
    job = functools.partial(evaluate_only, cfg) if args.eval_only else functools.partial(simulate, cfg, args.resume)
    launch(job, args.num_gpus, cfg.MODEL.DEVICE)


def _lazy(module: str, function: str) -> Callable[[argparse.Namespace], int | None]:
    """A command whose arguments are named as its function's are."""

    def run(args: argparse.Namespace) -> int | None:
        arguments = {name: value for name, value in vars(args).items() if name != "run"}
        return getattr(import_module(f".workflows.{module}", __package__), function)(**arguments)

    return run


def _add_config(command: argparse.ArgumentParser, default: str = "baod.yaml") -> None:
    command.add_argument("--config-file", default=default, metavar="FILE", help="a path, or such as paper/rs.yaml")
    command.add_argument("opts", nargs="*", metavar="KEY VALUE", help="config settings")


def _add_list(command: argparse.ArgumentParser, flag: str, metavar: str, summary: str, **options: Any) -> None:
    command.add_argument(flag, action="append", default=[], metavar=metavar, help=summary, **options)


def _add_class_map(command: argparse.ArgumentParser) -> None:
    _add_list(command, "--map", "OLD=NEW", "rename a class of these labels; OLD= ignores it", dest="class_map")


def _add_sources(command: argparse.ArgumentParser, images_required: bool) -> None:
    _add_list(command, "--images", "PATH", "a folder of images", required=images_required)
    _add_list(command, "--labels", "PATH", "boxes or tags that you have already; they cost nothing")
    _add_list(command, "--val", "PATH", "boxed images to evaluate on, never trained on")
    _add_class_map(command)
    command.add_argument("--covers", metavar="a,b|all", help="the classes that the labels looked for (those they name)")


def _add_campaign_commands(add: Callable[..., argparse.ArgumentParser]) -> None:
    def command(name: str, summary: str, module: str, function: str) -> argparse.ArgumentParser:
        subparser = add(name, summary, _lazy(f"campaign.{module}", function))
        subparser.add_argument("folder", metavar="DIR", help="the campaign's folder")
        return subparser

    init = command("init", "start a campaign on a folder of images", "settings", "init")
    _add_sources(init, images_required=True)
    init.add_argument("--classes", required=True, metavar="a,b", help="the classes to detect")
    init.add_argument("--budget", required=True, help="time, such as 10h or 90m; or money, with --rate")
    init.add_argument("--rate", help="the cost of an hour of annotation")
    _add_config(init)

    order = command("next", "train if there are new labels, and write the next order", "handout", "next_order")
    order.add_argument("--spend", help="time or money (a fifth of the budget)")
    order.add_argument("--to", dest="tool", choices=("cvat", "label-studio", "voc"), help="the tool (the last order's)")
    order.add_argument("--split", type=int, default=1, metavar="N", help="divide the order among N annotators")
    order.add_argument("--new", action="store_true", help="order more, although an order is open")
    order.add_argument("--no-suggestions", dest="suggest", action="store_false", help="leave out the model's boxes")

    ingest = command("ingest", "take in finished work", "intake", "ingest")
    ingest.add_argument("path", nargs="?", help="an export (the orders' own folders, and the Label Studio server)")
    ingest.add_argument("--took", metavar="TIME", help="how long this work took, such as 3h")
    ingest.add_argument("--force", action="store_true", help="take labels that look older than the ledger's")
    _add_class_map(ingest)

    status = command("status", "show the budget, the model's quality and the doubted labels", "status", "status")
    status.add_argument("--json", dest="as_json", action="store_true", help="print JSON")

    _add_sources(command("add", "bring more images or labels, or find moved images", "additions", "add"), False)

    change = command("set", "change the budget, the classes, the prices or other settings", "settings", "change")
    change.add_argument("--budget", help="the new total, what is spent included")
    change.add_argument("--rate", help="the cost of an hour of annotation")
    change.add_argument("--classes", metavar="a,b", help="the new list of classes")
    _add_list(change, "--rename", "OLD=NEW", "rename a class, keeping its labels", dest="renames")
    change.add_argument("opts", nargs="*", metavar="KEY VALUE", help="config settings, such as BAOD.COST.BOX 20")

    cancel = command("cancel", "give up what is on order and unfinished", "intake", "cancel")
    cancel.add_argument("--order", dest="number", type=int, metavar="N", help="only this order")

    command("train", "train on all labels so far", "training", "train")

    predict = command("predict", "detect objects in a folder of images", "export", "predict")
    predict.add_argument("images", metavar="IMAGES", help="a folder, or one image")
    predict.add_argument("--out", default="predictions", help="a new folder for the COCO JSON and the drawn images")
    predict.add_argument("--no-images", dest="draw", action="store_false", help="write only the JSON")

    export = command("export", "write the labels, or the detector to run without BAOD", "export", "export")
    export.add_argument("--to", dest="kind", required=True, choices=("voc", "coco", "yolo", "detector"))
    export.add_argument("--out", default="export", help="a new folder")
    export.add_argument("--mined", action="store_true", help="also write the boxes mined from tags, apart and marked")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("baod", description="Train an object detector on a budget of annotation hours.")
    parser.add_argument("--version", action="version", version=f"baod {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, summary: str, run: object) -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=summary, description=summary)
        subparser.set_defaults(run=run)
        return subparser

    _add_campaign_commands(command)

    check = command("check", "report what a data set holds, and each problem with it", _check)
    check.add_argument("path", help="a folder, a VOC split such as ImageSets/Main/train.txt, or a tool's export")
    check.add_argument("--json", action="store_true", help="print JSON")

    simulate = command("simulate", "run rounds of annotation and training on a labelled data set", _simulate)
    simulate.add_argument("--resume", action="store_true", help="go on with the run in OUTPUT_DIR")
    simulate.add_argument("--eval-only", action="store_true", help="only score the trained model on DATASETS.TEST")
    simulate.add_argument("--num-gpus", type=int, default=1, metavar="N", help="GPUs or, without any, processes")
    _add_config(simulate)

    study = command("study", "compare methods over cost ratios and seeds; it resumes", _lazy("study.command", "study"))
    _add_config(study, "studies/paper.yaml")

    _add_config(command("doctor", "check the install, the device and the weights", _lazy("doctor", "doctor")))
    return parser


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _parser()
    args, rest = parser.parse_known_args(argv)
    # argparse fills optional positionals at its first chance, and leaves over those that follow a later option.
    if rest and not any(word.startswith("--") for word in rest):
        if hasattr(args, "opts"):
            args.opts, rest = args.opts + rest, []
        elif getattr(args, "path", "") is None:
            args.path = rest.pop(0)
    if rest:
        parser.error(f"unrecognised arguments: {' '.join(rest)}")
    return args


def main(argv: Sequence[str] | None = None) -> int:
    args = _parse(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return args.run(args) or 0
    except KeyboardInterrupt:
        print("Interrupted. What was finished is kept.", file=sys.stderr)
        return 130
    except ModuleNotFoundError as error:
        if error.name not in ("detectron2", "torch"):
            raise
        message = _NO_DETECTRON2
    except (InputError, OSError, sqlite3.OperationalError) as error:
        message = str(error)
    if os.environ.get("LOCAL_RANK", "0") == "0":
        print(f"error: {message}", file=sys.stderr)
    return 1
