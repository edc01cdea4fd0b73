"""Keeps a worker fitting the quick model and suggesting with it, for the images that annotators are about to see."""

from __future__ import annotations

import itertools
import logging
import math
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import TypeVar

from ...budget import Box, Question
from ...budget.actions import task_of
from ...budget.questions import Suggestions
from ...errors import InputError
from ...formats.records import Image
from ...jobs import Job, Result, Runner, Worker
from ..asking import takes_suggestions
from ..rounds import last_finished_round
from ..state import State
from ..store import Store
from . import tasks
from .lesson import Lesson, learns_at_once
from .savings import Fate, fates, is_new_object, threshold_that_saves_most

Value = TypeVar("Value")
# Yields the first so many questions of each kind that are not asked yet.
Upcoming = Callable[[int], Iterable[Question]]

_MODEL_NAME = "quick"
# People are about to need its work, so it comes before the long training.
_NICENESS = 2
_QUESTIONS_AHEAD = 4
_IMAGES_IN_THE_LOG, _IMAGES_REMEMBERED = 12, 500
_SECONDS_BETWEEN_LOOKS, _SECONDS_FOR_ALIKE, _RETRY_SECONDS = 0.25, 20, 30
_logger = logging.getLogger("baod_d2")


def _remember(memory: dict[str, Value], key: str, value: Value) -> None:
    memory.pop(key, None)
    memory[key] = value
    if len(memory) > _IMAGES_REMEMBERED:
        del memory[next(iter(memory))]


class QuickLearner:
    """A `Suggester` that learns from each answer. It does nothing unless the campaign `learns_at_once`.

    Args:
        run: runs the jobs, in place of its own worker.
    """

    def __init__(self, store: Store, run: Runner | None = None) -> None:
        self._store = store
        self._worker = Worker(_NICENESS)
        self._runner = run or self._worker.run
        # First come, first served: a drawn box waits for one short job at most.
        self._turns = ThreadPoolExecutor(1)
        self._closing = threading.Event()
        self._thread: threading.Thread | None = None
        self._upcoming: Upcoming | None = None
        self._lesson: Lesson | None = None
        self._stamp: object = None
        self._revision = 0
        self._has_practised = False
        # For each image: the revision and the suggestions, which are `None` while there is nothing to learn from.
        self._found: dict[str, tuple[int, Suggestions | None]] = {}
        self._found_alike: dict[str, dict[Box, float]] = {}
        self._fates: dict[tuple[str, int], tuple[list[tuple[float, Fate]], list[tuple[float, Fate]]]] = {}
        self._threshold = self._alike_threshold = 1.0
        self._error: str | None = None
        self._retry_at = -math.inf

    def start(self, upcoming: Upcoming, by_itself: bool = True) -> None:
        """Begin to work. Unless `by_itself`, no thread does what is due, and the caller calls `step`."""
        self._upcoming = upcoming
        if by_itself:
            self._thread = threading.Thread(target=self._loop, name="quick learner", daemon=True)
            self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._worker.close()
        if self._thread:
            self._thread.join()
        self._turns.shutdown(cancel_futures=True)

    @property
    def is_on(self) -> bool:
        """Whether it works for this campaign. The caller is `reading()`."""
        return self._upcoming is not None and learns_at_once(self._store.state.config)

    @property
    def warnings(self) -> list[str]:
        return [f"Suggestions do not learn from the newest answers. {self._error}"] if self._error else []

    def suggest(self, image: Image) -> Suggestions | None:
        _, found = self._found.get(image.key, (0, None))
        return found and replace(found, threshold=self._threshold)

    def _fates_in(self, state: State, key: str) -> tuple[list[tuple[float, Fate]], list[tuple[float, Fate]]]:
        """Return what became of the suggestions that a finished image came with, and of those for its drawn boxes."""
        history, objects = self._store.ledger.history(key), state.labels.of(key).boxes
        answered = (history.question(answer.question) for answer in reversed(history.answers))
        given = next((one.suggestions for one in answered if one and task_of(one.action) == "box"), None)
        if given and f"+ {_MODEL_NAME}" in given.model:
            # They were merged with boxes from elsewhere, which say nothing of this model.
            _, given = self._found.get(key, (0, None))
        is_own = given and given.model.startswith(_MODEL_NAME)
        return fates(given.scores if given and is_own else {}, objects), fates(self._found_alike.get(key, {}), objects)

    def _fit_thresholds(self, state: State) -> None:
        newest = itertools.islice(reversed(state.labels.versions.items()), _IMAGES_REMEMBERED)
        finished = itertools.islice((one for one in newest if one[0] in state.labels.finished), _IMAGES_IN_THE_LOG)
        self._fates = {label: self._fates.get(label) or self._fates_in(state, label[0]) for label in finished}
        costs = self._store.costs
        self._threshold = threshold_that_saves_most([one for own, _ in self._fates.values() for one in own], costs)
        self._alike_threshold = threshold_that_saves_most(
            [one for _, own in self._fates.values() for one in own], costs
        )

    def _current_lesson(self, state: State) -> Lesson:
        """Return what there is to learn from now. If that is new, all suggestions so far are out of date."""
        newest_round = last_finished_round(self._store.folder)
        stamp = state.generation, state.labels.last_answer, state.config, newest_round
        if stamp != self._stamp or not self._lesson:
            lesson = Lesson.of(self._store.folder, state, newest_round)
            self._fit_thresholds(state)
            self._stamp = stamp
            if lesson != self._lesson:
                self._lesson = lesson
                self._revision += 1
                self._has_practised = False
        return self._lesson

    def _next_image(self, state: State, upcoming: Upcoming, lesson: Lesson) -> Image | None:
        """Return the image that most needs work: one without suggestions, or else a held one with old ones."""

        def to_box(questions: Iterable[Question]) -> list[str]:
            keys = (one.image for one in questions if takes_suggestions(one, state))
            return [key for key in keys if key in state.images.readable]

        leased = (one for some in state.waiting.values() for one in some if (one.order or 0) < 0)
        held = to_box(sorted(leased, key=lambda one: one.number or 0))
        lacking = (
            key
            for key in held + to_box(upcoming(_QUESTIONS_AHEAD))
            if key not in self._found or (lesson.has_objects and self._found[key][1] is None)
        )
        outdated = (key for key in held if lesson.has_objects and self._found[key][0] != self._revision)
        key = next(lacking, None) or min(outdated, key=lambda key: self._found[key][0], default=None)
        return state.images.readable[key] if key else None

    def _submit(self, lesson: Lesson, work: Callable[[], Result]) -> Future[Result]:
        return self._turns.submit(self._runner, Job.under(lesson.settings, work))

    def _work(self) -> bool:
        with self._store.reading() as state:
            if not (self._upcoming and self.is_on):
                self._found.clear()
                return False
            lesson = self._current_lesson(state)
            image = self._next_image(state, self._upcoming, lesson)
            revision = self._revision
            name = f"{_MODEL_NAME} {state.labels.last_answer}.{revision}"
        if image:
            task = tasks.suggest if lesson.has_objects else tasks.prepare
            scores = self._submit(lesson, partial(task, lesson, image)).result()
            with self._store.turn:
                _remember(self._found, image.key, (revision, None if scores is None else Suggestions(name, scores)))
            return True
        if self._has_practised or not lesson.has_objects:
            return False
        if not self._submit(lesson, partial(tasks.practise, lesson)).result():
            with self._store.turn:
                if lesson is self._lesson:
                    self._has_practised = True
                    self._revision += 1
        return True

    def step(self) -> bool:
        """Do the short piece of work that is most needed. Returns whether there was any, and it succeeded."""
        if self._store.clock() < self._retry_at:
            return False
        try:
            had_work = self._work()
        except Exception as error:  # noqa: BLE001  Whatever it is, annotation goes on, and the page shows it.
            if not self._closing.is_set():
                _logger.warning("The quick learner failed: %s", error)
                self._error = str(error).strip().rpartition("\n")[2] or type(error).__name__
                self._retry_at = self._store.clock() + _RETRY_SECONDS
            return False
        self._error = None
        return had_work

    def _loop(self) -> None:
        while not self._closing.is_set():
            if not self.step():
                self._closing.wait(_SECONDS_BETWEEN_LOOKS)

    def alike(self, image: Image, example: Box, others: Sequence[Box]) -> dict[Box, float]:
        """Return the boxes like a drawn one that are worth showing, but none on the objects of `others`.

        There are none if they would come too late, and none for the evaluation set.
        """
        with self._store.reading() as state:
            if not self.is_on or self._error or image.key in state.evaluation:
                return {}
            lesson = self._current_lesson(state)
        job = self._submit(lesson, partial(tasks.alike, lesson, image, example))
        try:
            found = job.result(_SECONDS_FOR_ALIKE)
        except (TimeoutError, InputError):
            job.cancel()
            return {}
        new = {box: score for box, score in found.items() if is_new_object(box, [example, *others])}
        with self._store.turn:
            # The log holds each object once, with the best score that it got.
            earlier = self._found_alike.get(image.key, {})
            better = {
                box: score
                for box, score in new.items()
                if is_new_object(box, (one for one in earlier if earlier[one] >= score))
            }
            kept = {box: score for box, score in earlier.items() if is_new_object(box, better)}
            _remember(self._found_alike, image.key, kept | better)
        return {box: score for box, score in new.items() if score >= self._alike_threshold}
