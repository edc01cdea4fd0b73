"""A copy of the ledger's state in memory, kept up to date by reading only the new events."""

from __future__ import annotations

import collections
import time

import numpy as np

from ...budget import Knowledge
from ...budget.knowledge import NOTHING_KNOWN, Renaming
from ...budget.ledger import EVALUATION, POOL
from ...budget.live_ledger import LiveLedger
from ...budget.worth import image_counts
from ...campaign.image_files import locate_images
from ...campaign.store import Store
from ...formats.records import Image
from ...seeds import derive_seed
from .errors import NotFoundError

_WORTH_OF_TAGS = 0.2


def _worth(known: Knowledge) -> float:
    """Roughly what an image's labels teach, in boxes. Unlike their price, it does not change with the timings."""
    marks = len(known.boxes) + (len(known.points) + len(known.rejected)) / 2
    return marks + (1 if known.boxed else _WORTH_OF_TAGS * bool(known))


class Mirror:
    """
    Attributes:
        pool: the keys of the images that can be read, in the random order in which they are first asked.
        versions: the number of each image's last answer, oldest first.
        generation: rises when the images or the classes change.
    """

    def __init__(self, store: Store, ledger: LiveLedger) -> None:
        self._store, self._ledger = store, ledger
        self._outside_changes, self._files, self._spellings = -1, -1, dict[str, str]()
        self.classes: list[str] = []
        self.generation = self.last_answer = 0
        self.answered_at = time.monotonic()
        self.update()

    def _read_images(self) -> None:
        located = locate_images(self._store)
        self.images, self.warnings = located.readable, located.warnings
        self._lost = {image.key: image for image in located.lost}
        self.evaluation = {image.key for image in self._ledger.images(EVALUATION)}
        order = np.random.default_rng(derive_seed(self.config.get("SEED", 0), "first order")).permutation
        self.pool = [located.pool[index].key for index in order(len(located.pool))]
        self._given = set(self._ledger.setting("given_evaluation"))

    def _read_labels(self) -> None:
        self.known, self.finished = dict[str, Knowledge](), set[str]()
        self._counts, self.worth = collections.Counter[str](), 0.0
        self.versions = self._ledger.labelled_since(0)
        self.last_answer = max(self.versions.values(), default=0)
        for role in (POOL, EVALUATION):
            for key, known in self._ledger.knowledge(role).items():
                self._set(key, known)

    def read_settings(self) -> None:
        ledger = self._ledger
        self.config, self.budget = ledger.setting("config"), float(ledger.setting("budget"))
        self.hourly_rate, self.ordered_by_tools = ledger.setting("hourly_rate"), ledger.ordered_by_tools()
        self.evaluation_to_box: list[str] = ledger.setting("evaluation_to_box")
        now = self._store.classes, self._store.spellings, ledger.count_files()
        if now == (self.classes, self._spellings, self._files):
            return
        if now[2] != self._files:
            self._read_images()
        self.classes, self._spellings, self._files = now
        self.all_classes = frozenset(self.classes)
        self.renaming = Renaming({name: now for name, now in self._spellings.items() if now in self.all_classes})
        self._read_labels()
        self.generation += 1

    def _count(self, key: str, sign: int) -> None:
        known = self.known[key]
        if key not in self._given:
            for stage, count in image_counts([known], self.all_classes).items():
                self._counts[stage] += sign * count
        if key not in self.evaluation:
            self._counts["with boxes to learn from"] += sign * bool(known.boxes)
            self._counts["finished"] += sign * (self.all_classes <= known.complete)
            self.worth += sign * _worth(known)

    def _set(self, key: str, known: Knowledge) -> None:
        if key in self.known:
            self._count(key, -1)
            del self.known[key]
        if known:
            self.known[key] = known
            self._count(key, 1)
        (self.finished.add if self.all_classes <= known.complete else self.finished.discard)(key)

    def update(self) -> None:
        """Only what is committed may be mirrored, so call it before a transaction writes, or after it."""
        with self._ledger.snapshot():
            if (changes := self._ledger.outside_changes()) != self._outside_changes:
                self.read_settings()
                self._outside_changes = changes
            self.spent = self._ledger.spent_so_far()
            for key, version in self._ledger.labelled_since(self.last_answer).items():
                self.versions.pop(key, None)
                self.versions[key] = self.last_answer = version
                self.answered_at = time.monotonic()
                self._set(key, self._ledger.known(key))

    def image(self, key: str) -> Image:
        if not (image := self.images.get(key) or self._lost.get(key)):
            raise NotFoundError("The campaign has no such image.")
        return image

    def of(self, key: str) -> Knowledge:
        return self.known.get(key, NOTHING_KNOWN)

    @property
    def left(self) -> float:
        """What the page may still spend."""
        return max(round(self.budget - self.spent - self.ordered_by_tools, 6), 0.0)

    @property
    def images_to_learn_from(self) -> int:
        return self._counts["with boxes to learn from"]

    @property
    def is_finished(self) -> bool:
        return self._counts["finished"] >= len(self.pool) and self.finished.issuperset(self.evaluation_to_box)

    def counts(self) -> dict[str, int]:
        """As in the campaign's status."""
        images = len(self.images) + len(self._lost) - len(self._given)
        return {"images": images} | {stage: self._counts[stage] for stage in image_counts([], ())}
