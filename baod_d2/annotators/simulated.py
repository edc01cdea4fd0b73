"""The annotator that reveals a data set's hidden labels for a price."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any

from ..budget import ACTION_REGISTRY, Box, Costs, Question
from ..budget.actions import BOX, TAG
from ..budget.actions.person import AnnotatorErrors, SimulatedPerson
from ..budget.ledger import Ledger
from ..campaign.answering import accept_reply
from ..data.catalog import to_records
from ..data.predictions import Detections
from ..engine.evaluation import match
from ..errors import InputError
from ..formats.records import Image, Label


def simulated_reply(
    question: Question, image: Image, truth: tuple[Box, ...], errors: AnnotatorErrors, seed: int
) -> Any:
    """Return the reply of an annotator who sees an image's true boxes, and errs as people do."""
    action = ACTION_REGISTRY.get(question.action)
    if action.simulate_errors:
        return action.simulate_errors(question, SimulatedPerson(question.image, image, truth, errors, seed))
    if action.simulate is None:
        raise InputError(f"The action {action.name!r} has no `simulate`, so it cannot be simulated.")
    return action.simulate(question, truth)


class SimulatedAnnotator:
    """The only holder of the pool's hidden labels. They leave it as answers to questions alone, and as totals."""

    def __init__(self, hidden: Mapping[str, Label], errors: AnnotatorErrors, seed: int) -> None:
        self._hidden = hidden
        self._errors = errors
        self._seed = seed

    def seconds_to_box(self, images: Iterable[Image], costs: Costs) -> float:
        return math.fsum(costs.price(BOX.name, len(self._hidden[image.key].boxes or ())) for image in images)

    def reply(self, question: Question, image: Image) -> Any:
        return simulated_reply(question, image, self._hidden[image.key].boxes or (), self._errors, self._seed)

    def answer(self, ledger: Ledger, order: int, costs: Costs, budget: float) -> None:
        """Answer an order: tags first, then the best value for the time, until a total of `budget` is spent."""
        with ledger.transaction():
            left = budget - ledger.spent_seconds()
            questions = ledger.open_questions(order)
            if costs.each_box:
                questions.sort(key=lambda one: (one.action != TAG.name, -(one.value or 0) / (one.seconds or costs.tag)))
            for question in questions:
                # An earlier answer about its image may have settled it.
                if left > 0 and question in ledger.waiting_for(question.image):
                    reply = self.reply(question, ledger.image(question.image))
                    left -= accept_reply(ledger, question, reply, costs).charged
            for question in ledger.open_questions(order):
                ledger.cancel(question)

    def audit(self, ledger: Ledger, mined: Mapping[str, Detections]) -> dict[str, float | None]:
        """Return the precision and recall of mined boxes against the hidden ones, in percent, for reports alone."""
        hits = found = objects = 0
        if mined:
            classes = ledger.setting("classes")
            records = to_records(map(ledger.image, mined), self._hidden, classes)
            matches = match(records, list(mined.values()), len(classes))
            hits, found, objects = int(matches.hits.sum()), len(matches.hits), int(matches.objects.sum())
        totals = {"mined_precision": found, "mined_recall": objects}
        return {name: round(100 * hits / total, 1) if total else None for name, total in totals.items()}
