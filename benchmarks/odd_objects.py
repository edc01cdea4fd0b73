"""The grid of a class's objects: how early it shows planted errors, and how long a page of 100,000 objects takes."""

import logging
import random
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import PIL.Image

from common import seconds, work_folder
from five_sets import pool_and_test_set

# isort: split
from baod_d2 import Campaign
from baod_d2.annotators.page.campaign import LiveCampaign
from baod_d2.budget import Box, Knowledge
from baod_d2.budget.knowledge import iou
from baod_d2.budget.questions import Answer
from baod_d2.jobs import run_here

IMAGES, SHARE_OF_ERRORS = 30, 0.05
PLANTINGS = {"chess": 8, "cards": 30}
MANY_IMAGES, OBJECTS_AN_IMAGE = 5000, 20


def label(live, boxes_by_key):
    with live.questions.writing():
        classes = live.store.state.all_classes
        for key, boxes in boxes_by_key.items():
            live.store.ledger.record(Answer(key, "box", Knowledge(tuple(boxes), boxed=classes), correction=True))


def moved(box, image, rng):
    """Up to two of its sides away, and until it is no longer a hit."""
    width, height = box.x1 - box.x0, box.y1 - box.y0
    for _ in range(100):
        x0 = min(max(box.x0 + rng.uniform(-2, 2) * width, 0), image.width - width)
        y0 = min(max(box.y0 + rng.uniform(-2, 2) * height, 0), image.height - height)
        if iou(new := box.moved(x0, y0, x0 + width, y0 + height), box) < 0.5:
            break
    return new


def with_errors(pool, keys, rng):
    labels, errors = {key: list(pool.labels[key].boxes) for key in keys}, {}
    for key, boxes in labels.items():
        for position, box in enumerate(boxes):
            if rng.random() < SHARE_OF_ERRORS:
                kind, other = rng.choice(["renamed", "moved"]), rng.choice(sorted(set(pool.classes) - {box.name}))
                boxes[position] = replace(box, name=other) if kind == "renamed" else moved(box, pool.images[key], rng)
                errors[key, boxes[position].name, *boxes[position].corners] = kind
    return labels, errors


def first_tenths(live, classes, compared):
    """Return the objects in the first tenth of each class, rounded up."""
    first = set()
    for name in classes:
        while (page := live.labels.objects(name, "labels", 0, 10_000))["uncompared"] and compared:
            time.sleep(0.02)
        assert not (compared and page["problem"]), page["problem"]
        for one in page["objects"][: -(-page["total"] // 10)]:
            first.add((one["image"]["key"], name, *(one["box"][side] for side in ("x0", "y0", "x1", "y1"))))
    return first


def never(job):
    raise RuntimeError("The order by shape needs no job.")


def planted_errors(name, folder):
    pool, _ = pool_and_test_set(name)
    keys = random.Random(0).sample(sorted(pool.labels), IMAGES)
    Campaign.create(folder, [Path(pool.images[key].path) for key in keys], pool.classes, "1h")
    planted, found, shown = Counter(), {"shape": Counter(), "features": Counter()}, 0
    for seed in range(PLANTINGS[name]):
        labels, errors = with_errors(pool, keys, random.Random(seed))
        planted.update(errors.values())
        for order, run in (("shape", never), ("features", run_here)):
            with LiveCampaign.open(folder, learn=False, run=run) as live:
                label(live, labels)
                first = first_tenths(live, pool.classes, run is run_here)
            found[order].update(kind for error, kind in errors.items() if error in first)
        shown += len(first)
    objects = sum(map(len, labels.values()))
    print(f"{name}: {objects} objects; the first tenths hold {shown / PLANTINGS[name] / objects:.0%} of them, and")
    for order, counts in found.items():
        print(f"  by {order}:", ", ".join(f"{counts[kind]} of {planted[kind]} {kind}" for kind in sorted(planted)))


def many_objects(folder):
    rng = np.random.default_rng(0)
    (folder / "photos").mkdir(parents=True)
    for number in range(MANY_IMAGES):
        PIL.Image.fromarray(rng.integers(0, 256, (48, 48), np.uint8)).save(folder / f"photos/{number}.bmp")
    Campaign.create(folder / "campaign", folder / "photos", ["cell"], "1h")
    with LiveCampaign.open(folder / "campaign", learn=False, run=never) as live:
        corners = rng.uniform([0, 0, 25, 25], [20, 20, 48, 48], (MANY_IMAGES, OBJECTS_AN_IMAGE, 4)).tolist()
        with live.store.reading() as state:
            keys = state.images.pool
        label(live, {key: [Box("cell", *one) for one in some] for key, some in zip(keys, corners, strict=True)})
        page = live.labels.objects("cell", "all", 0, 60)
        started = time.process_time()
        wall = seconds(lambda: live.labels.objects("cell", "all", 50_000, 60), 3)
        print(f"A page of {page['total']:,} objects: {wall:.2f} s, {(time.process_time() - started) / 3:.2f} s of CPU")
        objects = [one | {"image": one["image"]["key"]} for one in page["objects"]]
        batch = {"annotator": "Ada", "made_at": 1.0, "objects": objects, "name": None, "seconds": 0}
        print(f"Deleting {len(objects)} of them: {seconds(lambda: live.labels.change_objects(batch)):.2f} s")


if __name__ == "__main__":
    work = work_folder(__doc__)
    logging.getLogger("baod_d2").setLevel(logging.ERROR)
    for data_set in PLANTINGS:
        planted_errors(data_set, work / data_set)
    many_objects(work / "many")
