"""A campaign while `baod annotate` runs."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any

from ...budget.durations import Amount, seconds_of
from ...campaign.asking import Suggester
from ...campaign.classes import change_classes
from ...campaign.learner import Learner
from ...campaign.models import published_models
from ...campaign.quality import Answers, quality_of
from ...campaign.queue import Queue
from ...campaign.quick.learner import QuickLearner
from ...campaign.rounds import last_finished_round
from ...campaign.settings import change_budget
from ...campaign.start_from.ahead import RunningAhead
from ...campaign.status import write_report
from ...campaign.store import Clock, Store
from ...detector import Detector
from ...errors import InputError
from ...files import read_json
from ...formats.annotations.label_sets import LABEL_WRITERS
from ...formats.records import Image
from ...guards import sole_writer
from ...jobs import Runner
from ...modeling.weights_header import read_header
from ...report.results import FINAL_MODEL_FILE, RESULT_FILE, round_folder
from ...terminal import duration, warn
from . import export_jobs
from .assistant import Assistant
from .errors import ConflictError, NotFoundError
from .exports import Exports, message_without_paths, model_fields, require_format
from .label_browser import LabelBrowser
from .progress import progress_of
from .question_server import QuestionServer, budget_fields
from .replies import Reply, box_fields, image_of, read_boxes

# A server that was killed a moment ago may still be going down.
_SECONDS_TO_WAIT = 2


def _modified(path: Path) -> int | None:
    return path.stat().st_mtime_ns if path.exists() else None


def _readable(text: str) -> str:
    return text.encode(errors="replace").decode()


class LiveCampaign:
    """All that the page can do with a campaign. Its methods return JSON values, and any thread may call them."""

    def __init__(self, store: Store, learn: bool, run: Runner | None, suggesters: Sequence[Suggester]) -> None:
        self.store = store
        self.folder = store.folder
        self.id: str = store.ledger.setting("id")
        self.quick = QuickLearner(store, run)
        self._queue = Queue(store, (*suggesters, self.quick))
        self.questions = QuestionServer(store, self._queue)
        self.assistant = Assistant(store)
        self.learner = Learner(store, self._queue, learn, run)
        self.labels = LabelBrowser(store, self._newest, run)
        self.exports = Exports(store, self.learner, run)
        self._running_ahead = RunningAhead(store, self._queue, run)
        self._newest_stamp: object = None
        self._newest_model: dict[str, Any] = {}

    @classmethod
    @contextlib.contextmanager
    def open(
        cls,
        location: str | os.PathLike[str],
        learn: bool = True,
        *,
        clock: Clock | None = None,
        run: Runner | None = None,
        suggesters: Sequence[Suggester] = (),
    ) -> Iterator[LiveCampaign]:
        """Serve a campaign during the block.

        Args:
            learn: whether a thread trains and chooses by itself. Without it, `learner.step()` does what is due.
            clock: gives the time for leases and for the schedule of training.
            run: runs the learner's jobs, in place of a worker process.
            suggesters: models whose boxes are preferred to the trained detector's.
        """
        with contextlib.ExitStack() as held:
            store = held.enter_context(Store.open(location, clock))
            held.enter_context(sole_writer(store.folder, "annotating", _SECONDS_TO_WAIT))
            held.enter_context(store.ledger.serving())
            held.callback(_report_any_work, store, store.ledger.last_event())
            live = cls(store, learn, run, suggesters)
            held.callback(live._queue.close)
            held.callback(live.learner.close)
            held.callback(live.assistant.close)
            held.callback(live.labels.close)
            held.callback(live._running_ahead.close)
            held.callback(live.quick.close)
            held.callback(live.exports.close)
            if learn:
                live.start_quick_learner()
            yield live

    def start_quick_learner(self, by_itself: bool = True) -> None:
        """Have suggestions learn from each answer. Unless `by_itself`, `quick.step()` does what is due."""
        self.quick.start(self._queue.upcoming, by_itself)

    def _newest(self) -> dict[str, Any]:
        """Return the last round's number and doubts, and whether the published model is a final fit."""
        number, model = last_finished_round(self.folder), self.folder / FINAL_MODEL_FILE
        result = round_folder(self.folder, number) / RESULT_FILE
        if (stamp := (number, _modified(result), _modified(model))) != self._newest_stamp:
            self._newest_model = {
                "round": number if number or model.exists() else None,
                "is_final": model.exists() and "final" in read_header(model, model),
                "doubts": read_json(result).get("doubts", []) if number else [],
            }
            self._newest_stamp = stamp
        return self._newest_model

    def state(self) -> dict[str, Any]:
        newest = self._newest()
        learning = self.learner.state() | {"round": newest["round"], "is_final": newest["is_final"]}
        models = published_models(self.folder)
        with self.store.reading() as state:
            lost = len(state.images.located.lost)
            missing = f"{lost} images are missing or have been changed, and are left out. Their labels are kept."
            return {
                "id": self.id,
                "name": _readable(self.folder.name),
                "classes": state.classes,
                "renamed": {old: now for old, now in self.store.ledger.renaming().names.items() if old != now},
                "budget": budget_fields(state),
                "images": state.own_images,
                **state.labels.work_done(),
                "counts": state.labels.counts(),
                "annotators": self.questions.leases.annotators,
                "learning": learning,
                "models": [model_fields(model, state) for model in models],
                "one_click": self.assistant.can_outline,
                "learns_at_once": self.quick.is_on,
                "label_formats": list(LABEL_WRITERS),
                "warnings": ([missing] if lost else []) + self._queue.warnings + self.quick.warnings,
            }

    def image(self, key: str) -> Image:
        with self.store.reading() as state:
            return image_of(state, key)

    def alike(self, key: str, like: Reply, others: Sequence[Reply]) -> dict[str, Any]:
        """Return suggestions for an image's objects that resemble a drawn box, but not for those of `others`."""
        image = self.image(key)
        example, *boxed = read_boxes([like, *others], image)
        if example.x1 <= example.x0 or example.y1 <= example.y0:
            raise InputError(f"The box has no area within the image's {image.width} x {image.height} pixels.")
        return {"boxes": [box_fields(*found) for found in self.quick.alike(image, example, boxed).items()]}

    def set_budget(self, total: Amount, ask_if_spent: bool = False) -> None:
        with self.questions.writing():
            state = self.store.state
            if state.hourly_rate is None and isinstance(total, str) and total.strip().isdigit():
                raise InputError(f"Is that {total.strip()}m or {total.strip()}h? Give it a unit, as in 10h or 90m.")
            seconds, spent = seconds_of(total, state.hourly_rate), state.budget.spent
            if ask_if_spent and seconds < spent:
                raise ConflictError(
                    f"{duration(spent)} are spent already, so a budget of {duration(seconds)} ends the work. "
                    "Set it anyway?"
                )
            change_budget(self.store, seconds, None)

    def add_class(self, name: str) -> None:
        with self.questions.writing():
            change_classes(self.store, None, [name], ())

    def progress(self) -> dict[str, Any]:
        with self.store.reading() as state:
            classes, known = state.classes, list(state.labels.known.values())
        quality = quality_of(Answers.of(self.store), last_finished_round(self.folder))
        return progress_of(self.folder, classes, known) | quality

    def train(self, final: bool, minutes: float | None) -> None:
        """Have a round trained now, or the final fit started."""
        if minutes and not final:
            raise InputError("`minutes` limits a final fit. Set `final` too.")
        if refusal := self.learner.request(final, minutes):
            raise ConflictError(refusal)

    def model_file(self, kind: str | None = None) -> Path:
        """Return the file of the last round's model or of the final fit; by default of the published one."""
        if kind:
            return self.exports.model(kind).path
        if not (self.folder / FINAL_MODEL_FILE).exists():
            raise NotFoundError("There is no model yet.")
        return self.folder / FINAL_MODEL_FILE

    @contextlib.contextmanager
    def _hiding_paths(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise type(error)(message_without_paths(self.store, str(error))) from None

    def weights(self) -> IO[bytes]:
        """Return the published model as an open file without a name, so that nothing is left behind."""
        with self._hiding_paths(), tempfile.TemporaryDirectory(prefix="baod-") as work:
            copy = Path(work, FINAL_MODEL_FILE)
            self.assistant.run(partial(export_jobs.weights, Detector.load(self.model_file()), copy))
            return copy.open("rb")

    def zipped_labels(self, kind: str) -> IO[bytes]:
        """Return people's labels as an open file without a name."""
        require_format(kind)
        with self.store.reading() as state:
            if not state.labels.known:
                raise ConflictError("There are no labels yet.")
        with self._hiding_paths(), tempfile.TemporaryDirectory(prefix="baod-") as work:
            zipped = Path(work, "labels.zip")
            for warning in export_jobs.labels(self.folder, kind, False, True, None, zipped).warnings:
                warn(warning)
            return zipped.open("rb")


def _report_any_work(store: Store, last_event_at_start: int) -> None:
    with contextlib.suppress(InputError, OSError), store.turn:
        if store.ledger.last_event() > last_event_at_start:
            write_report(store)
