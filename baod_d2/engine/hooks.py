"""The hooks that make a Detectron2 trainer learn from tags. Each is built from a config alone."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import torch
from detectron2.config import CfgNode
from detectron2.data import MetadataCatalog
from detectron2.engine import HookBase
from detectron2.utils import comm
from detectron2.utils.registry import Registry
from torch import Tensor, nn

from ..data.catalog import guesses_unknown_classes, is_tagged, key_of, records_of
from ..data.loader import burn_in_length
from ..data.predictions import Detections, Predictions, TeacherStore
from ..errors import InputError
from ..modeling.weights import load_if_trained
from ..ranks import all_gather
from .averaging import MovingAverage
from .inference import (
    build_detector,
    predict_by_key,
    prepare_training_features,
    recall_or_predict,
    save_predictions,
    unwrapped,
)
from .outlines import Outliner

__all__ = ["HOOK_REGISTRY", "HybridLossHook", "PseudoLabelHook"]

HOOK_REGISTRY = Registry("BAOD_HOOK")


@HOOK_REGISTRY.register()
class PseudoLabelHook(HookBase):
    """Has the teacher predict on the tagged images of `DATASETS.TRAIN`, for `PseudoLabelMapper` to mine from."""

    def __init__(self, cfg: CfgNode) -> None:
        self.cfg = cfg
        self.store, self.burn_in = TeacherStore(cfg.OUTPUT_DIR), burn_in_length(cfg)
        self.average = MovingAverage(cfg.BAOD.TEACHER.MOMENTUM)

    def state_dict(self) -> dict[str, list[Tensor]]:
        return {"average": self.average.weights} if self.average.weights else {}

    def load_state_dict(self, state: dict[str, list[Tensor]]) -> None:
        self.average.weights = state["average"]

    def before_train(self) -> None:
        records = records_of(self.cfg.DATASETS.TRAIN)
        prepare_training_features(self.cfg, records)
        guesses = guesses_unknown_classes(self.cfg)
        self.tagged = [
            record
            for record in filter(is_tagged, records)
            if record["tags"] or (guesses and record.get("unknown_classes"))
        ]
        self.outliner = Outliner(self.cfg, records)
        if comm.is_main_process():
            # What an interrupted run predicted after its last checkpoint belongs to a future that will be redone.
            self.store.discard_from(self.trainer.start_iter)
        if self.tagged and not self.burn_in and not all_gather(self.store.versions())[0]:
            self._publish_first()

    def before_step(self) -> None:
        period, iteration = self.cfg.BAOD.TEACHER.REFRESH_PERIOD, self.trainer.iter
        taught, model = iteration - self.burn_in, self.trainer.model
        if not self.tagged or (taught > 0 and not period):
            return
        if self.average.momentum:
            self.average.update(model, iteration)
        if iteration and (taught == 0 or (taught > 0 and taught % period == 0)):
            with self.average.applied_to(model):
                self._publish(iteration, predict_by_key(self.cfg, model, self.tagged, "Refreshing the teacher"))

    def _is_trained(self, weights: str) -> bool:
        """A classifier that is random, as after ImageNet weights, or that knows other classes, teaches nothing."""
        classes = MetadataCatalog.get(self.cfg.DATASETS.TRAIN[0]).get("thing_classes", [])
        with torch.random.fork_rng(devices=[]):
            return bool(weights) and load_if_trained(build_detector(self.cfg, ""), weights, classes)

    def _publish_first(self) -> None:
        """Without a teacher, the tagged images that have no stored predictions wait for the first refresh."""
        teacher, tagged = self.cfg.BAOD.TEACHER, self.tagged
        if not self._is_trained(teacher.WEIGHTS or self.cfg.MODEL.WEIGHTS):
            if teacher.WEIGHTS:
                raise InputError(
                    f"{teacher.WEIGHTS}: is not a detector of this config, trained on these classes, so it cannot "
                    "teach. Leave BAOD.TEACHER.WEIGHTS empty, and set BAOD.TRAIN.BURN_IN."
                )
            if not teacher.PREDICTIONS:
                return
            stored = Predictions(Path(teacher.PREDICTIONS))
            stored.check()
            known = stored.get_all(map(key_of, tagged))
            tagged = [record for record, found in zip(tagged, known, strict=True) if found is not None]

        def model() -> nn.Module:
            return build_detector(self.cfg, teacher.WEIGHTS) if teacher.WEIGHTS else self.trainer.model

        self._publish(0, recall_or_predict(self.cfg, teacher.PREDICTIONS, model, tagged, "Predicting on tagged images"))

    def _publish(self, iteration: int, predictions: Iterable[tuple[str, Detections]]) -> None:
        pointed = {key_of(record): record for record in self.tagged if record.get("points") and comm.is_main_process()}
        improved = (
            (key, self.outliner.improved(pointed[key], found) if key in pointed else found)
            for key, found in predictions
        )
        save_predictions(self.store.path(iteration), improved)
        # In any other trainer, the few batches already prefetched keep the older predictions.
        if hasattr(self.trainer, "drop_prefetched_batches"):
            self.trainer.drop_prefetched_batches()


@HOOK_REGISTRY.register()
class HybridLossHook(HookBase):
    """Sets the weights of `HybridRCNN`'s strong and weak losses before each step, and logs them."""

    def __init__(self, cfg: CfgNode) -> None:
        self.settings = cfg.BAOD.LOSS

    def before_train(self) -> None:
        if not hasattr(unwrapped(self.trainer.model), "loss_weights"):
            raise InputError("HybridLossHook needs the model that it weights. Set MODEL.META_ARCHITECTURE HybridRCNN.")

    def before_step(self) -> None:
        ramp = self.settings.WEAK_RAMP * self.trainer.max_iter
        risen = min(self.trainer.iter / ramp, 1) if ramp else 1
        weights = {"strong": self.settings.STRONG_WEIGHT, "weak": self.settings.WEAK_WEIGHT * risen}
        unwrapped(self.trainer.model).loss_weights = weights  # type: ignore[assignment]
        for part, weight in weights.items():
            self.trainer.storage.put_scalar(f"weight_{part}", weight, smoothing_hint=False)
