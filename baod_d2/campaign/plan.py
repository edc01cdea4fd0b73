"""The questions that the newest model has chosen. They are a file, which the learner writes and the queue reads."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any

from ..budget import ACTION_REGISTRY, Box, Question
from ..budget.actions import BUILT_IN_ACTIONS, task_of
from ..budget.questions import Suggestions
from ..files import read_json, require_version, write_json
from ..formats.records import Image

FORMAT_VERSION = 1
PLAN_FILE = Path("live", "plan.json")
_CELLS_OF_A_BOX = 8
_PLAIN_FIELDS = ("image", "action", "seconds", "value", "model")


def page_can_ask(action: str) -> bool:
    """Return whether an action is one of BAOD's own, or is answered as boxing or tagging is."""
    return action in BUILT_IN_ACTIONS or task_of(action) is not None


def page_actions() -> frozenset[str]:
    return frozenset(name for name, _ in ACTION_REGISTRY if page_can_ask(name))


def _row(question: Question) -> dict[str, Any]:
    suggestions = question.suggestions or Suggestions("", {})
    boxes = (*question.suggested, *suggestions.hidden)
    return {name: getattr(question, name) for name in _PLAIN_FIELDS} | {
        "classes": sorted(question.classes),
        "suggested": [[*astuple(box)[:_CELLS_OF_A_BOX], suggestions.scores.get(box)] for box in boxes],
        "threshold": suggestions.threshold,
    }


def _question(row: dict[str, Any]) -> Question:
    scores = {Box(*box): score for *box, score in row["suggested"]}
    shown = tuple(box for box, score in scores.items() if score is None or score >= row["threshold"])
    question = Question(
        **{name: row[name] for name in _PLAIN_FIELDS}, classes=frozenset(row["classes"]), suggested=shown
    )
    if scored := {box: score for box, score in scores.items() if score is not None}:
        return replace(question, suggestions=Suggestions.of_round(question.model, scored, row["threshold"]))
    return question


def write_plan(folder: Path, questions: Iterable[Question]) -> None:
    """Publish a plan. Within each action, its questions are asked in this order."""
    write_json(folder / PLAN_FILE, {"version": FORMAT_VERSION, "questions": list(map(_row, questions))})


def plan_stamp(folder: Path) -> str:
    """Return a text that differs for each plan that is written, and is empty without one."""
    try:
        status = (folder / PLAN_FILE).stat()
    except FileNotFoundError:
        return ""
    return f"{status.st_ino}:{status.st_mtime_ns}"


class PlannedQuestions:
    """The published plan. It is also the `Suggester` for the images that it wants boxed."""

    def __init__(self, folder: Path) -> None:
        self.stamp = plan_stamp(folder)
        stored: Any = read_json(folder / PLAN_FILE) if self.stamp else {"version": FORMAT_VERSION, "questions": []}
        require_version(folder / PLAN_FILE, stored["version"], FORMAT_VERSION)
        self.questions = list(map(_question, stored["questions"]))
        self._suggestions = {one.image: one.suggestions for one in self.questions if task_of(one.action) == "box"}

    def suggest(self, image: Image) -> Suggestions | None:
        return self._suggestions.get(image.key)
