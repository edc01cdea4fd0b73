"""A short run of the default detector on real images and real weights."""

from baod_d2.cli import main
from helpers import read_csv, shared, words


def scores_on_blood_cells(folder, more):
    """The mAP and the COCO AP after training on sixteen boxed images of BCCD."""
    data = shared("data/BCCD")
    settings = {
        "OUTPUT_DIR": folder / "run",
        "BAOD.CACHE.DIR": folder.parent / "blood-cell-features",
        "BAOD.BUDGETS": 100,
        "BAOD.FEATURES.PATCHES": 300,
        "BAOD.FEATURES.MAX_TILES": 1,
        "BAOD.FEATURES.WINDOWS": 1,
        "BAOD.FEATURES.SECOND_LOOK": 2,
        "SOLVER.WARMUP_ITERS": 10,
        "SOLVER.IMS_PER_BATCH": 2,
    }
    for key, split, count in (("TRAIN", "trainval", 16), ("TEST", "test", 12)):
        (folder / split).mkdir()
        settings[f"DATASETS.{key}"] = folder / split
        for stem in (data / f"ImageSets/Main/{split}.txt").read_text().split()[:count]:
            for path in (data / f"JPEGImages/{stem}.jpg", data / f"Annotations/{stem}.xml"):
                (folder / split / path.name).symlink_to(path)
    assert main(["simulate", "--config-file", "baselines/random.yaml", *words(settings | more)]) == 0
    [row] = read_csv(folder / "run/rounds.csv")
    return float(row["map"]), float(row["coco_ap"])
