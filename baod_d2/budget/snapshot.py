"""The ledger at one moment, for training and choosing, which never read it themselves."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..formats.records import Image
from .knowledge import Knowledge
from .worth import image_counts


@dataclass(frozen=True)
class Snapshot:
    """All that a round may know: the pool, and what has been answered about it."""

    classes: list[str]
    pool: Sequence[Image]
    known: Mapping[str, Knowledge]
    reserved: frozenset[str] = frozenset()  # On order already, and so not for sale.

    @property
    def labelled(self) -> list[Image]:
        return [image for image in self.pool if image.key in self.known]

    @property
    def unreserved(self) -> list[Image]:
        return [image for image in self.pool if image.key not in self.reserved]

    @property
    def can_train(self) -> bool:
        return any(known.boxes for known in self.known.values())

    def counts(self) -> dict[str, int]:
        return image_counts(self.known.values(), self.classes)
