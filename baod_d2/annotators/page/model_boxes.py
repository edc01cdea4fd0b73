"""The model's boxes on the pool's unfinished images, as `baod export --all` would write them. They live in memory."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from ...budget.knowledge import NOTHING_KNOWN, Classes, Knowledge
from ...campaign.filling_in import fill_in, learnable
from ...campaign.store import Store
from ...formats.records import Box, Image
from ...jobs import Job, Runner
from ...report.results import FINAL_MODEL_FILE
from . import label_jobs
from .labels import LabelsNow

NO_MODEL = "There is no model yet."
# A job is short, since someone may be waiting for the next one.
_IMAGES_A_JOB = 4


def _unboxed(known: Knowledge) -> Classes:
    """Return the classes that are known to be there, but lack a box. For these, a faint detection may count."""
    return known.present - known.complete if known else known.present


@dataclass
class _Detected:
    """What a model found in an image.

    Attributes:
        model: names the model, and the classes that it was asked for.
        boxes: those above the `thresholds`, and all of the classes in `faint`.
        added: the label that they were last compared with, and what they add to it.
    """

    model: object
    boxes: tuple[Box, ...]
    thresholds: Mapping[str, float]
    faint: Classes
    added: tuple[Knowledge | None, tuple[Box, ...]] = None, ()


class ModelBoxes:
    """Keeps each image's detections until a newer model has looked at it. Any thread may call it."""

    def __init__(self, store: Store, run: Runner) -> None:
        self._store = store
        self._run = run
        self._file = store.folder / FINAL_MODEL_FILE
        self._detected: dict[str, _Detected] = {}

    @property
    def has_model(self) -> bool:
        return self._file.exists()

    def of(self, key: str, now: LabelsNow) -> tuple[Box, ...] | None:
        """Return the boxes that the model adds to an image's label, or `None` if it has not looked at the image."""
        if key in now.evaluation or key in now.finished or not (detected := self._detected.get(key)):
            return None
        known = now.known.get(key, NOTHING_KNOWN)
        label, added = detected.added
        if label is not known:
            added = (fill_in(known, detected.boxes, detected.thresholds).boxes or ())[len(known.boxes) :]
            detected.added = known, added
        return tuple(box for box in added if box.name in now.classes)

    def to_do(self, keys: Sequence[str], now: LabelsNow) -> tuple[int, Iterator[None]]:
        """Return how many of these unfinished images the newest model has yet to look at, and the steps for that."""
        classes = learnable(now.classes, [known for key, known in now.known.items() if key not in now.evaluation])
        model = self._file.stat().st_mtime_ns, classes

        def is_due(key: str) -> bool:
            detected = self._detected.get(key)
            return not (
                detected and detected.model == model and _unboxed(now.known.get(key, NOTHING_KNOWN)) <= detected.faint
            )

        def steps() -> Iterator[None]:
            for start in range(0, len(due), _IMAGES_A_JOB):
                # Other steps may have done some of them meanwhile.
                if some := list(filter(is_due, due[start : start + _IMAGES_A_JOB])):
                    faint = {now.images.readable[key]: _unboxed(now.known.get(key, NOTHING_KNOWN)) for key in some}
                    self._detect(model, classes, faint, now)
                yield

        # Images without any boxes come before those that have an older model's.
        due = sorted(filter(is_due, keys), key=self._detected.__contains__)
        return len(due), steps()

    def _detect(self, model: object, classes: Classes, faint: Mapping[Image, Classes], now: LabelsNow) -> None:
        with self._store.reading():
            names = self._store.class_named()
        work = partial(label_jobs.detect, self._file, now.settings.get("MODEL.DEVICE"), names, classes, faint)
        thresholds, found = self._run(Job.under(now.settings, work))
        for image, boxes in zip(faint, found, strict=True):
            self._detected[image.key] = _Detected(model, boxes, thresholds, faint[image])
