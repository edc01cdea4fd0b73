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
from dataclasses import dataclass

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, TextColumn, TimeRemainingColumn
from rich.progress import Progress as ProgressBar

# In the environment, so that worker processes inherit it.
_SHOWN = "BAOD_SHOW_PROGRESS"
_WARNINGS_SHOWN = 10
_SECONDS_BETWEEN_LINES = 60
_logger = logging.getLogger("baod_d2")
_SECONDS_BETWEEN_REPORTS = 0.5
_shows_progress = True
_listener: Callable[[Progress], None] | None = None
_expected: tuple[float, float] | None = None


@dataclass(frozen=True)
class Progress:
    """How far a piece of work has got: the `share` that is done, and the seconds left once they can be told."""

    description: str
    share: float
    seconds_left: float | None


def send_progress_to(listener: Callable[[Progress], None]) -> None:
    """Report this process's progress to another, as well as showing it."""
    global _listener
    _listener = listener


def report(state: Progress) -> None:
    """Pass progress on to whoever listens, without showing it."""
    if _expected:
        started, ends = _expected
        left = max(ends - time.monotonic(), state.seconds_left or 0)
        state = Progress(state.description, 1 - left / (time.monotonic() - started + left), left)
    if _listener:
        _listener(state)


@contextmanager
def expecting(description: str, seconds: float) -> Iterator[None]:
    """Report the progress of all work in the block as that of one piece, which takes about so long."""
    global _expected
    _expected = time.monotonic(), time.monotonic() + seconds
    try:
        report(Progress(description, 0, seconds))
        yield
    finally:
        _expected = None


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
    """Yield `advance(steps)`. A terminal gets a bar, a log file a line a minute, and a listener `Progress`."""
    started = reported = time.monotonic()
    made = 0

    def advance(steps: int) -> None:
        nonlocal made, reported
        made += steps
        show(steps)
        if made and (now := time.monotonic()) > reported + _SECONDS_BETWEEN_REPORTS:
            reported = now
            left = max(total - done - made, 0)
            report(Progress(description, 1 - left / max(total, 1), left * (now - started) / made))

    with _progress_bar(description, total, done) as show:
        yield advance


@contextmanager
def _progress_bar(description: str, total: int, done: int) -> Iterator[Callable[[int], None]]:
    if not (_shows_progress and is_shown()):
        yield lambda steps: None
        return
    console = _console()
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    bar = ProgressBar(*columns, console=console, transient=True, refresh_per_second=2, disable=not console.is_terminal)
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
