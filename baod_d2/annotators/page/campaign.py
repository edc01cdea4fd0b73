"""A campaign while `baod annotate` runs."""

from __future__ import annotations

import contextlib
import logging
import os
import tempfile
import threading
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from ...budget.live_ledger import LiveLedger
from ...campaign.export import export
from ...campaign.status import write_report
from ...campaign.store import Store
from ...errors import InputError
from ...files import read_json
from ...formats.annotations.label_sets import LABEL_WRITERS
from ...guards import sole_writer
from ...modeling.weights_header import read_header
from ...report.results import FINAL_MODEL_FILE, LEDGER_FILE, RESULT_FILE
from . import labels
from .assistant import Assistant
from .desk import Desk
from .errors import ConflictError, NotFoundError
from .learner import Learner
from .progress import progress_of
from .replies import Reply

_SECONDS_BETWEEN_CHORES = 5
# A server that was killed a moment ago may still be going down.
_SECONDS_TO_WAIT = 2
_logger = logging.getLogger("baod_d2")


def _stamp(path: Path | None) -> tuple[Path, int] | None:
    return (path, path.stat().st_mtime_ns) if path and path.exists() else None


class LiveCampaign:
    """Get one from `open`. Its methods return JSON values, and any thread may call them."""

    def __init__(self, desk: Desk, learner: Learner, assistant: Assistant) -> None:
        self.folder, self.desk, self.learner, self.assistant = desk.folder, desk, learner, assistant
        self._models: tuple[object, dict[str, Any]] = None, {}

    @classmethod
    @contextlib.contextmanager
    def open(cls, location: str | os.PathLike[str], learn: bool = True) -> Iterator[LiveCampaign]:
        """Without `learn`, nothing is trained unless someone asks for it."""
        with Store.open(location) as store:
            folder = store.folder
        with contextlib.ExitStack() as held:
            held.enter_context(sole_writer(folder, "annotating", _SECONDS_TO_WAIT))
            ledger = held.enter_context(LiveLedger(folder / LEDGER_FILE))
            held.enter_context(ledger.serving())
            store = Store(folder, ledger)
            desk = Desk(store, ledger)
            held.callback(_wind_up, desk, store, ledger.last_event())
            learner = held.enter_context(contextlib.closing(Learner(desk, learn)))
            assistant = held.enter_context(contextlib.closing(Assistant(desk)))
            closing = threading.Event()
            chores = threading.Thread(target=_do_chores, args=(desk, closing), daemon=True)
            chores.start()
            held.callback(chores.join)
            held.callback(closing.set)
            yield cls(desk, learner, assistant)

    def _newest(self) -> dict[str, Any]:
        """The last round and its doubts, and whether the published model is a final fit."""
        result, model = max(self.folder.glob(f"rounds/*/{RESULT_FILE}"), default=None), self.folder / FINAL_MODEL_FILE
        if (stamps := (_stamp(result), _stamp(model))) != self._models[0]:
            stored = read_json(result) if result else {}
            is_final = model.exists() and "final" in read_header(model, model)
            number = stored.get("round", 0 if model.exists() else None)
            self._models = stamps, {"round": number, "is_final": is_final, "doubts": stored.get("doubts", [])}
        return self._models[1]

    def state(self) -> dict[str, Any]:
        newest = self._newest()
        learning = self.learner.state() | {"round": newest["round"], "is_final": newest["is_final"]}
        with self.desk.reading() as mirror:
            return {
                "id": self.desk.id,
                "name": self.folder.name.encode(errors="replace").decode(),
                "classes": mirror.classes,
                "budget": self.desk.budget(),
                **mirror.counts(),
                "annotators": self.desk.annotators,
                "learning": learning,
                "one_click": self.assistant.can_outline,
                "label_formats": list(LABEL_WRITERS),
                "warnings": [warning.encode(errors="replace").decode() for warning in mirror.warnings],
            }

    def progress(self) -> dict[str, Any]:
        with self.desk.reading() as mirror:
            classes, known = mirror.classes, [one for key, one in mirror.known.items() if key not in mirror.evaluation]
        return progress_of(self.folder, classes, known)

    @contextlib.contextmanager
    def _with_doubts(self) -> Iterator[tuple[Any, labels.Doubts]]:
        """A doubt is settled by any answer that came after its model's training."""
        doubts, seen = self._newest()["doubts"], self.learner.trained.last_answer
        with self.desk.reading() as mirror:
            unsettled = (one for one in doubts if not seen or mirror.versions.get(one["key"], 0) <= seen)
            yield mirror, {one["key"]: one for one in unsettled if one["key"] not in mirror.evaluation}

    def labels(self, offset: int, limit: int, name: str | None) -> dict[str, Any]:
        with self._with_doubts() as (mirror, doubts):
            return labels.browse(mirror, doubts, offset, limit, name)

    def label(self, key: str) -> dict[str, Any]:
        with self._with_doubts() as (mirror, doubts):
            return labels.label_of(mirror, key, doubts)

    def correct(self, key: str, correction: Reply) -> dict[str, Any]:
        self.desk.correct(key, correction["annotator"], correction)
        return self.label(key)

    def model_file(self) -> Path:
        if not (self.folder / FINAL_MODEL_FILE).exists():
            raise NotFoundError("There is no model yet.")
        return self.folder / FINAL_MODEL_FILE

    def zipped_labels(self, kind: str) -> IO[bytes]:
        """An open file without a name, so nothing is left behind however the download ends."""
        if kind not in LABEL_WRITERS:
            raise InputError(f"The format cannot be {kind!r:.40}. Choose from {', '.join(LABEL_WRITERS)}.")
        with self.desk.reading() as mirror:
            if not mirror.known:
                raise ConflictError("There are no labels yet.")
        zipped = tempfile.TemporaryFile()  # noqa: SIM115
        with tempfile.TemporaryDirectory(prefix="baod-") as work, zipfile.ZipFile(zipped, "w") as archive:
            root = export(self.folder, kind, Path(work, "labels"), mined=False)
            for path in sorted(root.rglob("*")):
                archive.write(path, path.relative_to(root))
        zipped.seek(0)
        return zipped


def _do_chores(desk: Desk, closing: threading.Event) -> None:
    """End the leases of those who have left, and let the timings set the prices."""
    last_state = None
    while not closing.wait(_SECONDS_BETWEEN_CHORES):
        try:
            desk.end_leases(only_overdue=True)
            with desk.reading() as mirror:
                state = mirror.last_answer, mirror.budget, mirror.config
            if state != last_state:
                with Store.open(desk.folder) as store:
                    desk.take_stock(store)
                last_state = state
        except InputError as error:
            _logger.warning("%s", error)


def _wind_up(desk: Desk, store: Store, last_event_at_start: int) -> None:
    with contextlib.suppress(InputError, OSError):
        desk.end_leases(only_overdue=False)
        if store.ledger.last_event() > last_event_at_start:
            write_report(store)
