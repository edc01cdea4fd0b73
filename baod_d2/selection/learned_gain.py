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
from .strategies import STRATEGY_REGISTRY, UncertaintySampling
from .trial_history import TrialSplit, read_history, split_for_trials, write_history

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
    """A row of the history is a trial batch's mean features, and how its mAP compares with the other batches'."""

    def __init__(self, cfg: CfgNode) -> None:
        self.cfg, self.score_thresh = cfg, cfg.BAOD.STRATEGY.SCORE_THRESH
        self.history = read_history(cfg, _KIND, _IMAGE_FEATURES + _MODEL_FEATURES + 1)

    def _trials(self, split: TrialSplit, rng: np.random.Generator) -> Iterator[list[float]]:
        features = features_of(split.pool, split.start.detect(split.pool), self.score_thresh)
        size, direction = max(1, round(_BATCH_SHARE * len(split.pool))), np.zeros(_IMAGE_FEATURES)
        for trial in range(self.cfg.BAOD.LEARN.TRIALS):
            # Random batches would all have about the same mean. Opposite ends of a random direction do not.
            direction = -direction if trial % 2 else rng.normal(size=_IMAGE_FEATURES)
            batch = np.argsort(features[:, :_IMAGE_FEATURES] @ direction, kind="stable")[:size]
            fit = split.fit_and_score(split.known + [split.pool[row] for row in batch], split.held_out, split.start)
            yield [*features[batch].mean(axis=0), fit.score]

    def __call__(self, candidates: Candidates, rng: np.random.Generator) -> Offer:
        from sklearn.svm import SVR

        history = list(self.history)
        if self.cfg.BAOD.LEARN.TRIALS and (split := split_for_trials(candidates, rng)):
            trials = np.array(list(self._trials(split, rng)))
            gains = trials[:, -1]
            trials[:, -1] = (gains - gains.mean()) / (gains.std() or 1)
            history += trials.tolist()
        write_history(self.cfg, _KIND, history)
        if not any(row[-1] for row in history):
            return UncertaintySampling(self.cfg)(candidates, rng)
        table = np.array(history)
        # A wide kernel, because single images lie further out than the means that it is fitted on.
        regressor = SVR(gamma=0.2, C=3).fit(table[:, :-1], table[:, -1])
        gains = regressor.predict(features_of(candidates.records, candidates.detections(), self.score_thresh))
        # Eq. 1 takes boxes to be worth something, as an entropy is.
        return Offer.from_scores(gains - gains.min(), candidates.tagged)
