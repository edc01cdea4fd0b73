"""Asking for a final fit, and keeping its model from later rounds. None of it needs torch."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass, field
from pathlib import Path

from .. import terminal
from ..errors import InputError
from ..modeling.weights_header import read_header
from ..report.results import FINAL_MODEL_FILE
from ..settings.encoders import encoder_named

LATEST_MODEL_FILE = "model_latest.pth"


@dataclass(frozen=True)
class FinalRequest:
    minutes: float | None
    encoder: str | None
    started: float = field(default_factory=time.time)

    @property
    def deadline(self) -> float:
        """In Unix time, which a child process shares."""
        return self.started + 60 * (self.minutes or math.inf)


def final_request(final: bool, minutes: float | None, encoder: str | None = None) -> FinalRequest | None:
    if not final:
        if minutes is not None:
            raise InputError("--minutes limits a final fit. Add --final.")
        if encoder is not None:
            raise InputError("--encoder here is that of a final fit. Add --final, or use `baod set --encoder`.")
        return None
    if minutes is not None and not (isinstance(minutes, (int, float)) and 0 < minutes < math.inf):
        raise InputError(f"--minutes must be a number above 0, not {minutes!r}.")
    return FinalRequest(minutes and float(minutes), None if encoder is None else encoder_named(encoder))


def file_for_a_round(folder: Path, classes: list[str]) -> Path:
    """Where a round publishes its model. A final fit keeps its place for as long as it has the right classes."""
    published, latest = folder / FINAL_MODEL_FILE, folder / LATEST_MODEL_FILE
    header = read_header(published, published)
    if "final" in header and header["classes"] == classes:
        terminal.warn(
            f"{published} is still the final fit, which `predict` and `export` use. The last round's model is "
            f"{latest.name}. After new labels, make another with --final"
        )
        return latest
    if "final" in header:
        terminal.warn(
            f"the classes have changed, so a round's model replaces the final fit. That is kept in "
            f"{folder / header['final']}"
        )
    latest.unlink(missing_ok=True)
    return published


def newest_model(folder: Path) -> Path:
    return folder / LATEST_MODEL_FILE if (folder / LATEST_MODEL_FILE).exists() else folder
