"""Video files: what they hold, and distinct frames drawn from them."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError
from ..files import read_json, replacing, write_json
from .images.reading import content_key, quiet_opencv
from .limits import MAX_FRAMES_DRAWN, MAX_PIXELS, MAX_VIDEO_FRAMES, require_at_most
from .records import Problems, readable

if TYPE_CHECKING:
    import cv2
    from cv2.typing import MatLike

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".mts", ".m2ts", ".wmv", ".3gp")
_LOOKS_PER_SECOND, _LOOKS_AT_LEAST = 2, 20
# Frames are compared by the cells of a thumbnail. A perceptual hash would miss a small animal before a fixed camera.
_THUMBNAIL, _CHANGED_LEVELS, _CHANGED_CELLS = (48, 48), 24, 6
_FINISHED = ".frames.json"


@dataclass(frozen=True)
class Video:
    """As the file's header has it; `frames` is 0 where that does not say."""

    path: str
    width: int
    height: int
    frames: int
    frames_per_second: float


@contextmanager
def _opened(path: str) -> Iterator[tuple[cv2.VideoCapture, Video]]:
    """The capture, with its first frame grabbed."""
    cv2 = quiet_opencv()
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from None
    # OpenCV crashes on a name that is not UTF-8.
    name = os.path.abspath(path) if readable(path) == path else f"/dev/fd/{descriptor}"
    capture = cv2.VideoCapture(name, cv2.CAP_FFMPEG)
    try:
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        fields = (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT, cv2.CAP_PROP_FRAME_COUNT)
        width, height, frames = (max(int(capture.get(field)), 0) for field in fields)
        require_at_most(path, width * height, MAX_PIXELS, "pixels")
        require_at_most(path, frames, MAX_VIDEO_FRAMES, "frames")
        if not capture.grab():
            raise InputError(f"{path}: is not a readable video. Convert it to MP4, or remove it.")
        rate = capture.get(cv2.CAP_PROP_FPS)
        yield capture, Video(path, width, height, frames, rate if rate > 0 else 25.0)
    finally:
        capture.release()
        os.close(descriptor)


def inspect_video(path: str) -> Video:
    with _opened(path) as (_, video):
        return video


def _looked_at(path: str, problems: Problems) -> Iterator[tuple[int, MatLike]]:
    """Evenly spaced frames, with their numbers. Decoding goes straight through, since seeking is not exact."""
    with _opened(path) as (capture, video):
        step = min(video.frames_per_second / _LOOKS_PER_SECOND, (video.frames or math.inf) / _LOOKS_AT_LEAST)
        step = max(int(step), math.ceil(video.frames / MAX_FRAMES_DRAWN), 1)
        for number in range(MAX_VIDEO_FRAMES):
            if number % step == 0 and (frame := capture.retrieve()[1]) is not None:
                yield number, frame
            if not capture.grab():
                break
        # Headers estimate the count, and may be a little out.
        if number + 2 < 0.9 * video.frames:
            problems.warnings.append(f"{path}: only {number + 1:,} of its {video.frames:,} frames can be decoded")


def _distinct(path: str, problems: Problems) -> Iterator[tuple[int, MatLike]]:
    cv2 = quiet_opencv()
    kept: list[MatLike] = []
    for number, frame in _looked_at(path, problems):
        thumbnail = cv2.resize(frame, _THUMBNAIL, interpolation=cv2.INTER_AREA)
        changes = ((cv2.absdiff(thumbnail, earlier) > _CHANGED_LEVELS).any(axis=2).sum() for earlier in reversed(kept))
        if all(cells >= _CHANGED_CELLS for cells in changes):
            if len(kept) == MAX_FRAMES_DRAWN:
                problems.warnings.append(f"{path}: drawing stopped at the limit of {MAX_FRAMES_DRAWN:,} frames")
                return
            kept.append(thumbnail)
            yield number, frame


def draw_frames(path: str, folder: Path, problems: Problems) -> list[str]:
    """Write the distinct frames of a video as JPEG files below `folder`, and return their paths in order.

    Two frames a second are looked at, or fewer, so that `MAX_FRAMES_DRAWN` span the whole video. One is kept if it
    differs from all that were kept before. Each video gets a subfolder named after its content, so `folder` can serve
    many, and the same video always gives the same files. A repeated call returns at once, and an interrupted one is
    completed. Raises `InputError` for a video that cannot be read or is past a limit.
    """
    inspect_video(path)
    stem = re.sub(r"[^\w-]+", "_", readable(Path(path).stem))[:60]
    target = folder.absolute() / f"{stem}-{content_key(path)[:12]}"
    if (target / _FINISHED).exists():
        frames = [target / name for name in read_json(target / _FINISHED)]
        if all(frame.exists() for frame in frames):
            return list(map(str, frames))
    frames = []
    for number, pixels in _distinct(path, problems):
        frames.append(target / f"{stem}_{number:07d}.jpg")
        if not frames[-1].exists():
            with replacing(frames[-1]) as partial:
                partial.write_bytes(quiet_opencv().imencode(".jpg", pixels)[1].tobytes())
    write_json(target / _FINISHED, [frame.name for frame in frames])
    return list(map(str, frames))
