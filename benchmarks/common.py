"""What the benchmarks share: where the data is, timing, and stock Detectron2 as a baseline."""

import argparse
import logging
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SHARED = Path(os.environ.get("BAOD_SHARED", ROOT.parent / "shared"))
sys.path[:0] = [str(ROOT), str(ROOT / "datasets")]


def real_data(relative):
    path = SHARED / "data" / relative
    if not path.exists():
        print(f"skipped: needs data/{relative} in ../shared or $BAOD_SHARED")
        sys.exit(0)
    return path


def work_folder(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path, help="a new folder for caches and outputs")
    folder = parser.parse_args().folder.absolute()
    if folder.exists():
        parser.error(f"{folder} exists, and a cache in it would spoil the measurement")
    folder.mkdir(parents=True)
    return folder


def unlabelled_voc_campaign(folder):
    """Starts `folder/voc` on links to VOC2007's pool, with a cold cache. Returns the pool with its true labels."""
    from baod_d2 import Campaign
    from baod_d2.formats.dataset import read_dataset

    dataset = read_dataset(real_data("VOC2007/ImageSets/Main/train.txt"))
    (folder / "photos").mkdir()
    for image in dataset.images.values():
        (folder / "photos" / os.path.basename(image.path)).symlink_to(image.path)
    settings = {"BAOD.CACHE.DIR": folder / "cache"}
    Campaign.create(folder / "voc", folder / "photos", dataset.classes, "5h", settings=settings)
    return dataset


def seconds(work, repeats=1):
    """The median time of `work()`."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


# A child's peak memory starts at its parent's, so a launcher that holds next to nothing stands between.
_LAUNCHER = """import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0)
os.write(int(sys.argv[1]), str(usage.ru_maxrss).encode())
sys.exit(bool(status))"""


def measure_process(*arguments, quiet=False):
    """The seconds and the peak megabytes of a Python process."""
    start, environment = time.perf_counter(), {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    with tempfile.TemporaryFile() as peak:
        command = [sys.executable, "-S", "-c", _LAUNCHER, str(peak.fileno()), sys.executable, *map(str, arguments)]
        output = subprocess.DEVNULL if quiet else None
        subprocess.run(command, env=environment, stdout=output, pass_fds=[peak.fileno()], check=True)
        peak.seek(0)
        return time.perf_counter() - start, int(peak.read()) / 1024


def report(what, ours, baseline, unit):
    print(f"{what}: {ours:.4g} {unit} against {baseline:.4g} {unit}, ratio {ours / baseline:.3f}", flush=True)


def words(settings):
    return [str(word) for pair in settings.items() for word in pair]


def stock_config(dataset, output, more=None):
    """BAOD's R50-FPN config with nothing of BAOD in the model."""
    from detectron2.data import DatasetCatalog, MetadataCatalog

    from baod_d2 import load_config, register_dataset

    if "benchmark" not in DatasetCatalog:
        register_dataset("benchmark", dataset)
    settings = {
        "MODEL.META_ARCHITECTURE": "GeneralizedRCNN",
        "MODEL.ROI_HEADS.NAME": "StandardROIHeads",
        "MODEL.ROI_HEADS.NUM_CLASSES": len(MetadataCatalog.get("benchmark").thing_classes),
        "DATASETS.TRAIN": "benchmark",
        "DATALOADER.NUM_WORKERS": 0,
        "SOLVER.MAX_ITER": 1000,
        "OUTPUT_DIR": output,
    }
    return load_config("faster_rcnn_R_50_FPN.yaml", words(settings | (more or {})))


def stock_trainer(cfg):
    """A `DefaultTrainer` with the config's weights loaded, ready for `run_step()` inside an `EventStorage`."""
    from detectron2.engine import DefaultTrainer

    from baod_d2.modeling.weights import load_weights

    class WithoutLogs(DefaultTrainer):
        def build_writers(self):
            return []

    # Finding this logger set up, DefaultTrainer does not print the whole model.
    logging.getLogger("detectron2").setLevel(logging.INFO)
    trainer = WithoutLogs(cfg)
    load_weights(trainer.model, cfg.MODEL.WEIGHTS)
    trainer.iter = 0
    return trainer


def random_encoder(folder, full_size=False):
    """Settings for a DINOv2 with random weights: of dinov2-small's size, or a tiny one."""
    import transformers

    width, layers, heads = (384, 12, 6) if full_size else (32, 2, 2)
    config = transformers.Dinov2Config(hidden_size=width, num_hidden_layers=layers, num_attention_heads=heads)
    transformers.Dinov2Model(config).save_pretrained(folder / "encoder")
    return {
        "BAOD.FEATURES.MODEL": folder / "encoder",
        "BAOD.FEATURES.LAYERS": (layers - 1, layers),
        "BAOD.CACHE.DIR": folder / "cache",
    }
