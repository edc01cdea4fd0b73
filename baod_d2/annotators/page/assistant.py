"""What someone waits for: a box for a click, or the detector's view of a photo. A second process computes it."""

from __future__ import annotations

import json
import tempfile
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from ...campaign.inputs import job_with_settings
from ...errors import InputError
from ...formats.images.reading import inspect_image
from ...jobs import Worker
from ...settings.plain import plain_config
from .desk import Desk
from .errors import BusyError, UnavailableError

_SECONDS_FOR_A_CLICK, _SECONDS_FOR_A_PHOTO = 10, 120
_SECONDS_BEFORE_A_RETRY = 300
_MOST_WAITING_TO_WARM = 2


class Assistant:
    """Its process starts with the first request."""

    def __init__(self, desk: Desk) -> None:
        self._desk, self._worker, self._turns = desk, Worker(), ThreadPoolExecutor(1)
        self._warming: list[Future[Any]] = []
        self._failure, self._retry_at = "", 0.0

    def close(self) -> None:
        self._worker.close()
        self._turns.shutdown(cancel_futures=True)

    def _settings(self) -> dict[str, Any]:
        with self._desk.reading() as mirror:
            return dict(mirror.config)

    def _why_no_segmenter(self) -> str | None:
        if self._settings().get("BAOD.SEGMENTER.MODEL") == "":
            return "This campaign has no segmenter: BAOD.SEGMENTER.MODEL is empty."
        return self._failure if time.monotonic() < self._retry_at else None

    @property
    def can_outline(self) -> bool:
        return not self._why_no_segmenter()

    def _run(self, function: str, *arguments: object) -> Any:
        try:
            return self._worker.run(
                job_with_settings(self._settings(), f"{__package__}.assistant_jobs", function, arguments)
            )
        except (InputError, OSError, ImportError, RuntimeError) as error:
            raise UnavailableError(str(error).strip().rpartition("\n")[2]) from None

    def _segment(self, function: str, key: str, *point: float) -> Future[Any]:
        image = self._desk.image(key)
        if reason := self._why_no_segmenter():
            raise UnavailableError(reason)
        if not Path(image.path).exists():
            raise InputError("The image's file is missing.")
        if point and not (0 <= point[0] <= image.width and 0 <= point[1] <= image.height):
            raise InputError(f"The click lies outside the image's {image.width} x {image.height} pixels.")

        def segment() -> Any:
            try:
                return self._run(function, json.dumps(self._settings()), image, *point)
            except UnavailableError as error:
                self._failure, self._retry_at = str(error), time.monotonic() + _SECONDS_BEFORE_A_RETRY
                raise

        return self._turns.submit(segment)

    def warm(self, key: str) -> None:
        """It returns at once, and does nothing if that would keep a click waiting for long."""
        self._warming = [job for job in self._warming if not job.done()]
        if len(self._warming) < _MOST_WAITING_TO_WARM:
            self._warming.append(self._segment("warm", key))

    def outlines(self, key: str, x: float, y: float) -> dict[str, Any]:
        return {"boxes": _within(self._segment("outlines", key, x, y), _SECONDS_FOR_A_CLICK)}

    def detect(self, model: Path, content: bytes) -> dict[str, Any]:
        settings = self._settings()
        with tempfile.NamedTemporaryFile(prefix="baod-") as photo:
            photo.write(content)
            photo.flush()
            try:
                image, _ = inspect_image(photo.name)
            except InputError as error:
                raise InputError(str(error).replace(f"{photo.name}:", "The photo").replace(photo.name, "")) from None
            job = self._turns.submit(self._run, "detect", model, settings.get("MODEL.DEVICE"), photo.name)
            boxes = _within(job, _SECONDS_FOR_A_PHOTO)
        threshold = plain_config(settings).BAOD.CAMPAIGN.SUGGESTION_THRESH
        return {"width": image.width, "height": image.height, "boxes": boxes, "threshold": threshold}


def _within(job: Future[Any], seconds: float) -> Any:
    try:
        return job.result(seconds)
    except TimeoutError:
        job.cancel()
        raise BusyError("The model is still loading, or busy. Try again in a moment.") from None
