"""Model-labelled boxes for images that have only tags."""

from __future__ import annotations

from collections.abc import Sequence

from ..data.catalog import to_records
from ..data.mining import build_miner
from ..errors import InputError
from ..formats.records import Image, Label
from .detector import Detector
from .found import Found, scored_boxes


def mine(detector: Detector, tagged: Sequence[tuple[Image, Label]], classes: list[str]) -> list[tuple[Image, Label]]:
    """The images in which something was mined. `classes` are today's, which must be those that were trained."""
    if detector.classes != classes:
        raise InputError(f"{detector.path}: the classes have changed since it was trained. Run `baod train` first.")
    network = detector._network
    records = to_records((image for image, _ in tagged), {image.key: label for image, label in tagged}, classes)
    miner = build_miner(network.cfg)
    mined = {row: miner(found, records[row]["tags"]) for row, found in network.detect(records, "Mining")}
    return [
        (image, Label.boxed((box for box, _ in scored_boxes(Found.of(mined[row], classes))), label.covers))
        for row, (image, label) in enumerate(tagged)
        if len(mined[row])
    ]
