"""What is known, spent and reserved. It is folded from the ledger's events, and reads each of them once."""

from __future__ import annotations

import collections
import functools
import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..budget import Knowledge, Question
from ..budget.knowledge import NOTHING_KNOWN, Classes
from ..budget.ledger import EVALUATION, POOL
from ..budget.worth import STAGES, stage_of
from ..formats.records import Image
from ..seeds import derive_seed
from .image_files import LocatedImages, locate_images

if TYPE_CHECKING:
    from .store import Store

_WORTH_OF_TAGS = 0.2
_ABSENT_FILES_TO_LOOK_FOR = 50


@dataclass(frozen=True)
class Budget:
    """A campaign's seconds: those in all, those charged, and those that tools' orders and the page's leases reserve."""

    total: float
    spent: float
    ordered: float
    leased: float

    @property
    def unreserved(self) -> float:
        """What new questions may cost. It is negative after an overrun."""
        return round(self.total - self.spent - self.ordered - self.leased, 6)

    @property
    def left_for_the_page(self) -> float:
        """What the page may still spend, with the questions that it has leased."""
        return max(round(self.total - self.spent - self.ordered, 6), 0.0)


def _worth(known: Knowledge) -> float:
    """Return roughly what an image's labels teach, in boxes. Unlike their price, timings do not change it."""
    marks = len(known.boxes) + (len(known.points) + len(known.rejected)) / 2
    return marks + (1 if known.boxed else _WORTH_OF_TAGS * bool(known))


class Labels:
    """What is known of each image, with running totals.

    Attributes:
        versions: the number of each image's last answer, oldest first.
        finished: the images whose objects are all known.
        begun: the other images of which something is known.
        to_learn_from, worth: the number of the pool's images that have boxes, and what its labels teach.
    """

    def __init__(self, store: Store, evaluation: frozenset[str]) -> None:
        ledger = store.ledger
        self._classes = ledger.classes()
        self._evaluation = evaluation
        self._given = frozenset(ledger.setting("given_evaluation") or ())
        self._totals = collections.Counter[str]()
        self.known: dict[str, Knowledge] = {}
        self.finished: set[str] = set()
        self.begun: dict[str, Knowledge] = {}
        self.to_learn_from = 0
        self.worth = 0.0
        self.versions = ledger.versions()
        for key, known in (ledger.knowledge(POOL) | ledger.knowledge(EVALUATION)).items():
            self.put(key, known)

    def of(self, key: str) -> Knowledge:
        return self.known.get(key, NOTHING_KNOWN)

    @property
    def last_answer(self) -> int:
        return next(reversed(self.versions.values()), 0)

    def stage(self, key: str) -> str:
        """Return "boxed", "lacking_classes", "partly_boxed" or "tagged" for an image that has a label."""
        if key in self.finished:
            return "boxed"
        stage = stage_of(self.of(key), self._classes).removesuffix("_images")
        return "lacking_classes" if stage == "boxed" else stage

    def _count(self, key: str, sign: int) -> None:
        known = self.known[key]
        self._totals[self.stage(key)] += sign
        self._totals["boxes"] += sign * len(known.boxes)
        if key not in self._given:
            self._totals[stage_of(known, self._classes)] += sign
        if key in self._evaluation:
            self._totals["evaluation"] += sign
        else:
            self.to_learn_from += sign * bool(known.boxes)
            self.worth += sign * _worth(known)

    def put(self, key: str, known: Knowledge) -> None:
        """Replace what is known of an image."""
        if key in self.known:
            self._count(key, -1)
            del self.known[key]
            self.finished.discard(key)
            self.begun.pop(key, None)
        if known:
            self.known[key] = known
            if self._classes <= known.complete:
                self.finished.add(key)
            else:
                self.begun[key] = known
            self._count(key, 1)

    def counts(self) -> dict[str, int]:
        """Return the numbers of all labelled images by their `stage`, and of their boxes."""
        names = ("boxed", "lacking_classes", "partly_boxed", "tagged", "evaluation", "boxes")
        return {"labelled": len(self.known)} | {name: self._totals[name] for name in names}

    def work_done(self) -> dict[str, int]:
        """Return the numbers of boxed, tagged and partly boxed images, without those that came with --val."""
        return {stage: self._totals[stage] for stage in STAGES}


class Images:
    """A campaign's images, where they are now.

    Attributes:
        pool: the keys of the pool's readable images, in the random order in which they are first asked.
    """

    def __init__(self, located: LocatedImages, seed: int) -> None:
        self.located = located
        self.readable = located.readable
        self._lost = {image.key: image for image in located.lost}
        self._absent = [image.path for image in located.lost if not os.path.exists(image.path)]
        order = np.random.default_rng(derive_seed(seed, "first order")).permutation(len(located.pool))
        self.pool = [located.pool[index].key for index in order]

    def __len__(self) -> int:
        return len(self.readable) + len(self._lost)

    def get(self, key: str) -> Image | None:
        return self.readable.get(key) or self._lost.get(key)

    def some_are_back(self) -> bool:
        """Return whether a sample of the missing files shows that they should be looked for again."""
        return any(map(os.path.exists, self._absent[:: len(self._absent) // _ABSENT_FILES_TO_LOOK_FOR + 1]))


class State:
    """A campaign as it is now. Get it from `Store.state`. Its larger parts are loaded when they are first used.

    Attributes:
        changed_at: for each image with an event since the state was loaded, the number of its last.
        generation: rises when the images or the classes change, or everything is read again.
        answered_at: the time at which the last answer was noticed.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._ledger = store.ledger
        self._rollbacks = self._files = -1
        self._settings_stamp: object = None
        self._spellings: object = None
        self.generation = 0
        self.answered_at = store.clock()

    def _forget(self, *parts: str) -> None:
        for part in parts:
            vars(self).pop(part, None)
        self.changed_at: dict[str, int] = {}
        self.generation += 1

    def _read_settings(self) -> None:
        ledger = self._ledger
        self.config = ledger.setting("config")
        self._total = float(ledger.setting("budget") or 0)
        self.hourly_rate: float | None = ledger.setting("hourly_rate")
        self.evaluation_to_box: list[str] = ledger.setting("evaluation_to_box") or []
        self._given = len(ledger.setting("given_evaluation") or ())
        self.classes = self._store.classes
        self.all_classes: Classes = frozenset(self.classes)
        if (spellings := (self.classes, ledger.setting("spellings"))) != self._spellings:
            self._spellings = spellings
            self._forget("labels", "waiting")
        if (files := ledger.count_files_and_images()) != self._files:
            self._files = files
            self._forget("labels", "images", "evaluation")

    def update(self) -> None:
        """Fold in what has been written since the last call, by whichever command."""
        ledger = self._ledger
        with ledger.snapshot():
            if self._rollbacks != ledger.rollbacks:
                self._rollbacks = ledger.rollbacks
                self._settings_stamp = None
                self._forget("labels", "waiting")
                self.last_event = ledger.last_event()
                self._spent = ledger.spent_seconds()
            if (stamp := ledger.settings_stamp()) != self._settings_stamp:
                self._settings_stamp = stamp
                self._read_settings()
            self._fold(ledger.events_since(self.last_event))

    def _fold(self, events: Iterable[Any]) -> None:
        changed, answered = set(), {}
        for event in events:
            self.last_event = self.changed_at[event["image"]] = event["id"]
            self._spent += event["charged"]
            changed.add(event["image"])
            if event["is_label"]:
                answered[event["image"]] = event["id"]
                self.answered_at = self._store.clock()
        if "waiting" in vars(self):
            for key in changed:
                self.waiting.pop(key, None)
                if questions := self._ledger.waiting_for(key):
                    self.waiting[key] = questions
        if "labels" in vars(self):
            for key in sorted(answered, key=answered.__getitem__):
                self.labels.versions.pop(key, None)
                self.labels.versions[key] = answered[key]
                self.labels.put(key, self._ledger.known(key))

    @functools.cached_property
    def evaluation(self) -> frozenset[str]:
        """The keys of the images that are never trained on."""
        return frozenset(image.key for image in self._ledger.images(EVALUATION))

    @functools.cached_property
    def labels(self) -> Labels:
        with self._ledger.snapshot():
            return Labels(self._store, self.evaluation)

    @functools.cached_property
    def waiting(self) -> dict[str, list[Question]]:
        """The open questions of each image that has any."""
        waiting: dict[str, list[Question]] = {}
        for question in self._ledger.open_questions():
            waiting.setdefault(question.image, []).append(question)
        return waiting

    @functools.cached_property
    def images(self) -> Images:
        return Images(locate_images(self._store), self.config.get("SEED", 0))

    def assume_readable(self, pool: list[Image]) -> None:
        """Take the pool's images as found, for a simulation, whose ledger keeps no list of files."""
        self.images = Images(LocatedImages(pool, [], [], {}), self.config.get("SEED", 0))

    def look_for_images(self) -> None:
        """Have the files located again, since some have gone or come back."""
        self._forget("images")

    @property
    def budget(self) -> Budget:
        orders = self._ledger.open_orders()
        now = self._store.clock()
        leased = sum(
            orders[one.number][1] for one in self._ledger.open_leases() if one.ends >= now and one.number in orders
        )
        ordered = sum(seconds for number, (_, seconds) in orders.items() if number > 0)
        return Budget(self._total, *(round(seconds, 6) for seconds in (self._spent, ordered, leased)))

    @property
    def own_images(self) -> int:
        """The number of images, without an evaluation set that came with --val, which is no part of the work."""
        return len(self.images) - self._given

    @property
    def is_finished(self) -> bool:
        """Whether no image is left to ask about."""
        finished = self.labels.finished
        return finished.issuperset(self.evaluation_to_box) and finished.issuperset(reversed(self.images.pool))
