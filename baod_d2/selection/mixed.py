"""The recipe's strategy: every action on one scale, so that the prices decide what is bought."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from detectron2.config import CfgNode

from ..budget import Offer, Question
from ..budget.actions import BOX, CLICK, CORRECT, PAPER_ACTIONS, PICK, TAG, TAG_CLASS, UPGRADE, VERIFY
from ..budget.offer import Floats
from ..data.catalog import Record, classes_in, is_annotated, is_boxed, key_of
from ..data.predictions import Detections
from ..errors import InputError
from .calibration import LEAST_SCORE, Calibration
from .candidates import Candidates, costs_of
from .cover import Novelty
from .label_errors import total_mistakes
from .margins import Column, marginal_values
from .prospects import ImageProspects, Outlook, Prospect, Worth, examples_of, headroom_of
from .strategies import STRATEGY_REGISTRY
from .suggestions import in_whole_pixels, suggestions

_ACTIONS = tuple(action.name for action in (BOX, TAG, UPGRADE, CORRECT, VERIFY, CLICK, PICK, TAG_CLASS))
_COVERING = (BOX.name, UPGRADE.name, CORRECT.name, CLICK.name)
_PRICED_BY_THE_STRATEGY = (CORRECT.name, VERIFY.name, PICK.name, TAG_CLASS.name)


@STRATEGY_REGISTRY.register()
class MixedSampling:
    """Values an answer by what it adds to the logarithm of each class's examples, as mAP counts classes alike."""

    DEFAULT_ACTIONS = _ACTIONS

    def __init__(self, cfg: CfgNode) -> None:
        self.costs, self.class_count = costs_of(cfg), cfg.MODEL.ROI_HEADS.NUM_CLASSES
        self.worth, self.covers = Worth(), cfg.BAOD.STRATEGY.COVER_FIRST
        self.fits_worth = cfg.BAOD.STRATEGY.FIT_WORTH
        self.least_shown = cfg.BAOD.CAMPAIGN.SUGGESTION_THRESH
        listed = tuple(cfg.BAOD.STRATEGY.ACTIONS or self.DEFAULT_ACTIONS)
        if BOX.name in listed:
            # That is what boxing is called on an image that has been tagged.
            listed += (UPGRADE.name,)
        if cfg.BAOD.STRATEGY.TAG_SHARE:
            listed += (TAG.name,)
        if unknown := [action for action in listed if action not in _ACTIONS]:
            raise InputError(f"MixedSampling cannot value {unknown[0]!r}. Choose from {', '.join(_ACTIONS)}.")
        # One price for an image says nothing of what its parts cost.
        self.actions = [
            action for action in _ACTIONS if action in listed and (self.costs.each_box or action in PAPER_ACTIONS)
        ]
        if cfg.BAOD.STRATEGY.TAG_SHARE is not None and TAG_CLASS.name in self.actions:
            self.actions.remove(TAG_CLASS.name)

    def _fitted_worth(self, candidates: Candidates) -> Worth:
        thresholds = np.array(candidates.thresholds or [self.least_shown] * self.class_count)
        return Worth().for_mistakes(total_mistakes((candidates.logged or candidates.foreseen)(), thresholds))

    def _learned(self, answered: Sequence[Record]) -> Floats:
        placing, naming = learned = np.ones((2, self.class_count))
        for record in answered:
            parts = [(record["annotations"], 1.0)] if is_boxed(record) else []
            for boxes, worth in [*parts, (record.get("accepted", ()), self.worth.accepted)]:
                numbers = np.array([box["category_id"] for box in boxes], dtype=np.intp)
                placing += worth * examples_of(np.bincount(numbers, minlength=self.class_count))
            numbers = np.array([point[2] for point in record.get("points", ())], dtype=np.intp)
            placing += self.worth.point * examples_of(np.bincount(numbers, minlength=self.class_count))
            naming[[*classes_in(record)]] += 1
        return np.append(learned, naming.mean())

    def _outlook(self, candidates: Candidates, detections: Sequence[Detections]) -> Outlook:
        # The first images are like the pool, and show how many objects the model does not see.
        found = np.mean([one.scores[one.scores > LEAST_SCORE].sum() for one in detections])
        boxed = np.mean([len(record["annotations"]) for record in candidates.boxed]) if candidates.boxed else found
        calibration = Calibration.fit(candidates.foreseen(), max(float(boxed - found), 0), self.class_count)
        return Outlook(self.costs, calibration, self.worth, headroom_of(detections, self.class_count))

    def _columns(self, images: Sequence[ImageProspects]) -> dict[str, Column]:
        def prospect(image: ImageProspects, action: str) -> Prospect | None:
            # An upgrade saves the look, which must have been paid for.
            looked = is_annotated(image.record) and (is_boxed(image.record) or not len(image.unsearched))
            on_sale = {BOX.name: not looked, TAG.name: not looked, UPGRADE.name: looked}.get(action, True)
            return getattr(image, action)() if on_sale else None

        return {
            action: Column([prospect(image, action) for image in images], action in _COVERING)
            for action in self.actions
        }

    def _novelty(self, candidates: Candidates, rng: np.random.Generator) -> Novelty | None:
        if not (self.covers and candidates.describe):
            return None
        vectors = candidates.describe([*candidates.records, *candidates.boxed])
        return Novelty(vectors[: len(candidates.records)], vectors[len(candidates.records) :], rng)

    def _questions(
        self, candidates: Candidates, detections: Sequence[Detections], action: str, column: Column, index: int
    ) -> list[Question]:
        record, names, prospect = candidates.records[index], candidates.classes, column.prospects[index]
        assert prospect and prospect.seconds
        about, ask = prospect.about, functools.partial(Question, key_of(record), action, self.costs.price(action))
        if isinstance(about, Detections):
            if action == CORRECT.name:
                return [replace(ask(suggested=suggestions(about, names)), seconds=prospect.seconds)]
            return [ask(classes=frozenset([box.name]), suggested=(box,)) for box in suggestions(about, names)]
        if action == TAG_CLASS.name:
            return [ask(classes=frozenset([names[number]])) for number in about]
        outlines = candidates.outlines(record, detections[index]) if candidates.outlines else []
        choices = (in_whole_pixels(names[record["points"][at][2]], outlines[at]) for at in about if outlines)
        return [ask(classes=frozenset([boxes[0].name]), suggested=boxes) for boxes in choices if len(boxes) > 1]

    def __call__(self, candidates: Candidates, rng: np.random.Generator) -> Offer:
        if self.fits_worth:
            self.worth = self._fitted_worth(candidates)
        detections = [found[found.scores > LEAST_SCORE / 2] for found in candidates.detections()]
        outlook = self._outlook(candidates, detections)
        images = [ImageProspects(*pair, outlook) for pair in zip(candidates.records, detections, strict=True)]
        columns, none = self._columns(images), np.full(len(images), np.nan)
        own = {action: column for action, column in columns.items() if action in _PRICED_BY_THE_STRATEGY}
        offer = Offer(
            none,
            none,
            none,
            objects=np.array([image.objects for image in images]),
            seconds={
                action: np.array([one.seconds if one else 0 for one in column.prospects], dtype=float)
                for action, column in own.items()
            },
            questions={
                action: functools.partial(self._questions, candidates, detections, action, column)
                for action, column in own.items()
            },
        )
        offer = offer.with_values(dict.fromkeys(columns, none))
        prices = dict(zip(offer.values, offer.prices(self.costs), strict=False))
        learned = self._learned(candidates.answered or candidates.boxed)
        table = np.array([prices[action] for action in columns])
        values = marginal_values(
            [*columns.values()], table, learned, candidates.seconds, self._novelty(candidates, rng)
        )
        return offer.with_values(dict(zip(columns, values, strict=True)))
