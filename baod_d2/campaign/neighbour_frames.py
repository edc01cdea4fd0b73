"""Suggesting for a video's frame the boxes of the answered frames before and after it."""

from __future__ import annotations

import bisect
import logging
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

from ..budget import Box, Question
from ..budget.questions import Suggestions
from ..formats.records import Image
from ..formats.video_sampling import place_in_video
from .asking import on_sale, takes_suggestions
from .quick.savings import is_new_object
from .start_from.source import rescaled
from .state import Images, State
from .store import Store

# Answered frames, each with its boxes.
Neighbours = tuple[tuple[Image, tuple[Box, ...]], ...]

_MODEL_NAME = "frames"
_LEAST_SCORE = 0.6
_FRAMES_EACH_WAY, _MOST_BOXES_OF_A_FRAME, _FRAMES_REMEMBERED = 30, 200, 200
_logger = logging.getLogger("baod_d2")


def _best_of_each_object(scored: Iterable[tuple[Box, float]]) -> dict[Box, float]:
    kept: dict[Box, float] = {}
    for box, score in sorted(scored, key=lambda pair: -pair[1]):
        if is_new_object(box, kept):
            kept[box] = score
    return kept


def _carried_over(neighbours: Neighbours, frame: Image) -> dict[Box, float]:
    """Return the neighbours' boxes that match well in a frame, with their scores. It decodes the images."""
    # Loading OpenCV would slow the start of every command.
    from ..formats.images.tracking import find_again

    try:
        found = [match for source, boxes in neighbours for match in find_again(boxes, source, frame)]
    except Exception as error:  # noqa: BLE001  Whatever it is, annotation goes on without these suggestions.
        _logger.warning("%s: gets no boxes from the frames beside it: %s", frame.path, error)
        return {}
    return _best_of_each_object((box, round(score, 3)) for box, score in found if score >= _LEAST_SCORE)


def _merged(own: Suggestions | None, carried: Mapping[Box, float]) -> Suggestions:
    """Return a model's suggestions with the carried boxes. Where both have an object, the surer box stands for it.

    The name is not the model's own any more, so that the model is not credited with these boxes.
    """
    if own is None:
        return Suggestions(_MODEL_NAME, carried, _LEAST_SCORE)
    added = {}
    for box, match in carried.items():
        score = rescaled(match, _LEAST_SCORE, own.threshold)
        if is_new_object(box, (other for other, theirs in own.scores.items() if theirs >= score)):
            added[box] = score
    kept = {box: score for box, score in own.scores.items() if is_new_object(box, added)}
    return Suggestions(f"{_MODEL_NAME} + {own.model}", added | kept, own.threshold) if added else own


class NeighbourFrames:
    """Does nothing for images that no video gave. Boxes are carried over by a thread, and used once they are ready."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._thread = ThreadPoolExecutor(1, "neighbour frames")
        self._indexed: Images | None = None
        self._videos: dict[str, list[tuple[int, str]]] = {}
        self._jobs: dict[str, tuple[Neighbours, Future[dict[Box, float]]]] = {}

    def close(self) -> None:
        """Give up the jobs that have not begun, for which the process would otherwise wait before it ends."""
        self._thread.shutdown(wait=False, cancel_futures=True)

    def _frames_of(self, state: State, video: str) -> list[tuple[int, str]]:
        """Return the number and the key of each frame that was drawn from a video, in order."""
        if state.images is not self._indexed:
            self._indexed = state.images
            self._videos = {}
            places = ((place_in_video(image.path), key) for key, image in state.images.readable.items())
            for (folder, number), key in sorted((place, key) for place, key in places if place):
                self._videos.setdefault(folder, []).append((number, key))
        return self._videos.get(video, [])

    def _neighbours(self, state: State, frame: Image) -> Neighbours:
        """Return the nearest boxed frame on each side, unless it is empty. The evaluation set gives none."""
        if not (place := place_in_video(frame.path)):
            return ()
        frames = self._frames_of(state, place[0])
        position = bisect.bisect_left(frames, (place[1], frame.key))
        before = frames[max(position - _FRAMES_EACH_WAY, 0) : position][::-1]
        after = frames[position + 1 : position + 1 + _FRAMES_EACH_WAY]
        neighbours = []
        for side in (before, after):
            boxed = (key for _, key in side if key not in state.evaluation and state.labels.of(key).boxed)
            if (key := next(boxed, None)) and (boxes := [box for box in state.labels.of(key).boxes if not box.crowd]):
                neighbours.append((state.images.readable[key], tuple(boxes[:_MOST_BOXES_OF_A_FRAME])))
        return tuple(neighbours)

    def _job(self, state: State, question: Question) -> Future[dict[Box, float]] | None:
        """Return the job that carries boxes to a question's frame from its present neighbours, starting it if new."""
        frame = state.images.readable.get(question.image)
        if not (frame and takes_suggestions(question, state) and (neighbours := self._neighbours(state, frame))):
            return None
        earlier, job = self._jobs.pop(frame.key, ((), None))
        if job is None or earlier != neighbours:
            if job:
                job.cancel()
            job = self._thread.submit(_carried_over, neighbours, frame)
        self._jobs[frame.key] = neighbours, job
        if len(self._jobs) > _FRAMES_REMEMBERED:
            del self._jobs[next(iter(self._jobs))]
        return job

    def ready_for(self, state: State, question: Question) -> Mapping[Box, float] | None:
        """Return the boxes carried over for a question, or `None` while they are being looked for. It never waits."""
        if not (job := self._job(state, question)):
            return {}
        return job.result() if job.done() else None

    def added_to(self, state: State, question: Question, carried: Mapping[Box, float]) -> Question:
        """Return a question with these carried boxes among its suggestions."""
        known, own = state.labels.of(question.image), question.suggestions
        if not (new := {box: score for box, score in carried.items() if is_new_object(box, known.boxes)}):
            return question
        # A tool's order has no scores.
        if own is None and (shown := [box for box in question.suggested if not known.has_judged(box)]):
            own = Suggestions.of_round(question.model, dict.fromkeys(shown, 1.0), _LEAST_SCORE)
        both = _merged(own, new)
        return on_sale(self._store, state, replace(question, suggested=both.shown, suggestions=both)) or question

    def added_to_order(self, questions: Sequence[Question]) -> list[Question]:
        """Return the questions of a tool's order with their carried boxes. It waits for those, outside any turn."""
        with self._store.reading() as state:
            jobs = [self._job(state, question) for question in questions]
        carried = [job.result() if job else {} for job in jobs]
        with self._store.reading() as state:
            return [self.added_to(state, *pair) for pair in zip(questions, carried, strict=True)]
