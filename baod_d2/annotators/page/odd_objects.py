"""The objects of one class, with those first that are likeliest to be wrong."""

from __future__ import annotations

import collections
import itertools
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...campaign import tasks
from ...formats.records import Box
from ...jobs import Job, Runner
from ...settings.plain import plain_config
from . import label_jobs
from .labels import LabelsNow

# An image's key, and a box in it.
Placed = tuple[str, Box]
_MOST_EXAMPLES = 1000
# Once the boxes have grown by this factor, the examples are chosen anew.
_GROWTH = 1.25
_IMAGES_A_JOB, _SECONDS_OF_FEATURES = 16, 2.0


def _oddness_of_shapes(objects: Sequence[Placed], now: LabelsNow) -> NDArray[np.float64]:
    """Return from -1 to 0 how far each box's width and height, as parts of its image's, lie from the usual ones."""
    sides = np.array([(box.x1 - box.x0, box.y1 - box.y0) for _, box in objects])
    images = (now.image(key) for key, _ in objects)
    logarithms = np.log(np.maximum(sides, 1) / np.array([(image.width, image.height) for image in images]))
    return -1 / (1 + np.linalg.norm(logarithms - np.median(logarithms, axis=0), axis=1))


def _examples(boxes: Mapping[str, Sequence[Box]], now: LabelsNow) -> label_jobs.Examples:
    """Return equally many boxes of each class, as far as it has them. Keys are hashes, so their order is random."""
    of_class = collections.defaultdict[str, list[Placed]](list)
    for key in sorted(boxes):
        for box in boxes[key]:
            of_class[box.name].append((key, box))
    in_turns = filter(None, itertools.chain.from_iterable(itertools.zip_longest(*of_class.values())))
    chosen = collections.defaultdict[str, list[Box]](list)
    for key, box in itertools.islice(in_turns, _MOST_EXAMPLES):
        chosen[key].append(box)
    return tuple((now.image(key), tuple(some)) for key, some in chosen.items())


@dataclass
class _Comparison:
    """One choice of examples, made when there were so many `boxes` of these `classes`, and the oddness against them."""

    examples: label_jobs.Examples = ()
    boxes: int = 0
    classes: frozenset[str] = frozenset()
    cached_examples: int = 0
    oddness: dict[str, dict[Box, float]] = field(default_factory=dict)


class OddObjects:
    """Orders objects by their oddness, which lies from about -1 to 1. Any thread may call it.

    A box keeps its oddness while others are corrected, so that the pages of a class do not shuffle.
    """

    def __init__(self, folder: Path, run: Runner) -> None:
        self._folder = folder
        self._run = run
        self._comparison = _Comparison()

    def order(self, labelled: Sequence[Placed], suggested: Sequence[Placed], now: LabelsNow) -> list[int]:
        """Return the positions in both lists together, the oddest first.

        A labelled box goes by its features, and until those are compared by its shape. A model's box goes by its score.
        Those of evaluation images come last: were they corrected where a model doubts them, they would flatter it.
        """
        compared, oddness = self._comparison.oddness, []
        by_shape = _oddness_of_shapes(labelled, now).tolist() if labelled else []
        for (key, box), of_shape in zip(labelled, by_shape, strict=True):
            oddness.append(-math.inf if key in now.evaluation else compared.get(key, {}).get(box, of_shape))
        oddness += [1 - 2 * (box.score or 0) for _, box in suggested]
        return np.argsort(-np.array(oddness), kind="stable").tolist()

    def to_do(self, labelled: Sequence[Placed], now: LabelsNow) -> tuple[int, Iterator[None]]:
        """Return in how many images some of these boxes have yet to be compared, and the steps for that."""
        if not plain_config(now.settings).BAOD.CACHE.ENABLED:
            return 0, iter(())
        usable = (key for key in now.known if key in now.images.readable and key not in now.evaluation)
        boxes = {key: now.known[key].boxes for key in usable}
        count = sum(map(len, boxes.values()))
        classes = frozenset(box.name for some in boxes.values() for box in some)
        if count > _GROWTH * self._comparison.boxes or not classes <= self._comparison.classes:
            self._comparison = _Comparison(_examples(boxes, now), count, classes)
        comparison = self._comparison
        due = {key: boxes[key] for key, box in labelled if key in boxes and box not in comparison.oddness.get(key, ())}
        return len(due), self._steps(comparison, due, now)

    def _steps(self, comparison: _Comparison, due: Mapping[str, tuple[Box, ...]], now: LabelsNow) -> Iterator[None]:
        # The first comparison reads all the examples' features, and would otherwise be one long job.
        while images := [image for image, _ in comparison.examples[comparison.cached_examples :]]:
            caching = partial(tasks.cache_features, self._folder, now.settings, images, _SECONDS_OF_FEATURES)
            comparison.cached_examples += self._run(Job.under(now.settings, caching)) or len(images)
            yield
        keys = list(due)
        for start in range(0, len(keys), _IMAGES_A_JOB):
            judged = tuple((now.image(key), due[key]) for key in keys[start : start + _IMAGES_A_JOB])
            work = partial(label_jobs.oddness, self._folder, json.dumps(now.settings), comparison.examples, judged)
            for (image, boxes), values in zip(judged, self._run(Job.under(now.settings, work)), strict=True):
                new = dict(zip(boxes, values or [0.0] * len(boxes), strict=True))
                comparison.oddness[image.key] = comparison.oddness.get(image.key, {}) | new
            yield
