"""20 annotators on 100,000 images, over the API and while the learner works, against one annotator."""

import collections
import os
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import PIL.Image

from common import ROOT, report, work_folder

sys.path.append(str(ROOT / "tests"))
from baod_d2 import Campaign
from baod_d2.budget import Box, Knowledge, Question
from baod_d2.budget.ledger import POOL, Ledger
from baod_d2.budget.questions import Answer
from baod_d2.campaign.image_files import stamp_of
from baod_d2.campaign.plan import write_plan
from baod_d2.formats.images.reading import content_key
from baod_d2.formats.records import Image
from serving import Annotator, annotate, client_for, true_reply

IMAGES, ANSWERED, PEOPLE, SECONDS = 100_000, 30_000, 20, 40
CLASSES = [f"class {number}" for number in range(20)]
TRUTH = [Box(CLASSES[0], 2, 2, 12, 14), Box(CLASSES[1], 5, 1, 15, 9)]


def make_campaign(folder):
    """Tiny images, put straight into the ledger. Many are boxed already, and a plan asks for every kind of answer."""
    rng, images = np.random.default_rng(0), []
    for number in range(IMAGES):
        path = folder / "images" / f"{number // 1000}" / f"{number}.bmp"
        path.parent.mkdir(parents=True, exist_ok=True)
        PIL.Image.fromarray(rng.integers(0, 256, (16, 16, 3), dtype=np.uint8)).save(path)
        images.append(Image(content_key(str(path)), str(path), 16, 16, int(rng.integers(2**63))))
    settings = {"BAOD.CACHE.DIR": folder / "cache", "BAOD.CACHE.MAX_GB": 1.0, "BAOD.CAMPAIGN.EVALUATION_SHARE": 0.0}
    campaign = Campaign.create(folder / "campaign", folder / "images" / "0", CLASSES, "1000h", settings=settings).folder
    facts = Knowledge(tuple(TRUTH), boxed=frozenset(CLASSES))
    with Ledger(campaign / "ledger.sqlite") as ledger, ledger.transaction():
        ledger.add_images(images, POOL)
        ledger.add_files((image.path, image.key, stamp_of(image.path)) for image in images)
        for image in images[:ANSWERED]:
            lease = ledger.start_lease("earlier", 0)
            number = ledger.ask(Question(image.key, "box", 34.5), lease)
            ledger.record(Answer(image.key, "box", facts, 20, number, closes=True, annotator="earlier", took=20))
    shown = (Box(CLASSES[0], 2, 2, 12, 14, by_model=True),)
    kinds = [
        {"action": "verify", "seconds": 1.8, "suggested": shown},
        {"action": "tag_class", "seconds": 1, "classes": frozenset(CLASSES[:1])},
        {"action": "correct", "seconds": 15, "suggested": shown},
        {"action": "tag", "seconds": 3},
    ]
    write_plan(campaign, [Question(image.key, **kinds[number % 4]) for number, image in enumerate(images[-4000:])])
    return campaign


def work(address, name, seconds):
    """An answer a second, as the page sends them. Returns the times of each route, and the answered questions."""
    times, answered, luck = collections.defaultdict(list), [], random.Random(name)

    def timed(route, call, *arguments, **options):
        start = time.perf_counter()
        result = call(*arguments, **options)
        times[route].append(1000 * (time.perf_counter() - start))
        return result

    with client_for(address) as client:
        person, end = Annotator(client, name), time.monotonic() + seconds
        time.sleep(luck.random())
        while time.monotonic() < end:
            question = timed("questions", person.questions)[0]
            timed("images", client.get, f"/api/images/{question['image']['key']}").raise_for_status()
            time.sleep(luck.uniform(0.5, 1.5))
            assert timed("answers", person.answer, question, 1, **true_reply(question, TRUTH))["outcome"] == "saved"
            answered.append(question)
            if len(answered) % 2:
                timed("state", person.state)
        client.post("/api/leave", json={"annotator": name})
    return times, answered


def main():
    campaign = make_campaign(work_folder(__doc__))
    started = time.perf_counter()
    with annotate(campaign, learn=True) as (_, address), client_for(address) as client:
        learning = Annotator(client).state
        learning()
        print(f"The server answers after {time.perf_counter() - started:.1f} s")
        alone, answered = work(address, "alone", SECONDS / 2)
        with ThreadPoolExecutor(PEOPLE) as threads:
            results = list(threads.map(lambda number: work(address, f"person {number}", SECONDS), range(PEOPLE)))
        print(f"Learner: {learning()['learning']['phase']}. Load {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    for route in alone:
        together = [one for times, _ in results for one in times[route]]
        report(
            f"/{route}, 95th percentile of {len(together)}",
            *(np.percentile(one, 95) for one in (together, alone[route])),
            "ms",
        )
    answered += [question for _, questions in results for question in questions]
    with Ledger(campaign / "ledger.sqlite") as ledger:
        on_purpose = set(ledger.second_opinions())
    # The plan has one question for each image.
    images = [question["image"]["key"] for question in answered if question["id"] not in on_purpose]
    print(f"{len(answered)} answers, {len(on_purpose)} second opinions, {len(images) - len(set(images))} asked twice")


if __name__ == "__main__":
    main()
