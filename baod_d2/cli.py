"""The `baod` command: argument parsing only. Each command imports what it needs when it runs."""

from __future__ import annotations

import argparse
import functools
import json
import os
import sqlite3
import sys
from collections.abc import Sequence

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


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("baod", description="Train an object detector on a budget of annotation hours.")
    parser.add_argument("--version", action="version", version=f"baod {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, summary: str, run: object) -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=summary, description=summary)
        subparser.set_defaults(run=run)
        return subparser

    check = command("check", "report what a data set holds, and each problem with it", _check)
    check.add_argument("path", help="a folder, a VOC split such as ImageSets/Main/train.txt, or a COCO JSON")
    check.add_argument("--json", action="store_true", help="print JSON")

    simulate = command("simulate", "run rounds of annotation and training on a labelled data set", _simulate)
    simulate.add_argument("--config-file", default="baod.yaml", metavar="FILE", help="a path, or such as paper/rs.yaml")
    simulate.add_argument("--resume", action="store_true", help="go on with the run in OUTPUT_DIR")
    simulate.add_argument("--eval-only", action="store_true", help="only score the trained model on DATASETS.TEST")
    simulate.add_argument("--num-gpus", type=int, default=1, metavar="N", help="GPUs or, without any, processes")
    simulate.add_argument("opts", nargs="*", metavar="KEY VALUE", help="config settings")
    return parser


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _parser()
    args, rest = parser.parse_known_args(argv)
    # argparse fills a list of positionals once, and leaves over those that follow a later option.
    if rest and (not hasattr(args, "opts") or any(word.startswith("--") for word in rest)):
        parser.error(f"unrecognised arguments: {' '.join(rest)}")
    if rest:
        args.opts += rest
    return args


def main(argv: Sequence[str] | None = None) -> int:
    args = _parse(argv)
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
