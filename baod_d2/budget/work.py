"""The work in each delivered answer, as one table, from which prices are fitted and purchases are summed."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .ledger import Ledger

# The columns of `ledger_schema.DELIVERIES`, with the action as a position in `Work.actions`. `took` is 0 if unknown.
_COUNTS = ("action", "for_evaluation", "boxes", "drawn", "suggested", "points", "rejections", "tags")
ROW = np.dtype([("number", "i8"), ("seconds", "f8"), ("took", "f8"), *((name, "i4") for name in _COUNTS)])


@dataclass(frozen=True, eq=False)
class Work:
    """`rows` are oldest first. `last` is the last of them as the ledger gave it."""

    rows: NDArray[Any]
    actions: tuple[str, ...] = ()
    last: tuple[Any, ...] | None = None

    def plus(self, deliveries: list[tuple[Any, ...]]) -> Work:
        if not deliveries:
            return self
        actions = tuple(dict.fromkeys((*self.actions, *(row[3] for row in deliveries))))
        position = {name: index for index, name in enumerate(actions)}
        new = np.array([(*row[:3], position[row[3]], *row[4 : 3 + len(_COUNTS)]) for row in deliveries], dtype=ROW)
        # Joining them as bytes is ten times as fast as joining them field by field.
        return Work(np.concatenate([self.rows.view(np.uint8), new.view(np.uint8)]).view(ROW), actions, deliveries[-1])

    def latest_timed(self, after: int, most: int) -> dict[str, NDArray[Any]]:
        """For each action, so many of its last timed answers since the event with the number `after`."""
        timed = np.flatnonzero((self.rows["took"] > 0) & (self.rows["number"] > after))
        actions = self.rows["action"][timed]
        return {name: self.rows[timed[actions == index][-most:]] for index, name in enumerate(self.actions)}


NO_WORK = Work(np.zeros(0, ROW))


@functools.lru_cache(maxsize=4)
def _remembered(path: Path) -> list[Work]:
    return [NO_WORK]


def work_in(ledger: Ledger) -> Work:
    """Events are only ever appended, so a process reads each once. The result is the same object until one is added."""
    memory = _remembered(ledger.path)
    work = memory[0]
    if work.last and (since := ledger.deliveries(work.last[0]))[:1] == [work.last]:
        work = work.plus(since[1:])
    else:
        # This is the first look, or a transaction was rolled back, or the file was replaced.
        work = NO_WORK.plus(ledger.deliveries(0))
    memory[0] = work
    return work


def _sums(rows: NDArray[Any]) -> dict[str, float]:
    counts = {name: int(rows[name].sum()) for name in ("boxes", "points", "rejections", "tags")}
    return {"answers": len(rows), "seconds": round(float(rows["seconds"].sum()), 6), **counts}


def purchases(work: Work) -> dict[str, dict[str, float]]:
    """What was paid for each action and what it brought. All work on evaluation images is under "evaluation"."""
    paid = work.rows[work.rows["seconds"] > 0]
    pool = paid[paid["for_evaluation"] == 0]
    parts = {name: pool[pool["action"] == index] for index, name in enumerate(work.actions)}
    parts["evaluation"] = paid[paid["for_evaluation"] == 1]
    return {name: _sums(rows) for name, rows in parts.items() if len(rows)}
