"""The quick model: the default detector's heads under a kernel classifier that is fitted anew after each answer."""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from detectron2.config import CfgNode
from detectron2.modeling import build_model
from torchvision.ops import nms

from ...budget.snapshot import Snapshot
from ...config_file import build_config
from ...data.catalog import Record, is_boxed, to_records
from ...data.loader import training_batches
from ...data.predictions import Detections
from ...data.windows import training_windows
from ...engine.inference import predict
from ...engine.kernel_hook import fit_kernel, kernel_share
from ...engine.optimizers import OPTIMIZERS
from ...engine.resolution import at_trained_resolution, with_resolution
from ...engine.trainer import MODEL_FILE
from ...errors import InputError
from ...formats.records import Box, Image
from ...modeling.alike import boxes_like
from ...modeling.starter import load_starter
from ...modeling.weights import load_if_trained
from ...report.results import round_folder
from ...seeds import derive_seed
from ...selection.suggestions import in_whole_pixels
from .lesson import NEWEST_IMAGES, Lesson
from .savings import LEAST_SCORE

# A job is short, since someone who has drawn a box may be waiting for the next one.
_STEPS_AN_ANSWER, _STEPS_A_JOB = 40, 4
_MOST_WINDOWS = 4
_PART_OF_LEARNING_RATE = 0.5
_IOU_OF_ONE_OBJECT = 0.55
_MOST_SUGGESTIONS = 300


def _one_for_each_object(found: Detections, classes: Sequence[str]) -> dict[Box, float]:
    """Return the best box on each object, with its score. A second one of another class would only need deleting."""
    found = found[found.scores >= LEAST_SCORE]
    best = nms(torch.tensor(found.boxes), torch.tensor(found.scores), _IOU_OF_ONE_OBJECT)[:_MOST_SUGGESTIONS]
    return {
        box: round(score, 3)
        for *corners, score, category, _ in found.rows[best.numpy()].tolist()
        for box in in_whole_pixels(classes[int(category)], [corners])
    }


class QuickModel:
    """Its heads start from the newest long-trained model, or else from the starter weights, and go on learning."""

    def __init__(self) -> None:
        self._lesson: Lesson | None = None
        self._built_for: object = None

    def _build(self, lesson: Lesson, weights: str) -> None:
        torch.manual_seed(derive_seed(self._cfg.SEED, "weights"))
        self._detector: Any = build_model(self._cfg)
        self._finds_objects = bool(self._cfg.BAOD.TRAIN.STARTER) and load_starter(self._detector)
        # A model of another encoder is of no use, and the next round replaces it.
        with contextlib.suppress(InputError):
            self._finds_objects |= bool(weights) and load_if_trained(self._detector, weights, lesson.classes)
        self._optimizer = OPTIMIZERS[self._cfg.BAOD.TRAIN.OPTIMIZER](self._cfg, self._detector)
        self._rates = [_PART_OF_LEARNING_RATE * group["lr"] for group in self._optimizer.param_groups]

    def _take_up(self, lesson: Lesson) -> None:
        """Make ready to learn a lesson, unless it is the last one."""
        if lesson == self._lesson:
            return
        self._lesson = None
        images = [image for image in lesson.examples if os.path.exists(image.path)]
        known = {image.key: lesson.examples[image] for image in images}
        self._records = list(filter(is_boxed, to_records(images, known, lesson.classes)))
        cfg = build_config([(key, value, lesson.folder) for key, value in lesson.settings.items()])
        cfg = with_resolution(cfg, Snapshot(lesson.classes, images, known))
        weights = str(round_folder(lesson.folder, lesson.round) / MODEL_FILE) if lesson.round else cfg.MODEL.WEIGHTS
        self._cfg: CfgNode = at_trained_resolution(cfg, weights) if lesson.round else cfg
        self._cfg.MODEL.ROI_HEADS.NUM_CLASSES = len(lesson.classes)
        self._cfg.BAOD.FEATURES.WINDOWS = min(cfg.BAOD.FEATURES.WINDOWS, _MOST_WINDOWS)
        self._cfg.DATALOADER.NUM_WORKERS = 0
        self._cfg.SOLVER.MAX_ITER = _STEPS_AN_ANSWER
        built_for = lesson.folder, lesson.settings, lesson.classes, weights, self._cfg.BAOD.FEATURES.TILES
        if built_for != self._built_for:
            self._built_for = None
            self._build(lesson, weights)
            self._built_for = built_for
        self._practice = self._practising(lesson)
        self._kernel_is_fitted = False
        self._lesson = lesson

    def _cache(self, views: Sequence[Any]) -> None:
        features = self._detector.backbone.features
        features.fill(views, math.inf)
        features.expect(views)

    def _step(self, number: int, inputs: list[Record]) -> None:
        # The rate falls to nothing, so that the weights have settled when they next suggest.
        for group, rate in zip(self._optimizer.param_groups, self._rates, strict=True):
            group["lr"] = rate * (1 - number / _STEPS_AN_ANSWER)
        self._detector.train()
        self._optimizer.zero_grad()
        torch.stack(list(self._detector(inputs).values())).sum().backward()
        self._optimizer.step()

    def _practising(self, lesson: Lesson) -> Iterator[bool]:
        """Train the heads on a lesson, and pause after each short piece of work."""
        # Steps on the newest images would make a long-trained model forget the others.
        if not self._records or (lesson.round and self._finds_objects and lesson.boxed_images > NEWEST_IMAGES):
            return
        for record in self._records:
            if windows := self._detector.backbone.features.missing(training_windows(self._cfg, record)):
                self._cache(windows)
                yield True
        cfg = self._cfg.clone()
        cfg.SEED = derive_seed(cfg.SEED, "practice", self._records[0]["image_key"])
        for number, inputs in enumerate(training_batches(cfg, self._records, 0)):
            self._step(number, inputs)
            if (number + 1) % _STEPS_A_JOB == 0:
                yield True
        self._finds_objects = True
        # It can now take the new windows too.
        self._kernel_is_fitted = False

    def prepare(self, lesson: Lesson, image: Image) -> None:
        """Load the detector, and cache an image's features."""
        self._take_up(lesson)
        self._cache([image])

    def practise(self, lesson: Lesson) -> bool:
        """Train the heads for a moment. Returns whether there was anything left to do for this lesson."""
        self._take_up(lesson)
        self._cache(list(lesson.examples))
        return next(self._practice, False)

    def suggest(self, lesson: Lesson, image: Image) -> dict[Box, float]:
        """Return the boxes that it finds in an image, with their scores."""
        self._take_up(lesson)
        self._cache([*lesson.examples, image])
        while not self._finds_objects and next(self._practice, False):
            pass
        if not self._kernel_is_fitted:
            fit_kernel(self._cfg, self._detector, self._records, cached_windows_only=True)
            self._detector.backbone.kernel.share.clamp_(max=kernel_share(lesson.boxed_images))
            self._kernel_is_fitted = True
        try:
            [(_, found)] = predict(self._cfg, self._detector, to_records([image], {}, ()), "Suggesting boxes")
        except InputError:
            # An image that cannot be read must not keep the others from their turn.
            return {}
        return _one_for_each_object(found, lesson.classes)

    def alike(self, lesson: Lesson, image: Image, example: Box) -> dict[Box, float]:
        """Return the boxes in an image that resemble one of its objects, with their scores."""
        self.prepare(lesson, image)
        boxes, scores = boxes_like(self._detector, image, example.corners)
        return _one_for_each_object(Detections.of(boxes, scores, [0] * len(scores)), [example.name])
