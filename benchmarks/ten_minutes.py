"""mAP on playing_cards after at most ten minutes, all images boxed: BAOD from a cold cache, and stock R50-FPN."""

import csv
import time

from common import ROOT, measure_process, real_data, report, stock_config, stock_trainer, words, work_folder

LIMIT_SECONDS = 600


def stock_map(cards, folder):
    import torch
    from detectron2.utils.events import EventStorage

    from baod_d2.data.catalog import to_records
    from baod_d2.engine.round import evaluate_model
    from baod_d2.formats.dataset import read_dataset

    # Settings that give a run of only a few dozen steps its best chance.
    short = {"SOLVER.IMS_PER_BATCH": 1, "SOLVER.BASE_LR": 0.0025, "SOLVER.WEIGHT_DECAY": 0.0001}
    size = {"INPUT.MIN_SIZE_TRAIN": 400, "INPUT.MIN_SIZE_TEST": 400, "MODEL.ROI_HEADS.SCORE_THRESH_TEST": 0.001}
    cfg = stock_config(cards / "train", folder, short | size | {"SOLVER.WARMUP_ITERS": 10, "SEED": 0})
    torch.manual_seed(0)
    trainer, start = stock_trainer(cfg), time.perf_counter()
    with EventStorage():
        while time.perf_counter() - start < LIMIT_SECONDS:
            trainer.run_step()
            trainer.scheduler.step()
            trainer.iter += 1
    print(f"stock R50-FPN made {trainer.iter} steps")
    test = read_dataset(cards / "test")
    return evaluate_model(
        cfg, trainer.model, to_records(test.images.values(), test.labels, test.classes), test.classes
    )["map"]


def main():
    folder, cards = work_folder(__doc__), real_data("playing_cards")
    data = {"DATASETS.TRAIN": cards / "train", "DATASETS.TEST": cards / "test", "BAOD.BUDGETS": 100}
    places = {"BAOD.CACHE.DIR": folder / "cache", "OUTPUT_DIR": folder / "baod"}
    took, _ = measure_process(ROOT / "tools/train_baod.py", *words(data | places))
    with open(folder / "baod/rounds.csv") as stream:
        # A run that is not done within the limit has no model to show.
        ours = float(next(csv.DictReader(stream))["map"]) if took <= LIMIT_SECONDS else 0
    print(f"BAOD took {took:.0f} s, start-up and evaluation included", flush=True)
    report("mAP after ten minutes", ours, stock_map(cards, folder / "stock") or float("nan"), "mAP")


if __name__ == "__main__":
    main()
