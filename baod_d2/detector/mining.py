"""Model-labelled boxes for images that have only tags."""

from __future__ import annotations

from collections.abc import Sequence

from ..data.catalog import to_records
from ..data.mining import build_miner
from ..errors import InputError
from ..formats.records import Image, Label
from .detector import Detector, detections_in
from .found import Found, scored_boxes
from .network import config_of


def mine(detector: Detector, tagged: Sequence[tuple[Image, Label]], classes: list[str]) -> list[tuple[Image, Label]]:
    """The images in which something was mined. `classes` are today's, which must be those that were trained."""
    if detector.classes != classes:
        raise InputError(f"{detector.path}: the classes have changed since it was trained. Run `baod train` first.")
    images = [image for image, _ in tagged]
    records = to_records(images, {image.key: label for image, label in tagged}, classes)
    miner = build_miner(config_of(detector))
    mined = [miner(found, records[row]["tags"]) for row, found in enumerate(detections_in(detector, images, "Mining"))]
    return [
        (image, Label.boxed((box for box, _ in scored_boxes(Found.of(mined[row], classes))), label.covers))
        for row, (image, label) in enumerate(tagged)
        if len(mined[row])
    ]
