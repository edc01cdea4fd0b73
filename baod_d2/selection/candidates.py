"""What a strategy is handed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from detectron2.config import CfgNode
from numpy.typing import NDArray

from ..budget import Costs
from ..data.catalog import Record, is_annotated
from ..data.predictions import Detections


class Fit(Protocol):
    """A detector from a trial training, with its mAP on the held-out images."""

    @property
    def score(self) -> float: ...

    def detect(self, records: Sequence[Record]) -> list[Detections]: ...


class FitAndScore(Protocol):
    """Trains on `train` and scores on `held_out`. It goes on from `start`, which is also the teacher."""

    def __call__(self, train: Sequence[Record], held_out: Sequence[Record], start: Fit | None = None) -> Fit: ...


def costs_of(cfg: CfgNode) -> Costs:
    return Costs.from_settings(cfg.BAOD.COST, cfg.MODEL.ROI_HEADS.NUM_CLASSES)


@dataclass(frozen=True)
class Candidates:
    """The images whose objects are not all known. `detections()` runs the model over them, and yields in their order.

    `seconds` is what the order may spend. A strategy that learns can try things out on `boxed`, the images whose
    boxes are paid for. `answered` has every image with an answer, and `foreseen()` those of them that the last model
    had scored before they were asked about, with its detections. `outlines` gives boxes to pick from for each point of
    an image, from the image's detections. `describe` gives each image's mean features. A campaign gives `logged()`,
    which is like `foreseen()` for the boxed images of several rounds, and the model's `thresholds` for each class.
    """

    records: Sequence[Record]
    detections: Callable[[], Iterable[Detections]]
    seconds: float = 0.0
    boxed: Sequence[Record] = ()
    fit_and_score: FitAndScore | None = None
    classes: Sequence[str] = ()
    answered: Sequence[Record] = ()
    foreseen: Callable[[], Iterable[tuple[Record, Detections]]] = tuple
    outlines: Callable[[Record, Detections], list[NDArray[np.float32]]] | None = None
    describe: Callable[[Sequence[Record]], NDArray[np.float32]] | None = None
    logged: Callable[[], Iterable[tuple[Record, Detections]]] | None = None
    thresholds: Sequence[float] = ()

    @property
    def tagged(self) -> NDArray[np.bool_]:
        """True where something is known already, so that the image can only be upgraded."""
        return np.array(list(map(is_annotated, self.records)), dtype=bool)
