"""Which of a campaign's stored scores its evaluation images can carry, and what another hour would bring.

A figure that they cannot carry is `None`, and a field that ends in `withheld` says why. See `docs/status.md`.
"""

from __future__ import annotations

import math
import statistics
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .forecast import Score, forecast, no_forecast

_ENOUGH_IMAGES = 20
_WIDEST_INTERVAL = 40
# An estimate that pools the rare classes holds on far fewer images. It is all that a small campaign has.
_ENOUGH_TO_POOL, _WIDEST_WHEN_POOLED = 5, 50
_ROUNDS_IN_FORECAST = 3
_HOUR = 3600
# VOC07 AP has eleven recall levels. One missed object costs the last, and one lucky detection earns the first.
_RECALL_LEVEL = 100 / 11

Result = Mapping[str, Any]


class CurvePoint(NamedTuple):
    """Points with the same `evaluation` were scored on the same labels and classes, and can be compared."""

    hours: float
    map: float
    low: float
    high: float
    evaluation: tuple[str, ...]


def _widened(interval: Sequence[float] | None, images: Sequence[int]) -> list[float] | None:
    """A plain bootstrap's interval, with room for the mistakes that classes with so many `images` may not show."""
    if interval is None:
        return None
    room = statistics.mean(min(2 / count, 1) for count in images if count)
    low, high = interval
    low = max(min(low - _RECALL_LEVEL / 2, 100 - _RECALL_LEVEL), 0)
    return [round(low * (1 - room), 1), round(high + (100 - high) * room, 1)]


def _upgraded(result: Result) -> Result:
    """Results without counts of images come from a plain bootstrap. Their counts of objects stand in.

    Where rare classes were pooled, that estimate takes the place of the plain mean.
    """
    if pooled := result.get("pooled"):
        return {**result, "map": pooled["map"], "map_interval": pooled["interval"]}
    if "images_with_objects" in result:
        return result
    classes = {}
    for name, scores in result["classes"].items():
        # A class got no interval if it was in fewer than ten images.
        images = min(scores["objects"], result["evaluation_images"] if scores["interval"] else 9)
        classes[name] = scores | {"images": images, "interval": _widened(scores["interval"], [images])}
    counts = [scores["images"] for scores in classes.values()]
    return {
        **result,
        "classes": classes,
        "images_with_objects": min(sum(counts), result["evaluation_images"]),
        "map_interval": _widened(result["map_interval"], counts),
    }


def _too_uncertain(images: int, interval: Sequence[float] | None, what: str, is_pooled: bool = False) -> str | None:
    enough, widest = (_ENOUGH_TO_POOL, _WIDEST_WHEN_POOLED) if is_pooled else (_ENOUGH_IMAGES, _WIDEST_INTERVAL)
    if images < enough:
        return f"too few examples (it takes {enough} evaluation images with {what})"
    if interval is None or interval[1] - interval[0] > widest:
        return f"too few examples (the interval is over {widest} points wide)"
    return None


def _class_figures(scores: Result) -> dict[str, Any]:
    reason = _too_uncertain(scores["images"], scores["interval"], "this class")
    figures = {field: None if reason else scores[field] for field in ("map", "coco_ap", "interval")}
    return {"objects": scores["objects"], **figures, "withheld": reason}


def _why_no_map(result: Result) -> str | None:
    if result.get("pooled"):
        return _too_uncertain(result["images_with_objects"], result["map_interval"], "objects", is_pooled=True)
    absent = [name for name, scores in result["classes"].items() if not scores["objects"]]
    if absent and result["images_with_objects"] >= _ENOUGH_IMAGES:
        names = ", ".join(absent[:5]) + (f" or {len(absent) - 5} more" if absent[5:] else "")
        return f"too few examples (the mean needs every class, and no evaluation image has {names})"
    return _too_uncertain(result["images_with_objects"], result["map_interval"], "objects")


def _evaluation(result: Result) -> tuple[str, ...]:
    return result["evaluated_on"], *sorted(result["classes"])


def _gain_of_an_hour(results: Sequence[Result]) -> tuple[float | None, str | None]:
    """mAP rises about linearly in the logarithm of the annotation time; extend that line by an hour, or say why not."""
    last = results[-1]
    if _why_no_map(last):
        return None, "it needs an mAP"
    comparable = (row for row in results if _evaluation(row) == _evaluation(last) and not _why_no_map(row))
    # A round that was trained again on as many labels replaces the earlier one.
    scores = {row["label_seconds"]: row["map"] for row in comparable if row["label_seconds"] <= last["label_seconds"]}
    times = sorted(scores)[-_ROUNDS_IN_FORECAST:]
    if len(times) < 2:
        return None, "it needs two rounds with an mAP on the same evaluation images"
    slope, _ = statistics.linear_regression([math.log(time) for time in times], [scores[time] for time in times])
    seen, ahead = math.log(times[-1] / times[0]), math.log1p(_HOUR / times[-1])
    low, high = last["map_interval"]
    if ahead > 2 * seen:
        return None, "an hour reaches too far beyond the rounds so far"
    if slope * seen <= (high - low) / 2:
        return None, "the last rounds show no rise that the evaluation images can tell from chance"
    if last["map"] + slope * ahead >= 100:
        return None, "the trend would pass 100, so it cannot go on"
    return round(slope * ahead, 2), None


def model_figures(results: Sequence[Result]) -> dict[str, Any] | None:
    """The figures under `model` in a campaign's status, from all its rounds' results, oldest first."""
    if not results:
        return None
    results = [_upgraded(result) for result in results]
    last = results[-1]
    reason = _why_no_map(last)
    gain, why_no_gain = _gain_of_an_hour(results)
    return {
        "round": last["round"],
        "map": None if reason else last["map"],
        "map_interval": None if reason else last["map_interval"],
        "map_withheld": reason,
        "pooled_classes": last["pooled"]["pooled_classes"] if last.get("pooled") else 0,
        "evaluation_images": last["evaluation_images"],
        "classes": {name: _class_figures(scores) for name, scores in last["classes"].items()},
        "gain_of_an_hour": gain,
        "gain_withheld": why_no_gain,
    }


def target_figures(results: Sequence[Result], target: float, pool_seconds: float) -> dict[str, Any]:
    """The figures under `target` in a campaign's status. `pool_seconds` would box the whole pool."""
    results = [_upgraded(result) for result in results]
    if not results or _why_no_map(results[-1]):
        return no_forecast(target, "it needs an mAP")
    last, scores = results[-1], {}
    for row in results:
        if row["classes"].keys() == last["classes"].keys() and not _why_no_map(row):
            # Timings change the prices between rounds, and with them what the same labels are worth.
            repricing = last["box_seconds"] / row["box_seconds"] if "box_seconds" in row.keys() & last.keys() else 1
            seconds = row["label_seconds"] * repricing
            scores[seconds] = Score(seconds, row["map"], *row["map_interval"])
    so_far = [scores[seconds] for seconds in sorted(scores) if seconds <= last["label_seconds"]]
    return forecast(so_far, target, pool_seconds)


def curve_points(results: Sequence[Result]) -> list[CurvePoint]:
    """The rounds whose mAP the status would show."""
    points = []
    for result in map(_upgraded, results):
        if not _why_no_map(result):
            low, high = result["map_interval"]
            points.append(CurvePoint(result["spent_seconds"] / _HOUR, result["map"], low, high, _evaluation(result)))
    return points
