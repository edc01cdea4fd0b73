"""`baod predict`: a detector's boxes on many images, as files."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from ... import terminal
from ...data.catalog import to_records
from ...errors import InputError
from ...files import write_json
from ...formats.coco import coco_document
from ...formats.dataset import open_images
from ...formats.image_index import walk
from ...formats.images import SUFFIXES, read_upright
from ...formats.records import Entry, Image, Label, Problems
from .detector import Detector
from .drawing import drawn
from .found import Found, captioned, scored_boxes

PREDICTIONS_FILE = "predictions.json"


@dataclass(frozen=True)
class Predicted:
    images: int
    boxes: int


def _images_under(source: str) -> list[tuple[str, Image]]:
    """Each image, with its name relative to `source`."""
    root, paths = (os.path.dirname(source), [source]) if os.path.isfile(source) else (source, walk(source, SUFFIXES))
    entries, problems = (Entry(path, path, Label(frozenset()), path=path) for path in paths), Problems()
    images = [(os.path.relpath(image.path, root), image) for image, _ in open_images(entries, problems) if image]
    problems.raise_errors()
    if not images:
        raise InputError(f"{source}: holds no images ({', '.join(SUFFIXES)}). Check the path.")
    return images


def write_predictions(detector: Detector, location: str | os.PathLike[str], folder: Path, draw: bool) -> Predicted:
    """Detect in an image or a folder of them. `folder` gets a COCO file and, with `draw`, the drawn images."""
    named = _images_under(os.path.abspath(os.path.expanduser(location)))
    network = detector._network
    detections = dict(network.detect(to_records((image for _, image in named), {}, ()), "Detecting"))
    results = [(name, image, Found.of(detections[row], detector.classes)) for row, (name, image) in enumerate(named)]
    listed = (
        (name, image, [(box, {"score": round(score, 5)}) for box, score in scored_boxes(found)])
        for name, image, found in results
    )
    write_json(folder / PREDICTIONS_FILE, coco_document(detector.classes, listed))
    with terminal.progress("Drawing", len(results)) as advance:
        for name, image, found in results if draw else ():
            confident = found[found.scores > network.cfg.BAOD.CAMPAIGN.SUGGESTION_THRESH]
            # The old suffix stays in the name, or a.png and a.jpg would be drawn into one file.
            path = folder / "images" / (name if name.endswith(".jpg") else f"{name}.jpg")
            path.parent.mkdir(parents=True, exist_ok=True)
            drawn(read_upright(image.path), captioned(confident)).save(path, quality=95)
            advance(1)
    return Predicted(len(results), sum(len(found) for _, _, found in results))
