"""The strategy for `--goal labels`, and the mistakes that logged predictions have shown."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np
from detectron2.config import CfgNode

from ..budget import Offer
from ..budget.actions import CORRECT
from ..budget.actions.correct import price_of_corrections
from ..budget.offer import Floats
from ..data.catalog import Record, is_boxed, known_of
from ..data.completion import as_detections
from ..data.mistakes import ASSUMED_MISTAKES, Mistakes, compare
from ..data.predictions import Detections
from .candidates import Candidates, costs_of
from .expected_errors import ErrorModel
from .strategies import STRATEGY_REGISTRY

# Drawing removes the same errors as correcting. This breaks the tie where the budget could pay for either.
_VALUE_OF_DRAWING = 0.99


def _mistakes_in(
    logged: Iterable[tuple[Record, Detections]], thresholds: Floats
) -> Iterator[tuple[Detections, Mistakes]]:
    """Yield for each boxed image the detections of the classes that were boxed, and their mistakes."""
    for record, everything in logged:
        if is_boxed(record):
            unknown = record.get("unknown_classes", ())
            both = everything, as_detections(record["annotations"])
            found, objects = (some[~np.isin(some.classes, unknown)] for some in both)
            yield found, compare(found[found.scores >= thresholds[found.classes]], objects, len(thresholds)).mistakes


def total_mistakes(logged: Iterable[tuple[Record, Detections]], thresholds: Floats) -> Mistakes:
    by_image = (kinds for _, kinds in _mistakes_in(logged, thresholds))
    return Mistakes(*map(sum, zip(*by_image, strict=True)))


def fit_error_model(logged: Iterable[tuple[Record, Detections]], thresholds: Floats) -> ErrorModel:
    return ErrorModel(thresholds).fitted((found, sum(kinds)) for found, kinds in _mistakes_in(logged, thresholds))


def of_open_classes(record: Record, found: Detections, class_count: int) -> Detections:
    """Return the detections of the classes whose objects are not all known."""
    complete = known_of(record, [str(number) for number in range(class_count)]).complete
    return found[~np.isin(found.classes, [*map(int, complete)])]


@STRATEGY_REGISTRY.register()
class LabelErrorSampling:
    """Values finishing an image by the errors that the model's labels of it are expected to have."""

    def __init__(self, cfg: CfgNode) -> None:
        self.costs = costs_of(cfg)
        self.class_count = cfg.MODEL.ROI_HEADS.NUM_CLASSES
        self.least_shown = cfg.BAOD.CAMPAIGN.SUGGESTION_THRESH

    def __call__(self, candidates: Candidates, rng: np.random.Generator) -> Offer:
        thresholds = np.array(candidates.thresholds or [self.least_shown] * self.class_count)
        logged = list((candidates.logged or candidates.foreseen)())
        errors_of = fit_error_model(logged, thresholds)
        rows = []
        for record, everything in zip(candidates.records, candidates.detections(), strict=True):
            found = of_open_classes(record, everything, self.class_count)
            rows.append((errors_of(found), np.count_nonzero(found.scores > self.least_shown)))
        errors, shown = np.array(rows, dtype=float).T
        # An image that the model probably has right is still worth a look, once nothing else is left.
        values, tagged = errors.clip(min=0.01), candidates.tagged
        kinds = np.add(total_mistakes(logged, thresholds), ASSUMED_MISTAKES)
        missed, badly_placed, _, spurious = np.outer(kinds / kinds.sum(), errors)
        seconds = [price_of_corrections(self.costs, *pair) for pair in zip(shown, missed + badly_placed, strict=True)]
        return Offer(
            box=np.where(tagged, np.nan, _VALUE_OF_DRAWING * values),
            tag=np.full(len(values), np.nan),
            upgrade=np.where(tagged, _VALUE_OF_DRAWING * values, np.nan),
            tag_share=0.0,
            objects=(shown - spurious).clip(min=0) + missed,
            more={CORRECT.name: np.where(shown > 0, values, np.nan)},
            seconds={CORRECT.name: np.ceil(seconds)},
        )
