"""Reading and writing video with PyAV, frame by frame and by timestamps."""

from __future__ import annotations

import collections
import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import PIL.Image

from ..errors import InputError
from ..files import replacing
from .limits import MAX_PIXELS, MAX_VIDEO_FRAMES, require_at_most
from .records import Problems

if TYPE_CHECKING:
    import av
    from av.container import InputContainer

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".mts", ".m2ts", ".wmv", ".3gp")
_DEFAULT_FRAME_SECONDS = 1 / 25
# Timestamps start again where recordings were joined. A smaller step back is only a frame out of order.
_RESTART_SECONDS = 1
# Headers estimate the duration, and may be a little out.
_LEAST_SHARE_OF_DURATION, _SLACK_SECONDS = 0.9, 0.5
_TICKS_PER_SECOND = 60_000
# Earlier versions refuse a file whose title is not UTF-8, unless they are given an argument that this one lacks.
_PYAV_THAT_TAKES_ANY_METADATA = 19


@dataclass(frozen=True)
class Video:
    """A video's size as a player shows it, and its length. `frames_per_second` is the average."""

    path: str
    width: int
    height: int
    frames: int
    frames_per_second: float
    seconds: float


@dataclass(frozen=True)
class Frame:
    """One frame of a video. `number` counts from 0, and `seconds` from the first frame."""

    number: int
    seconds: float
    _decoded: av.VideoFrame = field(repr=False)
    _pixel_aspect: float = field(repr=False)

    def picture(self) -> PIL.Image.Image:
        """Return the frame in RGB as a player shows it: upright, and with square pixels."""
        width = max(round(self._decoded.width * self._pixel_aspect), 1)
        picture = self._decoded.to_image(width=width, height=self._decoded.height, interpolation="BICUBIC")
        return picture.rotate(self._decoded.rotation, expand=True) if self._decoded.rotation else picture


def _unreadable(path: str, cause: object) -> InputError:
    return InputError(f"{path}: is not a readable video ({cause}). Convert it to MP4, or remove it.")


@contextmanager
def _opened(path: str) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    """Open the file and its main video stream. FFmpeg's errors inside the block become an `InputError`."""
    import av

    # Given an open file and no protocols, FFmpeg reads nothing into the name, and follows no playlist.
    # Not `options`, with which PyAV 17 crashes on files whose streams appear only as they are read, such as MPEG.
    settings: dict[str, Any] = {"container_options": {"protocol_whitelist": "none"}}
    if int(av.__version__.partition(".")[0]) < _PYAV_THAT_TAKES_ANY_METADATA:
        settings["metadata_errors"] = "ignore"
    try:
        with open(path, "rb") as file, av.open(file, "r", **settings) as container:
            stream = container.streams.best("video")
            if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
                raise _unreadable(path, "it has no picture in a known codec")
            require_at_most(path, round(stream.width * _pixel_aspect(stream)) * stream.height, MAX_PIXELS, "pixels")
            require_at_most(path, stream.frames, MAX_VIDEO_FRAMES, "frames")
            yield container, stream
    except (av.FFmpegError, OSError) as error:
        raise _unreadable(path, error.strerror) from None


def _pixel_aspect(stream: av.VideoStream) -> float:
    return float(stream.sample_aspect_ratio or 1)


class _Clock:
    """Turns timestamps, which may be missing or start again, into seconds that never go back."""

    def __init__(self, stream: av.VideoStream) -> None:
        self._step = float(1 / stream.guessed_rate) if stream.guessed_rate else _DEFAULT_FRAME_SECONDS
        self._origin: float | None = None
        self._now: float | None = None

    def seconds_at(self, timestamp: float | None) -> float:
        """Return the time of the next frame."""
        last, expected = (0.0, 0.0) if self._now is None else (self._now, self._now + self._step)
        if timestamp is None:
            self._now = expected
            return expected
        if self._origin is None or timestamp - self._origin < last - _RESTART_SECONDS:
            self._origin = timestamp - expected
        self._now = max(timestamp - self._origin, last)
        return self._now


def _timestamp(packet: av.Packet) -> float | None:
    ticks = packet.dts if packet.pts is None else packet.pts
    return None if ticks is None or packet.time_base is None else float(ticks * packet.time_base)


def _stated_seconds(container: InputContainer, stream: av.VideoStream) -> float:
    """Return how long the header says that the file is, with its sound; 0 if it does not say."""
    if container.format.name == "avi" and stream.time_base:
        # For a cut-off AVI, FFmpeg shortens the duration to fit.
        return float(stream.frames * stream.time_base)
    return (container.duration or 0) / 1_000_000


def _decoded(path: str, container: InputContainer, stream: av.VideoStream, problems: Problems) -> Iterator[Frame]:
    """Yield the frames that can be decoded, and then warn of damage or of a missing end."""
    import av

    clock, numbers, pixel_aspect = _Clock(stream), itertools.count(), _pixel_aspect(stream)
    start, end, damaged = (container.start_time or 0) / 1_000_000, 0.0, 0
    # The sound's packets count towards the end, since the stated duration covers them.
    for packet in container.demux():
        if (timestamp := _timestamp(packet)) is not None:
            end = max(end, timestamp - min(start, 0) + float((packet.duration or 0) * packet.time_base))
        if packet.stream is None or packet.stream.index != stream.index:
            continue
        try:
            frames = stream.decode(packet)
        except av.InvalidDataError:
            damaged += 1
            continue
        for frame in frames:
            number = next(numbers)
            require_at_most(path, number + 1, MAX_VIDEO_FRAMES, "frames")
            yield Frame(number, clock.seconds_at(frame.time), frame, pixel_aspect)
    if next(numbers) == 0:
        raise _unreadable(path, "none of its frames can be decoded")
    stated = _stated_seconds(container, stream)
    if end + _SLACK_SECONDS < _LEAST_SHARE_OF_DURATION * stated:
        problems.warnings.append(f"{path}: is cut off after {end:,.1f} of its {stated:,.1f} seconds")
    elif damaged:
        problems.warnings.append(f"{path}: {damaged:,} of its frames are damaged, and are left out")


def _deinterlaced(frames: Iterable[Frame]) -> Iterator[Frame]:
    """Yield each of the interlaced frames, which share one size, without the combs on what moves."""
    import av
    from av.filter import Graph

    graph, waiting = Graph(), collections.deque[Frame]()

    def filtered(decoded: av.VideoFrame | None) -> Iterator[Frame]:
        graph.vpush(decoded)
        while waiting:
            try:
                whole = graph.vpull()
            except (av.BlockingIOError, av.EOFError):  # The filter looks one frame ahead.
                return
            yield replace(waiting.popleft(), _decoded=whole)

    for position, frame in enumerate(frames):
        decoded = frame._decoded
        if position == 0:
            source = graph.add_buffer(None, decoded.width, decoded.height, decoded.format, time_base=Fraction(1))
            graph.link_nodes(source, graph.add("bwdif", "mode=send_frame"), graph.add("buffersink")).configure()
        decoded.pts = position
        waiting.append(frame)
        yield from filtered(decoded)
    yield from filtered(None)


def read_frames(path: str, problems: Problems) -> Iterator[Frame]:
    """Yield every frame of a video in order, holding only a few in memory.

    At the end, `problems` gets a warning if the file is damaged or cut off. Raises `InputError` for a video that cannot
    be read or is past a limit.
    """

    def layout(frame: Frame) -> tuple[bool, int, int, str]:
        decoded = frame._decoded
        return bool(decoded.interlaced_frame), decoded.width, decoded.height, decoded.format.name

    with _opened(path) as (container, stream):
        stream.thread_type = "AUTO"
        for (interlaced, *_), frames in itertools.groupby(_decoded(path, container, stream, problems), layout):
            yield from (_deinterlaced if interlaced else iter)(frames)


def _length(path: str) -> tuple[int, float]:
    """Return the number of frames and their seconds: from an MP4's index, or else by going through the packets."""
    with _opened(path) as (container, stream):
        if "mp4" in container.format.name and stream.frames and stream.duration and stream.time_base:
            return stream.frames, float(stream.duration * stream.time_base)
        clock, frames, last = _Clock(stream), 0, 0.0
        for packet in container.demux(stream):
            if packet.size:
                frames += 1
                last = clock.seconds_at(_timestamp(packet))
                require_at_most(path, frames, MAX_VIDEO_FRAMES, "frames")
    # The last frame is taken to last as long as the others do on average.
    return frames, last * frames / (frames - 1) if last else frames * _DEFAULT_FRAME_SECONDS


def inspect_video(path: str) -> Video:
    """Return a video's size and length. Only its first frame is decoded."""
    width, height = next(read_frames(path, Problems())).picture().size
    frames, seconds = _length(path)
    return Video(path, width, height, frames, frames / seconds, seconds)


@contextmanager
def writing_video(path: Path, video: Video) -> Iterator[Callable[[PIL.Image.Image, float], None]]:
    """Yield a function that adds a picture, shown from the given second on, to an MP4 of the size of `video`."""
    import av

    # Browsers play only H.264, which not every build of FFmpeg can write.
    codec, options = ("libx264", {"preset": "veryfast"}) if "libx264" in av.codecs_available else ("mpeg4", {})
    last_tick = -1

    def write(picture: PIL.Image.Image, seconds: float) -> None:
        nonlocal last_tick
        frame = av.VideoFrame.from_image(picture)
        last_tick = max(round(seconds * _TICKS_PER_SECOND), last_tick + 1)
        frame.pts, frame.time_base = last_tick, Fraction(1, _TICKS_PER_SECOND)
        container.mux(stream.encode(frame))

    with replacing(path) as partial, av.open(os.path.abspath(partial), "w", format="mp4") as container:
        rate = Fraction(video.frames_per_second).limit_denominator(1001)
        stream = cast("av.VideoStream", container.add_stream(codec, rate, options))
        # These codecs store colour for 2 x 2 pixels, and so need even sides.
        stream.width, stream.height = (side + side % 2 for side in (video.width, video.height))
        stream.codec_context.time_base = Fraction(1, _TICKS_PER_SECOND)
        yield write
        container.mux(stream.encode())
