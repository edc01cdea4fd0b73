"""Where a campaign's images are now: they, or the campaign, may have been moved or changed."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ..budget.ledger import EVALUATION, POOL
from ..formats.images.reading import content_key
from ..formats.records import Image

if TYPE_CHECKING:
    from .store import Store


def stamp_of(path: str) -> str:
    status = os.stat(path)
    return f"{status.st_size}:{status.st_mtime_ns}"


def _is_unchanged(path: str, key: str, stamp: str) -> bool:
    try:
        return stamp_of(path) == stamp or content_key(path) == key
    except OSError:
        return False


@dataclass(frozen=True)
class LocatedImages:
    """The images that can be read, at today's paths, and those that are missing or changed.

    `moved` gives, for each recorded path whose file is elsewhere now, that place and the file's key.
    """

    pool: list[Image]
    evaluation: list[Image]
    lost: list[Image]
    moved: dict[str, tuple[str, str]]

    @property
    def readable(self) -> dict[str, Image]:
        return {image.key: image for image in (*self.pool, *self.evaluation)}

    @property
    def paths(self) -> dict[str, str]:
        return {image.key: image.path for image in (*self.pool, *self.evaluation, *self.lost)}

    @property
    def warnings(self) -> list[str]:
        names = ", ".join(image.path for image in self.lost[:3]) + (", ..." if self.lost[3:] else "")
        message = (
            f"{len(self.lost)} images are missing or changed, and are left out; their labels are kept ({names}). "
            "`baod add --images FOLDER` finds them again by their content."
        )
        return [message] if self.lost else []


def _unchanged_files(store: Store) -> dict[str, tuple[str, str]]:
    home, found = store.ledger.setting("home"), {}
    for path, key, stamp in store.ledger.files():
        # The images may have moved together with the campaign.
        along = [] if home == str(store.folder) else [os.path.normpath(store.folder / os.path.relpath(path, home))]
        if place := next((place for place in (*along, path) if _is_unchanged(place, key, stamp)), None):
            found[path] = place, key
    return found


def locate_images(store: Store) -> LocatedImages:
    """Look for every image's file, and write nothing."""
    files = _unchanged_files(store)
    elsewhere = {key: place for place, key in files.values()}
    located = LocatedImages([], [], [], {path: found for path, found in files.items() if found[0] != path})
    for role, readable in ((POOL, located.pool), (EVALUATION, located.evaluation)):
        for image in store.ledger.images(role):
            place, key = files.get(image.path, (None, None))
            if path := place if key == image.key else elsewhere.get(image.key):
                readable.append(image if path == image.path else replace(image, path=path))
            else:
                located.lost.append(image)
    return located


def record_locations(store: Store) -> LocatedImages:
    """Locate the images, and keep their new paths. The caller is `writing()`."""
    ledger, located = store.ledger, locate_images(store)
    for role, images in ((POOL, located.pool), (EVALUATION, located.evaluation)):
        ledger.add_images(set(images).difference(ledger.images(role)), role)
    ledger.forget_files(located.moved)
    ledger.add_files((place, key, stamp_of(place)) for place, key in located.moved.values())
    ledger.set("home", str(store.folder))
    return located
