"""The three hooks that make a Detectron2 trainer budget-aware. Each is built from a config alone."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from detectron2.config import CfgNode
from detectron2.engine import HookBase
from detectron2.utils import comm
from detectron2.utils.registry import Registry

from ..budget.ledger import Item
from ..budget.order_file import write_order
from ..data.catalog import Record, key_of, records_of
from ..data.predictions import Detections, Predictions, TeacherStore
from ..errors import InputError
from ..selection.orders import next_order
from .inference import build_detector, predict_by_key, prepare_features, save_predictions, unwrapped

__all__ = ["HOOK_REGISTRY", "BudgetAllocationHook", "HybridLossHook", "PseudoLabelHook"]

HOOK_REGISTRY = Registry("BAOD_HOOK")
ORDER_FILE, PREDICTIONS_FILE = "order.csv", "predictions.sqlite"


@HOOK_REGISTRY.register()
class PseudoLabelHook(HookBase):
    """Has the teacher predict on the tagged images of `DATASETS.TRAIN`, for `PseudoLabelMapper` to mine from."""

    def __init__(self, cfg: CfgNode) -> None:
        self.cfg = cfg
        self.store = TeacherStore(cfg.OUTPUT_DIR)

    def before_train(self) -> None:
        records = records_of(self.cfg.DATASETS.TRAIN)
        prepare_features(self.cfg, records)
        self.tagged = [record for record in records if record.get("tags")]
        if comm.is_main_process():
            # What an interrupted run predicted after its last checkpoint belongs to a future that will be redone.
            self.store.discard_from(self.trainer.start_iter)
        if self.tagged and not comm.all_gather(self.store.versions())[0]:
            self._publish(0, self._first_predictions())

    def before_step(self) -> None:
        period, iteration = self.cfg.BAOD.TEACHER.REFRESH_PERIOD, self.trainer.iter
        if self.tagged and period and iteration and iteration % period == 0:
            self._publish(
                iteration, predict_by_key(self.cfg, self.trainer.model, self.tagged, "Refreshing the teacher")
            )

    def _first_predictions(self) -> Iterator[tuple[str, Detections]]:
        teacher = self.cfg.BAOD.TEACHER
        unseen = self.tagged
        if teacher.PREDICTIONS:
            earlier, unseen = Predictions(Path(teacher.PREDICTIONS)), []
            earlier.check()
            for record, found in zip(self.tagged, earlier.get_all(map(key_of, self.tagged)), strict=True):
                if found is None:
                    unseen.append(record)
                else:
                    yield key_of(record), found
        if unseen:
            model = build_detector(self.cfg, teacher.WEIGHTS) if teacher.WEIGHTS else self.trainer.model
            yield from predict_by_key(self.cfg, model, unseen, "Predicting on tagged images")

    def _publish(self, iteration: int, predictions: Iterable[tuple[str, Detections]]) -> None:
        save_predictions(self.store.path(iteration), predictions)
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


@HOOK_REGISTRY.register()
class BudgetAllocationHook(HookBase):
    """After training, spends `BAOD.ORDER.SECONDS` on `BAOD.ORDER.POOL`, and writes `OUTPUT_DIR/order.csv`."""

    def __init__(self, cfg: CfgNode) -> None:
        self.cfg = cfg

    def after_train(self) -> None:
        # Detectron2 calls this from a `finally`, so also when training has failed.
        if self.trainer.iter < self.trainer.max_iter or not self.cfg.BAOD.ORDER.POOL:
            return
        pool = records_of(self.cfg.BAOD.ORDER.POOL)
        items: list[Item] = next_order(self.cfg, pool, self.cfg.BAOD.ORDER.SECONDS, self._score)
        if comm.is_main_process():
            ordered = {item.image for item in items}
            names = {key: record["file_name"] for record in pool if (key := key_of(record)) in ordered}
            write_order(Path(self.cfg.OUTPUT_DIR, ORDER_FILE), items, names)
        comm.synchronize()

    def _score(self, records: Sequence[Record]) -> Iterable[Detections]:
        """One pass serves the strategy now and, through the file, the next round's mining."""
        path = Path(self.cfg.OUTPUT_DIR, PREDICTIONS_FILE)
        prepare_features(self.cfg, records)
        save_predictions(path, predict_by_key(self.cfg, self.trainer.model, records, "Scoring the pool"))
        return (found for found in Predictions(path).get_all(map(key_of, records)) if found is not None)
