"""What a GPU gains: over the CPU for the default detector, and over stock Detectron2 for the R50 config.

Needs no download and no data. BAOD_GPU_DEVICE=cpu rehearses it, in small, without a GPU.
"""

import argparse
import os
import tempfile
from pathlib import Path

import step
from common import random_encoder, report, seconds, stock_config, stock_trainer, words


def default_detector(records, folder, device):
    from baod_d2 import load_config
    from baod_d2.data.catalog import image_of
    from baod_d2.modeling.features import open_features

    real, images = device != "cpu", list(map(image_of, records))
    frozen = random_encoder(folder, full_size=real) | {"MODEL.DEVICE": device, "SOLVER.MAX_ITER": 10_000}
    caching, steps = [], []
    for name, where, some in (("device", device, images), ("cpu", "cpu", images[:36])):
        settings = frozen | {"MODEL.DEVICE": where, "BAOD.CACHE.DIR": folder / name}
        features = open_features(load_config("baod.yaml", words(settings)))
        features.prepare(some[:4])
        caching.append(seconds(lambda features=features, some=some: features.prepare(some)) / len(some[4:]))
        steps.append(step.baod_step(records[:36], folder / name, settings, "baod.yaml"))
    report("caching an image, against the CPU", *caching, "s")
    turns = 60 if real else 1
    report("a step of the default detector, against the CPU", *step.median_times(steps, turns), "s")

    tuned = frozen | {"BAOD.FEATURES.TUNED": 0.5, "BAOD.CACHE.DIR": folder / "device"}
    steps = [
        step.baod_step(records, folder / f"tuned {size}", tuned | {"SOLVER.IMS_PER_BATCH": size}, "baod.yaml")
        for size in (16, 4)
    ]
    report(
        "a step that tunes the encoder on 16 images, against one on 4", *step.median_times(steps, turns // 2 + 1), "s"
    )


def resnet(records, folder, device, stock, settings, compiled):
    changes = {"float32": {"BAOD.PRECISION": "float32"}, "mixed precision": {}}
    changes |= {"compiled": {"BAOD.COMPILE": True}} if compiled else {}
    steps = [step.baod_step(records, folder / name, settings | change) for name, change in changes.items()]
    *ours, baseline = step.median_times([*steps, stock.run_step], 1 if device == "cpu" else 30)
    for name, took in zip(changes, ours, strict=True):
        report(f"a step of R50-FPN, {name}, against stock Detectron2", took, baseline, "s")


def main(device, compiled):
    import torch
    from detectron2.data import DatasetCatalog
    from detectron2.utils.events import EventStorage

    from make_shapes import make_shapes

    real = device != "cpu"
    if real and not torch.cuda.is_available():
        print("skipped: torch finds no CUDA device")
        return
    name = torch.cuda.get_device_name() if real else "a rehearsal on the CPU: the figures mean nothing"
    print(f"{name}; {torch.get_num_threads()} threads")
    size = {"INPUT.MIN_SIZE_TRAIN": 600, "SOLVER.IMS_PER_BATCH": 8, "DATALOADER.NUM_WORKERS": 4}
    rehearsal = {"INPUT.MIN_SIZE_TRAIN": 64, "MODEL.ROI_HEADS.BATCH_SIZE_PER_IMAGE": 8, "MODEL.FPN.OUT_CHANNELS": 32}
    settings = step.SETTINGS | (size if real else rehearsal) | {"MODEL.DEVICE": device}
    with tempfile.TemporaryDirectory() as scratch, EventStorage():
        folder = Path(scratch)
        make_shapes(folder / "shapes", train=256 if real else 8, test=0, size=(500, 375))
        stock = stock_trainer(stock_config(folder / "shapes", folder / "stock", settings))
        records = DatasetCatalog.get("benchmark")
        default_detector(records, folder, device)
        resnet(records, folder, device, stock, settings, compiled)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--compile", action="store_true", help="also time BAOD.COMPILE, which first compiles for minutes"
    )
    main(os.environ.get("BAOD_GPU_DEVICE", "cuda"), parser.parse_args().compile)
