"""When a new model is worth training."""

from __future__ import annotations

import hashlib
import json
import time
from dataclasses import asdict, dataclass
from pathlib import Path

from ...files import read_json, require_version, write_json
from ...settings.scope import affecting_training
from .backlog import FIRST_BOXED_IMAGES
from .mirror import Mirror

FORMAT_VERSION = 1
_FILE = Path("live", "trained.json")
_GROWTH = 1.25
_SECONDS_OF_A_BREAK, _SECONDS_AFTER_THE_END = 120, 2


@dataclass(frozen=True)
class Seen:
    """The labels at one moment. `detector` stands for the classes and the settings that bear on training."""

    last_answer: int = 0
    worth: float = 0.0
    detector: str = ""

    @classmethod
    def now(cls, mirror: Mirror) -> Seen:
        described = json.dumps([mirror.classes, affecting_training(mirror.config)], sort_keys=True)
        return cls(mirror.last_answer, mirror.worth, hashlib.sha256(described.encode()).hexdigest())

    @classmethod
    def read(cls, folder: Path) -> Seen:
        """What the last model that was trained here has seen."""
        if not (folder / _FILE).exists():
            return cls()
        stored = read_json(folder / _FILE)
        require_version(folder / _FILE, stored.pop("version"), FORMAT_VERSION)
        return cls(**stored)

    def write(self, folder: Path) -> None:
        write_json(folder / _FILE, {"version": FORMAT_VERSION, **asdict(self)})


def training_is_due(mirror: Mirror, trained: Seen) -> bool:
    """Each time the labels have grown by a quarter, and on whatever is new once people pause or are done."""
    now = Seen.now(mirror)
    if not mirror.images_to_learn_from or (now.last_answer, now.detector) == (trained.last_answer, trained.detector):
        return False
    is_over = not mirror.left or mirror.is_finished
    if time.monotonic() - mirror.answered_at > (_SECONDS_AFTER_THE_END if is_over else _SECONDS_OF_A_BREAK):
        return True
    if not trained.detector:
        return mirror.images_to_learn_from >= FIRST_BOXED_IMAGES
    return now.detector != trained.detector or now.worth >= _GROWTH * trained.worth
