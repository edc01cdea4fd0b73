"""What the numbers of a YOLO row mean. One row often cannot say, so the rows of its folder decide together."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from ..records import SIZE_UNKNOWN, Box, number, with_score
from .geometry import around_points

Shape = Literal["box", "polygon", "pose"]
# The words of a row after its class.
Row = Sequence[str]

# An oriented box may stick out of its image, but not by the image's own size.
_LEAST, _GREATEST = -1, 2
_BOX_VALUES, _TRIANGLE_VALUES, _ORIENTED_BOX_VALUES = 4, 6, 8
_VISIBILITIES = {0, 1, 2}
# So many rows do not share a trait by chance.
_ENOUGH_ROWS = 5
# People put some keypoints outside their box.
_LEAST_SHARE_OF_POSES, _BOX_MARGIN = 0.8, 0.1
_ROUNDING = 0.01
# Tracks are counted from 0 or 1, so a folder of them has an id below this. A model's best confidence is above it.
_LEAST_PERCENTAGE = 10
_KEYPOINTS_OR_POLYGONS = (
    "the rows in its folder may be boxes with keypoints, or polygons. Say which in data.yaml: `kpt_shape: [NUMBER OF "
    "KEYPOINTS, 2 or 3]` for poses, or `task: segment`"
)


@dataclass(frozen=True)
class Layout:
    """How a folder's rows go on after the class: a shape, then perhaps a confidence, and then perhaps a track's id."""

    shape: Shape
    keypoint_values: int = 0
    tracked: bool = False
    in_percent: bool = False


def _lies_in_its_box(values: Sequence[float], point: Sequence[float]) -> bool:
    x, y, width, height = values[:_BOX_VALUES]
    return abs(point[0] - x) <= width * (0.5 + _BOX_MARGIN) and abs(point[1] - y) <= height * (0.5 + _BOX_MARGIN)


def _could_be_a_pose(values: Sequence[float], dimensions: int) -> bool:
    """Return whether the row starts with a box inside the image, which holds the points that follow."""
    x, y, width, height = values[:_BOX_VALUES]
    points = [values[start : start + 2] for start in range(_BOX_VALUES, len(values) - dimensions + 1, dimensions)]
    inside = abs(x - 0.5) + width / 2 <= 0.5 + _ROUNDING and abs(y - 0.5) + height / 2 <= 0.5 + _ROUNDING
    return inside and all(_lies_in_its_box(values, point) for point in points if any(point))


def _is_oriented_box(values: Sequence[float]) -> bool:
    """Return whether the row has four corners whose diagonals halve each other."""
    return len(values) in (_ORIENTED_BOX_VALUES, _ORIENTED_BOX_VALUES + 1) and all(
        abs(values[axis] + values[axis + 4] - values[axis + 2] - values[axis + 6]) <= _ROUNDING for axis in (0, 1)
    )


def _may_be_poses(rows: Sequence[Sequence[float]]) -> bool:
    """Return whether rows of one length fit keypoints too well to be taken for polygons."""
    if all(map(_is_oriented_box, rows)):
        return False
    # Read as a polygon's second point, a pose's width and height usually lie far from the object.
    telling = len(rows) >= _ENOUGH_ROWS or any(not _lies_in_its_box(values, values[2:4]) for values in rows)
    fitting = (sum(_could_be_a_pose(values, dimensions) for values in rows) for dimensions in (2, 3))
    return telling and max(fitting) >= _LEAST_SHARE_OF_POSES * len(rows)


def _has_visibilities(rows: Sequence[Sequence[float]]) -> bool:
    """Return whether every third value after the box is 0, 1 or 2. A polygon has 0 and 1 only at the image's edge."""
    thirds = [value for values in rows for value in values[_BOX_VALUES + 2 :: 3]]
    return set(thirds) <= _VISIBILITIES and (2 in thirds or len(thirds) >= _ENOUGH_ROWS)


def _is_id(word: str) -> bool:
    return word.isdigit() or (float(word) > 1 and float(word).is_integer())


def _is_numeric(row: Row) -> bool:
    try:
        return all(math.isfinite(float(word)) for word in row)
    except ValueError:
        return False


def _end_with_percentages(files: Sequence[Sequence[Row]]) -> bool:
    """Return whether the whole numbers that end these rows are confidences. No two boxes of an image share a track."""
    ends = [[float(row[-1]) for row in rows] for rows in files if rows]
    if not ends or not _LEAST_PERCENTAGE <= max(map(max, ends)) <= 100:
        return False
    return min(map(min, ends)) >= _LEAST_PERCENTAGE or any(len(set(own)) < len(own) for own in ends)


def layout_of(folder_files: Iterable[Iterable[Row]], stated: Layout | None) -> Layout:
    """Return the layout of a folder's files, given what its data.yaml says. Raises `ValueError` if it is ambiguous."""
    files = [[row for row in rows if len(row) > _BOX_VALUES and _is_numeric(row)] for rows in folder_files]
    rows = list(itertools.chain.from_iterable(files))
    values, lengths = [list(map(float, row)) for row in rows], set(map(len, rows))
    ends_with_id = [_is_id(row[-1]) for row in rows]
    if stated and stated.shape == "pose":
        extra = max(lengths, default=0) - _BOX_VALUES - stated.keypoint_values
        return Layout("pose", stated.keypoint_values, extra > 1 or (extra == 1 and all(ends_with_id)))
    if lengths <= {_BOX_VALUES + 1}:
        if all(ends_with_id) and _end_with_percentages(files):
            return Layout("box", in_percent=True)
        return Layout("box", tracked=all(ends_with_id))
    # A tracker gives no id to a box that it has only just seen.
    if max(lengths) == _TRIANGLE_VALUES and all(_is_id(row[-1]) for row in rows if len(row) == _TRIANGLE_VALUES):
        return Layout("box", tracked=True)
    if not stated and len(lengths) == 1:
        if min(lengths) > _TRIANGLE_VALUES and _has_visibilities(values):
            keypoint_values = (min(lengths) - _BOX_VALUES) // 3 * 3
            return layout_of(files, Layout("pose", keypoint_values))
        if _may_be_poses(values):
            raise ValueError(_KEYPOINTS_OR_POLYGONS)
    counted = any(is_id and row[-1] > 1 for is_id, row in zip(ends_with_id, values, strict=True))
    return Layout("polygon", tracked=counted or (all(ends_with_id) and len(rows) >= _ENOUGH_ROWS))


def _shape_length(count: int, layout: Layout) -> int:
    """Return how many of a row's values, without a track's id, describe its shape."""
    if layout.shape == "polygon":
        return count - count % 2
    return _BOX_VALUES if count == _BOX_VALUES else _BOX_VALUES + layout.keypoint_values


def box_of(name: str, row: Row, layout: Layout) -> Box:
    """Return the upright box of a row, in units of `SIZE_UNKNOWN`, with its score if it has a confidence."""
    values = [number(word, "a value") for word in row]
    if layout.tracked and len(values) > _BOX_VALUES + layout.keypoint_values and _is_id(row[-1]):
        values.pop()
    length = _shape_length(len(values), layout)
    confidence = [value / 100 if layout.in_percent else value for value in values[length:]]
    if len(values) not in (length, length + 1):
        raise ValueError(f"has {len(row) + 1} numbers, which do not fit the {layout.shape} rows of its folder")
    if not all(0 <= value <= 1 for value in confidence):
        raise ValueError("ends with a value that is neither part of a point nor a confidence from 0 to 1")
    if layout.shape == "polygon" and length > _BOX_VALUES:
        fractions = values[:length]
        points = list(zip(fractions[::2], fractions[1::2], strict=True))
    else:
        x, y, width, height = fractions = values[:_BOX_VALUES]
        points = [(x - width / 2, y - height / 2), (x + width / 2, y + height / 2)]
    if outside := [value for value in fractions if not _LEAST <= value <= _GREATEST]:
        raise ValueError(f"{outside[0]:g} is not a fraction of the image's size, from 0 to 1")
    box = around_points(name, ((x * SIZE_UNKNOWN[0], y * SIZE_UNKNOWN[1]) for x, y in points))
    return with_score(box, confidence[0]) if confidence else box
