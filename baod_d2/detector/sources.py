"""What `baod predict` reads: images, those of a COCO file, or a video, each as one stream of results."""

from __future__ import annotations

import functools
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import PIL.Image

from .. import terminal
from ..errors import InputError
from ..formats.annotations.coco import is_coco
from ..formats.dataset import open_images, scan
from ..formats.documents import interpreting, parse_json
from ..formats.images.reading import SUFFIXES, read_upright
from ..formats.listing import Unread, list_files, warn_of_partly_shown
from ..formats.records import Entry, Image, Label, Problems, folded
from ..formats.video import Video, read_frames
from .detector import Detector, detect_in_images
from .found import Found


@dataclass(frozen=True)
class Result:
    """What was found in one image or frame. `name` is its name in the output, and `picture` gets its pixels."""

    name: str
    image: Image
    found: Found
    picture: Callable[[], PIL.Image.Image]
    frame: int | None = None
    seconds: float | None = None


@dataclass(frozen=True)
class CocoIds:
    """A COCO file's own ids, which results must use to be scored against it."""

    images: list[Any]
    categories: dict[str, Any]


def _opened(entries: Iterable[Entry], source: str, problems: Problems) -> list[Image]:
    images = [image for image, _ in open_images(entries, problems) if image]
    problems.raise_errors()
    if not images:
        raise InputError(f"{source}: holds no images ({', '.join(SUFFIXES)}). Check the path.")
    return images


def images_under(source: str, warnings: list[str]) -> list[tuple[str, Image]]:
    """Return one image or those of a folder, each with its relative name, and warn of what the counts will lack."""
    root, paths = os.path.dirname(source), [source]
    if not os.path.isfile(source):
        listing, unread = list_files(source, Problems(warnings=warnings)), Unread()
        unread.add("to detect in a video, name it", *listing.videos)
        unread.add_other_pictures(listing)
        if not listing.images and unread.messages():
            raise InputError(f"{source}: holds no images ({', '.join(SUFFIXES)}). {unread.messages()[0]}.")
        warnings += unread.messages()
        warn_of_partly_shown(listing.images, Problems(warnings=warnings))
        root, paths = source, listing.images
    images = _opened((Entry(path, path, Label(frozenset()), path=path) for path in paths), source, Problems())
    return [(os.path.relpath(image.path, root), image) for image in images]


def images_listed_in(source: str) -> tuple[list[tuple[str, Image]], CocoIds]:
    """Return the images of a COCO file, each with its relative name, and the file's ids."""
    document, problems = parse_json(source), Problems()
    if not is_coco(document):
        raise InputError(f"{source}: is not a COCO file. Give one, or an image, a folder of images or a video.")
    entries = [replace(entry, label=Label(frozenset())) for entry in scan(source, problems)]
    with interpreting(source):
        by_name = {str(row["file_name"]): row["id"] for row in document["images"]}
        categories = {folded(str(row["name"])): row["id"] for row in document.get("categories", ())}
        ids = CocoIds([by_name[entry.name] for entry in entries], categories)
    problems.errors += [f"{source}: the image {entry.name!r} was not found." for entry in entries if not entry.path]
    problems.raise_errors()
    images = _opened(entries, source, problems)
    root = os.path.commonpath([os.path.dirname(image.path) for image in images])
    return [(os.path.relpath(image.path, root), image) for image in images], ids


def results_of_images(detector: Detector, named: Sequence[tuple[str, Image]]) -> Iterator[Result]:
    detected = detect_in_images(detector, [image for _, image in named], "Detecting")
    for (name, _), (image, found) in zip(named, detected, strict=True):
        yield Result(name, image, found, functools.partial(read_upright, image.path))


def results_of_video(detector: Detector, video: Video, every: int, warnings: list[str]) -> Iterator[Result]:
    """Detect in one in `every` frames, each named `clip.mp4#NUMBER`. Only one batch is in memory at a time."""
    frames = itertools.islice(read_frames(video.path, Problems(warnings=warnings)), 0, None, every)
    network = detector._network
    with terminal.progress("Detecting", len(range(0, video.frames, every))) as advance:
        while batch := list(itertools.islice(frames, network.batch_size)):
            pictures = [frame.picture() for frame in batch]
            for frame, picture, detections in zip(batch, pictures, network.detect_in_pictures(pictures), strict=True):
                name, found = f"{os.path.basename(video.path)}#{frame.number}", Found.of(detections, detector.classes)
                image = Image(name, video.path, *picture.size)
                yield Result(name, image, found, picture.copy, frame.number, frame.seconds)
            advance(len(batch))
