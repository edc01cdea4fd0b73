"""The `baod` command: the only code that prints or exits."""

from __future__ import annotations

import io
import os
import sqlite3
import sys
from collections.abc import Sequence

from .. import terminal
from ..errors import InputError
from .arguments import parse

__all__ = ["main"]

_NO_DETECTRON2 = (
    "This command needs Detectron2, which pip cannot install. Use conda-forge's (`conda install -c conda-forge "
    "detectron2`, or `make env` in a checkout of BAOD), and install BAOD into that environment."
)


def _run(argv: Sequence[str] | None) -> int:
    try:
        arguments = vars(parse(argv))
        with terminal.shown():
            return arguments.pop("run")(**arguments) or 0
    finally:
        sys.stdout.flush()


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return _run(argv)
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Python would report the failure again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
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
