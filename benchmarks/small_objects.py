"""The default detector against the RPN one on small objects: HIT-UAV's thermal drone pictures, 200 of them boxed.

Arguments: the folder `normal_xml` of suojiashun/HIT-UAV-Infrared-Thermal-Dataset (Suo and others, CC BY 4.0), a folder
for the outputs, and how many test images to use (all 579 by default). It resumes.
"""

import csv
import random
import sys
from pathlib import Path
from xml.etree import ElementTree

from common import words


def sample(source, split, count, folder):
    """Random images of a split, without the class DontCare."""
    stems = (source / f"ImageSets/Main/{split}.txt").read_text().split()
    if folder.exists():
        return folder
    folder.mkdir(parents=True)
    for stem in random.Random(0).sample(stems, count or len(stems)):
        tree = ElementTree.parse(source / f"Annotations/{stem}.xml")
        for element in tree.findall("object[name='DontCare']"):
            tree.getroot().remove(element)
        tree.write(folder / f"{stem}.xml")
        (folder / f"{stem}.jpg").symlink_to(source / f"JPEGImages/{stem}.jpg")
    return folder


def main(source, folder, test_images=0):
    from baod_d2.cli import main as baod

    source, folder = Path(source).absolute(), Path(folder)
    data = {
        "DATASETS.TRAIN": sample(source, "train", 200, folder / "train"),
        "DATASETS.TEST": sample(source, "test", int(test_images), folder / "test"),
    }
    for config in ("baselines/random.yaml", "paper/rs.yaml"):
        run = folder / Path(config).stem
        settings = data | {"OUTPUT_DIR": run, "BAOD.BUDGETS": 100}
        assert baod(["simulate", "--resume", "--config-file", config, *words(settings)]) == 0
        with open(run / "rounds.csv", newline="") as stream:
            [row] = csv.DictReader(stream)
        print(f"{config}: mAP {row['map']}, COCO AP {row['coco_ap']}, {row['compute_seconds']} s", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
