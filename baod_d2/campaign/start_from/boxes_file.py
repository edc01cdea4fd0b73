"""The file in which a campaign keeps what the user's model suggests, and what BAOD's own would have suggested."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from ...errors import InputError
from ...files import require_version
from ...formats.records import Box
from .source import Suggested

FORMAT_VERSION = 1
FILE = "start_from.sqlite"
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS sources (source TEXT PRIMARY KEY, asked TEXT, classes TEXT, threshold REAL);
CREATE TABLE IF NOT EXISTS boxes (source TEXT, image TEXT, theirs TEXT NOT NULL, own TEXT, PRIMARY KEY (source, image));
PRAGMA user_version = {FORMAT_VERSION};
"""


@dataclass(frozen=True)
class Pair:
    """One image's boxes from the user's model, with scores, and from BAOD's, if that had a say when it was asked."""

    theirs: dict[Box, float]
    own: list[Box] | None


def _model_box(name: str, x0: float, y0: float, x1: float, y1: float) -> Box:
    return Box(name, x0, y0, x1, y1, by_model=True)


class BoxesFile:
    """The rows of one `Source`, in the class names of their time. It is opened for each use, so any thread may."""

    def __init__(self, folder: Path, source_id: str) -> None:
        self._path = folder / FILE
        self._source = source_id

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._path)) as database, database:
                [version] = database.execute("PRAGMA user_version").fetchone()
                require_version(self._path, version, FORMAT_VERSION)
                if not version:
                    database.executescript(_SCHEMA)
                yield database
        except sqlite3.DatabaseError as error:
            advice = "If it is damaged, delete it and give `baod set --start-from` again."
            raise InputError(f"{self._path}: cannot be used ({error}). {advice}") from None

    def add(self, suggested: Suggested) -> None:
        described = json.dumps(list(suggested.asked)), json.dumps(list(suggested.classes)), suggested.threshold
        rows = (
            (self._source, key, json.dumps([[box.name, *box.corners, score] for box, score in scores.items()]))
            for key, scores in suggested.scores.items()
        )
        with self._connected() as database:
            database.execute("INSERT OR REPLACE INTO sources VALUES (?, ?, ?, ?)", (self._source, *described))
            database.executemany("INSERT OR IGNORE INTO boxes (source, image, theirs) VALUES (?, ?, ?)", rows)

    def add_own(self, key: str, boxes: Iterable[Box]) -> None:
        own = json.dumps([[box.name, *box.corners] for box in boxes])
        with self._connected() as database:
            database.execute("UPDATE boxes SET own = ? WHERE source = ? AND image = ?", (own, self._source, key))

    def described(self) -> Suggested | None:
        """Return what was last added, without its images."""
        with self._connected() as database:
            row = database.execute("SELECT * FROM sources WHERE source = ?", (self._source,)).fetchone()
        return row and Suggested(json.loads(row[1]), json.loads(row[2]), row[3], {})

    def pairs(self, keys: Iterable[str]) -> dict[str, Pair]:
        """Return the rows of those of the images that the model has been run on."""
        query, pairs = "SELECT theirs, own FROM boxes WHERE source = ? AND image = ?", {}
        with self._connected() as database:
            for key in keys:
                for theirs, own in database.execute(query, (self._source, key)):
                    scores = {_model_box(*box): score for *box, score in json.loads(theirs)}
                    pairs[key] = Pair(scores, own and [_model_box(*box) for box in json.loads(own)])
        return pairs

    def forget_all_but(self, source_ids: Collection[str]) -> None:
        """Delete the rows of every other source."""
        with self._connected() as database:
            for table in ("sources", "boxes"):
                query = f"DELETE FROM {table} WHERE source NOT IN (SELECT value FROM json_each(?))"
                database.execute(query, (json.dumps(list(source_ids)),))
