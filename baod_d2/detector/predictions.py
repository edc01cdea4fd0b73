"""`baod predict`: a detector's boxes on many images, as files."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from .. import terminal
from ..errors import InputError
from ..files import write_json
from ..formats.annotations.coco import coco_document, is_coco
from ..formats.dataset import open_images
from ..formats.documents import interpreting, parse_json
from ..formats.images.index import walk
from ..formats.images.reading import SUFFIXES, read_upright
from ..formats.locations import scan
from ..formats.records import Entry, Image, Label, Problems, folded
from ..formats.video import VIDEO_SUFFIXES
from .detector import Detector, detect_in_images
from .drawing import drawn
from .found import Found, captioned, scored_boxes
from .video import detect_in_video

PREDICTIONS_FILE, RESULTS_FILE = "predictions.json", "results.json"
# An image's name in the output, the image, and what was found in it.
Result = tuple[str, Image, Found]


@dataclass(frozen=True)
class Predicted:
    images: int  # Or the frames of a video.
    boxes: int
    warnings: list[str]


@dataclass(frozen=True)
class _CocoIds:
    """A COCO file's own ids, which results must use to be scored against it."""

    images: list[Any]
    categories: dict[str, Any]


def _opened(entries: Iterable[Entry], source: str, problems: Problems) -> list[Image]:
    images = [image for image, _ in open_images(entries, problems) if image]
    problems.raise_errors()
    if not images:
        raise InputError(f"{source}: holds no images ({', '.join(SUFFIXES)}). Check the path.")
    return images


def _images_under(source: str, warnings: list[str]) -> list[tuple[str, Image]]:
    unread = Problems(warnings=warnings)
    root, paths = (
        (os.path.dirname(source), [source]) if os.path.isfile(source) else (source, walk(source, SUFFIXES, unread))
    )
    images = _opened((Entry(path, path, Label(frozenset()), path=path) for path in paths), source, Problems())
    return [(os.path.relpath(image.path, root), image) for image in images]


def _images_listed_in(source: str) -> tuple[list[tuple[str, Image]], _CocoIds]:
    document, problems = parse_json(source), Problems()
    if not is_coco(document):
        raise InputError(f"{source}: is not a COCO file. Give one, or an image, a folder of images or a video.")
    entries = [replace(entry, label=Label(frozenset())) for entry in scan(source, problems)]
    with interpreting(source):
        by_name = {str(row["file_name"]): row["id"] for row in document["images"]}
        categories = {folded(str(row["name"])): row["id"] for row in document.get("categories", ())}
        ids = _CocoIds([by_name[entry.name] for entry in entries], categories)
    problems.errors += [f"{source}: the image {entry.name!r} was not found." for entry in entries if not entry.path]
    problems.raise_errors()
    images = _opened(entries, source, problems)
    root = os.path.commonpath([os.path.dirname(image.path) for image in images])
    return [(os.path.relpath(image.path, root), image) for image in images], ids


def _detect_in_images(detector: Detector, named: Sequence[tuple[str, Image]], drawings: Path | None) -> list[Result]:
    detected = detect_in_images(detector, [image for _, image in named], "Detecting")
    results = [(name, image, found) for (name, image), (_, found) in zip(named, detected, strict=True)]
    if drawings:
        with terminal.progress("Drawing", len(results)) as advance:
            for name, image, found in results:
                # The old suffix stays in the name, or a.png and a.jpg would be drawn into one file.
                path = drawings / (name if name.endswith(".jpg") else f"{name}.jpg")
                path.parent.mkdir(parents=True, exist_ok=True)
                confident = found.above(detector.thresholds)
                drawn(read_upright(image.path), captioned(confident)).save(path, quality=95)
                advance(1)
    return results


def _coco_results(document: dict[str, Any], ids: _CocoIds | None) -> list[dict[str, Any]]:
    ids = ids or _CocoIds(
        [row["id"] for row in document["images"]], {folded(row["name"]): row["id"] for row in document["categories"]}
    )
    categories = {row["id"]: ids.categories.get(folded(row["name"])) for row in document["categories"]}
    return [
        {
            "image_id": ids.images[row["image_id"] - 1],
            "category_id": category,
            "bbox": row["bbox"],
            "score": row["score"],
        }
        for row in document["annotations"]
        if (category := categories[row["category_id"]]) is not None
    ]


def write_predictions(
    detector: Detector,
    location: str | os.PathLike[str],
    folder: Path,
    draw: bool,
    coco_results: bool = False,
    every: int = 1,
) -> Predicted:
    """Detect in an image, a folder of them, those that a COCO file lists, or one in `every` frames of a video.

    `folder` gets a COCO file; with `draw`, the drawn images or video; and with `coco_results`, COCO's results format.
    """
    source, ids = os.path.abspath(os.path.expanduser(location)), None
    suffix = Path(source).suffix.lower() if os.path.isfile(source) else ""
    warnings: list[str] = []
    if every != 1 and (every < 1 or suffix not in VIDEO_SUFFIXES):
        raise InputError(f"--every takes 1 or more, and a video; it got {every} and {source}.")
    if suffix in VIDEO_SUFFIXES:
        results = detect_in_video(detector, source, every, folder / "video.mp4" if draw else None, warnings)
    else:
        named, ids = _images_listed_in(source) if suffix == ".json" else (_images_under(source, warnings), None)
        if (
            ids
            and coco_results
            and (lacking := [name for name in detector.classes if folded(name) not in ids.categories])
        ):
            cause = f"{source}: has no category for {', '.join(lacking[:10])}"
            if len(lacking) == len(detector.classes):
                raise InputError(f"{cause}. Add the detector's classes to it, or give the folder of images instead.")
            warnings.append(f"{cause}, which {RESULTS_FILE} leaves out")
        results = _detect_in_images(detector, named, folder / "images" if draw else None)
    listed = (
        (name, image, [(box, {"score": round(score, 5)}) for box, score in scored_boxes(found)])
        for name, image, found in results
    )
    document = coco_document(detector.classes, listed)
    if suffix in VIDEO_SUFFIXES:
        for number, row in enumerate(document["images"]):
            row["frame"] = number * every
    write_json(folder / PREDICTIONS_FILE, document)
    if coco_results:
        write_json(folder / RESULTS_FILE, _coco_results(document, ids))
    return Predicted(len(results), len(document["annotations"]), warnings)
