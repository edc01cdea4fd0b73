"""What every long command holds while it works: the folder's lock, and the log."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from .errors import InputError


@contextmanager
def sole_writer(folder: Path, purpose: str = "working", patience: float = 0) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / f".{purpose.replace(' ', '_')}.lock").acquire(timeout=patience)
    except filelock.Timeout:
        raise InputError(f"{folder}: another BAOD command is {purpose} here. Wait for it to finish.") from None
    with lock:
        yield


@contextmanager
def logging_to(path: Path | None) -> Iterator[None]:
    """Send Detectron2's messages to a file, or nowhere, and keep them off the terminal."""
    handler = logging.FileHandler(path, encoding="utf-8") if path else logging.NullHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(name)s %(levelname)s: %(message)s"))
    loggers = [logging.getLogger(name) for name in ("detectron2", "fvcore", "baod_d2", "py.warnings")]
    logging.captureWarnings(True)
    for logger in loggers:
        logger.setLevel(logging.INFO)
        logger.addHandler(handler)
    try:
        yield
    finally:
        logging.captureWarnings(False)
        for logger in loggers:
            logger.removeHandler(handler)
        handler.close()
