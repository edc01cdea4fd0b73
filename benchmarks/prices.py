"""Asking for a campaign's prices after each answer, with many timed answers against few."""

import random
import time

from baod_d2 import Campaign
from baod_d2.budget import Box, Knowledge
from baod_d2.budget.ledger import POOL
from baod_d2.budget.questions import Answer
from baod_d2.campaign.store import Store
from common import report, work_folder
from make_shapes import make_shapes

ACTIONS, REPEATS = ("box", "correct", "tag", "verify", "pick"), 20


def milliseconds(folder, count):
    """For a process's first look, and for each later one."""
    rng, settings = random.Random(0), {"BAOD.COST.LIST": "by_object"}
    campaign = Campaign.create(folder / str(count), folder / "shapes/JPEGImages", "circle", "1h", settings=settings)
    with Store.open(campaign.folder) as store, store.writing():
        key, times = store.ledger.images(POOL)[0].key, []
        for number in range(count + REPEATS):
            facts = Knowledge([Box("circle", 1, 1, 9, 9)] * rng.randrange(5))
            store.ledger.record(Answer(key, rng.choice(ACTIONS), facts, 1, took=rng.lognormvariate(2, 0.5)))
            if number >= count:
                started = time.process_time()
                assert store.costs != store.assumed_costs
                times.append(1000 * (time.process_time() - started))
    return times[0], sum(times[1:]) / (REPEATS - 1)


if __name__ == "__main__":
    folder = work_folder(__doc__)
    make_shapes(folder / "shapes", train=20, test=1, size=(128, 96))
    many, few = milliseconds(folder, 100_000), milliseconds(folder, 1000)
    report("A process's first prices, 100,000 timings against 1,000", many[0], few[0], "ms")
    report("Prices after one more answer, 100,000 timings against 1,000", many[1], few[1], "ms")
