"""The hook that learns from tags directly."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import torch
from detectron2.config import CfgNode
from detectron2.engine import HookBase
from numpy.typing import NDArray

from ..data.catalog import Record, classes_in, image_of, records_of
from ..data.loader import HybridBatches
from ..errors import InputError
from ..modeling.features import open_features
from ..modeling.presence import Batch, PresenceClassifier
from ..seeds import derive_seed
from .hooks import HOOK_REGISTRY
from .inference import prepare_features, unwrapped

__all__ = ["PresenceHook"]

_BATCH = 16


def _tags(records: Sequence[Record], class_count: int) -> NDArray[np.float32]:
    tags = np.zeros((len(records), class_count), dtype=np.float32)
    for row, record in zip(tags, records, strict=True):
        row[list(record.get("unknown_classes", ()))] = np.nan
        row[list(classes_in(record))] = 1
    return tags


@HOOK_REGISTRY.register()
class PresenceHook(HookBase):
    """Before training, fits the classifier of `BAOD.FEATURES.PRESENCE` to every image of `DATASETS.TRAIN`."""

    def __init__(self, cfg: CfgNode) -> None:
        self.cfg = cfg

    def before_train(self) -> None:
        # A checkpoint holds the fitted classifier.
        if not self.cfg.BAOD.FEATURES.PRESENCE or self.trainer.start_iter:
            return
        classifier = getattr(unwrapped(self.trainer.model).backbone, "presence", None)
        if not isinstance(classifier, PresenceClassifier):
            raise InputError("BAOD.FEATURES.PRESENCE needs the frozen backbone. Set it to False.")
        records, class_count = records_of(self.cfg.DATASETS.TRAIN), len(classifier.bias)
        prepare_features(self.cfg, records)
        features = open_features(self.cfg)
        draws = HybridBatches([False] * len(records), _BATCH, 1.0, derive_seed(self.cfg.SEED, "presence"))

        def batch_of(step: int) -> Batch:
            drawn = [records[position] for position, _ in draws.batch(step)]
            maps = features.get([image_of(record) for record in drawn])
            # Neighbouring patches are much alike, so every second one does.
            patches = [cells.flatten(0, 1)[step % 2 :: 2] for cells in maps]
            return patches, torch.from_numpy(_tags(drawn, class_count))

        present = np.bincount([number for record in records for number in classes_in(record)], minlength=class_count)
        steps = math.ceil(max(self.trainer.max_iter / 2, len(records) / _BATCH))
        classifier.fit(batch_of, steps, torch.from_numpy(present / len(records)))
