"""The five data sets on which the detector is tuned and reported.

Three are in `../shared/data`. For the others, clone suojiashun/HIT-UAV-Infrared-Thermal-Dataset as `hit_uav` and
jsansao/ChessPiecesv23 as `chess` into one folder, and name that in `$BAOD_FETCHED`.
"""

import os
import random
import sys
from pathlib import Path

import common
from baod_d2.budget.knowledge import Knowledge
from baod_d2.budget.snapshot import Snapshot
from baod_d2.data.catalog import to_records
from baod_d2.formats.dataset import merged, read_dataset, with_classes

# The pool first, and then the parts of the test set.
SHARED_SETS = {
    "voc": ["VOC2007/ImageSets/Main/train.txt", "VOC2007/ImageSets/Main/val1k.txt"],
    "cards": ["playing_cards/train", "playing_cards/test"],
    "bccd": ["BCCD/ImageSets/Main/trainval.txt", "BCCD/ImageSets/Main/test.txt"],
}
FETCHED_SETS = {
    "hit_uav": [f"hit_uav/normal_xml/ImageSets/Main/{split}.txt" for split in ("train", "test")],
    "chess": [f"chess/{split}/_annotations.coco.json" for split in ("train", "valid", "test")],
}
NAMES = [*SHARED_SETS, *FETCHED_SETS]
# HIT-UAV's mark for what nobody could name, and one stray label of the chess pieces.
NO_CLASSES = {"DontCare", "bishop", "pieces"}


def locations(name):
    if name in SHARED_SETS:
        return [common.real_data(part) for part in SHARED_SETS[name]]
    if name not in FETCHED_SETS:
        return [Path(name, split, "boxes.json") for split in ("train", "test")]
    if "BAOD_FETCHED" not in os.environ:
        sys.exit(f"{name} must be fetched first.\n\n{__doc__}")
    return [Path(os.environ["BAOD_FETCHED"], part) for part in FETCHED_SETS[name]]


def pool_and_test_set(name):
    """Read one of `NAMES`, or a folder that `mosaics.py` made."""
    pool, *test = map(read_dataset, locations(name))
    classes = [label for label in pool.classes if label not in NO_CLASSES]
    return with_classes(pool, classes), with_classes(merged(test), classes)


def starter_has_seen(name):
    """The starter weights have learnt from VOC's pool, of which the mosaics are made too."""
    return name == "voc" or name not in NAMES


def randomly_boxed(pool, count, seed):
    """Return a snapshot in which `count` random images are boxed, and there are no others."""
    keys = random.Random(seed).sample(sorted(pool.labels), count)
    known = {key: Knowledge.from_label(pool.labels[key], frozenset(pool.classes)) for key in keys}
    return Snapshot(pool.classes, [pool.images[key] for key in keys], known)


def test_records(test, count=None):
    """Return the first `count` images by their hashes, which is a random choice."""
    return to_records([test.images[key] for key in sorted(test.labels)[:count]], test.labels, test.classes)
