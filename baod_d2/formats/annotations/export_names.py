"""What images are called in an export: by their own names, where those are unique."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from ..listing import accompanies_a_data_set
from ..records import Image, folded, readable
from .copy_names import KEY_DIGITS

# A list of images has one name a line, and a backslash separates folders on Windows.
_UNUSABLE = re.compile(r"[\x00-\x1f\x7f\x85\u2028\u2029\\]|^[\s.]|\s$")
_LONGEST_STEM_BYTES = 200
# Images that lie deeper than this below their common folder come from unrelated places.
_MOST_FOLDERS = 4


def usable_stem(name: str) -> str:
    """Return a relative name without its suffix, and without what a file name or a list of them cannot hold."""
    *folders, stem = (_UNUSABLE.sub("_", part) for part in readable(os.path.splitext(name)[0]).split("/"))
    return "/".join([*folders, stem.encode()[:_LONGEST_STEM_BYTES].decode(errors="ignore")])


def is_reserved(stem: str) -> bool:
    """Return whether a YOLO label of this name, such as `classes.txt`, would pass for another kind of file."""
    return accompanies_a_data_set(f"{PurePosixPath(stem).name}.txt")


def with_key(stem: str, image: Image) -> str:
    return f"{stem}-{image.key[:KEY_DIGITS]}"


def _relative_names(paths: list[Path]) -> dict[Path, str]:
    """Return each path below the folder that all share or, if they share none nearby, with as few folders as differ."""
    if not paths:
        return {}
    root = Path(os.path.commonpath([path.parent for path in paths]))
    depths = {path: len(path.parts) - len(root.parts) for path in paths}
    if root == root.parent or max(depths.values()) > _MOST_FOLDERS + 1:
        tails = Counter(path.parts[-depth:] for path in paths for depth in range(1, depths[path]))
        for path, whole in depths.items():
            depths[path] = next((depth for depth in range(1, whole) if tails[path.parts[-depth:]] == 1), whole)
    return {path: "/".join(path.parts[-depth:]) for path, depth in depths.items()}


class ExportNames:
    """The names of `images`, which are all that a campaign has, so that a name means one image in every export.

    With `copies`, an export holds the images, in flat folders. Without, it names the originals below their common
    folder, or below `home` for those that lie there, such as a video's frames. With `whole_paths`, the tables beside
    the splits name the originals where they lie. Without, nothing shows where that is.
    """

    def __init__(
        self, images: Iterable[Image], copies: bool = True, home: Path | None = None, whole_paths: bool = False
    ) -> None:
        self.copies, self.whole_paths, images = copies, whole_paths, list(images)
        paths = [Path(image.path) for image in images]
        if copies:
            names = {path: path.name for path in paths}
        else:
            names = {path: path.relative_to(home).as_posix() for path in paths if home and path.is_relative_to(home)}
            names |= _relative_names([path for path in paths if path not in names])
        self._originals = {image.key: readable(names[path]) for image, path in zip(images, paths, strict=True)}
        # Labels are named by the stem alone, and some disks ignore letter case.
        self._counts = Counter(folded(usable_stem(name)) for name in self._originals.values())

    def original(self, image: Image) -> str:
        """Return the relative name of the user's own file."""
        return self._originals[image.key]

    def stem(self, image: Image) -> str:
        """Return the unique name, without a suffix, of the image's label file and of its copy."""
        stem = usable_stem(self.original(image))
        return with_key(stem, image) if self._counts[folded(stem)] > 1 or is_reserved(stem) else stem
