"""What the Labels view can do with a campaign."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ...campaign.answering import Outcome
from ...campaign.status import standing_doubts
from ...campaign.store import Store
from ...errors import InputError
from ...formats.records import Image
from ...jobs import Runner, Worker
from . import batches, corrections, labels
from .errors import BusyError, ConflictError
from .labels import LabelsNow
from .model_boxes import NO_MODEL, ModelBoxes
from .odd_objects import OddObjects
from .on_demand import OnDemand
from .replies import Reply, box_fields, image_fields, image_of

# Someone is waiting for its work, so it comes before the learner's.
_NICENESS = 5


class _Work(enum.IntEnum):
    """The most urgent first."""

    ONE_IMAGE = 0
    ONE_PAGE = 1
    ODDNESS = 2
    WHOLE_POOL = 3


class LabelBrowser:
    """Shows and corrects labels, as JSON values. Any thread may call it.

    Args:
        newest_round: returns the last round's result, with its `doubts`.
        run: runs the jobs that need a model, in place of a worker process.
    """

    def __init__(self, store: Store, newest_round: Callable[[], dict[str, Any]], run: Runner | None) -> None:
        self._store = store
        self._newest_round = newest_round
        self._worker = Worker(_NICENESS)
        self._background = OnDemand()
        self._model_boxes = ModelBoxes(store, run or self._worker.run)
        self._odd_objects = OddObjects(store.folder, run or self._worker.run)

    def close(self) -> None:
        self._background.close()
        self._worker.close()
        self._background.join()

    def _doubts(self) -> labels.Doubts:
        return {doubt["key"]: doubt for doubt in standing_doubts(self._store, self._newest_round())}

    def _want(self, work: _Work, count: int, steps: Iterator[None]) -> tuple[int, str | None]:
        """Have work on so many images done. Returns how many are being waited for, and why none if it has failed."""
        failure = self._background.want(work, steps) if count else None
        return (0, f"The model failed: {failure}") if failure else (count, None)

    def _want_boxes(self, work: _Work, keys: Sequence[str], now: LabelsNow) -> tuple[int, str | None]:
        if keys and not self._model_boxes.has_model:
            return 0, NO_MODEL
        return self._want(work, *self._model_boxes.to_do(keys, now)) if keys else (0, None)

    def _with_suggested(self, key: str, now: LabelsNow) -> dict[str, Any]:
        boxes = self._model_boxes.of(key, now)
        return self.label(key) | {"suggested": boxes and [box_fields(box, box.score) for box in boxes]}

    def image(self, key: str) -> Image:
        with self._store.reading() as state:
            return image_of(state, key)

    def page(self, offset: int, limit: int, name: str | None) -> dict[str, Any]:
        with self._store.reading():
            return labels.browse(self._store, self._doubts(), offset, limit, name)

    def unfinished_page(self, offset: int, limit: int, name: str | None) -> dict[str, Any]:
        """Return a page of the pool's unfinished images with the model's boxes, or of those where it finds a class."""
        now = LabelsNow.of(self._store)
        keys = now.unfinished()
        if name is None:
            waiting, problem = self._want_boxes(_Work.ONE_PAGE, keys[offset : offset + limit], now)
        else:
            waiting, problem = self._want_boxes(_Work.WHOLE_POOL, keys, now)
            keys = [key for key in keys if any(box.name == name for box in self._model_boxes.of(key, now) or ())]
        shown = [self._with_suggested(key, now) for key in keys[offset : offset + limit]]
        return {"total": len(keys), "doubted": 0, "labels": shown, "waiting": waiting, "problem": problem}

    def label(self, key: str) -> dict[str, Any]:
        with self._store.reading():
            return labels.label_fields(self._store, key, self._doubts().get(key))

    def suggested_label(self, key: str) -> dict[str, Any]:
        """Return a label with the model's boxes, if it can have any. Raises `BusyError` while they are on their way."""
        now = LabelsNow.of(self._store)
        is_unfinished = key in now.images.readable and key not in now.finished and key not in now.evaluation
        waiting, _ = self._want_boxes(_Work.ONE_IMAGE, [key] if is_unfinished else [], now)
        label = self._with_suggested(key, now)
        if waiting and label["suggested"] is None:
            raise BusyError("The model is still looking at this image. Try again in a moment.")
        return label

    def objects(self, name: str, source: str, offset: int, limit: int) -> dict[str, Any]:
        """Return a page of a class's objects, the oddest first. `source` is "all", "labels" or "model"."""
        now = LabelsNow.of(self._store)
        if name not in now.classes:
            raise InputError(f"{name!r:.80} is not among the classes.")
        # By key, so that objects which are equally odd keep their order when a label changes.
        holding = sorted(key for key, known in now.known.items() if name in known.present) if source != "model" else []
        labelled = [(key, box) for key in holding for box in now.known[key].boxes if box.name == name]
        unfinished = now.unfinished() if source != "labels" else []
        uncompared, failure = self._want(_Work.ODDNESS, *self._odd_objects.to_do(labelled, now))
        waiting, problem = self._want_boxes(_Work.WHOLE_POOL, unfinished, now)
        found = ((key, box) for key in unfinished for box in self._model_boxes.of(key, now) or ())
        suggested = [(key, box) for key, box in found if box.name == name]
        placed = labelled + suggested

        def fields(position: int) -> dict[str, Any]:
            key, box = placed[position]
            return {
                "image": image_fields(now.image(key)),
                "box": box_fields(box, box.score),
                "suggested": position >= len(labelled),
                "evaluation": key in now.evaluation,
                "version": now.versions.get(key, 0),
            }

        order = self._odd_objects.order(labelled, suggested, now)
        return {
            "total": len(placed),
            "suggested": len(suggested),
            "objects": list(map(fields, order[offset : offset + limit])),
            "uncompared": uncompared,
            "waiting": waiting,
            "problem": failure or problem,
        }

    def correct(self, key: str, correction: Reply) -> dict[str, Any]:
        """Save a label, and return it. One that is in conflict is kept aside, and raises."""
        with self._store.turn:
            with self._store.ledger.transaction():
                outcome = corrections.correct(self._store, key, correction)
            if outcome is Outcome.CONFLICT:
                raise ConflictError(corrections.CHANGED_MEANWHILE)
            return self.label(key)

    def undo(self, key: str, annotator: str, version: int) -> dict[str, Any]:
        with self._store.turn, self._store.ledger.transaction():
            corrections.undo(self._store, key, annotator, version)
            return self.label(key)

    def change_objects(self, batch: Reply) -> dict[str, Any]:
        with self._store.turn, self._store.ledger.transaction():
            return batches.change(self._store, batch)

    def undo_batch(self, batch: Reply) -> dict[str, Any]:
        with self._store.turn, self._store.ledger.transaction():
            return batches.undo(self._store, batch)
