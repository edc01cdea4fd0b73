"""`baod predict`: a detector's boxes and counts on many images, written as they come."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import InputError
from ..formats.annotations.predictions import COUNTS_FILE, PREDICTION_FORMATS, writing_counts, writing_predictions
from ..formats.documents import writing_json_list
from ..formats.listing import mark_as_drawings
from ..formats.records import SCORE_DIGITS, Box, folded
from ..formats.video import VIDEO_SUFFIXES, Video, inspect_video, writing_video
from .detector import Detector
from .drawing import drawn
from .found import Found, captioned, scored_boxes
from .sources import CocoIds, Result, images_listed_in, images_under, results_of_images, results_of_video
from .text_table import text_table

RESULTS_FILE = "results.json"


@dataclass(frozen=True)
class Predicted:
    """What was written. `totals` has for each class the number of detections that reach its threshold."""

    images: int  # Or the frames of a video.
    boxes: int
    warnings: list[str]
    totals: dict[str, int]
    thresholds: dict[str, float]
    is_video: bool

    def __str__(self) -> str:
        rows = ((name, f"{total:,}", f"{self.thresholds[name]:g}") for name, total in self.totals.items())
        where = "frames, where an object counts in each frame that shows it" if self.is_video else "images"
        table = text_table(("class", "count", "from score"), rows)
        return f"{sum(self.totals.values()):,} objects in {self.images:,} {where}:\n{table}"


def _model_boxes(found: Found) -> list[Box]:
    return [replace(box, by_model=True, score=score) for box, score in scored_boxes(found)]


def _require_categories(source: str, classes: list[str], ids: CocoIds, warnings: list[str]) -> None:
    if lacking := [name for name in classes if folded(name) not in ids.categories]:
        cause = f"{source}: has no category for {', '.join(lacking[:10])}"
        if len(lacking) == len(classes):
            raise InputError(f"{cause}. Add the detector's classes to it, or give the folder of images instead.")
        warnings.append(f"{cause}, which {RESULTS_FILE} leaves out")


@contextmanager
def _writing_results(path: Path, classes: list[str], ids: CocoIds | None) -> Iterator[Callable[[int, Found], None]]:
    """Yield a function that adds the detections of the image at a position. Without `ids`, both kinds count from 1."""
    categories = ids.categories if ids else {folded(name): number for number, name in enumerate(classes, 1)}

    def add(position: int, found: Found) -> None:
        image_id = ids.images[position] if ids else position + 1
        for box, score in scored_boxes(found):
            if (category := categories.get(folded(box.name))) is not None:
                bbox = [round(value, 2) for value in (box.x0, box.y0, box.x1 - box.x0, box.y1 - box.y0)]
                append(
                    {"image_id": image_id, "category_id": category, "bbox": bbox, "score": round(score, SCORE_DIGITS)}
                )

    with writing_json_list(path) as append:
        yield add


@contextmanager
def _writing_drawings(folder: Path, video: Video | None, every: int) -> Iterator[Callable[[Result, Found], None]]:
    """Yield a function that draws boxes on a result's picture, and adds that to `images/` or to `video.mp4`."""

    def save(result: Result, found: Found) -> None:
        # The old suffix stays in the name, or a.png and a.jpg would be drawn into one file.
        path = folder / "images" / (result.name if result.name.endswith(".jpg") else f"{result.name}.jpg")
        path.parent.mkdir(parents=True, exist_ok=True)
        drawn(result.picture(), captioned(found)).save(path, quality=95)

    if video is None:
        mark_as_drawings(folder / "images")
        yield save
        return
    with writing_video(
        folder / "video.mp4", replace(video, frames_per_second=video.frames_per_second / every)
    ) as write:
        yield lambda result, found: write(drawn(result.picture(), captioned(found)), result.seconds or 0)


def write_predictions(
    detector: Detector,
    location: str | os.PathLike[str],
    folder: Path,
    draw: bool,
    coco_results: bool = False,
    every: int = 1,
    to: str | None = None,
    min_score: float | None = None,
) -> Predicted:
    """Detect in an image, a folder of them, those that a COCO file lists, or one in `every` frames of a video.

    `folder` gets the counts, and the counted boxes in the format `to`. Without `to`, it gets a COCO file that has the
    faint detections too, as COCO's results format always has: an AP needs them. `min_score` limits every output.
    """
    source, thresholds = os.path.abspath(os.path.expanduser(location)), detector._thresholds_or(min_score)
    suffix = Path(source).suffix.lower() if os.path.isfile(source) else ""
    if to is not None and to not in PREDICTION_FORMATS:
        raise InputError(f"--to cannot be {to!r}. Choose from {', '.join(PREDICTION_FORMATS)}.")
    if every != 1 and (every < 1 or suffix not in VIDEO_SUFFIXES):
        raise InputError(f"--every takes 1 or more, and a video; it got {every} and {source}.")
    warnings: list[str] = []
    video, ids, classes = inspect_video(source) if suffix in VIDEO_SUFFIXES else None, None, detector.classes
    if video:
        results = results_of_video(detector, video, every, warnings)
    else:
        named, ids = images_listed_in(source) if suffix == ".json" else (images_under(source, warnings), None)
        if ids and coco_results:
            _require_categories(source, classes, ids, warnings)
        results = results_of_images(detector, named)
    boxes = 0
    with ExitStack() as outputs:
        counts = outputs.enter_context(writing_counts(folder / COUNTS_FILE, classes, video is not None))
        write_boxes = outputs.enter_context(writing_predictions(folder, to or "coco", classes))
        if coco_results:
            write_results = outputs.enter_context(_writing_results(folder / RESULTS_FILE, classes, ids))
        if draw:
            write_drawing = outputs.enter_context(_writing_drawings(folder, video, every))
        for position, result in enumerate(results):
            counted, with_faint = result.found.above(thresholds), result.found.above(min_score or 0)
            written = counted if to else with_faint
            counts.add(result.name, _model_boxes(counted), result.frame, result.seconds)
            write_boxes(result.name, result.image, _model_boxes(written), result.frame)
            boxes += len(written)
            if coco_results:
                write_results(position, with_faint)
            if draw:
                write_drawing(result, counted)
    return Predicted(counts.rows, boxes, warnings, counts.totals, thresholds, video is not None)
