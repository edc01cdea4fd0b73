"""What someone waits for: a box for a click, or the detector's view of a photo. A second process computes it."""

from __future__ import annotations

import json
import logging
import tempfile
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from ...campaign.store import Store
from ...errors import InputError
from ...formats.images.reading import inspect_image
from ...formats.records import Image
from ...jobs import Job, Result, Worker
from ...settings.plain import plain_config
from . import assistant_jobs
from .errors import BusyError, UnavailableError
from .pictures import Crop
from .replies import image_of

_SECONDS_FOR_A_CLICK, _SECONDS_FOR_A_PHOTO = 10, 120
_SECONDS_BEFORE_A_RETRY = 300
_MOST_WAITING_TO_WARM = 2
_FAILURES_OF_A_JOB = InputError, OSError, ImportError, RuntimeError
_logger = logging.getLogger("baod_d2")


class Assistant:
    """Runs the segmenter and the detector for the page. Its worker starts with the first request."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._worker = Worker(niceness=0)
        self._turns = ThreadPoolExecutor(1)
        self._warming: list[Future[Any]] = []
        self._retry_at = 0.0

    def close(self) -> None:
        self._worker.close()
        self._turns.shutdown(cancel_futures=True)

    def _settings(self) -> dict[str, Any]:
        with self._store.reading() as state:
            return dict(state.config)

    def _image(self, key: str) -> Image:
        with self._store.reading() as state:
            return image_of(state, key)

    def _why_no_segmenter(self) -> str | None:
        if self._settings().get("BAOD.SEGMENTER.MODEL") == "":
            return "Boxes from one click are turned off in this campaign."
        return "Boxes from one click are not available now." if self._store.clock() < self._retry_at else None

    @property
    def can_outline(self) -> bool:
        return not self._why_no_segmenter()

    def _run(self, work: Callable[[], Result]) -> Result:
        return self._worker.run(Job.under(self._settings(), work))

    def run(self, work: Callable[[], Result]) -> Result:
        """Run a short job in its turn."""
        return self._turns.submit(self._run, work).result()

    def _segment(self, work: Callable[[str], Result], image: Image) -> Future[Result]:
        """Queue a job of the segmenter. It is turned off for a while if it cannot be loaded, but not for one image."""
        if reason := self._why_no_segmenter():
            raise UnavailableError(reason)
        if not Path(image.path).exists():
            raise InputError("The image's file is missing.")

        def segment() -> Result:
            try:
                return self._run(partial(work, json.dumps(self._settings())))
            except UnavailableError as error:
                _logger.warning("The segmenter cannot be loaded: %s", error)
                self._retry_at = self._store.clock() + _SECONDS_BEFORE_A_RETRY
                raise UnavailableError(self._why_no_segmenter()) from None
            except _FAILURES_OF_A_JOB as error:
                _logger.warning("The segmenter failed on %s: %s", image.path, error)
                raise InputError("One click does not work on this image.") from None

        return self._turns.submit(segment)

    def warm(self, key: str) -> None:
        """Have an image prepared for clicks, unless that would keep a click waiting for long. It returns at once."""
        self._warming = [job for job in self._warming if not job.done()]
        if len(self._warming) < _MOST_WAITING_TO_WARM:
            image = self._image(key)
            self._warming.append(self._segment(partial(assistant_jobs.warm, image), image))

    def outlines(self, key: str, x: float, y: float, crop: Crop | None = None) -> dict[str, Any]:
        """Return up to three boxes for the object at a click. With `crop`, only that part of the image is looked at."""
        image = self._image(key)
        if not (0 <= x <= image.width and 0 <= y <= image.height):
            raise InputError(f"The click lies outside the image's {image.width} x {image.height} pixels.")
        if crop:
            x0, y0, x1, y1 = crop = (*crop[:2], min(crop[2], image.width), min(crop[3], image.height))
            if not (x0 <= x <= x1 and y0 <= y <= y1 and x0 < x1 and y0 < y1):
                raise InputError("The click lies outside the crop.")
        job = self._segment(partial(assistant_jobs.outlines, image, (x, y), crop), image)
        return {"boxes": _within(job, _SECONDS_FOR_A_CLICK)}

    def detect(self, model: Path, content: bytes) -> dict[str, Any]:
        """Return what a model finds in an uploaded photo."""
        settings = self._settings()
        with tempfile.NamedTemporaryFile(prefix="baod-") as photo:
            photo.write(content)
            photo.flush()
            try:
                image, _ = inspect_image(photo.name)
            except InputError as error:
                raise InputError(str(error).replace(f"{photo.name}:", "The photo").replace(photo.name, "")) from None
            job = self._turns.submit(
                self._run, partial(assistant_jobs.detect, model, settings.get("MODEL.DEVICE"), photo.name)
            )
            try:
                found = _within(job, _SECONDS_FOR_A_PHOTO)
            except BusyError:
                raise
            except _FAILURES_OF_A_JOB as error:
                raise UnavailableError(str(error).strip().rpartition("\n")[2]) from None
        threshold = plain_config(settings).BAOD.CAMPAIGN.SUGGESTION_THRESH
        return {"width": image.width, "height": image.height, "threshold": threshold, **found}


def _within(job: Future[Any], seconds: float) -> Any:
    try:
        return job.result(seconds)
    except TimeoutError:
        job.cancel()
        raise BusyError("The model is still loading, or busy. Try again in a moment.") from None
