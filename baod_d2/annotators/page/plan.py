"""The questions that the newest model has chosen. They are a file, which the learner writes and the server reads."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import astuple, dataclass, field
from pathlib import Path

from ...budget import Box, Question
from ...files import read_json, require_version, write_json

FORMAT_VERSION = 1
PLAN_FILE = Path("live", "plan.json")
# By the class and the corners of a suggested box.
Scores = dict[Box, float]


@dataclass(frozen=True)
class Planned:
    """A question, and the model's confidence in its suggestions. Those below `threshold` are hidden at first."""

    question: Question
    scores: Scores = field(default_factory=dict)
    threshold: float = 0.0


def write_plan(folder: Path, questions: Iterable[Question | Planned]) -> None:
    """Within each action, they are asked in this order."""
    rows = []
    for planned in (one if isinstance(one, Planned) else Planned(one) for one in questions):
        question = planned.question
        row = {name: getattr(question, name) for name in ("image", "action", "seconds", "value", "model")}
        suggested = [[*astuple(box), planned.scores.get(box)] for box in question.suggested]
        rows.append(row | {"classes": sorted(question.classes), "suggested": suggested, "threshold": planned.threshold})
    write_json(folder / PLAN_FILE, {"version": FORMAT_VERSION, "questions": rows})


def read_plan(folder: Path) -> list[Planned]:
    stored, plan = read_json(folder / PLAN_FILE), []
    require_version(folder / PLAN_FILE, stored["version"], FORMAT_VERSION)
    for row in stored["questions"]:
        suggested = [(Box(*box), score) for *box, score in row.pop("suggested")]
        threshold, classes = row.pop("threshold"), frozenset(row.pop("classes"))
        question = Question(**row, classes=classes, suggested=tuple(box for box, _ in suggested))
        plan.append(Planned(question, {box: score for box, score in suggested if score is not None}, threshold))
    return plan


def plan_stamp(folder: Path) -> tuple[int, int] | None:
    """It differs for each plan that is written."""
    try:
        status = (folder / PLAN_FILE).stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_mtime_ns
