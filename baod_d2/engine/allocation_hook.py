"""The hook that ends a round."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

from detectron2.config import CfgNode
from detectron2.engine import HookBase
from detectron2.utils import comm

from ..budget.order_file import write_order
from ..data.catalog import Record, key_of, records_of
from ..data.predictions import Detections, Predictions
from ..selection.orders import next_order
from .hooks import HOOK_REGISTRY
from .inference import recall_or_predict, save_predictions
from .trials import trials

__all__ = ["BudgetAllocationHook"]

ORDER_FILE, PREDICTIONS_FILE = "order.csv", "predictions.sqlite"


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
        boxed = [record for record in records_of(self.cfg.DATASETS.TRAIN) if "tags" not in record]
        with trials(self.cfg) as fit_and_score:
            items = next_order(self.cfg, pool, self.cfg.BAOD.ORDER.SECONDS, self._score, boxed, fit_and_score)
        if comm.is_main_process():
            ordered = {item.image for item in items}
            names = {key: record["file_name"] for record in pool if (key := key_of(record)) in ordered}
            write_order(Path(self.cfg.OUTPUT_DIR, ORDER_FILE), items, names)
        comm.synchronize()

    def _score(self, records: Sequence[Record]) -> Iterable[Detections]:
        """One pass serves the strategy now and, through the file, the next round's mining."""
        path = Path(self.cfg.OUTPUT_DIR, PREDICTIONS_FILE)
        earlier = self.cfg.BAOD.ORDER.PREDICTIONS
        save_predictions(
            path, recall_or_predict(self.cfg, earlier, lambda: self.trainer.model, records, "Scoring the pool")
        )
        return (found for found in Predictions(path).get_all(map(key_of, records)) if found is not None)
