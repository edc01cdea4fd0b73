"""Keeps a worker of low priority busy behind the annotators: caching features, training, and choosing again."""

from __future__ import annotations

import contextlib
import itertools
import logging
import math
import os
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..errors import InputError
from ..formats.records import Image
from ..jobs import Job, Result, Runner, Worker
from ..settings.encoders import MODEL_KEY
from . import tasks
from .campaign import Campaign
from .queue import Queue
from .rounds import last_finished_round
from .schedule import FIRST_BOXED_IMAGES, TrainedState, training_is_due
from .store import Store

_NICENESS = 10
_SECONDS_BETWEEN_LOOKS, _SECONDS_OF_FEATURES, _IMAGES_A_JOB = 0.25, 2.0, 256
_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 30, 900
# A plan has to last through the next training.
_PLAN_SECONDS_A_PERSON, _PLAN_PART_OF_SPENT, _LOW_PLAN = 900, 0.35, 0.3
_SECONDS_BETWEEN_PLANS = 10
# The first plan of all is in a hurry. A pool of any size is sampled anew for each of the others.
_LEAST_FIRST_CANDIDATES, _FIRST_CANDIDATES = 20, 100
_LEAST_CANDIDATES, _MOST_CANDIDATES = 40, 1000
_IMAGES_CACHED_AHEAD, _CACHED_FOR_EACH_LABELLED = 4000, 4
_MESSAGES = {
    "features": "Looking through the images.",
    "training": "Training a new model.",
    "choosing": "Choosing the next questions.",
    "final": "Training the final model.",
    "failed": "Training failed. You can go on annotating, and it will be tried again.",
}
# For the parts of a training that take long, by what the worker calls them.
_PARTS = {
    "Caching features": "Looking closely at the images, before training.",
    "Fitting the edges": "Learning how tightly you draw, before training.",
    "Evaluating": "Testing the new model.",
}
_LOADING = "Loading the model that looks at the images. You can go on drawing; suggestions come when it is ready."
_DOWNLOADING = "Downloading {}, the model that looks at the images. This happens once, and you can go on drawing."
_FINAL_FAILED = "The final fit failed. The model is as it was."
_logger = logging.getLogger("baod_d2")


@dataclass(frozen=True)
class _LastPlan:
    """The ledger's last answer, the number of cached images and the time, when the last plan was made."""

    answer: int | None = None
    cached: int = 0
    made: float = -math.inf


def _about_starting(settings: Mapping[str, Any]) -> str:
    """Return what the worker's first job spends its time on."""
    from huggingface_hub import try_to_load_from_cache

    encoder = settings[MODEL_KEY]
    repository, _, revision = encoder.partition("@")
    if not settings["BAOD.CACHE.ENABLED"] or os.path.isabs(encoder):
        return _LOADING
    with contextlib.suppress(ValueError):  # The worker says what is wrong with the name.
        if not try_to_load_from_cache(repository, "model.safetensors", revision=revision or None):
            return _DOWNLOADING.format(repository)
    return _LOADING


class Learner:
    """Decides what is to be done next, and has it done.

    Args:
        by_itself: whether a thread does all that is due. Otherwise it does only what is requested.
        run: runs the jobs, in place of the learner's own worker.
    """

    def __init__(self, store: Store, queue: Queue, by_itself: bool, run: Runner | None = None) -> None:
        self._store = store
        self._folder = store.folder
        self._queue = queue
        self._by_itself = by_itself
        self._worker = Worker(_NICENESS)
        self._runner = run or self._worker.run
        self._phase = "idle"
        self._about_starting = _LOADING
        self._errors: dict[str, str] = {}
        self._retry_at = -math.inf
        self._retry_seconds = _FIRST_RETRY_SECONDS
        self._request: Callable[[], None] | None = None
        self._is_loaded = self._was_stopped = self._training_has_waited = False
        self._has_model = bool(last_finished_round(self._folder))
        self._trained = TrainedState()
        self._last_plan = _LastPlan()
        self._to_cache: list[Image] | None = None
        self._cached = self._listed_generation = 0
        self._seconds_an_image: float | None = None
        self._asking = threading.Lock()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._loop, name="learner", daemon=True)
        if by_itself:
            self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._worker.close()
        if self._thread.is_alive():
            self._thread.join()

    def state(self) -> dict[str, Any]:
        """Return what it is doing, in the annotator's words, and how far it has got."""
        phase, part, to_cache = self._phase, self._worker.progress, self._to_cache
        failed_in, error = next(reversed(self._errors.copy().items()), (None, None))
        phase = "failed" if phase == "idle" and error else phase
        waiting = f"The first model is trained once {FIRST_BOXED_IMAGES} images have boxes, at the latest."
        idle = "The next model is trained once more answers have come in." if self._has_model else waiting
        message = _FINAL_FAILED if (phase, failed_in) == ("failed", "final") else _MESSAGES.get(phase, idle)
        progress = seconds_left = None
        if phase == "starting":
            message = self._about_starting
        elif phase == "features" and to_cache:
            progress = min(self._cached / len(to_cache), 1)
            seconds_left = self._seconds_an_image and self._seconds_an_image * max(len(to_cache) - self._cached, 0)
        elif part and phase in ("training", "choosing", "final"):
            progress, seconds_left = part.share, part.seconds_left
            message = _PARTS.get(part.description, message) if phase != "choosing" else message
        return {
            "phase": phase,
            "message": message,
            "error": error,
            "progress": progress,
            "seconds_left": seconds_left,
            "first_boxed_images": FIRST_BOXED_IMAGES,
        }

    def request(self, final: bool, minutes: float | None) -> str | None:
        """Have a round or the final fit trained next. Returns why not, if that cannot be."""
        with self._store.reading() as state, self._asking:
            if not state.labels.to_learn_from:
                return "There are no boxes to train on yet."
            if self._phase == "final":
                return "The final fit is running. Stop it first, or wait for it."
            is_busy_for_long = self._phase in ("training", "choosing")
            self._request = partial(self._fit_final, minutes) if final else self._train
            self._phase = "final" if final else "training"
            self._errors.pop("final", None)
            if final and is_busy_for_long:
                self._interrupt()
            if not self._thread.is_alive():
                self._thread.start()
        return None

    def stop_final(self) -> None:
        with self._asking:
            if self._phase == "final":
                self._request = None
                self._phase = "idle"
                self._interrupt()

    def _interrupt(self) -> None:
        self._was_stopped = True
        self._worker.interrupt()

    def _enter(self, phase: str) -> None:
        with self._asking:
            if not self._request:
                self._phase = phase

    def _succeeded_in(self, *phases: str) -> None:
        for phase in phases:
            self._errors.pop(phase, None)

    def _run_job(self, job: Job[Result]) -> Result:
        if self._was_stopped:
            raise InputError("The work was stopped.")
        result = self._runner(job)
        self._is_loaded = True
        return result

    def _run(self, work: Callable[[], Result]) -> Result:
        with self._store.reading() as state:
            settings = state.config
        return self._run_job(Job.under(settings, work))

    def _train(self) -> None:
        self._enter("training")
        self._run(partial(tasks.train_promptly, self._folder))
        is_first = not self._has_model
        self._has_model = True
        self._training_has_waited = False
        # A new resolution needs new features.
        self._to_cache = None
        self._succeeded_in("starting", "features", "training", "final")
        self._plan(_FIRST_CANDIDATES if is_first else _MOST_CANDIDATES)

    def _fit_final(self, minutes: float | None) -> None:
        Campaign(self._folder, self._run_job).train(final=True, minutes=minutes)
        self._errors.clear()

    def _plan(self, most: int, before_training: bool = False) -> None:
        """Choose the next questions among at most so many images."""
        self._enter("choosing")
        self._training_has_waited = before_training
        with self._store.reading() as state:
            people = max(len({lease.annotator for lease in self._store.ledger.open_leases()}), 1)
            budget, last_answer = state.budget, state.labels.last_answer
        seconds = min(
            max(_PLAN_SECONDS_A_PERSON * people, _PLAN_PART_OF_SPENT * budget.spent), budget.left_for_the_page
        )
        if seconds:
            least = min(people * (_LEAST_FIRST_CANDIDATES if most == _FIRST_CANDIDATES else _LEAST_CANDIDATES), most)
            self._has_model = self._run(partial(tasks.plan, self._folder, seconds, least, most, last_answer))
        self._last_plan = _LastPlan(last_answer if seconds else None, min(self._cached, most), self._store.clock())
        self._succeeded_in("choosing")

    def _list_for_cache(self) -> list[Image]:
        """Return what training needs, what people are about to get, the evaluation set, and then more candidates."""
        with self._store.reading() as state:
            if self._to_cache is None or self._listed_generation != state.generation:
                known, pool, readable = state.labels.known, state.images.pool, state.images.readable
                ahead = _IMAGES_CACHED_AHEAD + _CACHED_FOR_EACH_LABELLED * len(known)
                keys = itertools.chain(known, pool[:_FIRST_CANDIDATES], state.evaluation_to_box, pool[:ahead])
                self._to_cache = [readable[key] for key in dict.fromkeys(keys) if key in readable]
                self._cached = 0
                self._listed_generation = state.generation
            return self._to_cache

    def _cache_features(self) -> None:
        with self._store.reading() as state:
            settings = state.config
        if not self._is_loaded:
            self._about_starting = _about_starting(settings)
        self._enter("features" if self._is_loaded else "starting")
        images = self._list_for_cache()
        some = images[self._cached : self._cached + _IMAGES_A_JOB]
        started, was_loaded = self._store.clock(), self._is_loaded
        done = self._run(partial(tasks.cache_features, self._folder, settings, some, _SECONDS_OF_FEATURES))
        self._cached = len(images) if done is None else self._cached + done
        self._seconds_an_image = (self._store.clock() - started) / done if done and was_loaded else None
        self._succeeded_in("starting", "features")

    def _due(self) -> Callable[[], None] | None:
        """Return the step that is most needed now, if any is."""
        now, last = self._store.clock(), self._last_plan
        if now < self._retry_at:
            return None
        if (trained := TrainedState.read(self._folder)) != self._trained:
            # `baod train` may have made the model, and have kept this learner from it.
            self._trained = trained
            self._has_model = True
            self._succeeded_in("training")
        with self._store.reading() as state:
            training_due = training_is_due(state, trained, now)
            can_plan = state.budget.left_for_the_page and now > last.made + _SECONDS_BETWEEN_PLANS
            is_outdated = can_plan and self._has_model and last.answer != state.labels.last_answer
            is_running_out = is_outdated and self._queue.share_of_plan_left() < _LOW_PLAN
        self._succeeded_in("idle")
        # Plans that keep running out must not keep the training from its turn.
        if is_running_out and not (training_due and self._training_has_waited):
            return partial(self._plan, _FIRST_CANDIDATES if last.answer is None else _MOST_CANDIDATES, training_due)
        if training_due:
            return self._train
        if can_plan and min(self._cached, _MOST_CANDIDATES) > 3 * max(last.cached, _LEAST_CANDIDATES):
            return partial(self._plan, _MOST_CANDIDATES)
        return self._cache_features if len(self._list_for_cache()) > self._cached else None

    def step(self, only_requests: bool = False) -> bool:
        """Do what was requested, or else what is most needed. Returns whether there was work, and it succeeded."""
        with self._asking:
            self._was_stopped = False
            work = self._request
            self._request = None
        try:
            if work := work or (None if only_requests else self._due()):
                work()
                return True
        except Exception as error:  # noqa: BLE001  Whatever it is, annotation goes on, and the page shows it.
            if not (self._was_stopped or self._closing.is_set()):
                self._fail(error, self._phase if work else "idle")
        self._enter("idle")
        return False

    def _loop(self) -> None:
        while not self._closing.is_set():
            if not self.step(only_requests=not self._by_itself):
                self._closing.wait(_SECONDS_BETWEEN_LOOKS)

    def _fail(self, error: Exception, phase: str) -> None:
        _logger.warning("Learning failed: %s", error)
        longer = min(2 * self._retry_seconds, _LONGEST_RETRY_SECONDS)
        self._retry_seconds = longer if self._errors else _FIRST_RETRY_SECONDS
        self._retry_at = self._store.clock() + self._retry_seconds
        self._errors.pop(phase, None)
        # Of a traceback, the last line is the cause.
        self._errors[phase] = str(error).strip().rpartition("\n")[2] or type(error).__name__
