"""The feature cache on disk: one float16 array a file, named by the image's content."""

from __future__ import annotations

import contextlib
import os
import shutil
import time
from collections.abc import Container
from pathlib import Path

import numpy as np
from detectron2.utils import comm
from numpy.typing import NDArray

from .. import terminal
from ..files import replacing

FORMAT_VERSION = 1
# Checkpoints and the ledger need the disk more than a cache does.
_BYTES_LEFT_FREE = 2**30
_ABANDONED_AFTER_SECONDS = 3600


def cache_root(configured: str) -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "baod")
    return Path(configured or default).expanduser() / f"features-v{FORMAT_VERSION}"


def _is_window(path: Path) -> bool:
    """A window's key is its image's, a hash, with numbers joined to it by hyphens."""
    return "-" in path.stem


class FeatureFiles:
    """The files of one backbone at one resolution. `max_bytes` limits all of `root` together."""

    def __init__(self, root: Path, fingerprint: str, max_bytes: float) -> None:
        self.root, self.folder, self.max_bytes = root, root / fingerprint, max_bytes
        self.room = 0.0
        self._spare_room: float | None = None

    def path(self, key: str) -> Path:
        return self.folder / key[:2] / f"{key}.npy"

    def keys_of_whole_images(self) -> set[str]:
        return {path.stem for path in self.folder.glob("??/*") if not _is_window(path)}

    def has(self, key: str, payload_bytes: int) -> bool:
        try:
            return self.path(key).stat().st_size > payload_bytes
        except OSError:
            return False

    def read(self, key: str, shape: tuple[int, ...]) -> NDArray[np.float16] | None:
        """`None` for a file that is absent, cut off or foreign."""
        try:
            features = np.load(self.path(key))
        except (OSError, ValueError, EOFError):
            return None
        return features if features.shape == shape and features.dtype == np.float16 else None

    def write(self, key: str, features: NDArray[np.float16]) -> None:
        """Store features in the room that was made for them, or in place of a damaged file."""
        if features.nbytes <= self.room or self.path(key).exists():
            self.room -= features.nbytes
            self._save(key, features)

    def write_into_spare_room(self, key: str, features: NDArray[np.float16]) -> None:
        """Store features that nobody planned for, if that deletes no others."""
        if self._spare_room is None:
            try:
                # Every rank counts the same room, and must leave the others their share.
                self._spare_room = (self._survey(keep=())[0] - self.room) / comm.get_world_size()
            except OSError:
                self._spare_room = 0.0
        if features.nbytes <= self._spare_room:
            self._spare_room -= features.nbytes
            self._save(key, features)

    def _save(self, key: str, features: NDArray[np.float16]) -> None:
        try:
            with replacing(self.path(key), durable=False) as partial, partial.open("wb") as stream:
                np.save(stream, features)
        except OSError as error:
            self._give_up(error)

    def _survey(self, keep: Container[str]) -> tuple[float, list[tuple[int, str]]]:
        """Return the free bytes, and the size and path of each file that may go: windows first, and then the oldest."""
        self.folder.mkdir(parents=True, exist_ok=True)
        used, spare = 0, []
        for path in self.root.glob("*/??/*"):
            # Another run may be writing or evicting at the same time.
            with contextlib.suppress(FileNotFoundError):
                status = path.stat()
                if path.suffix == ".partial" and time.time() - status.st_mtime > _ABANDONED_AFTER_SECONDS:
                    path.unlink()
                elif path.suffix == ".npy":
                    used += status.st_size
                    if path.parent.parent != self.folder or path.stem not in keep:
                        spare.append((not _is_window(path), status.st_mtime, status.st_size, str(path)))
        free = min(self.max_bytes - used, shutil.disk_usage(self.root).free - _BYTES_LEFT_FREE)
        return free, [(size, name) for _, _, size, name in sorted(spare)]

    def make_room(self, needed_bytes: int, keep: Container[str]) -> None:
        """Delete features that this job has no use for, until `needed_bytes` fit or none are left."""
        self._spare_room = None
        try:
            self.room, spare = self._survey(keep)
            for size, name in spare:
                if self.room >= needed_bytes:
                    break
                Path(name).unlink(missing_ok=True)
                self.room += size
        except OSError as error:
            self._give_up(error)

    def _give_up(self, error: OSError) -> None:
        self.room = self._spare_room = 0
        terminal.warn(f"{self.root}: cannot be written ({error.strerror or error}); features will be computed again")
