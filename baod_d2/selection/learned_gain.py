"""LAL: a regressor from the features of the model and an image to the mAP that boxing the image brings."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from detectron2.config import CfgNode

from ..budget import Offer
from ..budget.offer import Floats
from ..data.catalog import Record
from ..data.predictions import Detections
from .candidates import Candidates
from .rehearsal import Rehearsal, read_lessons, rehearse, write_lessons
from .strategies import STRATEGY_REGISTRY, UncertaintySampling

_KIND = "LAL"
_IMAGE_FEATURES, _MODEL_FEATURES = 5, 2
_BATCH_SHARE = 0.25


def _describe(record: Record, found: Detections, score_thresh: float) -> list[float]:
    sure = found[found.scores > score_thresh]
    areas = np.prod(sure.boxes[:, 2:] - sure.boxes[:, :2], axis=1) / (record["height"] * record["width"])
    entropy, area = (float(values.sum()) / max(len(sure), 1) for values in (sure.entropies, areas))
    return [entropy, float(found.scores.max(initial=0)), len(sure), len(set(sure.classes)), area]


def features_of(records: Sequence[Record], detections: Iterable[Detections], score_thresh: float) -> Floats:
    """(N, 7): each image's five quantiles among these images, then the model's mean entropy and confidence on them.

    Quantiles, unlike raw values, mean the same for another model or data set.
    """
    raw = np.array([_describe(*pair, score_thresh) for pair in zip(records, detections, strict=True)])
    quantiles = [
        (np.searchsorted(ordered, column, "left") + np.searchsorted(ordered, column, "right")) / (2 * len(raw))
        for ordered, column in zip(np.sort(raw, axis=0).T, raw.T, strict=True)
    ]
    return np.column_stack([*quantiles, np.tile(raw[:, :_MODEL_FEATURES].mean(axis=0), (len(raw), 1))])


@STRATEGY_REGISTRY.register()
class LearnedGain:
    """A lesson is a trial batch's mean features, and how its mAP compares with that of the other batches."""

    def __init__(self, cfg: CfgNode) -> None:
        self.cfg, self.score_thresh = cfg, cfg.BAOD.STRATEGY.SCORE_THRESH
        self.lessons = read_lessons(cfg, _KIND, _IMAGE_FEATURES + _MODEL_FEATURES + 1)

    def _trials(self, stage: Rehearsal, rng: np.random.Generator) -> Iterator[list[float]]:
        features = features_of(stage.pool, stage.start.detect(stage.pool), self.score_thresh)
        size, direction = max(1, round(_BATCH_SHARE * len(stage.pool))), np.zeros(_IMAGE_FEATURES)
        for trial in range(self.cfg.BAOD.LEARN.TRIALS):
            # Random batches would all have about the same mean. Opposite ends of a random direction do not.
            direction = -direction if trial % 2 else rng.normal(size=_IMAGE_FEATURES)
            batch = np.argsort(features[:, :_IMAGE_FEATURES] @ direction, kind="stable")[:size]
            fit = stage.fit_and_score(stage.known + [stage.pool[row] for row in batch], stage.held_out, stage.start)
            yield [*features[batch].mean(axis=0), fit.score]

    def __call__(self, candidates: Candidates, rng: np.random.Generator) -> Offer:
        from sklearn.svm import SVR

        lessons = list(self.lessons)
        if self.cfg.BAOD.LEARN.TRIALS and (stage := rehearse(candidates, rng)):
            trials = np.array(list(self._trials(stage, rng)))
            gains = trials[:, -1]
            trials[:, -1] = (gains - gains.mean()) / (gains.std() or 1)
            lessons += trials.tolist()
        write_lessons(self.cfg, _KIND, lessons)
        if not any(lesson[-1] for lesson in lessons):
            return UncertaintySampling(self.cfg)(candidates, rng)
        table = np.array(lessons)
        # A wide kernel, because single images lie further out than the means that it is fitted on.
        regressor = SVR(gamma=0.2, C=3).fit(table[:, :-1], table[:, -1])
        gains = regressor.predict(features_of(candidates.records, candidates.detections(), self.score_thresh))
        # Eq. 1 takes boxes to be worth something, as an entropy is.
        return Offer.from_scores(gains - gains.min(), candidates.tagged)
