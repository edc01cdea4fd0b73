"""What the GPU path gains: mixed precision and torch.compile for both detectors, and BAOD's step against stock.

Needs no download and no data. BAOD_GPU_DEVICE=cpu rehearses it, in small, without a GPU.
"""

import os
import tempfile
from pathlib import Path

import step
from common import random_encoder, report, seconds, stock_config, stock_trainer, words


def main(device):
    import torch
    from detectron2.data import DatasetCatalog
    from detectron2.utils.events import EventStorage

    from baod_d2 import load_config
    from baod_d2.data.catalog import image_of
    from baod_d2.modeling.features import open_features
    from make_shapes import make_shapes

    real = device != "cpu"
    if real and not torch.cuda.is_available():
        print("skipped: torch finds no CUDA device")
        return
    print(torch.cuda.get_device_name() if real else "a rehearsal on the CPU: the figures mean nothing")
    size = {"INPUT.MIN_SIZE_TRAIN": 600, "SOLVER.IMS_PER_BATCH": 8, "DATALOADER.NUM_WORKERS": 4}
    rehearsal = {"INPUT.MIN_SIZE_TRAIN": 64, "MODEL.ROI_HEADS.BATCH_SIZE_PER_IMAGE": 8, "MODEL.FPN.OUT_CHANNELS": 32}
    resnet, turns = step.SETTINGS | (size if real else rehearsal) | {"MODEL.DEVICE": device}, 30 if real else 1
    with tempfile.TemporaryDirectory() as scratch, EventStorage():
        folder = Path(scratch)
        make_shapes(folder / "shapes", train=256 if real else 8, test=0, size=(500, 375))
        stock = stock_trainer(stock_config(folder / "shapes", folder / "stock", resnet))
        records = DatasetCatalog.get("benchmark")
        changes = {"float32": {"BAOD.PRECISION": "float32"}, "mixed precision": {}, "compiled": {"BAOD.COMPILE": real}}
        steps = [step.baod_step(records, folder / name, resnet | change) for name, change in changes.items()]
        *ours, baseline = step.median_times([*steps, stock.run_step], turns)
        for name, took in zip(changes, ours, strict=True):
            report(f"R50-FPN step, {name}, against stock Detectron2", took, baseline, "s")

        frozen = random_encoder(folder, full_size=real) | {"MODEL.DEVICE": device, "SOLVER.MAX_ITER": 10_000}
        caching, steps = [], []
        for precision in ("auto", "float32"):
            settings = frozen | {"BAOD.PRECISION": precision, "BAOD.CACHE.DIR": folder / precision}
            features, images = open_features(load_config("baod.yaml", words(settings))), list(map(image_of, records))
            features.prepare(images[:4])
            caching.append(seconds(lambda features=features, images=images: features.prepare(images)))
            steps.append(step.baod_step(records, folder / precision, settings, "baod.yaml"))
        report(f"caching {len(records)} images, mixed precision against float32", *caching, "s")
        report("default detector's step, mixed precision against float32", *step.median_times(steps, 5 * turns), "s")


if __name__ == "__main__":
    main(os.environ.get("BAOD_GPU_DEVICE", "cuda"))
