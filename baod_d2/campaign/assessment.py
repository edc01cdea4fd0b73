"""Scoring a campaign's model, and finding the labels that it doubts."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from detectron2.config import CfgNode
from torch import nn

from ..budget import Knowledge
from ..data.catalog import Record, to_records
from ..engine.diagnosis import doubts
from ..engine.evaluation import evaluate, match
from ..engine.inference import detect_all
from ..engine.intervals import with_intervals
from ..engine.pooled_map import pooled_map
from .inputs import Inputs
from .rounds import fingerprints


def _scorable(inputs: Inputs) -> tuple[dict[str, Knowledge], list[Record]]:
    """Return the evaluation labels and their records, for the classes whose objects are all known."""
    scorable = ((key, known) for key, known in inputs.evaluation_known.items() if known.boxed or not known.present)
    truth = {key: known.about(known.complete) if known.present - known.boxed else known for key, known in scorable}
    images = (image for image in inputs.evaluation_images if truth.get(image.key))
    return truth, to_records(images, truth, inputs.snapshot.classes)


def evaluation_records(inputs: Inputs) -> list[Record]:
    return _scorable(inputs)[1]


def evaluation_fingerprints(inputs: Inputs) -> Iterator[str]:
    """Return the `fingerprints` of the evaluation labels. A round whose `evaluated_on` is none is scored again."""
    truth, test = _scorable(inputs)
    return fingerprints(truth, len(test))


def assess(cfg: CfgNode, model: nn.Module, inputs: Inputs) -> dict[str, Any]:
    """Return the fields of a round's result that say how good its model is."""
    snapshot, classes = inputs.snapshot, inputs.snapshot.classes
    test = evaluation_records(inputs)
    unconfirmed = (image for image in snapshot.labelled if image.key not in inputs.confirmed)
    labelled = to_records(unconfirmed, snapshot.known, classes)
    found = detect_all(cfg, model, test + labelled, "Evaluating")
    on_test, on_labelled = found[: len(test)], found[len(test) :]
    scores: dict[str, Any] = {"map": None, "classes": {}, "map_interval": None}
    if test:
        matches = match(test, on_test, len(classes))
        scores = with_intervals(evaluate(test, on_test, classes), matches, classes) | {"pooled": pooled_map(matches)}
    scores |= {"evaluation_images": len(test), "box_seconds": inputs.costs.box}
    # Evaluation labels are never doubted: correcting only those that the model disputes would flatter it.
    return scores | {"doubts": doubts(labelled, on_labelled, classes)}
