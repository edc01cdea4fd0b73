"""A step of BAOD's R50 config, hooks and mining included, against a stock DefaultTrainer's on the same images.

Needs no download: the images are generated and the weights random. KEY VALUE settings apply to both.
"""

import statistics
import sys
import tempfile
from pathlib import Path

from common import report, seconds, stock_config, stock_trainer, words

SETTINGS = {
    "MODEL.WEIGHTS": "",
    "SOLVER.IMS_PER_BATCH": 2,
    "SOLVER.MAX_ITER": 10_000,
    # Without pretrained weights nothing is learned here; this only keeps the losses finite.
    "SOLVER.BASE_LR": 0,
    "INPUT.MIN_SIZE_TRAIN": 256,
    "DATALOADER.NUM_WORKERS": 0,
}


def hybrid_records(records, folder):
    """Every other image is tagged, and a teacher has found its objects."""
    import numpy as np

    from baod_d2.data.predictions import Detections, write_predictions

    def found(record):
        rows = [[*annotation["bbox"], 0.9, annotation["category_id"], 0.1] for annotation in record["annotations"]]
        return Detections(np.array(rows, dtype=np.float32))

    write_predictions(folder / "teacher.sqlite", ((record["image_key"], found(record)) for record in records))
    tags = [{"tags": found(record).classes.tolist(), "annotations": []} for record in records]
    return [record | tags[row] if row % 2 else record for row, record in enumerate(records)]


def baod_step(records, folder, settings, config="faster_rcnn_R_50_FPN.yaml"):
    """A function that makes one step of BAOD's trainer. Call both inside an EventStorage."""
    from detectron2.utils.events import get_event_storage

    from baod_d2 import load_config
    from baod_d2.data.catalog import registered
    from baod_d2.engine.trainer import HybridTrainer

    own = {"OUTPUT_DIR": folder, "DATASETS.TRAIN": "hybrid", "BAOD.TEACHER.PREDICTIONS": folder / "teacher.sqlite"}
    # Tagged images train from the first step.
    own |= {"BAOD.TRAIN.BURN_IN": 0, "BAOD.TRAIN.BOXED_SHARE": 0.5, "BAOD.FEATURES.PRESENCE": False}
    cfg = load_config(config, words(settings | own | {"MODEL.ROI_HEADS.NUM_CLASSES": 3}))
    with registered("hybrid", hybrid_records(records, folder), "abc"):
        trainer = HybridTrainer(cfg, list("abc"))
        trainer.max_iter, trainer.storage = cfg.SOLVER.MAX_ITER, get_event_storage()
        trainer.before_train()

    def step():
        trainer.before_step()
        trainer.run_step()
        trainer.after_step()
        trainer.iter += 1

    return step


def median_times(steps, turns):
    """Each function's median time. They take turns, since a shared machine's speed drifts."""
    import torch

    def finished(step):
        step()
        if torch.cuda.is_available():
            torch.cuda.synchronize()

    times = [[seconds(lambda step=step: finished(step)) for step in steps] for _ in range(turns + 2)]
    return [statistics.median(column) for column in zip(*times[2:], strict=True)]


def main(more):
    from detectron2.data import DatasetCatalog
    from detectron2.utils.events import EventStorage

    from make_shapes import make_shapes

    # The stock trainer has no mixed precision on a CPU, and its gain would hide the cost of the hooks.
    settings = SETTINGS | {"BAOD.PRECISION": "float32"} | dict(zip(more[::2], more[1::2], strict=True))
    with tempfile.TemporaryDirectory() as scratch, EventStorage():
        folder = Path(scratch)
        make_shapes(folder / "shapes", train=16, test=0)
        stock = stock_trainer(stock_config(folder / "shapes", folder / "stock", settings))
        ours = baod_step(DatasetCatalog.get("benchmark"), folder / "baod", settings)
        report("a step of R50-FPN", *median_times([ours, stock.run_step], turns=12), "s")


if __name__ == "__main__":
    main(sys.argv[1:])
