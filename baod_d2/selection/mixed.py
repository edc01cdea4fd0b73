"""The recipe's strategy: every action on one scale, so that the prices decide what is bought."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from detectron2.config import CfgNode

from ..budget import Offer, Question
from ..budget.actions import BOX, PAPER_ACTIONS, TAG, UPGRADE
from ..budget.allocator import best_choices
from ..budget.assisted_actions import CLICK, CORRECT, PICK, TAG_CLASS, VERIFY
from ..budget.offer import Floats
from ..data.catalog import Record, classes_in, is_annotated, is_boxed, key_of
from ..data.predictions import Detections
from ..errors import InputError
from .calibration import LEAST_SCORE, Calibration
from .candidates import Candidates, costs_of
from .prospects import ImageProspects, Outlook, Prospect, Worth
from .strategies import STRATEGY_REGISTRY
from .suggestions import in_whole_pixels, suggestions

_ACTIONS = tuple(action.name for action in (BOX, TAG, UPGRADE, CORRECT, VERIFY, CLICK, PICK, TAG_CLASS))
_PRICED_BY_THE_STRATEGY = (CORRECT.name, VERIFY.name, PICK.name, TAG_CLASS.name)
_TRIAL_ORDERS = 30


class _Column:
    """One action's prospects on all images, laid end to end."""

    def __init__(self, prospects: Sequence[Prospect | None]) -> None:
        self.prospects, self.on_sale = prospects, np.array([one is not None for one in prospects])
        some = [one for one in prospects if one is not None]
        self.images = np.repeat(np.flatnonzero(self.on_sale), [len(one.accounts) for one in some])
        self.accounts = np.concatenate([np.zeros(0, np.int64), *(one.accounts for one in some)])
        self.examples, self.weights = (
            np.concatenate([[], *(getattr(one, part) for one in some)]) for part in ("examples", "weights")
        )

    def values(self, learned: Floats) -> Floats:
        gains = self.weights * np.log1p(self.examples / learned[self.accounts])
        return np.where(self.on_sale, np.bincount(self.images, gains, len(self.on_sale)), np.nan)

    def adds(self, bought: Floats, accounts: int) -> Floats:
        return np.bincount(self.accounts, self.examples * bought[self.images], accounts).astype(float)


@STRATEGY_REGISTRY.register()
class MixedSampling:
    """Values an answer by what it adds to the logarithm of each class's examples, as mAP counts classes alike."""

    def __init__(self, cfg: CfgNode) -> None:
        self.costs, self.class_count = costs_of(cfg), cfg.MODEL.ROI_HEADS.NUM_CLASSES
        self.worth = Worth()
        listed = cfg.BAOD.STRATEGY.ACTIONS or _ACTIONS
        if unknown := [action for action in listed if action not in _ACTIONS]:
            raise InputError(f"MixedSampling cannot value {unknown[0]!r}. Choose from {', '.join(_ACTIONS)}.")
        # One price for an image says nothing of what its parts cost.
        self.actions = [
            action for action in _ACTIONS if action in listed and (self.costs.each_box or action in PAPER_ACTIONS)
        ]
        if cfg.BAOD.STRATEGY.TAG_SHARE is not None and TAG_CLASS.name in self.actions:
            self.actions.remove(TAG_CLASS.name)

    def _learned(self, answered: Sequence[Record]) -> Floats:
        placing, naming = learned = np.ones((2, self.class_count))
        for record in answered:
            parts = [(record["annotations"], 1.0)] if is_boxed(record) else []
            for boxes, worth in [*parts, (record.get("accepted", ()), self.worth.accepted)]:
                numbers = np.array([box["category_id"] for box in boxes], dtype=np.intp)
                placing += worth * np.sqrt(np.bincount(numbers, minlength=self.class_count))
            numbers = np.array([point[2] for point in record.get("points", ())], dtype=np.intp)
            placing += self.worth.point * np.sqrt(np.bincount(numbers, minlength=self.class_count))
            naming[[*classes_in(record)]] += 1
        return learned.ravel()

    def _outlook(self, candidates: Candidates, detections: Sequence[Detections]) -> Outlook:
        # The first images are like the pool, and show how many objects the model does not see.
        found = np.mean([one.scores[one.scores > LEAST_SCORE].sum() for one in detections])
        boxed = np.mean([len(record["annotations"]) for record in candidates.boxed] or [found])
        calibration = Calibration.fit(candidates.foreseen(), max(float(boxed - found), 0))
        return Outlook(self.costs, calibration, self.worth, self.class_count)

    def _columns(self, images: Sequence[ImageProspects]) -> dict[str, _Column]:
        def prospect(image: ImageProspects, action: str) -> Prospect | None:
            # An upgrade saves the look, which must have been paid for.
            looked = is_annotated(image.record) and (is_boxed(image.record) or not len(image.unsearched))
            on_sale = {BOX.name: not looked, TAG.name: not looked, UPGRADE.name: looked}.get(action, True)
            return getattr(image, action)() if on_sale else None

        return {action: _Column([prospect(image, action) for image in images]) for action in self.actions}

    def _questions(
        self, candidates: Candidates, detections: Sequence[Detections], action: str, column: _Column, index: int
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
        return self._at_the_margin(
            offer, columns, self._learned(candidates.answered or candidates.boxed), candidates.seconds
        )

    def _at_the_margin(self, offer: Offer, columns: Mapping[str, _Column], learned: Floats, seconds: float) -> Offer:
        """With the values that hold once the order itself is answered, found by the Frank-Wolfe method.

        At today's values, the whole order would go to the class that has fewest examples.
        """
        added = np.zeros_like(learned)
        for trial in range(_TRIAL_ORDERS):
            offer = offer.with_values({action: column.values(learned + added) for action, column in columns.items()})
            choices = best_choices(offer, seconds, self.costs)
            rows = {action: row for row, action in enumerate(offer.values)}
            adds = sum(column.adds(choices == rows[action], len(learned)) for action, column in columns.items())
            added += (adds - added) * 2 / (trial + 2)
        return offer.with_values({action: column.values(learned + added) for action, column in columns.items()})
