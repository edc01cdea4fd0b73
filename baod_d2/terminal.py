"""What the user sees while BAOD works.

Under the `baod` command it goes to stderr, so stdout carries results alone. In any other program it goes to the logger
`baod_d2`.
"""

from __future__ import annotations

import logging
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

# In the environment, so that worker processes inherit it.
_SHOWN = "BAOD_SHOW_PROGRESS"
_WARNINGS_SHOWN = 10
_SECONDS_BETWEEN_LINES = 60
_logger = logging.getLogger("baod_d2")
_shows_progress = True


def is_shown() -> bool:
    return bool(os.environ.get(_SHOWN))


@contextmanager
def shown() -> Iterator[None]:
    before, os.environ[_SHOWN] = os.environ.get(_SHOWN, ""), "1"
    try:
        yield
    finally:
        os.environ[_SHOWN] = before


def _console() -> Console:
    # File and class names are the user's text, never markup.
    quiet = os.environ.get("RANK", "0") != "0"
    return Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True, quiet=quiet)


def _printable(message: str) -> str:
    return message.encode(errors="backslashreplace").decode()


def say(message: str) -> None:
    if is_shown():
        _console().print(_printable(message))
    else:
        _logger.info(message)


def warn(message: str) -> None:
    if is_shown():
        _console().print(f"warning: {_printable(message)}", style="yellow")
    else:
        _logger.warning(message)


def warn_all(messages: Sequence[str], where_the_rest_are: str) -> None:
    for message in messages[:_WARNINGS_SHOWN]:
        warn(message)
    if len(messages) > _WARNINGS_SHOWN:
        warn(f"and {len(messages) - _WARNINGS_SHOWN} more; {where_the_rest_are}")


def hide_progress() -> None:
    """For processes that share a terminal, where their bars would overwrite each other."""
    global _shows_progress
    _shows_progress = False


@contextmanager
def without_progress() -> Iterator[None]:
    """Hide the bars of a step that is repeated under one bar for the whole work."""
    global _shows_progress
    before, _shows_progress = _shows_progress, False
    try:
        yield
    finally:
        _shows_progress = before


@contextmanager
def progress(description: str, total: int, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Yield `advance(steps)`. A terminal gets a bar; a log file gets a line a minute."""
    if not (_shows_progress and is_shown()):
        yield lambda steps: None
        return
    console = _console()
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    bar = Progress(*columns, console=console, transient=True, refresh_per_second=2, disable=not console.is_terminal)
    task = bar.add_task(description, total=total, completed=done)
    last_line = time.monotonic()

    def advance(steps: int) -> None:
        nonlocal last_line
        bar.advance(task, steps)
        if bar.disable and time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            console.print(f"{description}: {bar.tasks[0].completed:.0f}/{total}")

    with bar:
        yield advance


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
