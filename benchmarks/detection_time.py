"""The processor's time to detect in new images, features included, against that of a detector that looks only once.

The baseline has tiles where the objects are small, one pass of the box head, no kernel and no pixel stage.
"""

import argparse
import tempfile
import time
from pathlib import Path

import common
import five_sets
from baod_d2 import load_config
from baod_d2.engine.inference import build_detector, predict
from baod_d2.engine.resolution import with_resolution

ONE_LOOK = {
    "BAOD.FEATURES.PIXEL_STAGE": False,
    "BAOD.FEATURES.SECOND_LOOK": 0,
    "BAOD.FEATURES.KERNEL_PATCHES": 0,
    "BAOD.FEATURES.BOX_PASSES": 1,
}


def seconds_an_image(weights, settings, snapshot, records):
    with tempfile.TemporaryDirectory() as empty_cache:
        settings = settings | {"BAOD.CACHE.DIR": empty_cache, "MODEL.ROI_HEADS.NUM_CLASSES": len(snapshot.classes)}
        cfg = with_resolution(load_config("baod.yaml", common.words(settings)), snapshot)
        model = build_detector(cfg, str(weights))
        list(predict(cfg, model, records[:1], "Warming up"))
        start = time.process_time()
        list(predict(cfg, model, records, "Timing"))
        return (time.process_time() - start) / len(records)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", choices=five_sets.NAMES)
    parser.add_argument("weights", type=Path, help="a model.pth that detector.py trained on that set")
    parser.add_argument("--test-images", type=int, default=30)
    options = parser.parse_args()
    pool, test = five_sets.pool_and_test_set(options.set)
    data = five_sets.randomly_boxed(pool, 200, 0), five_sets.test_records(test, options.test_images)
    ours, baseline = (seconds_an_image(options.weights, settings, *data) for settings in ({}, ONE_LOOK))
    common.report(f"detecting in a new image of {options.set}, against one look", ours, baseline, "s")


if __name__ == "__main__":
    main()
