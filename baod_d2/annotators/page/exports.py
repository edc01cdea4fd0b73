"""The downloads that take long to make. They are made beside the annotation, and kept until the server stops."""

from __future__ import annotations

import logging
import os
import secrets
import shutil
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from ...campaign.learner import Learner
from ...campaign.models import Model, final_fit_was_replaced, published_models, quality_in_words
from ...campaign.schedule import TrainedState
from ...campaign.state import State
from ...campaign.store import Store
from ...detector import Detector
from ...errors import InputError
from ...formats.annotations.label_sets import LABEL_WRITERS
from ...formats.records import readable
from ...jobs import Job, Runner, Worker
from . import export_jobs
from .errors import ConflictError, NotFoundError
from .export_jobs import Made, without_paths

CURRENT = "current"
_FOLDER = Path("live", ".downloads")
# Somebody waits for it, so it comes before the training, and after the suggestions.
_NICENESS = 5
_SECONDS_BETWEEN_LOOKS = 0.25
_ENDINGS = {
    "all_labels": "{}-all.zip",
    "labels": "{}.zip",
    "counts": "counts.csv",
    "onnx": "onnx.zip",
    "small_onnx": "onnx-small.zip",
    "weights": "model.pth",
}
_WORKING = {
    "onnx": "Converting the model, and checking the result.",
    "small_onnx": "Converting the model, and making it small.",
    "weights": "Copying the model.",
    "labels": "Writing the labels.",
    "all_labels": "Preparing the labels of all images.",
    "counts": "Counting the objects.",
}
# By what the worker calls them.
_PARTS = {
    "Labelling": "The model is looking at the images that nobody has finished.",
    "Comparing": "Measuring what the small model has lost.",
    export_jobs.PACKING: "Packing the files.",
}
_logger = logging.getLogger("baod_d2")


def model_fields(model: Model, state: State) -> dict[str, Any]:
    """Return which model this is, and how far it is behind the labels."""
    return {
        "kind": model.kind,
        "name": model.name,
        "is_current": model.has_seen(TrainedState.of(state)),
        "unseen_labels": model.unseen_labels(state),
        "other_classes": model.classes != state.classes,
    }


def message_without_paths(store: Store, message: str) -> str:
    """Return a message about a campaign's files that does not say where on the server they lie."""
    with store.reading() as state:
        located = state.images.located
    return readable(without_paths(message, {store.folder, *map(os.path.dirname, located.paths.values())}))


def require_format(kind: str) -> None:
    if kind not in LABEL_WRITERS:
        raise InputError(f"The format cannot be {kind!r:.40}. Choose from {', '.join(LABEL_WRITERS)}.")


@dataclass
class _Export:
    """One download. `labels` stands for the labels at the time of its request."""

    kind: str
    format: str
    with_images: bool
    wanted_model: str
    labels: TrainedState
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    phase: str = "waiting"
    model: Model | None = None
    made: Made = field(default_factory=lambda: Made(""))
    is_dropped: threading.Event = field(default_factory=threading.Event)


class Exports:
    """Holds the newest download of each kind. Those that need a model take turns in one worker.

    Args:
        run: runs the jobs, in place of that worker.
    """

    def __init__(self, store: Store, learner: Learner, run: Runner | None = None) -> None:
        self._store = store
        self._learner = learner
        self._folder = store.folder / _FOLDER
        self._worker = Worker(_NICENESS)
        self._runner = run or self._worker.run
        self._by_kind: dict[str, _Export] = {}
        self._in_worker: _Export | None = None
        self._threads: list[threading.Thread] = []
        self._changing = threading.Lock()
        self._turn = threading.Lock()
        self._qualities: tuple[object, list[str]] = None, []
        # A server that was killed has left its files.
        shutil.rmtree(self._folder, ignore_errors=True)

    def close(self) -> None:
        for export in list(self._by_kind.values()):
            export.is_dropped.set()
        self._worker.close()
        for thread in self._threads:
            thread.join()
        shutil.rmtree(self._folder, ignore_errors=True)

    def model(self, kind: str) -> Model:
        """Return the published model of this kind."""
        for model in published_models(self._store.folder):
            if model.kind == kind:
                return model
        raise NotFoundError("There is no such model now.")

    def start(self, kind: str, label_format: str, with_images: bool, model: str) -> None:
        """Begin to make a download, in place of the last one of its kind."""
        require_format(label_format)
        with self._store.reading() as state:
            if not (state.labels.known if kind == "labels" else state.labels.to_learn_from):
                raise ConflictError("Box some images first.")
            export = _Export(kind, label_format, with_images, model, TrainedState.of(state))
        if model != CURRENT:
            self.model(model)
        with self._changing:
            if earlier := self._by_kind.get(kind):
                if earlier.phase not in ("ready", "failed"):
                    raise ConflictError("This download is being made already. Stop it first, or wait for it.")
                shutil.rmtree(self._folder / earlier.id, ignore_errors=True)
            self._by_kind[kind] = export
            thread = threading.Thread(target=self._make, args=(export,), name="export", daemon=True)
            thread.start()
            self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]

    def _with_id(self, export_id: str) -> _Export:
        for export in list(self._by_kind.values()):
            if export.id == export_id:
                return export
        raise NotFoundError("This download is gone. Make it again.")

    def drop(self, export_id: str) -> None:
        """Stop making a download, or delete a finished one. A training that it has asked for goes on."""
        with self._changing:
            export = self._by_kind.pop(self._with_id(export_id).kind)
            export.is_dropped.set()
            if self._in_worker is export:
                self._worker.interrupt()
            if export.phase == "ready":
                shutil.rmtree(self._folder / export.id, ignore_errors=True)

    def _path_of(self, export: _Export) -> Path:
        return self._folder / export.id / _ENDINGS[export.kind].format(export.format)

    def _name_of(self, export: _Export) -> str:
        return f"{readable(self._store.folder.name)}-{self._path_of(export).name}"

    def file(self, export_id: str) -> tuple[Path, str]:
        """Return a finished download's file, and the name to save it under."""
        if (export := self._with_id(export_id)).phase != "ready":
            raise ConflictError("This download is not ready.")
        return self._path_of(export), self._name_of(export)

    def _trained_on_all_labels(self, export: _Export) -> Model:
        """Return a model that has seen the labels at the time of the request, and have one trained if there is none."""
        has_asked = False
        while not export.is_dropped.is_set():
            # Before the models are looked at, since a training that has ended has published its model.
            learning = self._learner.state()
            with self._store.reading() as state:
                wanted = TrainedState(export.labels.last_answer, detector=TrainedState.of(state).detector)
            for model in published_models(self._store.folder):
                if model.has_seen(wanted):
                    return model
            export.phase = "training"
            if learning["phase"] not in ("training", "final"):
                if has_asked and learning["error"]:
                    raise InputError(f"The model could not be trained. {learning['error']}")
                if refusal := self._learner.request(False, None):
                    raise InputError(refusal)
                has_asked = True
            export.is_dropped.wait(_SECONDS_BETWEEN_LOOKS)
        raise InputError("It was stopped.")

    def _detector_for(self, export: _Export) -> Detector | None:
        """Return the model that a download needs. It is read now, so that no later one can take its place unsaid."""
        with self._store.reading() as state:
            device = state.config.get("MODEL.DEVICE")
            is_all_boxed = state.labels.finished >= state.images.readable.keys()
        if export.kind in ("all_labels", "counts") and is_all_boxed:
            return None
        wanted = export.wanted_model
        model = self._trained_on_all_labels(export) if wanted == CURRENT else self.model(wanted)
        export.model = model
        return Detector.load(model.path, device)

    def _work(self, export: _Export, detector: Detector | None) -> Callable[[], Made]:
        folder, target = self._store.folder, self._path_of(export)
        if export.kind in ("labels", "all_labels"):
            all_images = export.kind == "all_labels"
            return partial(export_jobs.labels, folder, export.format, all_images, export.with_images, detector, target)
        if export.kind == "counts":
            return partial(export_jobs.counts, folder, detector, target)
        assert detector
        if export.kind == "weights":
            return partial(export_jobs.weights, detector, target)
        return partial(export_jobs.onnx, folder, export.kind == "small_onnx", detector, target)

    def _run(self, export: _Export) -> Made:
        self._path_of(export).parent.mkdir(parents=True)
        if export.kind == "labels":
            export.phase = "working"
            return self._work(export, None)()
        detector = self._detector_for(export)
        export.phase = "waiting"
        with self._turn:
            with self._store.reading() as state:
                settings = state.config
            with self._changing:
                if export.is_dropped.is_set():
                    raise InputError("It was stopped.")
                self._in_worker = export
            export.phase = "working"
            try:
                return self._runner(Job.under(settings, self._work(export, detector)))
            finally:
                with self._changing:
                    self._in_worker = None

    def _make(self, export: _Export) -> None:
        try:
            made, phase = self._run(export), "ready"
        except Exception as error:  # noqa: BLE001  Whatever it is, annotation goes on, and the page shows it.
            if not export.is_dropped.is_set():
                _logger.warning("A download could not be made: %s", error)
            # Of a traceback, the last line is the cause.
            made, phase = Made(str(error).strip().rpartition("\n")[2] or type(error).__name__), "failed"
        summary, *warnings = (message_without_paths(self._store, text) for text in (made.summary, *made.warnings))
        with self._changing:
            export.made = Made(summary, warnings)
            export.phase = phase
            if phase == "failed" or export.is_dropped.is_set():
                shutil.rmtree(self._folder / export.id, ignore_errors=True)

    def _progress_of(self, export: _Export, phase: str) -> dict[str, Any]:
        if phase == "training":
            learning = self._learner.state()
            return {name: learning[name] for name in ("message", "progress", "seconds_left")}
        if phase == "waiting":
            return {"message": "Waiting for its turn."}
        if phase != "working":
            return {"message": export.made.summary}
        part = self._worker.progress if self._in_worker is export else None
        if part and part.description in _PARTS:
            return {"message": _PARTS[part.description], "progress": part.share, "seconds_left": part.seconds_left}
        return {"message": _WORKING[export.kind]}

    def _fields(self, export: _Export, labels: TrainedState) -> dict[str, Any]:
        phase = export.phase
        return {
            "id": export.id,
            "kind": export.kind,
            "phase": phase,
            "name": self._name_of(export),
            "model": export.model and export.model.name,
            "model_was_older": bool(export.model and not export.model.has_seen(export.labels)),
            "is_current": export.labels == labels,
            "warnings": export.made.warnings,
            **self._progress_of(export, phase),
        }

    def listing(self) -> dict[str, Any]:
        """Return the fields of `/api/exports`."""
        models = published_models(self._store.folder)
        with self._store.reading() as state:
            labels, described = TrainedState.of(state), [model_fields(model, state) for model in models]
        if self._qualities[0] != (labels, models):
            qualities = (quality_in_words(self._store, model) for model in models)
            self._qualities = (labels, models), [message_without_paths(self._store, text) for text in qualities]
        return {
            "models": [one | {"quality": text} for one, text in zip(described, self._qualities[1], strict=True)],
            "final_fit_was_replaced": final_fit_was_replaced(self._store.folder),
            "exports": [self._fields(export, labels) for export in list(self._by_kind.values())],
        }
