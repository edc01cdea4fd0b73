"""What BAOD's own models predicted on images whose boxes they had not learnt from. It holds no labels."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..budget.questions import Suggestions
from ..data.predictions import Detections
from ..errors import InputError
from ..files import require_version
from ..formats.records import Box

FORMAT_VERSION = 1
LOG_FILE = "prediction_log.sqlite"
_SECONDS_TO_WAIT = 30
_SCHEMA = f"""
BEGIN IMMEDIATE;
-- For each image, the last prediction of a round's detector, and the last of the quick learner.
CREATE TABLE IF NOT EXISTS predictions (
    image TEXT NOT NULL, by_detector INTEGER NOT NULL, model TEXT NOT NULL, labels REAL NOT NULL,
    thresholds TEXT NOT NULL, rows BLOB NOT NULL, PRIMARY KEY (image, by_detector)
);
CREATE TABLE IF NOT EXISTS rounds (number INTEGER PRIMARY KEY, labels REAL NOT NULL, thresholds TEXT NOT NULL);
-- The first round that trained on boxes of each image.
CREATE TABLE IF NOT EXISTS learnt (image TEXT PRIMARY KEY, round INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS drawn_at_random (image TEXT PRIMARY KEY);
-- The corrections that a round's labels would probably need, for the images that it has looked at.
CREATE TABLE IF NOT EXISTS expected_errors (image TEXT PRIMARY KEY, round INTEGER NOT NULL, errors REAL NOT NULL);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


@dataclass(frozen=True)
class Model:
    """A model that has predicted.

    Attributes:
        labels: how much it had learnt from, in boxes.
        thresholds: the score from which a detection counts, for each of its classes in the order of their numbers.
            They have the names of its day.
    """

    name: str
    labels: float
    thresholds: Mapping[str, float]


@dataclass(frozen=True)
class Prediction:
    """A model's detections in one image, faint ones included."""

    model: Model
    found: Detections

    @classmethod
    def of_suggestions(cls, suggestions: Suggestions, classes: Sequence[str], labels: float) -> Prediction:
        numbers = {name: number for number, name in enumerate(classes)}
        scores = {box: score for box, score in suggestions.scores.items() if box.name in numbers}
        corners, names = [box.corners for box in scores], [numbers[box.name] for box in scores]
        model = Model(suggestions.model, labels, dict.fromkeys(classes, suggestions.threshold))
        return cls(model, Detections.of(corners, list(scores.values()), names))

    def boxes(self) -> dict[Box, float]:
        """Return each detection with its score."""
        names, rows = list(self.model.thresholds), self.found.rows.tolist()
        return {
            Box(names[int(number)], x0, y0, x1, y1, by_model=True): score for x0, y0, x1, y1, score, number, _ in rows
        }

    def renumbered(self, names: Mapping[str, str], classes: Sequence[str]) -> Prediction:
        """Return it in today's `classes`, without those that were removed. `names` has today's name for each old one.

        Its `thresholds` then name only the classes that the model knew, and no longer give their numbers.
        """
        numbers = {name: number for number, name in enumerate(classes)}
        thresholds = self.model.thresholds
        rows = self.found.rows.copy()
        rows[:, 5] = np.array([numbers.get(names.get(name, ""), -1) for name in thresholds])[self.found.classes]
        renamed = {names[name]: least for name, least in thresholds.items() if names.get(name) in numbers}
        return Prediction(Model(self.model.name, self.model.labels, renamed), Detections(rows[rows[:, 5] >= 0]))


def _cells(prediction: Prediction) -> tuple[str, float, str, bytes]:
    model = prediction.model
    return model.name, model.labels, json.dumps(model.thresholds), prediction.found.rows.astype("<f4").tobytes()


def _prediction(model: str, labels: float, thresholds: str, rows: bytes) -> Prediction:
    found = Detections(np.frombuffer(rows, "<f4").reshape(-1, 7).copy())
    return Prediction(Model(model, labels, json.loads(thresholds)), found)


class PredictionLog:
    """A campaign's log. Each call opens the file anew, so any thread or process may use it. Reading never makes it."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / LOG_FILE

    @contextmanager
    def _open(self, to_write: bool = False) -> Iterator[sqlite3.Connection]:
        try:
            location = self.path if to_write or self.path.exists() else ":memory:"
            with closing(sqlite3.connect(location, timeout=_SECONDS_TO_WAIT)) as database:
                version = database.execute("PRAGMA user_version").fetchone()[0]
                require_version(self.path, version, FORMAT_VERSION)
                if not version:
                    database.executescript(_SCHEMA)
                with database:
                    yield database
        except sqlite3.DatabaseError as error:
            raise InputError(
                f"{self.path}: cannot be used ({error}). If it is damaged, delete it: it holds no labels, and "
                "precision and recall are then counted anew."
            ) from None

    def add(self, predictions: Mapping[str, Prediction], by_detector: bool, drawn: Iterable[str] = ()) -> None:
        """Keep these images' predictions in place of earlier ones, and note the images that were drawn at random."""
        rows = ((key, by_detector, *_cells(one)) for key, one in predictions.items())
        with self._open(to_write=True) as database:
            database.executemany("INSERT OR REPLACE INTO predictions VALUES (?, ?, ?, ?, ?, ?)", rows)
            database.executemany("INSERT OR IGNORE INTO drawn_at_random VALUES (?)", zip(drawn))

    def images(self, by_detector: bool) -> dict[str, float]:
        """Return the images that have a prediction, each with its model's `labels`, the newest first."""
        query = "SELECT image, labels FROM predictions WHERE by_detector = ? ORDER BY labels DESC, rowid DESC"
        with self._open() as database:
            return dict(database.execute(query, (by_detector,)))

    def newest(self, keys: Iterable[str], by_detector: bool | None = None) -> dict[str, Prediction]:
        """Return the predictions that these images have. By default, the detector's is preferred."""
        query = """SELECT model, labels, thresholds, rows FROM predictions
            WHERE image = ?1 AND by_detector = IFNULL(?2, by_detector) ORDER BY by_detector DESC"""
        with self._open() as database:
            stored = {key: database.execute(query, (key, by_detector)).fetchone() for key in keys}
        return {key: _prediction(*cells) for key, cells in stored.items() if cells}

    def drawn(self) -> frozenset[str]:
        """Return the images that were drawn at random."""
        with self._open() as database:
            return frozenset(key for (key,) in database.execute("SELECT image FROM drawn_at_random"))

    def add_round(self, number: int, labels: float, thresholds: Mapping[str, float], learnt: Iterable[str]) -> None:
        """Enter a round, before it is published, with the images whose boxes it has trained on."""
        with self._open(to_write=True) as database:
            database.execute("INSERT OR REPLACE INTO rounds VALUES (?, ?, ?)", (number, labels, json.dumps(thresholds)))
            database.executemany("INSERT OR IGNORE INTO learnt VALUES (?, ?)", ((key, number) for key in learnt))

    def round(self, number: int) -> Model | None:
        """Return a round's model, or `None` if it is older than the log."""
        with self._open() as database:
            row = database.execute("SELECT labels, thresholds FROM rounds WHERE number = ?", (number,)).fetchone()
        return Model(f"round {number}", row[0], json.loads(row[1])) if row else None

    def learnt_by(self, number: int) -> frozenset[str]:
        """Return the images whose boxes a round, or one before it, has trained on."""
        with self._open() as database:
            return frozenset(key for (key,) in database.execute("SELECT image FROM learnt WHERE round <= ?", (number,)))

    def set_expected_errors(self, number: int, errors: Mapping[str, float]) -> None:
        """Replace the corrections that each image is expected to need by those under this round's model."""
        with self._open(to_write=True) as database:
            database.execute("DELETE FROM expected_errors")
            rows = ((key, number, expected) for key, expected in errors.items())
            database.executemany("INSERT INTO expected_errors VALUES (?, ?, ?)", rows)

    def expected_errors(self, number: int) -> dict[str, float]:
        with self._open() as database:
            return dict(database.execute("SELECT image, errors FROM expected_errors WHERE round = ?", (number,)))
