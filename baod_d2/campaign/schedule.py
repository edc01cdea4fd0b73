"""When a new model is worth training."""

from __future__ import annotations

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path

from ..files import read_json, require_version, write_json
from ..settings.scope import affecting_training
from .quick.lesson import learns_at_once
from .state import State

FORMAT_VERSION = 1
# The first model is trained once so many images have boxes, and no evaluation image is asked before that.
FIRST_BOXED_IMAGES = 15
# Where images are crowded, a short sitting never gets that far, and must still end with a detector that was scored.
_FIRST_CROWDED_IMAGES, _FIRST_WORTH = 3, 45
_FILE = Path("live", "trained.json")
_GROWTH = 1.25
_SECONDS_OF_A_BREAK, _SECONDS_AFTER_THE_END = 120, 2


@dataclass(frozen=True)
class TrainedState:
    """The labels that a model was trained on. `detector` stands for the classes and the settings that bear on it."""

    last_answer: int = 0
    worth: float = 0.0
    detector: str = ""

    @classmethod
    def of(cls, state: State) -> TrainedState:
        """Return what a model would see that was trained now."""
        described = json.dumps([state.classes, affecting_training(state.config)], sort_keys=True)
        return cls(state.labels.last_answer, state.labels.worth, hashlib.sha256(described.encode()).hexdigest())

    @classmethod
    def read(cls, folder: Path) -> TrainedState:
        """Return what the campaign's last model has seen."""
        if not (folder / _FILE).exists():
            return cls()
        stored = read_json(folder / _FILE)
        require_version(folder / _FILE, stored.pop("version"), FORMAT_VERSION)
        return cls(**stored)

    def write(self, folder: Path) -> None:
        write_json(folder / _FILE, {"version": FORMAT_VERSION, **asdict(self)})


def training_is_due(state: State, trained: TrainedState, now: float) -> bool:
    """Return whether the labels have grown by a quarter, or anything is new while people pause or are done."""
    current = TrainedState.of(state)
    is_new = (current.last_answer, current.detector) != (trained.last_answer, trained.detector)
    if not (state.labels.to_learn_from and is_new):
        return False
    is_over = not state.budget.left_for_the_page or state.is_finished
    if now - state.answered_at > (_SECONDS_AFTER_THE_END if is_over else _SECONDS_OF_A_BREAK):
        return True
    if not trained.detector:
        starts_early = learns_at_once(state.config) and current.worth >= _FIRST_WORTH
        return state.labels.to_learn_from >= (_FIRST_CROWDED_IMAGES if starts_early else FIRST_BOXED_IMAGES)
    return current.detector != trained.detector or current.worth >= _GROWTH * trained.worth
