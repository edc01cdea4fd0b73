"""How good the detector is, where the time went, and how far the annotators agree."""

from __future__ import annotations

import collections
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...budget import Box, Knowledge
from ...budget.actions import task_of
from ...budget.knowledge import iou
from ...budget.live_ledger import LiveLedger
from ...report.estimates import curve_points, model_figures
from ...report.results import LEDGER_FILE, read_results

_IOU_OF_AGREEMENT = 0.5
_NO_MODEL = "there is no model yet"


def _matches(first: Sequence[Box], second: Sequence[Box]) -> int:
    from scipy.optimize import linear_sum_assignment

    agreeing = np.array([[a.name == b.name and iou(a, b) >= _IOU_OF_AGREEMENT for b in second] for a in first])
    return int(agreeing[linear_sum_assignment(agreeing, maximize=True)].sum()) if agreeing.size else 0


def agreement(action: str, first: Knowledge, second: Knowledge) -> float:
    """Of boxes, clicks and tags, the part that the other person has too. Other answers are equal or not."""
    if task_of(action) == "box":
        shared, marks = _matches(first.boxes, second.boxes), len(first.boxes) + len(second.boxes)
    elif action == "click":
        one, other = (collections.Counter(point.name for point in facts.points) for facts in (first, second))
        shared, marks = (one & other).total(), one.total() + other.total()
    elif action == "tag":
        shared, marks = len(first.present & second.present), len(first.present) + len(second.present)
    else:
        return float(first == second)
    return 2 * shared / marks if marks else 1.0


def _agreements(ledger: LiveLedger) -> list[dict[str, Any]]:
    by_action = collections.defaultdict[str, list[float]](list)
    for number in ledger.second_opinions():
        first, second = ledger.question(ledger.first_asked_as(number)), ledger.question(number)
        assert first
        assert second
        facts = [ledger.replies_to(question)[-1].facts for question in (first, second)]
        if all(facts):
            by_action[first.action].append(agreement(first.action, *facts))
    return [
        {"action": action, "pairs": len(values), "agreement": round(statistics.mean(values), 3)}
        for action, values in sorted(by_action.items())
    ]


def _totals(rows: Iterable[tuple[str, int, float]]) -> list[dict[str, Any]]:
    totals: dict[str, dict[str, Any]] = {}
    for name, answers, seconds in rows:
        total = totals.setdefault(name, {"name": name, "answers": 0, "seconds": 0.0})
        total.update(answers=total["answers"] + answers, seconds=round(total["seconds"] + seconds, 3))
    return sorted(totals.values(), key=lambda total: -total["seconds"])


def _classes(classes: Sequence[str], known: Sequence[Knowledge], scores: dict[str, Any]) -> list[dict[str, Any]]:
    boxes = collections.Counter(box.name for facts in known for box in facts.boxes)
    images = collections.Counter(name for facts in known for name in facts.present)
    unscored = {"map": None, "interval": None, "withheld": "no model has been scored on this class yet"}
    return [
        {"name": name, "boxes": boxes[name], "images": images[name]}
        | {field: scores.get(name, unscored)[field] for field in unscored}
        for name in classes
    ]


def progress_of(folder: Path, classes: Sequence[str], known: Sequence[Knowledge]) -> dict[str, Any]:
    """It reads the whole ledger, and so has a connection of its own."""
    results = read_results(folder)
    points, figures = curve_points(results), model_figures(results) or {}
    series = list(dict.fromkeys(point.evaluation for point in points))
    with LiveLedger(folder / LEDGER_FILE) as ledger, ledger.snapshot():
        work, agreements = ledger.work(), _agreements(ledger)
    fields = ("hours", "map", "low", "high")
    return {
        "curve": [
            {name: getattr(one, name) for name in fields} | {"series": series.index(one.evaluation)} for one in points
        ],
        **{name: figures.get(name) for name in ("map", "map_interval", "gain_of_an_hour")},
        **{name: figures.get(name, _NO_MODEL) for name in ("map_withheld", "gain_withheld")},
        **{name: figures.get(name, 0) for name in ("evaluation_images", "pooled_classes")},
        "classes": _classes(classes, known, figures.get("classes", {})),
        "annotators": _totals((who, answers, seconds) for who, _, answers, seconds in work if who),
        "actions": _totals((action, answers, seconds) for _, action, answers, seconds in work),
        "agreement": agreements,
    }
