"""What the worker behind the Labels view does. The models are imported there, and stay loaded between its jobs."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from ...budget.knowledge import Classes
from ...campaign.filling_in import Filler
from ...detector import Detector
from ...errors import InputError
from ...formats.images.reading import read_upright
from ...formats.records import Box, Image, folded

if TYPE_CHECKING:
    from ...modeling.oddness import OddnessModel

Item = TypeVar("Item")
Examples = tuple[tuple[Image, tuple[Box, ...]], ...]


def _unless_unreadable(image: Image, work: Callable[[], Sequence[Item]]) -> Sequence[Item]:
    """Return what the work finds, or nothing if the image's file is at fault: it must not stop the others."""
    try:
        return work()
    except InputError:
        try:
            read_upright(image.path, 1)
        except InputError:
            return ()
        raise


@functools.lru_cache(maxsize=1)
def _detector(path: Path, written: int, device: str | None) -> Detector:
    return Detector.load(path, device)


def detect(
    model: Path, device: str | None, current_names: Mapping[str, str], classes: Classes, images: Mapping[Image, Classes]
) -> tuple[dict[str, float], list[tuple[Box, ...]]]:
    """Return the model's thresholds for those of the `classes` that it knows, and its boxes in each image.

    Args:
        images: each with the classes of which also the boxes under the threshold are wanted.
    """
    detector = _detector(model, model.stat().st_mtime_ns, device)
    classes &= {current_names.get(folded(name)) for name in detector.classes}
    thresholds = Filler(detector, current_names, classes, None).thresholds
    filler = Filler(detector, current_names, classes, 0)

    def all_boxes(image: Image) -> Sequence[Box]:
        [(_, label)] = filler.labels([image], {})
        return label.boxes or ()

    return thresholds, [
        tuple(
            box
            for box in _unless_unreadable(image, functools.partial(all_boxes, image))
            if box.name in faint or (box.score or 0) >= thresholds[box.name]
        )
        for image, faint in images.items()
    ]


@functools.lru_cache(maxsize=1)
def _oddness_model(folder: Path, settings: str, examples: Examples) -> OddnessModel:
    from ...campaign.planning import campaign_config
    from ...modeling.features import open_features
    from ...modeling.oddness import OddnessModel

    features = open_features(campaign_config(folder, json.loads(settings)))
    readable = {
        image: boxes for image, boxes in examples if _unless_unreadable(image, functools.partial(features.get, [image]))
    }
    if not readable:
        raise InputError("The labelled images' files are missing, or cannot be read.")
    return OddnessModel(features, readable)


def oddness(folder: Path, settings: str, examples: Examples, judged: Examples) -> list[Sequence[float]]:
    """Return the oddness of each box of each `judged` image, compared with the `examples`."""
    model = _oddness_model(folder, settings, examples)
    return [_unless_unreadable(image, functools.partial(model.oddness, image, boxes)) for image, boxes in judged]
