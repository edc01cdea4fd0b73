"""Keeping a training within a time limit, when the machine turns out slower than planned."""

from __future__ import annotations

import time

from ..errors import InputError
from ..ranks import all_gather

_STEPS_BEFORE_JUDGING = 10


class Pace:
    """Leaves out evenly spread steps. The learning rate and the hooks keep their schedule, so training settles."""

    def __init__(self, seconds: float, steps: int) -> None:
        self.deadline, self.steps = time.monotonic() + seconds, steps
        self.began, self.taken, self.skipped, self.credit = 0.0, 0, 0, 0.0

    def _affordable_share(self, steps_left: int) -> float:
        now = time.monotonic()
        if not self.taken:
            self.began = now
        if now >= self.deadline:
            return 0.0
        if self.taken < _STEPS_BEFORE_JUDGING:
            return 1.0
        return min((self.deadline - now) * self.taken / (now - self.began) / steps_left, 1.0)

    def allows(self, iteration: int) -> bool:
        """Every rank goes by the first one's clock."""
        steps_left = self.steps - iteration
        share = all_gather(self._affordable_share(steps_left))[0]
        if self.skipped + (1 - share) * steps_left > 0.75 * self.steps:
            raise InputError(
                "The time allows under a quarter of the planned training, so no model was published. Repeat the "
                "command to go on from the last checkpoint, or allow more time."
            )
        self.credit += share
        allowed = self.credit >= 1
        self.credit, self.taken, self.skipped = (
            self.credit - allowed,
            self.taken + allowed,
            self.skipped + (not allowed),
        )
        return allowed
