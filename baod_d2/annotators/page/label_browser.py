"""What the Labels view can do with a campaign."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...campaign.answering import Outcome
from ...campaign.status import standing_doubts
from ...campaign.store import Store
from ...jobs import Runner, Worker
from . import labels
from .errors import ConflictError
from .replies import Reply

_NICENESS = 5


class LabelBrowser:
    """Shows and corrects labels, as JSON values. Any thread may call it.

    Args:
        newest_round: returns the last round's result, with its `doubts`.
        run: runs the jobs that need a model, in place of a worker process.
    """

    def __init__(self, store: Store, newest_round: Callable[[], dict[str, Any]], run: Runner | None) -> None:
        self._store = store
        self._newest_round = newest_round
        self._worker = Worker(_NICENESS)
        self._run = run or self._worker.run

    def close(self) -> None:
        self._worker.close()

    def _doubts(self) -> labels.Doubts:
        return {doubt["key"]: doubt for doubt in standing_doubts(self._store, self._newest_round())}

    def page(self, offset: int, limit: int, name: str | None) -> dict[str, Any]:
        with self._store.reading():
            return labels.browse(self._store, self._doubts(), offset, limit, name)

    def label(self, key: str) -> dict[str, Any]:
        with self._store.reading():
            return labels.label_fields(self._store, key, self._doubts().get(key))

    def correct(self, key: str, correction: Reply) -> dict[str, Any]:
        """Correct a label, and return it. A correction that is in conflict is kept aside, and raises."""
        with self._store.turn:
            with self._store.ledger.transaction():
                outcome = labels.correct(self._store, key, correction)
            if outcome is Outcome.CONFLICT:
                raise ConflictError(labels.CHANGED_MEANWHILE)
            return self.label(key)

    def undo(self, key: str, annotator: str, version: int) -> dict[str, Any]:
        with self._store.turn, self._store.ledger.transaction():
            labels.undo(self._store, key, annotator, version)
            return self.label(key)
