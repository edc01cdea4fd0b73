"""Keeps a process of low priority at work behind the annotators: caching features, training, and choosing again."""

from __future__ import annotations

import contextlib
import itertools
import json
import logging
import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...campaign import Campaign
from ...campaign.inputs import job_with_settings
from ...errors import InputError
from ...formats.records import Image
from ...jobs import Job, Worker
from ...report.results import RESULT_FILE
from .backlog import FIRST_BOXED_IMAGES
from .desk import Desk
from .errors import ConflictError
from .schedule import Seen, training_is_due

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
    "starting": "Starting the detector.",
    "features": "Looking through the images.",
    "training": "Training a new model.",
    "choosing": "Choosing the next questions.",
    "final": "The final fit is running.",
    "failed": "Training failed. You can go on annotating, and it will be tried again.",
}
_FINAL_FAILED = "The final fit failed. The model is as it was."
_logger = logging.getLogger("baod_d2")


def _training_progress(folder: Path) -> float | None:
    """From the log of the round that has no result yet."""
    with contextlib.suppress(OSError, ValueError, KeyError, IndexError):
        newest = max(folder.glob("rounds/*"))
        if not (newest / RESULT_FILE).exists():
            done = json.loads((newest / "metrics.json").read_bytes().splitlines()[-1])["iteration"] + 1
            return float(min(done / json.loads((newest / "inputs.json").read_bytes())["iterations"], 1))
    return None


@dataclass(frozen=True)
class _LastPlan:
    """The ledger's last answer and the number of cached images, when it was made."""

    answer: int | None = None
    cached: int = 0
    made: float = -math.inf


class Learner:
    """Without `by_itself`, it works only when it is asked to."""

    def __init__(self, desk: Desk, by_itself: bool) -> None:
        self._desk, self._folder, self._by_itself = desk, desk.folder, by_itself
        self._worker, self._closing = Worker(_NICENESS), threading.Event()
        self._asking = threading.Lock()
        self.trained = Seen.read(self._folder)
        self._phase = self._failed_in = "idle"
        self._error: str | None = None
        self._is_loaded = self._was_stopped = False
        self._request: Callable[[], None] | None = None
        self._retry_at, self._retry_seconds = 0.0, _FIRST_RETRY_SECONDS
        self._last_plan = _LastPlan()
        self._has_model = any(self._folder.glob(f"rounds/*/{RESULT_FILE}"))
        self._training_has_waited = False
        self._to_cache: list[Image] | None = None
        self._cached, self._listed_generation = 0, 0
        self._thread = threading.Thread(target=self._loop, name="learner", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._worker.close()
        self._thread.join()

    def state(self) -> dict[str, Any]:
        phase, progress = self._phase, None
        if phase == "idle" and self._error:
            phase = "failed"
        elif phase == "features" and self._to_cache:
            progress = min(self._cached / len(self._to_cache), 1)
        elif phase == "training":
            progress = _training_progress(self._folder)
        waiting = f"The first model is trained once {FIRST_BOXED_IMAGES} images have boxes."
        idle = "The next model is trained once more answers have come in." if self._has_model else waiting
        message = _FINAL_FAILED if (phase, self._failed_in) == ("failed", "final") else _MESSAGES.get(phase, idle)
        return {"phase": phase, "message": message, "error": self._error, "progress": progress}

    def request(self, final: bool, minutes: float | None) -> None:
        with self._desk.reading() as mirror, self._asking:
            if not mirror.images_to_learn_from:
                raise ConflictError("There are no boxes to train on yet.")
            if self._phase == "final":
                raise ConflictError("The final fit is running. Stop it first, or wait for it.")
            if minutes and not final:
                raise InputError("`minutes` limits a final fit. Set `final` too.")
            busy_for_long = self._phase in ("training", "choosing")
            self._request = (lambda: self._fit_final(minutes)) if final else self._train
            self._phase = "final" if final else "training"
            if final and busy_for_long:
                self._interrupt()

    def stop_final(self) -> None:
        with self._asking:
            if self._phase == "final":
                self._request, self._phase = None, "idle"
                self._interrupt()

    def _interrupt(self) -> None:
        self._was_stopped = True
        self._worker.interrupt()

    def _enter(self, phase: str) -> None:
        with self._asking:
            if not self._request:
                self._phase = phase

    def _succeeded_in(self, *phases: str) -> None:
        if self._failed_in in phases:
            self._error = None

    def _run_job(self, job: Job) -> Any:
        if self._was_stopped:
            raise InputError("The work was stopped.")
        return self._worker.run(job)

    def _run(self, function: str, *arguments: object) -> Any:
        with self._desk.reading() as mirror:
            settings = mirror.config
        result = self._run_job(job_with_settings(settings, f"{__package__}.learning_jobs", function, arguments))
        self._is_loaded = True
        return result

    def _train(self) -> None:
        self._enter("training")
        with self._desk.reading() as mirror:
            seen = Seen.now(mirror)
        self._run("train", self._folder)
        seen.write(self._folder)
        is_first, self._has_model = not self._has_model, True
        # A new resolution needs new features.
        self.trained, self._to_cache, self._training_has_waited = seen, None, False
        self._succeeded_in("starting", "features", "training")
        self._plan(_FIRST_CANDIDATES if is_first else _MOST_CANDIDATES)

    def _fit_final(self, minutes: float | None) -> None:
        Campaign(self._folder, self._run_job).train(final=True, minutes=minutes)
        self._error = None

    def _plan(self, most: int) -> None:
        self._enter("choosing")
        people = max(len(self._desk.annotators), 1)
        with self._desk.reading() as mirror:
            seconds = min(max(_PLAN_SECONDS_A_PERSON * people, _PLAN_PART_OF_SPENT * mirror.spent), mirror.left)
            seed = mirror.last_answer
        if seconds:
            least = _LEAST_FIRST_CANDIDATES if most == _FIRST_CANDIDATES else _LEAST_CANDIDATES
            least = min(least * people, most)
            self._has_model = self._run("plan", self._folder, seconds, least, most, seed)
        self._last_plan = _LastPlan(seed if seconds else None, min(self._cached, most), time.monotonic())
        self._succeeded_in("choosing")

    def _list_for_cache(self) -> list[Image]:
        """What training needs, what people are about to get, the evaluation set, and then more candidates."""
        with self._desk.reading() as mirror:
            if self._to_cache is None or self._listed_generation != mirror.generation:
                ahead = _IMAGES_CACHED_AHEAD + _CACHED_FOR_EACH_LABELLED * len(mirror.known)
                pool = mirror.pool
                keys = itertools.chain(mirror.known, pool[:_FIRST_CANDIDATES], mirror.evaluation_to_box, pool[:ahead])
                self._to_cache = [mirror.images[key] for key in dict.fromkeys(keys) if key in mirror.images]
                self._cached, self._listed_generation = 0, mirror.generation
            return self._to_cache

    def _cache_features(self) -> None:
        self._enter("features" if self._is_loaded else "starting")
        images = self._list_for_cache()
        with self._desk.reading() as mirror:
            settings = mirror.config
        some = images[self._cached : self._cached + _IMAGES_A_JOB]
        done = self._run("cache_features", self._folder, settings, some, _SECONDS_OF_FEATURES)
        self._cached = len(images) if done is None else self._cached + done
        self._succeeded_in("starting", "features")

    def _plan_again(self, most: int, before_training: bool) -> None:
        self._training_has_waited = before_training
        self._plan(most)

    def _next_step(self) -> Callable[[], None] | None:
        plan_is_low = self._desk.plan_left < _LOW_PLAN
        with self._desk.reading() as mirror, self._asking:
            self._was_stopped = False
            if request := self._request:
                self._request = None
                return request
            if not self._by_itself or time.monotonic() < self._retry_at:
                return None
            training_due, last = training_is_due(mirror, self.trained), self._last_plan
            can_plan = self._has_model and mirror.left > 0 and time.monotonic() > last.made + _SECONDS_BETWEEN_PLANS
            is_running_out = plan_is_low and last.answer != mirror.last_answer
        # Plans that keep running out must not keep the training from its turn.
        if can_plan and is_running_out and not (training_due and self._training_has_waited):
            return lambda: self._plan_again(
                _FIRST_CANDIDATES if last.answer is None else _MOST_CANDIDATES, training_due
            )
        if training_due:
            return self._train
        if can_plan and min(self._cached, _MOST_CANDIDATES) > 3 * max(last.cached, _LEAST_CANDIDATES):
            return lambda: self._plan_again(_MOST_CANDIDATES, False)
        return self._cache_features if len(self._list_for_cache()) > self._cached else None

    def _loop(self) -> None:
        while not self._closing.is_set():
            try:
                if step := self._next_step():
                    step()
                    continue
            except Exception as error:  # noqa: BLE001  Whatever it is, annotation goes on, and the page shows it.
                if not (self._was_stopped or self._closing.is_set()):
                    self._fail(error)
            self._enter("idle")
            self._closing.wait(_SECONDS_BETWEEN_LOOKS)

    def _fail(self, error: Exception) -> None:
        _logger.warning("Learning failed: %s", error)
        longer = min(2 * self._retry_seconds, _LONGEST_RETRY_SECONDS)
        self._retry_seconds = longer if self._error else _FIRST_RETRY_SECONDS
        self._retry_at, self._failed_in = time.monotonic() + self._retry_seconds, self._phase
        # Of a traceback, the last line is the cause.
        self._error = str(error).strip().rpartition("\n")[2] or type(error).__name__
