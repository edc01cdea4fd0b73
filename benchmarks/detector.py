"""Train the default detector on random boxed images, score it, and analyse its errors by kind and size.

    python benchmarks/detector.py FOLDER --sets cards bccd --images 10 40 --settings BAOD.TRAIN.STARTER False

Each run prints one line of JSON and keeps it in FOLDER, so the command resumes. Seconds are the processor's, and
include whatever features were not cached yet.
"""

import argparse
import itertools
import json
import time
from pathlib import Path

import common
import errors
import five_sets
from baod_d2 import load_config
from baod_d2.engine.evaluation import evaluate
from baod_d2.engine.inference import detect_all
from baod_d2.engine.resolution import with_resolution
from baod_d2.engine.round import train_round, training_length


def train(snapshot, folder, seed, settings, config="baselines/random.yaml"):
    """Return the config, the detector, and the processor's seconds."""
    start = time.process_time()
    cfg = load_config(config, [*common.words({"OUTPUT_DIR": folder, "SEED": seed}), *settings])
    cfg.MODEL.ROI_HEADS.NUM_CLASSES = len(snapshot.classes)
    cfg.SOLVER.MAX_ITER = training_length(cfg, len(snapshot.known))
    cfg = with_resolution(cfg, snapshot)
    model, _ = train_round(cfg, snapshot, "Training")
    return cfg, model, time.process_time() - start


def analyse(records, detections, classes):
    scores = evaluate(records, detections, classes)
    return {
        "map": round(scores["map"], 1),
        "coco_ap": round(scores["coco_ap"], 1),
        "objects, percent found, percent tight": errors.recall_by_size(records, detections),
        "map without errors": errors.map_without_errors(records, detections, len(classes)),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="for the runs; use another for other settings")
    parser.add_argument("--sets", nargs="+", default=five_sets.NAMES, help="names, or folders of mosaics.py")
    parser.add_argument("--images", type=int, nargs="+", default=[40], help="how many are boxed")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--test-images", type=int, help="score only so many")
    parser.add_argument("--config", default="baselines/random.yaml")
    parser.add_argument("--settings", nargs="*", default=[], help="config keys and their values")
    options = parser.parse_args()
    for name in options.sets:
        pool, test = five_sets.pool_and_test_set(name)
        records = five_sets.test_records(test, options.test_images)
        settings = [*options.settings, *(["BAOD.TRAIN.STARTER", "False"] if five_sets.starter_has_seen(name) else [])]
        for images, seed in itertools.product(options.images, options.seeds):
            run = options.folder / f"{Path(name).name}-{images}-{seed}"
            result_file = run / f"scores-{len(records)}.json"
            if not result_file.exists():
                snapshot = five_sets.randomly_boxed(pool, images, seed)
                cfg, model, seconds = train(snapshot, run, seed, settings, options.config)
                detections = detect_all(cfg, model, records, "Evaluating")
                about = {"run": run.name, "steps": cfg.SOLVER.MAX_ITER, "seconds": round(seconds)}
                result_file.write_text(json.dumps(about | analyse(records, detections, pool.classes)))
            print(result_file.read_text(), flush=True)


if __name__ == "__main__":
    main()
