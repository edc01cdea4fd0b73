"""The images and videos at a path that a user names."""

from __future__ import annotations

import os
from collections.abc import Collection

from ..errors import InputError
from .images import SUFFIXES
from .listing import Listing, Unread, list_files
from .records import Problems
from .scanning import absolute, scan
from .video import VIDEO_SUFFIXES


def list_images(
    location: str | os.PathLike[str],
    problems: Problems,
    labels: Collection[str] = (),
    without: Collection[str | os.PathLike[str]] = (),
) -> Listing:
    """The `images` and `videos` of a folder, of one such file, or that a split or an annotation file names.

    No image is opened. `problems` gets a warning for each subfolder that cannot be read, for pictures in other formats,
    and for label files. `labels` are the locations that the caller reads labels from: label files that lie with those
    need no warning. The folders `without`, such as a campaign's own, are passed over. Raises `InputError` if nothing
    is found.
    """
    path, unread = absolute(location), Unread()
    if path.is_dir():
        found = list_files(path, problems, [str(absolute(folder)) for folder in without])
        given = (place if place.is_dir() else place.parent for place in map(absolute, labels))
        read = tuple(os.path.join(place, "") for place in given)
        unread.add(
            "only images are taken from this folder. For labels, give it to --labels too",
            *(file for file in found.label_files if not file.startswith(read)),
        )
        unread.add_other_pictures(found)
    elif path.is_file() and path.suffix.lower() in SUFFIXES:
        found = Listing(images=[str(path)])
    elif path.is_file() and path.suffix.lower() in VIDEO_SUFFIXES:
        found = Listing(videos=[str(path)])
    else:
        entries = list(scan(path, Problems()))
        found = Listing(images=list(dict.fromkeys(entry.path for entry in entries if entry.path)))
        unread.add(f"{path} names such an image, but none was found", *(one.name for one in entries if not one.path))
    if not found.images and not found.videos:
        cause = "".join(f" {message}." for message in unread.messages())
        raise InputError(f"{path}: holds no images ({', '.join(SUFFIXES)}) and no videos. Check the path.{cause}")
    problems.warnings += unread.messages()
    return found
