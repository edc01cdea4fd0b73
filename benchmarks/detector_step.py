"""A training step of the default detector against one of Detectron2's RPN and heads, on the same cached features."""

import tempfile
from pathlib import Path

from common import real_data, report
from step import median_times

PRODUCTS = ("mm", "convolution")


def main():
    import torch
    from detectron2.utils.events import EventStorage

    from baod_d2 import load_config
    from baod_d2.data.catalog import registered, to_records
    from baod_d2.engine.inference import prepare_features
    from baod_d2.engine.trainer import HybridTrainer
    from baod_d2.formats.dataset import read_dataset

    data = read_dataset(real_data("VOC2007/ImageSets/Main/val1k.txt"))
    records, steps = to_records(data.images.values(), data.labels, data.classes)[:64], []
    with tempfile.TemporaryDirectory() as scratch, EventStorage(), registered("timed", records, data.classes) as name:
        for config in ("baselines/random.yaml", "paper/rs.yaml"):
            cfg = load_config(config, ["DATASETS.TRAIN", name, "SOLVER.MAX_ITER", 1000])
            cfg.OUTPUT_DIR, cfg.MODEL.ROI_HEADS.NUM_CLASSES = str(Path(scratch, config)), len(data.classes)
            prepare_features(cfg, records)
            steps.append(HybridTrainer(cfg, data.classes).run_step)
        report("a step of the default detector", *median_times(steps, turns=40), "s")
        with torch.profiler.profile(acc_events=True) as profile:
            for _ in range(5):
                steps[0]()
    times = {event.key: event.self_cpu_time_total for event in profile.key_averages()}
    products = sum(time for key, time in times.items() if any(word in key for word in PRODUCTS))
    print(f"matrix products and convolutions take {products / sum(times.values()):.0%} of it")


if __name__ == "__main__":
    main()
