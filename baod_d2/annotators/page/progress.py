"""How good the detector is, where the time went, and how far the annotators agree."""

from __future__ import annotations

import collections
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching
from scipy.spatial import KDTree

from ...budget import Box, Knowledge
from ...budget.actions import task_of
from ...budget.knowledge import iou
from ...budget.ledger import Ledger
from ...report.estimates import curve_points, model_figures
from ...report.results import LEDGER_FILE, read_results

_IOU_OF_AGREEMENT = 0.5
_NEIGHBOURS = 16
_NO_MODEL = "there is no model yet"


def _matches(first: Sequence[Box], second: Sequence[Box]) -> int:
    """Return how many boxes can be paired off one to one. Each is compared only with its nearest few."""
    equal = collections.Counter(first) & collections.Counter(second)
    ours, theirs = (list((collections.Counter(boxes) - equal).elements()) for boxes in (first, second))
    if not (ours and theirs):
        return equal.total()
    neighbours = range(1, min(_NEIGHBOURS, len(theirs)) + 1)
    _, nearest = KDTree([box.corners for box in theirs]).query([box.corners for box in ours], neighbours)
    agrees = np.array(
        [
            [box.name == theirs[index].name and iou(box, theirs[index]) >= _IOU_OF_AGREEMENT for index in row]
            for box, row in zip(ours, nearest, strict=True)
        ]
    )
    pairs = csr_array((agrees[agrees], (np.nonzero(agrees)[0], nearest[agrees])), shape=(len(ours), len(theirs)))
    return equal.total() + int((maximum_bipartite_matching(pairs) >= 0).sum())


def agreement(action: str, first: Knowledge, second: Knowledge) -> float:
    """Return the share of boxes, clicks or tags that the other person has too. Other answers are equal or not."""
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


def _agreements(ledger: Ledger) -> list[dict[str, Any]]:
    by_action = collections.defaultdict[str, list[float]](list)
    for number in ledger.second_opinions():
        first, second = ledger.question(ledger.first_asked_as(number)), ledger.question(number)
        assert first
        assert second
        history = ledger.history(first.image)
        facts = [ledger.renaming()(history.replies_to(one.number)[-1].facts) for one in (first, second)]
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
    """Return the fields of `/api/progress`. It reads the whole ledger, and so has a connection of its own."""
    results = read_results(folder)
    points, figures = curve_points(results), model_figures(results) or {}
    series = list(dict.fromkeys(point.evaluation for point in points))
    with Ledger(folder / LEDGER_FILE) as ledger, ledger.snapshot():
        work, agreements = ledger.work_by_annotator(), _agreements(ledger)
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
