"""Detecting in the frames of a video."""

from __future__ import annotations

import contextlib
import itertools
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import PIL.Image

from ..errors import InputError
from ..formats.images.reading import quiet_opencv
from ..formats.limits import MAX_VIDEO_FRAMES
from ..formats.records import Image, readable
from ..formats.video import Video, inspect_video
from .detector import Detector
from .drawing import drawn
from .found import Found, captioned


def _require_utf8(path: str) -> str:
    """OpenCV crashes on any other name."""
    if readable(path) != path:
        raise InputError(f"{readable(path)}: the path of a video must be valid UTF-8. Rename it.")
    return path


def _frames(video: Video, every: int, warnings: list[str]) -> Iterator[PIL.Image.Image]:
    cv2, decoded = quiet_opencv(), 0
    capture = cv2.VideoCapture(_require_utf8(video.path), cv2.CAP_FFMPEG)
    try:
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        while decoded < MAX_VIDEO_FRAMES and capture.grab():
            if decoded % every == 0:
                if (pixels := capture.retrieve()[1]) is None:
                    break
                yield PIL.Image.fromarray(cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB))
            decoded += 1
    finally:
        capture.release()
    # Headers estimate the count, and may be a little out.
    if decoded + 1 < 0.9 * video.frames:
        warnings.append(f"{video.path}: ends after {decoded:,} of its {video.frames:,} frames")


@contextlib.contextmanager
def _writing(path: Path, video: Video, every: int) -> Iterator[Callable[[PIL.Image.Image], None]]:
    cv2, size = quiet_opencv(), (video.width, video.height)
    path.parent.mkdir(parents=True, exist_ok=True)
    # MPEG-4 is the one codec that every build of OpenCV can write.
    codec = cv2.VideoWriter.fourcc(*"mp4v")
    writer = cv2.VideoWriter(_require_utf8(str(path)), cv2.CAP_FFMPEG, codec, video.frames_per_second / every, size)
    try:
        if not writer.isOpened():
            raise InputError(f"{video.path}: OpenCV cannot write a video of this size and rate. Use --no-images.")
        yield lambda picture: writer.write(cv2.cvtColor(np.asarray(picture.resize(size)), cv2.COLOR_RGB2BGR))
    finally:
        writer.release()


def detect_in_video(
    detector: Detector, path: str, every: int, drawing: Path | None, warnings: list[str]
) -> list[tuple[str, Image, Found]]:
    """One in `every` frames, each named `clip.mp4#NUMBER`. Only one batch of them is in memory at a time."""
    video = inspect_video(path)
    network, frames = detector._network, _frames(video, every, warnings)
    results: list[tuple[str, Image, Found]] = []
    with _writing(drawing, video, every) if drawing else contextlib.nullcontext() as write:
        while pictures := list(itertools.islice(frames, network.cfg.BAOD.INFERENCE_BATCH)):
            title = f"Detecting from frame {len(results) * every:,} of {video.frames:,}"
            for picture, detections in zip(pictures, network.detect_in_pictures(pictures, title), strict=True):
                name, found = f"{os.path.basename(path)}#{len(results) * every}", Found.of(detections, detector.classes)
                results.append((name, Image(name, path, *picture.size), found))
                if write:
                    write(drawn(picture, captioned(found[found.scores > network.cfg.BAOD.CAMPAIGN.SUGGESTION_THRESH])))
    return results
