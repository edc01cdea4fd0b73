"""Asking for a final fit."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass, field

from ..errors import InputError
from ..settings.encoders import encoder_named


@dataclass(frozen=True)
class FinalRequest:
    """A final fit within so many `minutes` from when it was `started`, and on this `encoder`, if they are given."""

    minutes: float | None
    encoder: str | None
    started: float = field(default_factory=time.time)

    @property
    def deadline(self) -> float:
        """Its end in Unix time, which a child process shares."""
        return self.started + 60 * (self.minutes or math.inf)


def final_request(final: bool, minutes: float | None, encoder: str | None = None) -> FinalRequest | None:
    """Check the options of `train`, and return the request; or `None` if it asks for no final fit."""
    if not final:
        if minutes is not None:
            raise InputError("--minutes limits a final fit. Add --final.")
        if encoder is not None:
            raise InputError("--encoder here is that of a final fit. Add --final, or use `baod set --encoder`.")
        return None
    if minutes is not None and not (isinstance(minutes, (int, float)) and 0 < minutes < math.inf):
        raise InputError(f"--minutes must be a number above 0, not {minutes!r}.")
    return FinalRequest(minutes and float(minutes), None if encoder is None else encoder_named(encoder))
