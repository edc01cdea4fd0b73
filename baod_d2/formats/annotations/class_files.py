"""Data sets that have one label file for each image and class."""

from __future__ import annotations

import functools
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from ..images.index import folders_of, stem_of
from ..images.reading import content_key
from ..records import Entry, Problems, folded
from .repeats import as_one


@functools.lru_cache(maxsize=1024)
def _words(text: str) -> str:
    return " " + " ".join(word.removesuffix("s") for word in re.findall(r"[^\W_]+", folded(text))) + " "


def _names_its_class(text: str, entry: Entry) -> bool:
    classes = entry.label.tags if entry.label else ()
    return len(classes) == 1 and _words(*classes) in _words(text)


def lies_in_class_folder(entry: Entry) -> bool:
    """Return whether a label file holds one class, and lies in a folder of that name, as `labels/gull/a.xml` does."""
    return any(_names_its_class(folder, entry) for folder in folders_of(entry.source)[:2])


def is_named_after_its_class(entry: Entry) -> bool:
    """Return whether a label file is named after its image and its one class, as `a_gull.xml` is."""
    stem, image = stem_of(entry.source), stem_of(entry.name)
    return bool(image) and image in stem and _names_its_class(stem.replace(image, " ", 1), entry)


def _identities(paths: Iterable[str]) -> dict[str, str]:
    """Return a value for each path that is equal for copies of one file. Only files of one size are read."""
    sizes = {path: os.path.getsize(path) if os.access(path, os.R_OK) else None for path in paths}
    counts = Counter(sizes.values())
    return {path: content_key(path) if size and counts[size] > 1 else path for path, size in sizes.items()}


def joined_by_image(entries: Sequence[Entry], problems: Problems) -> Iterator[Entry]:
    """Yield one entry for each image file, with the objects of all label files for it or for a copy of it."""
    identities, groups = _identities(entry.path for entry in entries if entry.path), dict[str, list[Entry]]()
    for entry in entries:
        groups.setdefault(identities[entry.path or ""], []).append(entry)
    for parts in groups.values():
        whole = as_one(parts, problems)
        yield from (replace(whole, path=path) for path in dict.fromkeys(part.path for part in parts))


def join_class_files(entries: Iterable[Entry], key_of: Callable[[Entry], str], problems: Problems) -> list[Entry]:
    """Return the entries, with the class files of each image as one. This is for labels without their images."""
    others, groups = [], dict[str, list[Entry]]()
    for entry in entries:
        if entry.one_image_file and not entry.path and (lies_in_class_folder(entry) or is_named_after_its_class(entry)):
            with problems.collecting():
                groups.setdefault(key_of(entry), []).append(entry)
        else:
            others.append(entry)
    return others + [as_one(parts, problems) for parts in groups.values()]
