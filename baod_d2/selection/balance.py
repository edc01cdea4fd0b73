"""Boxes for the classes that have few and are found badly, and tags where they would be news."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from detectron2.config import CfgNode
from numpy.typing import NDArray

from ..budget import Offer
from ..budget.offer import Floats
from ..data.catalog import Record, classes_in, is_annotated, is_boxed
from ..data.predictions import Detections
from .candidates import Candidates, costs_of
from .strategies import STRATEGY_REGISTRY

_LEAST_SCORE = 0.1
# A class that is surely found still counts for this much; one that is tagged but not found, for one more.
_WEIGHT_OF_THE_FOUND = 0.5
_LEAST_BITS_AN_OBJECT = 0.25
# Near-duplicates may yet be struck from the ranking, so it goes on past what the order can pay for.
_ORDERS_RANKED = 2


def _bits(chances: Floats) -> float:
    """The entropy of so many independent events."""
    outcomes = np.concatenate([chances, 1 - chances])
    return float(-(outcomes * np.log2(outcomes.clip(min=1e-12))).sum())


def _tags_are_informative(held: Sequence[Collection[int]], objects: Floats) -> bool:
    """They are not where nearly every image holds the same classes, or holds so many objects that a tag is lost."""
    images_with = Counter(number for classes in held for number in classes)
    bits = _bits(np.array([*images_with.values()]) / len(held))
    return bits >= _LEAST_BITS_AN_OBJECT * float(objects.mean())


def _objects_to_expect(found: Floats, boxed: Floats) -> Floats:
    """A model misses objects, most of all in the images that would then look cheapest."""
    if not len(boxed):
        return found
    expected: Floats = (found + max(boxed.mean() - found.mean(), 0)).clip(min=boxed.min())
    return expected


@dataclass(frozen=True, slots=True)
class _Guess:
    """What boxing an image would bring, for each class that it may hold."""

    classes: NDArray[np.int64]
    likely: NDArray[np.int64]  # Those more likely there than not.
    examples: Floats  # The square root of its objects: those of one image are much alike.
    weights: Floats
    objects: float
    doubt: float  # About its tags, in bits.

    @classmethod
    def of(cls, record: Record, found: Detections) -> _Guess:
        found = found[found.scores > _LEAST_SCORE]
        tags = np.array(sorted(classes_in(record)), dtype=np.int64)
        classes = np.union1d(found.classes, tags)
        scores = np.where(found.classes == classes[:, None], found.scores, 0).astype(float)
        chances = best = scores.max(axis=1, initial=0)
        if is_annotated(record):
            unknown, present = np.isin(classes, record.get("unknown_classes", ())), np.isin(classes, tags)
            # A class that has its boxes brings nothing more.
            chances = np.where(unknown, np.maximum(best, present), present & (not is_boxed(record)))
        counts = scores.sum(axis=1).clip(min=1)
        weights = _WEIGHT_OF_THE_FOUND + 1 - best
        return cls(
            classes, classes[chances > 0.5], chances * np.sqrt(counts), weights, float(chances @ counts), _bits(best)
        )

    def gain(self, learned: Floats) -> float:
        return float(self.weights @ np.log1p(self.examples / learned[self.classes]))


def _gains(guesses: Sequence[_Guess], learned: Floats, prices: Sequence[float], seconds: float) -> Floats:
    """Each image's gain once all that are better for their price have been boxed.

    A gain only ever falls, so just the best image's is worked out again.
    """
    gains = np.array([guess.gain(learned) for guess in guesses])
    queue = [(-gain / price, index) for index, (gain, price) in enumerate(zip(gains, prices, strict=True))]
    heapq.heapify(queue)
    while queue and seconds > 0:
        _, index = heapq.heappop(queue)
        gains[index] = guesses[index].gain(learned)
        if queue and (entry := (-gains[index] / prices[index], index)) > queue[0]:
            heapq.heappush(queue, entry)
        else:
            learned[guesses[index].classes] += guesses[index].examples
            seconds -= prices[index]
    return gains


@STRATEGY_REGISTRY.register()
class BalancedSampling:
    """Maximises the sum over classes of the logarithm of what is boxed, as mAP counts every class alike."""

    def __init__(self, cfg: CfgNode) -> None:
        self.costs, self.class_count = costs_of(cfg), cfg.MODEL.ROI_HEADS.NUM_CLASSES

    def _learned(self, boxed: Sequence[Record]) -> Floats:
        learned = np.ones(self.class_count)
        for record in boxed:
            numbers = np.array([box["category_id"] for box in record["annotations"]], dtype=np.intp)
            learned += np.sqrt(np.bincount(numbers, minlength=self.class_count))
        return learned

    def __call__(self, candidates: Candidates, rng: np.random.Generator) -> Offer:
        guesses, tagged = list(map(_Guess.of, candidates.records, candidates.detections())), candidates.tagged
        actions = np.where(tagged, "upgrade", "box").tolist()
        counted = np.array([len(record["annotations"]) for record in candidates.boxed], dtype=float)
        found = np.array([guess.objects for guess in guesses])
        objects = _objects_to_expect(found, counted)
        prices = list(map(self.costs.price, actions, objects))
        gains = _gains(guesses, self._learned(candidates.boxed), prices, _ORDERS_RANKED * candidates.seconds)
        doubts = np.array([guess.doubt for guess in guesses])
        # On the scale of the gains, for an allocator that weighs one against the other.
        tag_values = doubts / (doubts.mean() or 1) * gains.mean() * self.costs.tag / self.costs.box
        # The boxed images are no sample of the pool, in which the model may see empty ones.
        informative = (
            not len(counted)
            or _tags_are_informative(list(map(classes_in, candidates.boxed)), counted)
            or _tags_are_informative([guess.likely for guess in guesses], found)
        )
        return Offer(
            box=np.where(tagged, np.nan, gains),
            tag=np.where(tagged, np.nan, tag_values),
            upgrade=np.where(tagged, gains, np.nan),
            tag_share=None if informative else 0.0,
            objects=objects,
        )
