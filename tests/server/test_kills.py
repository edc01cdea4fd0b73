"""`BAOD_KILLS=100` runs it at full length."""

import itertools
import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from baod_d2 import Campaign
from baod_d2.budget.ledger import Ledger
from helpers import write_image
from serving import Annotator, annotate, box, client_for

KILLS = int(os.environ.get("BAOD_KILLS", 2))
ANSWERS_A_LIFE = 40


class Person:
    """Like the page, they keep an answer until its receipt has come."""

    def __init__(self, name):
        self.name, self.unsent, self.saved, self.repeats = name, None, [], 0
        self._luck = random.Random(name)

    def send(self, annotator):
        image, answer = self.unsent
        [receipt] = annotator.send(answer)
        assert receipt["outcome"] in ("saved", "repeated")
        self.repeats += receipt["outcome"] == "repeated"
        self.saved.append((image, answer))
        self.unsent = None

    def work(self, address, has_saved, count=ANSWERS_A_LIFE):
        with client_for(address) as client:
            annotator = Annotator(client, self.name)
            try:
                if self.unsent:
                    self.send(annotator)
                for _ in range(count):
                    question, width = annotator.questions()[0], self._luck.randrange(2, 16)
                    answer = {"question": question["id"], "seconds": self._luck.uniform(1, 9), "made_at": time.time()}
                    self.unsent = question["image"]["key"], answer | {"boxes": [box("dot", 0, 0, width, 9)]}
                    self.send(annotator)
                    has_saved.set()
            except httpx.TransportError:
                pass


def test_a_killed_server_loses_no_saved_answer_and_charges_none_twice(tmp_path):
    people, folder, luck = [Person(name) for name in "ABC"], tmp_path / "campaign", random.Random(0)
    for number in range(KILLS * ANSWERS_A_LIFE * len(people) + 20):
        write_image(tmp_path / "images" / f"{number}.png", (16, 16))
    Campaign.create(folder, tmp_path / "images", "dot", "1000h", settings={"BAOD.CAMPAIGN.EVALUATION_SHARE": 0.0})
    for _ in range(KILLS):
        with annotate(folder) as (process, address), ThreadPoolExecutor(len(people)) as threads:
            has_saved = threading.Event()
            working = [threads.submit(person.work, address, has_saved) for person in people]
            assert has_saved.wait(120)
            time.sleep(luck.uniform(0, 0.15))
            process.kill()
        for one in working:
            one.result()
    with annotate(folder) as (_, address):
        for person in people:
            person.work(address, threading.Event(), count=0)

    saved = list(itertools.chain.from_iterable(person.saved for person in people))
    with Ledger(folder / "ledger.sqlite") as ledger:
        assert ledger._scalar("PRAGMA integrity_check") == "ok"
        for image, answer in saved:
            [kept] = ledger.history(image).replies_to(answer["question"])
            assert kept.facts.boxes[0].x1 == answer["boxes"][0]["x1"]
        first_opinions = [image for image, answer in saved if ledger.question(answer["question"]).action == "box"]
    assert len(set(first_opinions)) == len(first_opinions) >= KILLS
    spent = sum(round(answer["seconds"], 3) for _, answer in saved)
    assert Campaign.open(folder).status().spent_seconds == pytest.approx(spent, abs=1e-3)
    print(f"{KILLS} kills, {len(saved)} answers, {sum(one.repeats for one in people)} saved without their receipt")
