"""Finding the image that an annotation names, although names go stale."""

from __future__ import annotations

import contextlib
import filecmp
import functools
import itertools
import operator
import os
import re
from collections.abc import Iterable, Iterator
from urllib.parse import parse_qs, unquote, unquote_plus

from ...errors import InputError
from ..listing import ANNOTATION_FOLDERS, IMAGE_FOLDERS
from ..records import folded, readable
from .reading import SUFFIXES

_ROBOFLOW_RENAMING = re.compile(r"_(?:jpe?g|png|bmp|webp|tiff?)\.rf\.[0-9a-z]+$")
# Label Studio puts eight hex digits before an upload's name, and before a download's. A date is not such a prefix.
_LABEL_STUDIO_PREFIX = re.compile(r"^(?:(?!(?:19|20)\d\d[01]\d[0-3]\d)[0-9a-f]{8}(?:-|__))+")
_LABEL_SUFFIX = re.compile(r"\.(?:xml|json|txt)$")
_FOLDERS_INDEXED = 4


def stem_of(name: str) -> str:
    """The folded file name without its folders and without the suffixes of images and labels; other dots stay."""
    stem = _LABEL_SUFFIX.sub("", folded(readable(name).replace("\\", "/").rpartition("/")[2]))
    return stem.rpartition(".")[0] if stem.endswith(SUFFIXES) else stem


def folders_of(name: str) -> list[str]:
    """Innermost first, without those that only say which kind of file they hold."""
    folders = folded(readable(name).replace("\\", "/")).split("/")[-2::-1]
    return [folder for folder in folders if folder not in (*IMAGE_FOLDERS, *ANNOTATION_FOLDERS, ".", "..", "")]


def _as_uploaded(stem: str) -> str:
    """What Label Studio keeps of a name, without the prefix that it adds."""
    return re.sub(r"[^-\w.]", "", _LABEL_STUDIO_PREFIX.sub("", stem).replace(" ", "_"))


def _as_before_encoding(name: str) -> list[str]:
    """Return what a file may have been called, if its name is an address or a browser has encoded it."""
    path, _, query = name.partition("?")
    # Label Studio serves a local file as `/data/local-files/?d=PATH`.
    return [*parse_qs(query).get("d", ()), unquote(path), unquote_plus(path), unquote(unquote(path))]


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

    @functools.cached_property
    def _stems_by_upload(self) -> dict[str, list[str]]:
        stems: dict[str, list[str]] = {}
        for stem in self._by_stem:
            if (uploaded := _as_uploaded(stem)) and uploaded != stem:
                stems.setdefault(uploaded, []).append(stem)
        return stems

    def _renamed(self, stem: str) -> list[str]:
        """The files that differ from `stem` only by Label Studio's renaming, on whichever side."""
        uploaded = _as_uploaded(stem)
        stems = [uploaded] * (uploaded in self._by_stem) + self._stems_by_upload.get(uploaded, [])
        if _LABEL_STUDIO_PREFIX.match(stem):  # Two prefixes that differ are two uploads.
            stems = [other for other in stems if other.endswith(stem) or not _LABEL_STUDIO_PREFIX.match(other)]
        found = (self._by_stem[other] for other in stems)
        return [path for paths in found for path in ([paths] if isinstance(paths, str) else paths)]

    def count(self, name: str) -> int:
        """Return how many paths have the stem of `name`."""
        paths = self._by_stem.get(stem_of(name), ())
        return 1 if isinstance(paths, str) else len(paths)

    def candidates(self, name: str) -> list[str]:
        """Return the paths that fit `name` best."""
        if (paths := self._spelled(name)) or not any(sign in name for sign in "%?+"):
            return paths
        return next(filter(None, map(self._spelled, _as_before_encoding(name))), [])

    def _spelled(self, name: str) -> list[str]:
        stem = stem_of(name)
        if stem not in self._by_stem:
            stem = _ROBOFLOW_RENAMING.sub("", stem)
        paths = self._by_stem.get(stem) or self._renamed(stem)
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
        """Return the path that `name` means, if any. Raises `InputError` if it could be several different images."""
        paths = self.candidates(name)
        if len(paths) > 1:
            # An export beside the originals holds copies of them, under their names.
            with contextlib.suppress(OSError):
                is_image = paths[0].lower().endswith(SUFFIXES)
                if is_image and all(filecmp.cmp(paths[0], other, shallow=False) for other in paths[1:]):
                    return min(paths, key=os.path.getmtime)
            raise InputError(
                f"{source}: {name!r} could be any of {', '.join(paths[:5])}. Name its folder and suffix, or rename one."
            )
        return paths[0] if paths else None
