"""A model's detections on many images, kept on disk so that memory does not grow with the pool."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError
from ..files import replacing, require_version

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Detections:
    """One image's N detections, best first. Each row is x0, y0, x1, y1 in its pixels, score, class, entropy."""

    rows: NDArray[np.float32]

    @classmethod
    def of(cls, boxes: ArrayLike, scores: ArrayLike, classes: ArrayLike) -> Detections:
        """Sort the output of a model that keeps no class distribution. The entropy is that of "this class, or not"."""
        chances = np.clip(np.asarray(scores, dtype=float), 1e-9, 1 - 1e-9)
        entropies = -chances * np.log(chances) - (1 - chances) * np.log(1 - chances)
        rows = np.column_stack([np.reshape(boxes, (-1, 4)), scores, classes, entropies]).astype(np.float32)
        return cls(rows[np.argsort(-rows[:, 4], kind="stable")])

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, selection: Any) -> Detections:
        return Detections(self.rows[selection])

    @property
    def boxes(self) -> NDArray[np.float32]:
        return self.rows[:, :4]

    @property
    def scores(self) -> NDArray[np.float32]:
        return self.rows[:, 4]

    @property
    def classes(self) -> NDArray[np.int64]:
        return self.rows[:, 5].astype(np.int64)

    @property
    def entropies(self) -> NDArray[np.float32]:
        return self.rows[:, 6]


def overlaps(first: NDArray[np.float32], second: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return the IoUs of (n, 4) and (m, 4) boxes, as (n, m). Further columns are ignored. Empty boxes get 0."""
    first, second = first[:, :4], second[:, :4]
    sides = np.minimum(first[:, None, 2:], second[:, 2:]) - np.maximum(first[:, None, :2], second[:, :2])
    shared = sides.clip(min=0).prod(axis=2)
    first_areas, second_areas = ((boxes[:, 2:] - boxes[:, :2]).prod(axis=1) for boxes in (first, second))
    ious: NDArray[np.float32] = shared / (first_areas[:, None] + second_areas - shared).clip(min=1e-9)
    return ious


def write_predictions(path: Path, predictions: Iterable[tuple[str, Detections]]) -> None:
    with replacing(path) as partial, closing(sqlite3.connect(partial)) as database, database:
        database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        database.execute("PRAGMA journal_mode = OFF")
        database.execute("CREATE TABLE detections (image TEXT PRIMARY KEY, rows BLOB NOT NULL)")
        rows = ((key, found.rows.astype("<f4").tobytes()) for key, found in predictions)
        database.executemany("INSERT OR REPLACE INTO detections VALUES (?, ?)", rows)


class Predictions:
    """A finished file of predictions. It is opened for each look-up, which makes it safe in forked loader workers."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def _connect(self) -> closing[sqlite3.Connection]:
        return closing(sqlite3.connect(f"{self.path.absolute().as_uri()}?mode=ro&immutable=1", uri=True))

    def check(self) -> None:
        try:
            with self._connect() as database:
                require_version(self.path, database.execute("PRAGMA user_version").fetchone()[0], FORMAT_VERSION)
                database.execute("SELECT 1 FROM detections LIMIT 0")
        except sqlite3.DatabaseError as error:
            raise InputError(f"{self.path}: is not a file of predictions ({error}).") from None

    def get_all(self, keys: Iterable[str]) -> Iterable[Detections | None]:
        with self._connect() as database:
            for key in keys:
                row = database.execute("SELECT rows FROM detections WHERE image = ?", (key,)).fetchone()
                yield row and Detections(np.frombuffer(row[0], dtype="<f4").reshape(-1, 7).copy())


class TeacherStore:
    """The teacher's predictions, in one file for each iteration at which they were made.

    The hook writes and the mapper reads. They meet on disk because loader workers hold a copy of the mapper that
    was made before any hook ran.
    """

    def __init__(self, output_dir: str | Path) -> None:
        self.folder = Path(output_dir, "teacher")

    def path(self, iteration: int) -> Path:
        return self.folder / f"{iteration:09d}.sqlite"

    def versions(self) -> list[int]:
        names = os.listdir(self.folder) if self.folder.is_dir() else ()
        return sorted(int(name[:9]) for name in names if name[:9].isdigit() and name[9:] == ".sqlite")

    def discard_from(self, iteration: int) -> None:
        for version in self.versions():
            if version >= iteration:
                self.path(version).unlink()

    def latest(self, key: str) -> Detections | None:
        for version in reversed(self.versions()):
            try:
                [found] = Predictions(self.path(version)).get_all([key])
            except sqlite3.OperationalError:
                if self.path(version).exists():
                    raise
                continue  # The hook discarded it while a worker was prefetching.
            return found
        return None
