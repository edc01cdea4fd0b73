"""The hook that learns from tags directly."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from detectron2.config import CfgNode
from detectron2.engine import HookBase
from numpy.typing import NDArray

from .. import terminal
from ..data.catalog import (
    Record,
    classes_in,
    corners_of,
    guesses_unknown_classes,
    image_of,
    is_unanswered,
    key_of,
    records_of,
)
from ..data.loader import HybridBatches
from ..data.predictions import Detections, TeacherStore
from ..errors import InputError
from ..formats.images.grid import STRIDE
from ..modeling.features import Features
from ..modeling.presence import Batch, PresenceClassifier, presence_within
from ..ranks import all_gather
from ..seeds import derive_seed
from ..selection.calibration import LEAST_SCORE, Calibration
from .hooks import HOOK_REGISTRY
from .inference import unwrapped

__all__ = ["PresenceHook"]

_BATCH = 16
_IMAGES_TRIED, _CHANCE_THAT_SEES = 200, 0.1


def _tags(records: Sequence[Record], class_count: int) -> NDArray[np.float32]:
    tags = np.zeros((len(records), class_count), dtype=np.float32)
    for row, record in zip(tags, records, strict=True):
        row[list(record.get("unknown_classes", ()))] = np.nan
        row[list(classes_in(record))] = 1
    return tags


def _chances(found: Detections, class_count: int) -> NDArray[np.float64]:
    best = np.zeros(class_count)
    np.maximum.at(best, found.classes, found.scores)
    return np.where(best > LEAST_SCORE, Calibration.present(best), 0)


def _recall(classifier: PresenceClassifier, features: Features, records: Sequence[Record]) -> float:
    """The part of the paid boxes in which it sees their class, as a mean over the classes. It has learned from none."""
    seen: dict[int, list[bool]] = {}
    for record in [record for record in records if record.get("annotations")][:_IMAGES_TRIED]:
        [cells], objects = features.get([image_of(record)]), record["annotations"]
        scale = np.tile(np.divide(cells.shape[1::-1], (record["width"], record["height"])) * STRIDE, 2)
        boxes = torch.tensor(scale * list(map(corners_of, objects))).to(classifier.bias)
        for known, chances in zip(objects, presence_within(classifier(cells[None])[0], boxes).exp().cpu(), strict=True):
            seen.setdefault(known["category_id"], []).append(bool(chances[known["category_id"]] > _CHANCE_THAT_SEES))
    return float(np.mean(list(map(np.mean, seen.values())))) if seen else 1.0


@HOOK_REGISTRY.register()
class PresenceHook(HookBase):
    """Before training, fits the classifier of `BAOD.FEATURES.PRESENCE` to every image of `DATASETS.TRAIN`.

    With `BAOD.TRAIN.UNANSWERED`, it is fitted again at the end, with the teacher's guesses for unknown tags. Where
    the encoder is tuned, it is fitted only then, to the features as they have become.
    """

    def __init__(self, cfg: CfgNode) -> None:
        self.cfg = cfg

    def before_train(self) -> None:
        # A checkpoint holds the fitted classifier.
        if self.cfg.BAOD.FEATURES.PRESENCE and not self.trainer.start_iter and not self.cfg.BAOD.FEATURES.TUNED:
            records = records_of(self.cfg.DATASETS.TRAIN)
            self._fit(records, _tags(records, self.cfg.MODEL.ROI_HEADS.NUM_CLASSES))

    def after_step(self) -> None:
        if not self.cfg.BAOD.FEATURES.PRESENCE or self.trainer.iter + 1 < self.trainer.max_iter:
            return
        records, teacher = records_of(self.cfg.DATASETS.TRAIN), TeacherStore(self.cfg.OUTPUT_DIR)
        tags = _tags(records, self.cfg.MODEL.ROI_HEADS.NUM_CLASSES)
        guessed, guesses = tags.copy(), guesses_unknown_classes(self.cfg)
        for row, record in zip(guessed, records, strict=True):
            if guesses and np.isnan(row).any() and (found := teacher.latest(key_of(record))) is not None:
                np.copyto(row, _chances(found, len(row)), where=np.isnan(row))
        if self.cfg.BAOD.FEATURES.TUNED or not np.array_equal(tags, guessed, equal_nan=True):
            self._fit(records, guessed)

    def _fit(self, records: Sequence[Record], tags: NDArray[np.float32]) -> None:
        backbone: Any = unwrapped(self.trainer.model).backbone
        classifier = getattr(backbone, "presence", None)
        if not isinstance(classifier, PresenceClassifier):
            raise InputError("BAOD.FEATURES.PRESENCE needs the frozen backbone. Set it to False.")
        if sum(not is_unanswered(record) for record in records) < self.cfg.BAOD.FEATURES.PRESENCE_IMAGES:
            # On few images it learns them by heart, and is sure of wrong classes in others.
            classifier.reset()
            return
        # Tags that only say yes, as verdicts do, would teach that everything is there.
        useful = np.flatnonzero((tags < 1).any(axis=1) | (tags == 1).all(axis=1))
        if not len(useful):
            return
        records, tags = [records[position] for position in useful.tolist()], tags[useful]
        draws = HybridBatches([False] * len(records), _BATCH, 1.0, derive_seed(self.cfg.SEED, "presence"))

        def batch_of(step: int) -> Batch:
            drawn = [position for position, _ in draws.batch(step)]
            maps = features.get([image_of(records[position]) for position in drawn])
            # Neighbouring patches are much alike, so every second one does.
            patches = [cells.flatten(0, 1)[step % 2 :: 2] for cells in maps]
            return patches, torch.from_numpy(tags[drawn])

        steps = math.ceil(max(self.trainer.max_iter / 2, len(records) / _BATCH))
        with backbone.features.held_still(list(map(image_of, records))) as features:
            classifier.fit(batch_of, steps, torch.from_numpy(np.nansum(tags, axis=0, dtype=float) / len(records)))
            least = self.cfg.BAOD.FEATURES.PRESENCE_RECALL
            recall = all_gather(_recall(classifier, features, records))[0] if least else 1.0
        if recall < least:
            # It has learned the scenes that go with a tag, as where objects are tiny, and would mute good boxes.
            classifier.reset()
            terminal.say(f"The classifier of tags sees only {recall:.0%} of the paid boxes' objects, and goes unused.")
