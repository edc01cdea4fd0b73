"""What training and choosing get of a campaign. They never open its ledger for it, so work can come in meanwhile."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..budget import Costs, Knowledge
from ..budget.snapshot import Snapshot
from ..budget.worth import seconds_worth
from ..formats.records import Image
from ..jobs import Job, Result
from .image_files import LocatedImages, record_locations
from .schedule import TrainedState
from .state import Images
from .store import Store

_MOST_DRAWN_AT_ONCE = 5000


@dataclass(frozen=True)
class Inputs:
    """A campaign at one moment.

    Attributes:
        confirmed: the images whose labels someone has looked over and left unchanged.
        names: today's name for every name that a class has had.
        held_out: the random images that were taken from the pool for evaluation.
        next_at_random: the first images in the pool's random order that have no boxes, and are free to be asked about.
    """

    folder: Path
    settings: Mapping[str, Any]
    costs: Costs
    snapshot: Snapshot
    evaluation_images: list[Image]
    evaluation_known: Mapping[str, Knowledge]
    spent_seconds: float
    warnings: list[str]
    trained: TrainedState
    confirmed: frozenset[str]
    names: Mapping[str, str]
    held_out: frozenset[str]
    next_at_random: Sequence[Image]

    @property
    def label_seconds(self) -> float:
        """What the pool's labels would cost today, the free ones included."""
        known, class_count = self.snapshot.known.values(), len(self.snapshot.classes)
        return float(sum(seconds_worth(facts, class_count, self.costs) for facts in known))

    def job(self, work: Callable[[], Result], processes: int = 1) -> Job[Result]:
        """Return a job that does this work under the campaign's settings."""
        return Job.under(self.settings, work, processes)


def read_inputs(store: Store, located: LocatedImages | None = None) -> Inputs:
    """Take a snapshot of the campaign. Given where the images are, it writes nothing, and so holds up nobody."""
    if located is None:
        with store.writing():
            located = record_locations(store)
    with store.ledger.snapshot():
        state = store.state
        known = state.labels.known
        usable = {image.key: known[image.key] for image in located.pool if image.key in known}
        labels, shuffled = state.labels, Images(located, state.config.get("SEED", 0)).pool
        free = (key for key in shuffled if key not in state.waiting and key not in labels.finished)
        unboxed = (key for key in free if not labels.of(key).has_boxes)
        readable = located.readable
        return Inputs(
            folder=store.folder,
            settings=state.config,
            costs=store.costs,
            snapshot=Snapshot(state.classes, located.pool, usable, frozenset(state.waiting)),
            evaluation_images=located.evaluation,
            evaluation_known={key: known[key] for key in sorted(state.evaluation & known.keys())},
            spent_seconds=state.budget.spent,
            warnings=located.warnings,
            trained=TrainedState.of(state),
            confirmed=store.confirmed(),
            names=dict(store.ledger.renaming().names),
            held_out=frozenset(state.evaluation_to_box),
            next_at_random=[readable[key] for key in itertools.islice(unboxed, _MOST_DRAWN_AT_ONCE)],
        )
