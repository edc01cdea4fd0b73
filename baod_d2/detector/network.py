"""A detector's network, built from its weights and its config."""

from __future__ import annotations

import io
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import torch
from detectron2.config import CfgNode

from .. import terminal
from ..config_file import build_config
from ..data.catalog import to_records
from ..data.predictions import Detections
from ..engine.inference import build_detector, predict
from ..formats.images.reading import content_key
from ..formats.records import Image
from ..guards import logging_to
from ..modeling.features import open_features
from ..modeling.weights import restore_weights
from .detector import Detector

# These may name a device, files or plug-ins that only the machine that trained has.
_TRAINING_ONLY = ("MODEL.DEVICE", "BAOD.ALLOCATOR", "BAOD.HOOKS", "BAOD.LEARN.", "BAOD.STRATEGY.")


def config_of(detector: Detector, overrides: Mapping[str, Any] | None = None) -> CfgNode:
    """Return the config that the detector was trained with, fit for this machine."""
    source = f"The config of {detector.path}"
    settings = {key: value for key, value in detector._settings.items() if not key.startswith(_TRAINING_ONLY)}
    settings["MODEL.ROI_HEADS.NUM_CLASSES"] = len(detector.classes)
    settings["BAOD.FEATURES.TILES"] = detector._tiles
    # Features that a campaign has cached are read. None are added, or kept on a GPU as those of a training are.
    settings["BAOD.CACHE.MAX_GB"] = 0.0
    if detector.device:
        settings["MODEL.DEVICE"] = detector.device
    return build_config([(key, value, source) for key, value in {**settings, **(overrides or {})}.items()])


class Network:
    """`overrides` are config settings that replace the stored ones."""

    def __init__(self, detector: Detector, overrides: Mapping[str, Any] | None = None) -> None:
        self.cfg, self.classes = config_of(detector, overrides), detector.classes
        self.batch_size: int = self.cfg.BAOD.INFERENCE_BATCH
        if detector._encoder and open_features(self.cfg).encoder.revision != detector._encoder["revision"]:
            # On Hugging Face the name has moved on to other weights; the record names the commit.
            self.cfg.BAOD.FEATURES.MODEL = detector._encoder["model"]
        # Building draws random weights, which must not move the caller's random numbers.
        with logging_to(None), torch.random.fork_rng(devices=[]):
            self.model = build_detector(self.cfg, "").eval()
            restore_weights(self.model, io.BytesIO(detector._weights), detector.path)

    def detect(self, images: Sequence[Image]) -> Iterator[tuple[int, Detections]]:
        """Yield each image's position and detections, in no particular order. The model gets them in batches."""
        cfg = self.cfg.clone()
        if cfg.BAOD.CACHE.ENABLED or len(images) <= self.batch_size:
            cfg.DATALOADER.NUM_WORKERS = 0
        # The loader seeds numpy's global generator, which is the caller's.
        state = np.random.get_state()
        try:
            with logging_to(None), terminal.without_progress():
                yield from predict(cfg, self.model, to_records(images, {}, ()), "Detecting")
        finally:
            np.random.set_state(state)

    def detect_in_pictures(self, pictures: Sequence[PIL.Image.Image]) -> list[Detections]:
        """Detect in RGB pictures. Mappers read files, so each passes through a lossless one."""
        with tempfile.TemporaryDirectory() as folder:
            images = []
            for number, picture in enumerate(pictures):
                path = str(Path(folder, f"{number}.bmp"))
                picture.save(path)
                images.append(Image(content_key(path), path, *picture.size))
            found = dict(self.detect(images))
        return [found[number] for number in range(len(pictures))]
