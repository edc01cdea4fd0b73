"""What training and choosing get of a campaign. They never open its ledger for it, so work can come in meanwhile."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..budget import Costs, Knowledge
from ..budget.ledger import EVALUATION, POOL
from ..budget.snapshot import Snapshot
from ..budget.worth import seconds_worth
from ..formats.records import Image
from ..jobs import Job
from .image_files import LocatedImages, record_locations
from .store import Store


@dataclass(frozen=True)
class Inputs:
    folder: Path
    settings: Mapping[str, Any]
    costs: Costs
    snapshot: Snapshot
    evaluation_images: list[Image]
    evaluation_known: Mapping[str, Knowledge]
    spent_seconds: float
    warnings: list[str]

    @property
    def label_seconds(self) -> float:
        """What the pool's labels would cost today, the free ones included."""
        known, class_count = self.snapshot.known.values(), len(self.snapshot.classes)
        return float(sum(seconds_worth(facts, class_count, self.costs) for facts in known))

    def job(self, function: str, *arguments: object, processes: int = 1) -> Job:
        """For a function of `training.py`, which takes these inputs first."""
        return job_with_settings(self.settings, f"{__package__}.training", function, (self, *arguments), processes)


def job_with_settings(
    settings: Mapping[str, Any], module: str, function: str, arguments: tuple[Any, ...], processes: int = 1
) -> Job:
    values = (value if isinstance(value, (list, tuple)) else [value] for value in settings.values())
    parts = {name for listed in values for name in listed if isinstance(name, str)}
    return Job(module, function, arguments, settings.get("MODEL.DEVICE"), processes, parts)


def read_inputs(store: Store, located: LocatedImages | None = None) -> Inputs:
    """Given where the images are, it writes nothing, and so holds up nobody."""
    ledger = store.ledger
    if located is None:
        with store.writing():
            located = record_locations(store)
    with ledger.snapshot():
        known = ledger.knowledge(POOL)
        usable = {image.key: known[image.key] for image in located.pool if image.key in known}
        reserved = frozenset(question.image for question in ledger.open_questions())
        return Inputs(
            store.folder,
            ledger.setting("config"),
            store.costs,
            Snapshot(store.classes, located.pool, usable, reserved),
            located.evaluation,
            ledger.knowledge(EVALUATION),
            ledger.spent_seconds(),
            located.warnings,
        )
