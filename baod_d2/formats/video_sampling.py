"""Drawing the distinct frames of a video, as images for a campaign."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import PIL.Image

from ..files import read_json, replacing, require_version, write_json
from .images.reading import content_key, read_upright
from .limits import MAX_FRAMES_DRAWN
from .records import Problems, readable
from .video import Frame, Video, inspect_video, read_frames

FORMAT_VERSION = 2
_RECORD = ".frames.json"
_FRAME_FILE = re.compile(r"_(\d{7})\.jpg$")
_SECONDS_BETWEEN_SAMPLES, _LEAST_SAMPLES = 0.5, 20
_ROUNDING_SECONDS = 1e-3
# Frames are compared by the cells of a thumbnail. A perceptual hash would miss a small animal before a fixed camera.
_THUMBNAIL, _CHANGED_LEVELS, _CHANGED_CELLS = (48, 48), 24, 6
# Version 1 drew one black frame from an interlaced video, and about two from one that states no frame rate.
_MOST_FRAMES_OF_A_MISREADING = 2


def _sampled(video: Video, problems: Problems) -> Iterator[Frame]:
    """Yield the frames that are on show at evenly spaced times. Decoding goes straight through: seeking is inexact."""
    interval = max(min(_SECONDS_BETWEEN_SAMPLES, video.seconds / _LEAST_SAMPLES), video.seconds / MAX_FRAMES_DRAWN)
    frames = read_frames(video.path, problems)
    shown, due = next(frames), 0.0
    for frame in frames:
        if (shown_until := frame.seconds - _ROUNDING_SECONDS) > due:
            yield shown
            due = math.ceil(shown_until / interval) * interval
        shown = frame
    if due < video.seconds - _ROUNDING_SECONDS:
        yield shown


def _distinct(video: Video, problems: Problems) -> Iterator[tuple[int, PIL.Image.Image]]:
    """Yield the number and the picture of each sampled frame that differs from all that were yielded before."""
    kept: list[np.ndarray] = []
    for frame in _sampled(video, problems):
        picture = frame.picture()
        thumbnail = np.asarray(picture.resize(_THUMBNAIL, PIL.Image.Resampling.BOX), np.int16).transpose(2, 0, 1).copy()
        changes = ((abs(thumbnail - earlier) > _CHANGED_LEVELS).any(axis=0).sum() for earlier in reversed(kept))
        if all(cells >= _CHANGED_CELLS for cells in changes):
            if len(kept) == MAX_FRAMES_DRAWN:
                problems.warnings.append(f"{video.path}: drawing stopped at the limit of {MAX_FRAMES_DRAWN:,} frames")
                return
            kept.append(thumbnail)
            yield frame.number, picture


def _save(picture: PIL.Image.Image, path: Path) -> None:
    with replacing(path) as partial:
        picture.save(partial, "JPEG", quality=95)


def _recorded_frames(folder: Path) -> list[Path] | None:
    """Return the frames of an earlier, finished drawing, or `None` if the video has to be drawn."""
    if not (folder / _RECORD).exists():
        return None
    record = read_json(folder / _RECORD)
    if isinstance(record, list):  # Version 1.
        return [folder / name for name in record] if len(record) > _MOST_FRAMES_OF_A_MISREADING else None
    require_version(folder / _RECORD, record["version"], FORMAT_VERSION)
    return [folder / name for name in record["frames"]]


def _restore(path: str, files: Iterable[Path], problems: Problems) -> None:
    """Write those of the frames' files again that have been deleted."""
    missing = {int(file.stem.rpartition("_")[2]): file for file in files if not file.exists()}
    for frame in read_frames(path, problems) if missing else ():
        if frame.number in missing:
            _save(frame.picture(), missing[frame.number])


def _is_black(picture: PIL.Image.Image) -> bool:
    return picture.getbbox() is None


def place_in_video(path: str) -> tuple[str, int] | None:
    """Return the folder of its video and its frame number, for a file that `draw_frames` has written."""
    folder, name = os.path.split(path)
    numbered = _FRAME_FILE.search(name)
    return (folder, int(numbered[1])) if numbered and os.path.exists(os.path.join(folder, _RECORD)) else None


def draw_frames(path: str, folder: Path, problems: Problems) -> list[str]:
    """Write the distinct frames of a video as JPEG files below `folder`, and return their paths in order.

    Two frames a second are sampled, or fewer, so that `MAX_FRAMES_DRAWN` span the whole video. One is kept if it
    differs from all that were kept before. Each video gets a subfolder named after its content, so `folder` can serve
    many, and the same video always gives the same files. A repeated call decodes nothing, and an interrupted one is
    completed. Raises `InputError` for a video that cannot be read or is past a limit.
    """
    video = inspect_video(path)
    stem = re.sub(r"[^\w-]+", "_", readable(Path(path).stem))[:60]
    target = folder.absolute() / f"{stem}-{content_key(path)[:12]}"
    if (files := _recorded_frames(target)) is not None:
        _restore(path, files, problems)
        return list(map(str, files))
    files = []
    for number, picture in _distinct(video, problems):
        # A file is never written over, since a campaign knows it by its content.
        file = target / f"{stem}_{number:07d}.jpg"
        if file.exists() and _is_black(read_upright(str(file))) and not _is_black(picture):
            file = target / f"{stem}_redrawn_{number:07d}.jpg"
        if not file.exists():
            _save(picture, file)
        files.append(file)
    write_json(target / _RECORD, {"version": FORMAT_VERSION, "frames": [file.name for file in files]})
    return list(map(str, files))
