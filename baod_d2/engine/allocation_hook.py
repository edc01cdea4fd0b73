"""The hook with which a trainer of one's own chooses the next order."""

from __future__ import annotations

from pathlib import Path

from detectron2.config import CfgNode
from detectron2.data import MetadataCatalog
from detectron2.engine import HookBase
from detectron2.utils import comm

from ..budget.order_file import ORDER_FILE, write_order
from ..data.catalog import key_of, records_of
from .choosing import choose_from_records
from .hooks import HOOK_REGISTRY

__all__ = ["BudgetAllocationHook"]


@HOOK_REGISTRY.register()
class BudgetAllocationHook(HookBase):
    """After training, spends `BAOD.ORDER.SECONDS` on `BAOD.ORDER.POOL`, and writes `OUTPUT_DIR/order.csv`."""

    def __init__(self, cfg: CfgNode) -> None:
        self.cfg = cfg

    def after_train(self) -> None:
        # Detectron2 calls this from a `finally`, so also when training has failed.
        if self.trainer.iter < self.trainer.max_iter or not self.cfg.BAOD.ORDER.POOL:
            return
        order = self.cfg.BAOD.ORDER
        pool, labelled = records_of(order.POOL), records_of(self.cfg.DATASETS.TRAIN)
        classes = MetadataCatalog.get(order.POOL[0]).get("thing_classes", ())
        model = self.trainer.model
        questions = choose_from_records(self.cfg, model, pool, labelled, order.SECONDS, classes, order.PREDICTIONS)
        if comm.is_main_process():
            ordered = {question.image for question in questions}
            names = {key: record["file_name"] for record in pool if (key := key_of(record)) in ordered}
            write_order(Path(self.cfg.OUTPUT_DIR, ORDER_FILE), questions, names)
        comm.synchronize()
