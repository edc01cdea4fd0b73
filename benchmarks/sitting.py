"""One sitting of a simulated annotator at the code that the page runs, from a cold cache, on two simulated cores.

    python benchmarks/sitting.py FOLDER --sets cards chess --ways baod plain released --seeds 0 1 2

The clock advances by the annotator's seconds. In each of them, each of the two workers gets one second of processor
time, and is then suspended. So the result does not depend on how busy the machine is, but does on its speed. The
server's own time is not charged.

Each run prints its figures and keeps them in FOLDER, so the command resumes.
"""

import argparse
import collections
import itertools
import json
import os
import shutil
import threading
import time
from concurrent.futures import Future
from pathlib import Path

import psutil

import common  # noqa: F401  (puts the package on the path)
import five_sets
from baod_d2 import Campaign
from baod_d2.annotators.page.campaign import LiveCampaign
from baod_d2.annotators.page.replies import Asked, box_fields, reply_from
from baod_d2.annotators.simulated import simulated_reply
from baod_d2.budget import Box
from baod_d2.budget.actions import task_of
from baod_d2.budget.actions.person import AnnotatorErrors, SimulatedPerson
from baod_d2.budget.actions.verify import LOOSE, NO, YES, judge
from baod_d2.campaign.answering import facts_of
from baod_d2.campaign.quick import tasks as quick_tasks
from baod_d2.campaign.rounds import last_finished_round
from baod_d2.jobs import Worker
from baod_d2.report.results import round_folder

# All of these are assumptions. Renaming a suggestion takes a second verdict.
LOOK, DRAW, VERDICT, CLICK, PICK, CLASS_TAG = 3.0, 7.0, 1.5, 2.4, 2.5, 1.0
# After drawing a box, the annotator waits at most so long for those like it.
PATIENCE = 1.5
TICK, SECONDS_BETWEEN_LEASES = 0.25, 1
NAME = "Simulated"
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
            **{f"BAOD.FEATURES.{key}": 0 for key in ("WINDOWS", "SECOND_LOOK", "KERNEL_PATCHES", "PRESENCE_IMAGES")},
        },
        False,
    ),
}


def in_a_thread(work):
    future = Future()

    def run():
        try:
            future.set_result(work())
        except Exception as error:  # noqa: BLE001  (whoever asks for the result gets it)
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


class Core:
    """A worker whose process runs only for the processor time that it is granted."""

    def __init__(self):
        self.worker = Worker(niceness=0)
        self.step = None
        self.calls = []
        self.allowed = self.used = 0.0
        self._stepping = None

    def _process(self):
        return self.worker._process and psutil.Process(self.worker._process.pid)

    def grant(self, seconds):
        self.allowed += seconds
        self._stepping = self._stepping or in_a_thread(self.step)
        if self.used < self.allowed and (process := self._process()):
            process.resume()

    def is_running(self):
        """Keep the learner at work, and return whether it has both work and time left."""
        if process := self._process():
            self.used = sum(process.cpu_times()[:2])
        if process and self.used >= self.allowed:
            process.suspend()
            return False
        if self._stepping and self._stepping.done():
            self._stepping = in_a_thread(self.step) if self._stepping.result() else None
        if not self._stepping and all(call.done() for call in self.calls):
            # Idle time cannot be saved up.
            self.allowed = self.used
            return False
        return True


class Machine:
    """The clock, with one core for the quick learner and one for the long training."""

    def __init__(self):
        self.seconds = 0.0
        self.quick, self.long = Core(), Core()
        self._start = time.time()

    def clock(self):
        return self._start + self.seconds

    def run(self, job):
        is_quick = job.work.func.__module__ == quick_tasks.__name__
        return (self.quick if is_quick else self.long).worker.run(job)

    def tick(self, seconds):
        running = [self.quick, self.long]
        for core in running:
            core.grant(seconds)
        while running := [core for core in running if core.is_running()]:
            time.sleep(0.025)
        self.seconds += seconds

    def close(self):
        for core in (self.quick, self.long):
            core.worker.interrupt()
            core.worker.close()


class Sitting:
    """The annotator, and the page's way of asking for questions."""

    def __init__(self, live, machine, truth, seed, asks_for_alike):
        self.live, self.machine, self.truth, self.seed = live, machine, truth, seed
        self.asks_for_alike = asks_for_alike
        self.spent = collections.Counter()
        self.counts = collections.Counter()
        self.images_before_a_kept_suggestion = None
        self.seconds_to_learn, self.seconds_for_alike = [], []
        self.rounds = {}
        self._held, self._leased_at = [], 0.0
        self._on_screen, self._is_untouched = None, False
        self._unlearnt = collections.deque()

    def lease(self):
        """Top up the questions. As on the page, an untouched one without suggestions may come back with some."""
        current, later = self._on_screen, self._held[:1]
        is_bare = current and self._is_untouched and not self.shown(current)
        keep = [one["id"] for one in (current, *later) if one]
        leased = self.live.questions.lease(NAME, keep, keep if is_bare or not current else keep[1:])["questions"]
        if current:
            same = [one for one in leased if (one["image"], one["group"]) == (current["image"], current["group"])]
            self._on_screen = next((one for one in same if one["id"] == current["id"]), same[0] if same else current)
        self._held = sorted(
            (one for one in leased if one is not self._on_screen), key=lambda one: one["id"] not in keep
        )
        self._leased_at = self.machine.seconds

    def _note_what_is_learnt(self):
        """An answer is learnt from once a held question has suggestions from a model that has seen it."""
        ledger = self.live.store.ledger
        held = (ledger.question(one["id"]) for one in (self._on_screen, *self._held) if one)
        names = [one.suggestions.model for one in held if one.suggestions]
        seen = max((int(name.split()[1].split(".")[0]) for name in names if name.startswith("quick")), default=0)
        while self._unlearnt and self._unlearnt[0][0] <= seen:
            self.seconds_to_learn.append(self.machine.seconds - self._unlearnt.popleft()[1])

    def spend(self, purpose, seconds):
        self.spent[purpose] += seconds
        while seconds > 1e-9:
            self.machine.tick(min(seconds, TICK))
            seconds -= TICK
            self.rounds.setdefault(last_finished_round(self.live.folder), self.machine.seconds)
            if self.machine.seconds >= self._leased_at + SECONDS_BETWEEN_LEASES:
                self.lease()
                with self.live.store.reading():
                    self._note_what_is_learnt()

    @staticmethod
    def shown(question):
        boxes = (one for one in question["boxes"] if one["score"] is not None and one["score"] >= question["threshold"])
        return [Box(*(one[field] for field in ("name", "x0", "y0", "x1", "y1"))) for one in boxes]

    def _judge(self, person, suggestions, undrawn, source):
        """Return the suggestions that stay, and take their objects out of `undrawn`."""
        kept = []
        for box in suggestions:
            verdict, taken_for = judge(person, box, undrawn)
            fate = "kept" if verdict == YES else "deleted" if verdict in (NO, LOOSE) else "renamed"
            self.counts[f"{source} {fate}"] += 1
            self.spend(f"{fate} suggestions", VERDICT * (2 if fate == "renamed" else 1))
            if fate != "deleted":
                kept.append(box if fate == "kept" else Box(verdict[1], *box.corners))
                if self.images_before_a_kept_suggestion is None:
                    self.images_before_a_kept_suggestion = self.counts["boxed images"]
                if taken_for:
                    undrawn.remove(taken_for)
        return kept

    def _ask_for_alike(self, key, example, others):
        asked_at = self.machine.seconds

        def ask():
            found = self.live.alike(key, box_fields(example), list(map(box_fields, others)))["boxes"]
            self.seconds_for_alike.append(self.machine.seconds + TICK - asked_at)
            return self.shown({"boxes": found, "threshold": 0})

        call = in_a_thread(ask)
        self.machine.quick.calls = [call]
        while not call.done() and self.machine.seconds < asked_at + PATIENCE:
            self.spend("waiting", TICK)
        return call

    def box(self, image):
        self.spend("looking", LOOK)
        self._is_untouched = False
        question = self._on_screen
        person = SimulatedPerson(image.key, image, self.truth[image.key].boxes, AnnotatorErrors(), self.seed)
        undrawn = [box for box in person.truth if box.name in question["classes"]]
        given = [one | {"score": 1} for one in question["boxes"] if one["score"] is None]
        boxes = self.shown({"boxes": given, "threshold": 0})
        for _, taken_for in (judge(person, box, undrawn) for box in boxes):
            if taken_for:
                undrawn.remove(taken_for)
        seen, alike, call = boxes + self.shown(question), [], None
        boxes += self._judge(person, self.shown(question), undrawn, "model's")
        while undrawn:
            self.spend("drawing", DRAW)
            drawn = undrawn.pop(0)
            self.counts["drawn"] += 1
            boxes.append(drawn)
            seen.append(drawn)
            if self.asks_for_alike and not question["evaluation"]:
                call = call or self._ask_for_alike(image.key, drawn, seen)
            if call and call.done():
                alike += call.result()
                seen += call.result()
                boxes += self._judge(person, call.result(), undrawn, "alike")
                call = None
        self.counts["boxed images"] += 1
        return {"boxes": list(map(box_fields, boxes)), "alike": list(map(box_fields, alike))}

    def reply_briefly(self, image):
        """Answer a question that is not one to box."""
        self._is_untouched = False
        store = self.live.store
        with store.reading():
            asked = Asked.read(store.ledger, store.ledger.question(self._on_screen["id"]))
            said = simulated_reply(asked.shown, image, self.truth[image.key].boxes, AnnotatorErrors(), self.seed)
            facts = facts_of(store.ledger, asked.shown, said, image)
        seconds = {"tag": LOOK, "tag_class": CLASS_TAG, "verify": VERDICT, "pick": PICK}
        self.spend(asked.kind, seconds.get(asked.kind) or LOOK + CLICK * len(facts.points))
        return reply_from(asked, facts)

    def answer_next(self, end):
        """Answer one question, unless the sitting ends first. Returns whether it may go on."""
        if not self._held:
            self.lease()
        if not self._held:
            return False
        question = self._on_screen = self._held.pop(0)
        self._is_untouched = True
        self.lease()
        started, before = self.machine.seconds, (self.spent.copy(), self.counts.copy())
        image = self.live.image(question["image"]["key"])
        reply = self.box(image) if task_of(question["action"]) == "box" else self.reply_briefly(image)
        if self.machine.seconds > end:
            self.spent, self.counts = before
            self.spent["unfinished"] = end - started
            return False
        if question["evaluation"]:
            self.counts["evaluation images"] += 1
        timing = {"seconds": self.machine.seconds - started, "made_at": self.machine.clock()}
        [receipt] = self.live.questions.answer(NAME, [{"question": self._on_screen["id"], **reply, **timing}])[
            "receipts"
        ]
        assert receipt["outcome"] in ("saved", "skipped"), receipt
        if reply.get("boxes") and not question["evaluation"]:
            self._unlearnt.append((receipt["version"], self.machine.seconds))
        self._on_screen = None
        print(f"{self.machine.seconds:5.0f} s  {question['action']:9} {dict(self.counts - before[1])}", flush=True)
        return True


def scores_of(campaign, round_number, records, classes):
    from baod_d2 import load_config
    from baod_d2.engine.inference import build_detector
    from baod_d2.engine.resolution import at_trained_resolution
    from baod_d2.engine.round import evaluate_model

    weights = round_folder(campaign, round_number) / "model.pth"
    # The test set's features may come from the usual cache, since no clock runs.
    cfg = at_trained_resolution(load_config(campaign / "config.yaml", ["BAOD.CACHE.DIR", ""]), weights)
    scores = evaluate_model(cfg, build_detector(cfg, str(weights)), records, classes)
    return f"mAP {scores['map']:.1f}, COCO AP {scores['coco_ap']:.1f}, on {len(records)} images"


def median(values):
    return round(sorted(values)[len(values) // 2], 2) if values else None


def sit(folder, pool, way, seed, minutes, pool_images):
    """Play one sitting, and return its figures without the models' scores."""
    config, settings, asks_for_alike = WAYS[way]
    (folder / "photos").mkdir(parents=True)
    for key in sorted(pool.labels)[:pool_images]:
        (folder / "photos" / f"{key}{Path(pool.images[key].path).suffix}").symlink_to(pool.images[key].path)
    settings = settings | {"SEED": seed, "MODEL.DEVICE": "cpu", "BAOD.CACHE.DIR": folder / "cache"}
    campaign, machine = folder / "campaign", Machine()
    Campaign.create(campaign, folder / "photos", pool.classes, 60 * minutes, config_file=config, settings=settings)
    with LiveCampaign.open(campaign, learn=False, clock=machine.clock, run=machine.run) as live:
        try:
            live.start_quick_learner(by_itself=False)
            machine.quick.step, machine.long.step = live.quick.step, live.learner.step
            sitting = Sitting(live, machine, pool.labels, seed, asks_for_alike)
            while sitting.answer_next(60 * minutes):
                pass
            learning = live.state()
            assert not (learning["learning"]["error"] or learning["warnings"]), learning
        finally:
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
        "rounds": {number: at / 60 for number, at in sitting.rounds.items() if number and at <= 60 * minutes},
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="for the campaigns and their caches")
    parser.add_argument("--sets", nargs="+", default=five_sets.NAMES)
    parser.add_argument("--ways", nargs="+", default=["baod"], choices=WAYS)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--minutes", type=int, default=10)
    parser.add_argument("--pool-images", type=int, help="give the campaign only so many")
    parser.add_argument("--test-images", type=int, help="score only so many")
    options = parser.parse_args()
    # Each worker is one core.
    os.environ["OMP_NUM_THREADS"] = "1"
    for name in options.sets:
        pool, test = five_sets.pool_and_test_set(name)
        records = five_sets.test_records(test, options.test_images)
        for way, seed in itertools.product(options.ways, options.seeds):
            run = options.folder.absolute() / f"{Path(name).name}-{way}-{options.minutes}-{seed}"
            figures_file, campaign = run / "sitting.json", run / "campaign"
            if not figures_file.exists():
                # What an interrupted run has cached would spoil the measurement.
                shutil.rmtree(run, ignore_errors=True)
                figures_file.write_text(json.dumps(sit(run, pool, way, seed, options.minutes, options.pool_images)))
            figures = json.loads(figures_file.read_text())
            rounds = figures.pop("rounds")
            print(f"{run.name}, by a simulated annotator:", json.dumps(figures, indent=2), flush=True)
            for number, minute in rounds.items():
                print(f"from minute {minute:.1f}:", scores_of(campaign, int(number), records, pool.classes), flush=True)
            if figures["objects"]:
                Campaign.open(campaign).train()
                scores = scores_of(campaign, last_finished_round(campaign), records, pool.classes)
                print("trained on all answers, after the sitting:", scores, flush=True)


if __name__ == "__main__":
    main()
