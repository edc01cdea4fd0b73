"""Curves and thumbnails as data URIs, which keep a report in one file."""

from __future__ import annotations

import base64
import io
import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..errors import InputError
from ..formats.images.reading import read_upright
from ..formats.records import Box, Image
from .estimates import CurvePoint

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_THUMBNAIL_SIDE = 280
_HOURS = "hours of annotation"
# Reports are dark on the screen and light on paper, and these show on both.
_GREY, _BLUE = "#8a93a1", "#5b9bf8"
_WIDE = (11, 3.4)


def _data_uri(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def curve_figure(lines: Mapping[str, Sequence[tuple[float, float]]], across: str = _HOURS) -> Figure:
    """mAP against what was spent, one line for each name."""
    # matplotlib takes longer to import than most commands take to run.
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    drawn = [axes.plot(*zip(*points, strict=True), marker="o")[0] for points in lines.values()]
    axes.set(xlabel=across, ylabel="mAP (VOC07, IoU 0.5)")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.3)
    if any(lines):
        # Given as labels, a name with a leading underscore would be hidden, and one with dollars read as a formula.
        for text, name in zip(axes.legend(drawn, ["-"] * len(drawn), frameon=False).get_texts(), lines, strict=True):
            text.set(text=name, parse_math=False)
    return figure


def _svg(figure: Figure) -> str:
    from matplotlib.text import Text

    [axes] = figure.axes
    axes.spines[:].set_color(_GREY)
    axes.tick_params(colors=_GREY, grid_color=_GREY)
    for text in figure.findobj(Text):
        text.set(color=_GREY)
    drawing = io.BytesIO()
    figure.savefig(drawing, format="svg", transparent=True, metadata={"Date": None, "Creator": None})
    return _data_uri("image/svg+xml", drawing.getvalue())


def curve(lines: Mapping[str, Sequence[tuple[float, float]]], across: str = _HOURS) -> str:
    figure = curve_figure(lines, across)
    # A run's one unnamed curve has the report's width to itself.
    if not any(lines):
        figure.set_size_inches(_WIDE)
        for line in figure.axes[0].lines:
            line.set_color(_BLUE)
    return _svg(figure)


def campaign_curve(points: Sequence[CurvePoint]) -> str | None:
    """mAP with its intervals. A line joins only the rounds that were scored on the same images."""
    if not points:
        return None
    figure = curve_figure({})
    figure.set_size_inches(_WIDE)
    [axes] = figure.axes
    for _, comparable in itertools.groupby(points, key=lambda point: point.evaluation):
        hours, scores, lows, highs, _ = zip(*comparable, strict=True)
        axes.plot(hours, scores, marker="o", color=_BLUE)
        axes.vlines(hours, lows, highs, color=_BLUE, alpha=0.5)
    return _svg(figure)


@dataclass(frozen=True)
class Thumbnail:
    """`frames` holds each box's class, and its left, top, width and height in percent of the picture."""

    source: str | None
    path: str
    caption: str
    frames: list[tuple[str, float, float, float, float]]


def thumbnail(image: Image, boxes: Iterable[Box], caption: str) -> Thumbnail:
    try:
        picture = read_upright(image.path, at_least=_THUMBNAIL_SIDE)
    except InputError:
        return Thumbnail(None, image.path, caption, [])
    picture.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    encoded = io.BytesIO()
    picture.save(encoded, "JPEG", quality=75)
    across, down = 100 / image.width, 100 / image.height
    frames = [
        (box.name, box.x0 * across, box.y0 * down, (box.x1 - box.x0) * across, (box.y1 - box.y0) * down)
        for box in boxes
    ]
    return Thumbnail(_data_uri("image/jpeg", encoded.getvalue()), image.path, caption, frames)
