"""Choosing questions with a trained model, and its suggestions for them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from detectron2.config import CfgNode
from torch import nn

from ..budget import Question
from ..budget.actions import CLICK, CORRECT, TAG_CLASS, task_of
from ..budget.knowledge import NOTHING_KNOWN
from ..budget.snapshot import Snapshot
from ..data.catalog import Record, image_of, is_boxed, key_of, to_records
from ..data.predictions import Detections, Predictions
from ..formats.records import Box
from ..selection.orders import choose_questions
from ..selection.suggestions import suggestions
from .distributed import on_first_rank
from .inference import detect_all, mean_features, recall_or_predict, save_predictions
from .outlines import Outliner
from .trials import trials

PREDICTIONS_FILE = "predictions.sqlite"


def choose_from_records(
    cfg: CfgNode,
    model: nn.Module,
    pool: Sequence[Record],
    labelled: Sequence[Record],
    seconds: float,
    classes: Sequence[str] = (),
    scored_in: str = "",
    actions: Collection[str] | None = None,
    **more: Any,
) -> list[Question]:
    """`scored_in` may name a file in which this model's predictions are stored already. `more` goes to `Candidates`."""

    def score(records: Sequence[Record]) -> Iterable[Detections]:
        # One pass serves the strategy now and, through the file, the next round's mining.
        path = Path(cfg.OUTPUT_DIR, PREDICTIONS_FILE)
        save_predictions(path, recall_or_predict(cfg, scored_in, lambda: model, records, "Scoring the pool"))
        return (found for found in Predictions(path).get_all(map(key_of, records)) if found is not None)

    def foreseen() -> Iterator[tuple[Record, Detections]]:
        if earlier := cfg.BAOD.TEACHER.PREDICTIONS:
            stored = zip(labelled, Predictions(Path(earlier)).get_all(map(key_of, labelled)), strict=True)
            yield from ((record, found) for record, found in stored if found is not None)

    with trials(cfg) as fit_and_score:
        boxed = list(filter(is_boxed, labelled))
        more |= {"answered": labelled, "foreseen": foreseen, "outlines": Outliner(cfg, boxed).candidates}
        more["describe"] = lambda records: on_first_rank(lambda: mean_features(cfg, list(map(image_of, records))))
        return choose_questions(cfg, pool, seconds, score, boxed, fit_and_score, classes, actions, **more)


def choose(
    cfg: CfgNode,
    model: nn.Module,
    snapshot: Snapshot,
    seconds: float,
    scored_in: str = "",
    actions: Collection[str] | None = None,
    **more: Any,
) -> list[Question]:
    pool, labelled = (
        to_records(part, snapshot.known, snapshot.classes) for part in (snapshot.unreserved, snapshot.labelled)
    )
    questions = choose_from_records(cfg, model, pool, labelled, seconds, snapshot.classes, scored_in, actions, **more)
    return with_suggestions(cfg, model, snapshot, questions, lambda action: action == CORRECT.name)


def _takes_suggestions(action: str) -> bool:
    return task_of(action) != "tag" and action not in (CLICK.name, TAG_CLASS.name)


def with_suggestions(
    cfg: CfgNode,
    model: nn.Module,
    snapshot: Snapshot,
    questions: Sequence[Question],
    takes_them: Callable[[str], bool] = _takes_suggestions,
) -> list[Question]:
    """Each question that lacks them gets the model's confident boxes, of the classes that are still in doubt."""
    wanted = {question.image for question in questions if takes_them(question.action) and not question.suggested}
    if not wanted:
        return list(questions)
    images = [image for image in snapshot.pool if image.key in wanted]
    suggested: dict[str, list[Box]] = {}
    for image, found in zip(
        images, detect_all(cfg, model, to_records(images, {}, ()), "Suggesting boxes"), strict=True
    ):
        complete = snapshot.known.get(image.key, NOTHING_KNOWN).complete
        boxes = suggestions(found[found.scores > cfg.BAOD.CAMPAIGN.SUGGESTION_THRESH], snapshot.classes)
        suggested[image.key] = [box for box in boxes if box.name not in complete]
    return [
        replace(question, suggested=tuple(suggested.get(question.image, question.suggested))) for question in questions
    ]
