"""The ledger's size by the number of classes, re-ingesting by the number of boxes, and the start of quick commands."""

import hashlib
import random
import statistics

from baod_d2 import Campaign
from baod_d2.budget import Knowledge
from baod_d2.budget.ledger import POOL, Ledger
from baod_d2.budget.questions import Answer
from baod_d2.formats.records import Image
from common import measure_process, report, seconds, work_folder
from make_shapes import make_shapes

CONFIG, TAGGED_IMAGES, SIDE, REPEATS = "paper/rs.yaml", 20_000, 640, 3


def ledger_megabytes(folder, class_count):
    """Each image is searched for all classes, and holds two."""
    names, rng = [f"class number {number}" for number in range(class_count)], random.Random(0)
    path, classes = folder / f"{class_count}.sqlite", frozenset(names)
    keys = [hashlib.sha256(bytes(str(number), "ascii")).hexdigest() for number in range(TAGGED_IMAGES)]
    with Ledger.creating(path) as ledger:
        ledger.set("classes", names)
        ledger.add_images((Image(key, f"photos/{key[:8]}.jpg", SIDE, SIDE) for key in keys), POOL)
        for key in keys:
            facts = Knowledge(present=frozenset(rng.sample(names, 2)), searched=classes)
            ledger.record(Answer(key, "tag", facts, 1.6, source="tags.csv"))
    return path.stat().st_size / 1e6


def seconds_to_ingest_again(folder, image, count):
    """The boxes come back in another order and rounded, as from another tool."""
    rng = random.Random(0)
    corners = [(rng.uniform(0, SIDE - 21), rng.uniform(0, SIDE - 21)) for _ in range(count)]
    rounded = [(round(x), round(y)) for x, y in reversed(corners)]
    first, again = folder / f"first{count}.csv", folder / f"again{count}.csv"
    for path, places in ((first, corners), (again, rounded)):
        rows = "".join(f"{image.name},cell,{x},{y},{x + 20},{y + 20}\n" for x, y in places)
        path.write_text(f"image,class,xmin,ymin,xmax,ymax\n{rows}")
    campaign = Campaign.create(folder / f"boxes{count}", image, "cell", "1h", config_file=CONFIG)
    assert campaign.ingest(first).delivered == 1
    assert campaign.ingest(again).not_taken == {"already known": 1}
    return seconds(lambda: campaign.ingest(again), REPEATS)


def median_seconds(commands):
    return statistics.median(measure_process(*command, quiet=True)[0] for command in commands)


if __name__ == "__main__":
    folder = work_folder(__doc__)
    sizes = (ledger_megabytes(folder, count) for count in (200, 2))
    report(f"The ledger of {TAGGED_IMAGES:,} tagged images, 200 classes against 2", *sizes, "MB")

    make_shapes(folder / "shapes", train=20, test=1, size=(SIDE, SIDE))
    images = folder / "shapes/JPEGImages"
    times = (seconds_to_ingest_again(folder, min(images.iterdir()), count) for count in (2000, 200))
    report("Ingesting an image again, 2,000 boxes against 200", *times, "s")

    # `import detectron2` alone sets up torch, which is what these commands avoid.
    baseline = median_seconds([("-c", "import detectron2")] * REPEATS)
    start = ("--images", images, "--classes", "circle,square", "--budget", "1h", "--config-file", CONFIG)
    for name, options in (("init", start), ("next", ("--spend", "5m", "--to", "cvat"))):
        commands = (("-m", "baod_d2", name, folder / f"campaign{trial}", *options) for trial in range(REPEATS))
        report(f"`baod {name}` against importing Detectron2", median_seconds(commands), baseline, "s")
