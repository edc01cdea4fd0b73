"""The images and videos at a path that a user names."""

from __future__ import annotations

import os
from collections.abc import Collection
from pathlib import Path

from ..errors import InputError
from .annotations.layout import root_of_split
from .annotations.scanning import absolute, scan
from .annotations.yolo import YAML_SUFFIXES
from .images.reading import SUFFIXES
from .listing import OTHER_ARCHIVES, Listing, Unread, list_files, warn_of_partly_shown
from .records import Problems
from .video import VIDEO_SUFFIXES


def list_images(
    location: str | os.PathLike[str],
    problems: Problems,
    labels: Collection[str] = (),
    without: Collection[str | os.PathLike[str]] = (),
) -> Listing:
    """Return the `images` and `videos` of a folder, of one such file, or that a split or an annotation file names.

    No image is decoded. `problems` gets a warning for each subfolder that cannot be read, for pictures in other
    formats, and for label files. `labels` are the locations that the caller reads labels from: the label files that
    those stand for need no warning. The folders `without`, such as a campaign's own, are passed over. Raises
    `InputError` if nothing is found.
    """
    path, unread = absolute(location), Unread()
    given = set(map(absolute, labels))
    if path.is_dir():
        found = list_files(path, problems, [str(absolute(folder)) for folder in without])
        # A split or a data.yaml stands for the files around it. Any other file stands for itself alone.
        folders = (root_of_split(one) if one.suffix.lower() in (".txt", *YAML_SUFFIXES) else one for one in given)
        read = tuple(os.path.join(folder, "") for folder in folders)
        unread.add(
            "only images are taken from this folder. For labels, give it to --labels too",
            *(file for file in found.label_files if not file.startswith(read) and Path(file) not in given),
        )
        unread.add_other_pictures(found)
    elif path.is_file() and path.suffix.lower() in SUFFIXES:
        found = Listing(images=[str(path)])
    elif path.is_file() and path.suffix.lower() in VIDEO_SUFFIXES:
        found = Listing(videos=[str(path)])
    else:
        of_labels = Problems()
        entries = list(scan(path, of_labels))
        if path not in given:
            problems.warnings += [f"{error} Its image may be left out" for error in of_labels.errors]
            if any(entry.label for entry in entries):
                problems.warnings.append(f"{path}: only its images are taken. For its labels, give it to --labels too")
        found = Listing(images=list(dict.fromkeys(entry.path for entry in entries if entry.path)))
        unread.add(f"{path} names such an image, but none was found", *(one.name for one in entries if not one.path))
    if not found.images and not found.videos:
        cause = "".join(f" {message}." for message in unread.messages())
        if any(file.lower().endswith((".zip", *OTHER_ARCHIVES)) for file in (str(path), *found.label_files)):
            cause += " Images in an archive are not read: unpack it."
        raise InputError(f"{path}: holds no images ({', '.join(SUFFIXES)}) and no videos. Check the path.{cause}")
    problems.warnings += unread.messages()
    warn_of_partly_shown(found.images, problems)
    return found
