"""Long work that goes on only while someone keeps asking for its results."""

from __future__ import annotations

import logging
import math
import threading
import time
from collections.abc import Iterator

_SECONDS_WITHOUT_A_REQUEST, _RETRY_SECONDS = 60, 30
_logger = logging.getLogger("baod_d2")


class OnDemand:
    """A thread that takes one short step after another of the most urgent work. It starts with the first work."""

    def __init__(self) -> None:
        self._wanted: dict[int, tuple[Iterator[None], float]] = {}
        self._failures: dict[int, tuple[str, float]] = {}
        self._changed = threading.Condition()
        self._is_closed = False
        self._thread = threading.Thread(target=self._loop, name="labels", daemon=True)

    def want(self, priority: int, steps: Iterator[None]) -> str | None:
        """Have these steps taken, in place of the earlier ones of this priority. The lowest number goes first.

        Returns why such work has just failed, if it has. It is then not tried again for a while.
        """
        with self._changed:
            reason, retry_at = self._failures.get(priority, (None, -math.inf))
            if time.monotonic() < retry_at:
                return reason
            self._wanted[priority] = steps, time.monotonic() + _SECONDS_WITHOUT_A_REQUEST
            if self._thread.ident is None:
                self._thread.start()
            self._changed.notify()
        return None

    def close(self) -> None:
        """Take no further step. The caller ends a step that is under way."""
        with self._changed:
            self._is_closed = True
            self._changed.notify()

    def join(self) -> None:
        if self._thread.is_alive():
            self._thread.join()

    def _step(self, priority: int, steps: Iterator[None]) -> bool:
        """Take a step, and return whether there may be another."""
        try:
            return next(steps, False) is None
        except Exception as error:  # noqa: BLE001  Whatever it is, the labels can still be corrected, and the page says it.
            with self._changed:
                if not self._is_closed:
                    _logger.warning("The model behind Labels failed: %s", error)
                # Of a traceback, the last line is the cause.
                reason = str(error).strip().rpartition("\n")[2] or type(error).__name__
                self._failures[priority] = reason, time.monotonic() + _RETRY_SECONDS
                self._wanted.pop(priority, None)
            return False

    def _loop(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._is_closed or self._wanted)
                if self._is_closed:
                    return
                priority = min(self._wanted)
                steps, ends = wanted = self._wanted[priority]
            if time.monotonic() > ends or not self._step(priority, steps):
                with self._changed:
                    if self._wanted.get(priority) is wanted:
                        del self._wanted[priority]
