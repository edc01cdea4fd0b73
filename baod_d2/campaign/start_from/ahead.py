"""Runs the user's model ahead of the annotators at the page, so that nobody waits for it."""

from __future__ import annotations

import logging
import threading

from ...jobs import Runner, Worker
from ..queue import Queue
from ..store import Store

# People are about to need its work, so it comes before the learner's.
_NICENESS = 5
_QUESTIONS_AHEAD = 12
_SECONDS_BETWEEN_LOOKS, _RETRY_SECONDS = 0.5, 30
_logger = logging.getLogger("baod_d2")


class RunningAhead:
    """A thread that has the next images prepared. Its worker process starts only once there is something to do."""

    def __init__(self, store: Store, queue: Queue, run: Runner | None = None) -> None:
        self._store = store
        self._queue = queue
        self._worker = Worker(_NICENESS)
        self._run = run or self._worker.run
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._loop, name="start-from", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._worker.close()
        self._thread.join()

    def _loop(self) -> None:
        start = self._queue.start
        while not self._closing.is_set():
            try:
                # One image at a time, so that each is ready as early as it can be.
                had_work = start.prepare(self._queue.upcoming(_QUESTIONS_AHEAD), self._run, at_most=1)
            except Exception as error:  # noqa: BLE001  Whatever it is, annotation goes on, and the page shows it.
                _logger.warning("The model of --start-from failed: %s", error)
                had_work = False
                start.error = str(error).strip().rpartition("\n")[2]
            if not had_work:
                self._closing.wait(_RETRY_SECONDS if start.error else _SECONDS_BETWEEN_LOOKS)
