"""One sitting of a simulated annotator at the code that the page runs, from a cold cache, on two simulated cores.

    python benchmarks/sitting.py FOLDER --sets cards chess --ways baod plain --seeds 0 1 2
    python benchmarks/sitting.py FOLDER --sets cards chess --ways released --minutes 20 --seeds 0 1 2

The clock advances by the annotator's seconds. In each of them, each of the two workers gets one second of processor
time, and is then suspended. So the result does not depend on how busy the machine is, but does on its speed. The
server's own time is not charged. VOC goes without the starter weights, which have seen it.

Each run prints its figures and keeps them in FOLDER, so the command resumes. `FOLDER/sittings.csv` has a row for each,
which `sitting_chart.py` draws.
"""

import argparse
import itertools
import json
import logging
import os
import shutil
from pathlib import Path

import common  # noqa: F401  (puts the package on the path)
import five_sets
from baod_d2 import Campaign
from baod_d2.annotators.page.campaign import LiveCampaign
from baod_d2.campaign.rounds import last_finished_round
from baod_d2.formats.tables import write_csv
from baod_d2.report.results import round_folder
from page_annotator import Sitting
from stated_quality import against_truth
from two_cores import Machine

# For each way: the config file, the settings on top, and whether a drawn box suggests those like it.
WAYS = {
    "baod": ("baod.yaml", {}, True),
    # Random images with suggestions to correct, from the same learners.
    "plain": (
        "baselines/random.yaml",
        {"BAOD.CAMPAIGN.QUICK_LEARNER": True, "BAOD.CAMPAIGN.EVALUATION_SHARE": 0.0},
        False,
    ),
    # Today's code under the settings of 3f1d500.
    "released": (
        "baod.yaml",
        {
            "BAOD.CAMPAIGN.QUICK_LEARNER": False,
            "BAOD.CAMPAIGN.EVALUATION_SHARE": 0.15,
            "BAOD.TRAIN.STARTER": False,
            "BAOD.FEATURES.BOX_PASSES": 1,
            "BAOD.FEATURES.PIXEL_STAGE": False,
            **{f"BAOD.FEATURES.{key}": 0 for key in ("WINDOWS", "SECOND_LOOK", "KERNEL_PATCHES", "PRESENCE_IMAGES")},
        },
        False,
    ),
}


def scores_of(campaign, round_number, records, classes):
    """Return a round's scores, and a line of them. For the newest it says whether the stated intervals hold."""
    from baod_d2 import load_config
    from baod_d2.engine.evaluation import evaluate
    from baod_d2.engine.inference import build_detector, detect_all
    from baod_d2.engine.resolution import at_trained_resolution

    weights = round_folder(campaign, round_number) / "model.pth"
    # The test set's features may come from the usual cache, since no clock runs.
    cfg = at_trained_resolution(load_config(campaign / "config.yaml", ["BAOD.CACHE.DIR", ""]), weights)
    detections = detect_all(cfg, build_detector(cfg, str(weights)), records, "Evaluating")
    scores = evaluate(records, detections, classes)
    line = f"mAP {scores['map']:.1f}, COCO AP {scores['coco_ap']:.1f}, on {len(records)} images"
    is_newest = round_number == last_finished_round(campaign)
    return scores, f"{line}; {against_truth(campaign, records, detections)}" if is_newest else line


def median(values):
    return round(sorted(values)[len(values) // 2], 2) if values else None


def sit(folder, pool, way, seed, minutes, pool_images, more_settings):
    """Play one sitting, and return its figures without the models' scores."""
    config, settings, asks_for_alike = WAYS[way]
    (folder / "photos").mkdir(parents=True)
    for key in sorted(pool.labels)[:pool_images]:
        (folder / "photos" / f"{key}{Path(pool.images[key].path).suffix}").symlink_to(pool.images[key].path)
    settings = settings | more_settings | {"SEED": seed, "MODEL.DEVICE": "cpu", "BAOD.CACHE.DIR": folder / "cache"}
    campaign, machine = folder / "campaign", Machine()
    Campaign.create(campaign, folder / "photos", pool.classes, 60 * minutes, config_file=config, settings=settings)
    with LiveCampaign.open(campaign, learn=False, clock=machine.clock, run=machine.run) as live:
        try:
            live.start_quick_learner(by_itself=False)
            machine.quick.step, machine.long.step = live.quick.step, live.learner.step
            sitting = Sitting(live, machine, pool.labels, seed, asks_for_alike)
            while sitting.answer_next(60 * minutes):
                pass
            learning, progress = live.state(), live.progress()
            assert not (learning["learning"]["error"] or learning["warnings"]), learning
        finally:
            # The learner would report that it was interrupted.
            logging.getLogger("baod_d2").setLevel(logging.ERROR)
            machine.close()
    boxes = learning["counts"]["boxes"]
    return {
        "objects": boxes,
        "seconds an object": round(sitting.spent.total() / boxes, 2) if boxes else None,
        "images before the first kept suggestion": sitting.images_before_a_kept_suggestion,
        "median seconds from an answer to suggestions that have learnt from it": median(sitting.seconds_to_learn),
        "median seconds from a drawn box to those like it": median(sitting.seconds_for_alike),
        "counts": dict(sorted(sitting.counts.items())),
        "minutes": {purpose: round(seconds / 60, 2) for purpose, seconds in sitting.spent.most_common()},
        "processor seconds": {"quick": round(machine.quick.used), "long": round(machine.long.used)},
        "stated": {
            name + part: progress[name + part] for name in ("precision", "recall") for part in ("", "_interval")
        },
        "rounds": {number: at / 60 for number, at in sitting.rounds.items() if number and at <= 60 * minutes},
    }


def keep_row(run, row):
    """Keep a run's row, and write the table of all runs beside it."""
    (run / "row.json").write_text(json.dumps(row))
    rows = [json.loads(file.read_text()) for file in sorted(run.parent.glob("*/row.json"))]
    write_csv(run.parent / "sittings.csv", list(row), rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="for the campaigns and their caches")
    parser.add_argument("--sets", nargs="+", default=five_sets.NAMES)
    parser.add_argument("--ways", nargs="+", default=["baod"], choices=WAYS)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--minutes", type=int, default=10)
    parser.add_argument("--pool-images", type=int, help="give the campaign only so many")
    parser.add_argument("--test-images", type=int, help="score only so many")
    parser.add_argument("--every-round", action="store_true", help="also score each model of the sitting")
    options = parser.parse_args()
    # Each worker is one core.
    os.environ["OMP_NUM_THREADS"] = "1"
    for name in options.sets:
        pool, test = five_sets.pool_and_test_set(name)
        records = five_sets.test_records(test, options.test_images)
        settings = {"BAOD.TRAIN.STARTER": False} if five_sets.starter_has_seen(name) else {}
        for way, seed in itertools.product(options.ways, options.seeds):
            run = options.folder.absolute() / f"{Path(name).name}-{way}-{options.minutes}-{seed}"
            figures_file, campaign = run / "sitting.json", run / "campaign"
            if not figures_file.exists():
                # What an interrupted run has cached would spoil the measurement.
                shutil.rmtree(run, ignore_errors=True)
                figures = sit(run, pool, way, seed, options.minutes, options.pool_images, settings)
                figures_file.write_text(json.dumps(figures))
            figures = json.loads(figures_file.read_text())
            rounds = figures.pop("rounds")
            print(f"{run.name}, by a simulated annotator:", json.dumps(figures, indent=2), flush=True)
            for number, minute in rounds.items() if options.every_round else ():
                _, line = scores_of(campaign, int(number), records, pool.classes)
                print(f"from minute {minute:.1f}:", line, flush=True)
            if figures["objects"]:
                Campaign.open(campaign).train()
                scores, line = scores_of(campaign, last_finished_round(campaign), records, pool.classes)
                print("trained on all answers, after the sitting:", line, flush=True)
                row = {"set": name, "way": way, "minutes": options.minutes, "seed": seed, "objects": figures["objects"]}
                row |= {key: round(scores[key], 1) for key in ("map", "coco_ap")}
                keep_row(run, row | {"test_images": len(records)})


if __name__ == "__main__":
    main()
