"""Detecting in the frames of a video."""

from __future__ import annotations

import contextlib
import itertools
import os
from dataclasses import replace
from pathlib import Path

from ..formats.records import Image, Problems
from ..formats.video import inspect_video, read_frames, writing_video
from .detector import Detector
from .drawing import drawn
from .found import Found, captioned


def detect_in_video(
    detector: Detector, path: str, every: int, drawing: Path | None, warnings: list[str]
) -> list[tuple[str, Image, Found]]:
    """Detect in one in `every` frames, each named `clip.mp4#NUMBER`. Only one batch is in memory at a time."""
    video, network = inspect_video(path), detector._network
    frames = itertools.islice(read_frames(path, Problems(warnings=warnings)), 0, None, every)
    thinned = replace(video, frames_per_second=video.frames_per_second / every)
    results: list[tuple[str, Image, Found]] = []
    with writing_video(drawing, thinned) if drawing else contextlib.nullcontext() as write:
        while batch := list(itertools.islice(frames, network.batch_size)):
            pictures = [frame.picture() for frame in batch]
            detected = network.detect_in_pictures(pictures)
            for frame, picture, detections in zip(batch, pictures, detected, strict=True):
                name, found = f"{os.path.basename(path)}#{frame.number}", Found.of(detections, detector.classes)
                results.append((name, Image(name, path, *picture.size), found))
                if write:
                    confident = found.above(detector.thresholds)
                    write(drawn(picture, captioned(confident)), frame.seconds)
    return results
