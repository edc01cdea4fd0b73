"""What `--small` gains and loses: a quantised ONNX file measured against the whole one."""

from __future__ import annotations

import random
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import PIL.Image

from .. import terminal
from ..data.catalog import to_records
from ..data.predictions import Detections
from ..engine.evaluation import evaluate
from ..formats.images.reading import read_upright
from ..formats.records import Image, Label
from ..modeling.export.graph import example_image
from .detector import Detector
from .text_table import text_table

_IMAGES_COMPARED, _TEST_PATTERNS = 100, 3


@dataclass(frozen=True)
class Measured:
    """One file's size, its median time for an image, and its scores where there were boxed images."""

    megabytes: float
    seconds: float
    map: float | None
    coco_ap: float | None


@dataclass(frozen=True)
class Comparison:
    whole: Measured
    small: Measured
    boxed_images: int
    trained_on_them: bool

    def __str__(self) -> str:
        rows = [
            [name, f"{one.megabytes:.1f}", f"{1000 * one.seconds:.0f}"]
            + ["-" if score is None else f"{score:.1f}" for score in (one.map, one.coco_ap)]
            for name, one in (("whole", self.whole), ("small", self.small))
        ]
        speed = f"On this CPU the small model is {self.whole.seconds / self.small.seconds:.2f} times as fast."
        if self.whole.map is None or self.small.map is None:
            loss = "What it lost is not measured, for lack of boxed images. Name some with --val."
        else:
            loss = f"On {self.boxed_images} boxed images its mAP differs by {self.small.map - self.whole.map:+.1f}."
            if self.trained_on_them:
                loss += " They are training images, so both scores flatter it. Name others with --val."
        return f"{text_table(['model', 'MB', 'ms an image', 'mAP', 'COCO AP'], rows)}\n{speed} {loss}"


def compare(
    whole: Path,
    small: Path,
    boxed: Sequence[tuple[Image, Label]],
    at_most: int = _IMAGES_COMPARED,
    trained_on_them: bool = False,
) -> Comparison:
    """Run both files on a sample of the boxed images or, without any, on a test pattern."""
    detectors = [Detector.load(whole), Detector.load(small)]
    classes, sample = detectors[0].classes, random.Random(0).sample(list(boxed), min(len(boxed), at_most))
    pattern = PIL.Image.fromarray(example_image(480, 640).numpy())
    pictures = (read_upright(image.path) for image, _ in sample) if sample else [pattern] * _TEST_PATTERNS
    seconds: list[list[float]] = [[], []]
    found: list[list[Detections]] = [[], []]
    with terminal.progress("Comparing", len(sample) or _TEST_PATTERNS) as advance:
        for picture in pictures:
            # In turns, so that whatever else the machine does slows both alike.
            for number, detector in enumerate(detectors):
                start = time.perf_counter()
                found[number] += detector._network.detect_in_pictures([picture])
                seconds[number].append(time.perf_counter() - start)
            advance(1)
    own_classes = {name: name for name in classes}
    labels = {image.key: label.renamed(own_classes) for image, label in sample}
    records = to_records((image for image, _ in sample), labels, classes)

    def measured(number: int) -> Measured:
        scores = evaluate(records, found[number], classes) if records else {}
        megabytes = detectors[number].path.stat().st_size / 1e6
        return Measured(megabytes, statistics.median(seconds[number]), scores.get("map"), scores.get("coco_ap"))

    return Comparison(measured(0), measured(1), len(sample), trained_on_them and bool(sample))
