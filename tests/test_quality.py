"""Real images and real weights: a broken loss or head fails here, and nowhere else."""

from baod_d2.cli import main
from helpers import read_csv, shared, words


def test_sixteen_boxed_images_of_blood_cells_give_a_usable_detector(tmp_path):
    data = shared("data/BCCD")
    settings = {
        "OUTPUT_DIR": tmp_path / "run",
        "BAOD.CACHE.DIR": tmp_path / "cache",
        "BAOD.BUDGETS": 100,
        "BAOD.FEATURES.PATCHES": 300,
        "BAOD.FEATURES.MAX_TILES": 1,
        "SOLVER.MAX_ITER": 200,
        "SOLVER.WARMUP_ITERS": 10,
        "SOLVER.IMS_PER_BATCH": 2,
    }
    for key, split, count in (("TRAIN", "trainval", 16), ("TEST", "test", 12)):
        (tmp_path / split).mkdir()
        settings[f"DATASETS.{key}"] = tmp_path / split
        for stem in (data / f"ImageSets/Main/{split}.txt").read_text().split()[:count]:
            for path in (data / f"JPEGImages/{stem}.jpg", data / f"Annotations/{stem}.xml"):
                (tmp_path / split / path.name).symlink_to(path)
    assert main(["simulate", "--config-file", "baselines/random.yaml", *words(settings)]) == 0
    [row] = read_csv(tmp_path / "run/rounds.csv")
    # It scores 58 mAP and 33.5 COCO AP. With any one of the four losses set to zero, the COCO AP is 7.6 to 28.5.
    assert float(row["map"]) > 52 and float(row["coco_ap"]) > 30
