"""Finding the image that an annotation names, although names go stale."""

from __future__ import annotations

import itertools
import operator
import os
import re
from collections.abc import Iterable, Iterator

from ..errors import InputError
from .images import SUFFIXES
from .limits import MAX_IMAGES, require_at_most
from .records import folded

_SKIPPED_FOLDERS = {"__macosx", "segmentationclass", "segmentationobject"}
_ROBOFLOW_RENAMING = re.compile(r"_(?:jpe?g|png|bmp|webp|tiff?)\.rf\.[0-9a-z]+$")
_FOLDERS_INDEXED = 4
IMAGE_FOLDERS = ("jpegimages", "images", "imgs", "img")
ANNOTATION_FOLDERS = ("annotations", "annotation", "labels", "xmls", "xml")


def walk(root: str, suffixes: tuple[str, ...]) -> Iterator[str]:
    """Files under `root` in a fixed order, without hidden files and segmentation masks."""
    visited = set()
    found = 0
    for folder, subfolders, names in os.walk(root, followlinks=True):
        visited.add(os.path.realpath(folder))
        subfolders[:] = [
            name
            for name in sorted(subfolders)
            if not name.startswith(".")
            and name.lower() not in _SKIPPED_FOLDERS
            and os.path.realpath(os.path.join(folder, name)) not in visited
        ]
        names.sort()
        for name in names:
            if not name.startswith(".") and name.lower().endswith(suffixes):
                found += 1
                require_at_most(root, found, MAX_IMAGES, "images")
                yield os.path.join(folder, name)


def stem_of(name: str) -> str:
    """The folded file name without its folders and without image or XML suffixes; other dots stay."""
    stem = folded(name.replace("\\", "/").rpartition("/")[2]).removesuffix(".xml")
    return stem.rpartition(".")[0] if stem.endswith(SUFFIXES) else stem


def folders_of(name: str) -> list[str]:
    """Innermost first, without those that only say which kind of file they hold."""
    folders = folded(name.replace("\\", "/")).split("/")[-2::-1]
    return [folder for folder in folders if folder not in (*IMAGE_FOLDERS, *ANNOTATION_FOLDERS, ".", "")]


class FileIndex:
    """Paths by their stem. Folders, then the suffix and its letter case, settle between equal stems."""

    def __init__(self, paths: Iterable[str]) -> None:
        # Most stems are unique, and a list for each would double the index of a large pool.
        self._by_stem: dict[str, str | list[str]] = {}
        self._by_folder: dict[tuple[str, ...], list[str]] = {}
        for path in paths:
            stem = stem_of(path)
            earlier = self._by_stem.setdefault(stem, path)
            if isinstance(earlier, list):
                earlier.append(path)
            elif earlier is not path:
                self._by_stem[stem] = [earlier, path]
        for stem, namesakes in self._by_stem.items():
            for path in namesakes if isinstance(namesakes, list) else ():
                folders = folders_of(path)[:_FOLDERS_INDEXED]
                for depth in range(len(folders)):
                    self._by_folder.setdefault((stem, *folders[: depth + 1]), []).append(path)

    def __iter__(self) -> Iterator[str]:
        for paths in self._by_stem.values():
            yield from [paths] if isinstance(paths, str) else paths

    def candidates(self, name: str) -> list[str]:
        stem = stem_of(name)
        if stem not in self._by_stem:
            stem = _ROBOFLOW_RENAMING.sub("", stem)
        paths = self._by_stem.get(stem, [])
        if isinstance(paths, str):
            return [paths]
        folders = folders_of(name)
        for depth in range(_FOLDERS_INDEXED):
            paths = self._by_folder.get((stem, *folders[: depth + 1]), paths)

        def likeness(path: str) -> tuple[int, bool, bool]:
            shared = sum(itertools.takewhile(bool, map(operator.eq, folders, folders_of(path))))
            file_name = os.path.basename(path)
            return shared, name.lower().endswith(file_name.lower()), name.endswith(file_name)

        best = max(map(likeness, paths), default=None)
        return [path for path in paths if likeness(path) == best]

    def find(self, name: str, source: str) -> str | None:
        paths = self.candidates(name)
        if len(paths) > 1:
            raise InputError(
                f"{source}: {name!r} could be any of {', '.join(paths[:5])}. Name its folder and suffix, or rename one."
            )
        return paths[0] if paths else None
