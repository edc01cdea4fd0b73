"""Writing a model's boxes and their counts, one image or frame at a time and in constant memory."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

import yaml

from ...files import write_json, write_text
from ..records import SCORE_DIGITS, Box, Image, folded
from ..tables import writing_csv
from .export_names import is_reserved, usable_stem, with_key
from .own_exports import COUNTS_FILE as COUNTS_FILE
from .own_exports import MARKS_FILE, PREDICTIONS
from .voc import write_voc
from .writers import writing_coco, writing_yolo

_SOURCE = "model-labelled: predicted"
_Write = Callable[[str, Image, list[Box], int | None], None]


class PredictionWriter(Protocol):
    def __call__(self, name: str, image: Image, boxes: Iterable[Box], frame: int | None = None) -> None:
        """Add an image under its relative name, or a frame under `clip.mp4#NUMBER`."""


class _Stems:
    """Names for label files. Of two images that differ only in suffix or letter case, the second gets its key added."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def of(self, name: str, image: Image, frame: int | None) -> str:
        if frame is not None:
            # As a campaign names the frames that it draws.
            return f"{usable_stem(name.removesuffix(f'#{frame}'))}_{frame:07d}"
        stem = usable_stem(name)
        while folded(stem) in self._taken or is_reserved(stem):
            stem = with_key(stem, image)
        self._taken.add(folded(stem))
        return stem


@contextmanager
def _as_coco(folder: Path, classes: Sequence[str]) -> Iterator[_Write]:
    with writing_coco(folder / f"{PREDICTIONS}.json", classes) as write:
        yield lambda name, image, boxes, frame: write(name, image, boxes, **({} if frame is None else {"frame": frame}))


@contextmanager
def _as_yolo(folder: Path, classes: Sequence[str]) -> Iterator[_Write]:
    stems = _Stems()
    fields = yaml.safe_dump({"names": dict(enumerate(classes)), "model_labelled": True}, sort_keys=False)
    write_text(folder / "data.yaml", f"# A model made these labels. {MARKS_FILE} has their scores.\n{fields}")
    with writing_yolo(folder, classes) as write:
        yield lambda name, image, boxes, frame: write(f"labels/{stems.of(name, image, frame)}.txt", image, boxes, False)


@contextmanager
def _as_voc(folder: Path, classes: Sequence[str]) -> Iterator[_Write]:
    stems = _Stems()

    def write(name: str, image: Image, boxes: list[Box], frame: int | None) -> None:
        path = folder / "Annotations" / f"{stems.of(name, image, frame)}.xml"
        path.parent.mkdir(parents=True, exist_ok=True)
        write_voc(path, name, image, boxes, _SOURCE)

    write_json(folder / "dataset_meta.json", {"labels": list(classes)})
    yield write


@contextmanager
def _as_csv(folder: Path, classes: Sequence[str]) -> Iterator[_Write]:
    def write(name: str, image: Image, boxes: list[Box], frame: int | None) -> None:
        for box in boxes:
            score = None if box.score is None else round(box.score, SCORE_DIGITS)
            add_row((name, box.name, *(round(value, 2) for value in box.corners), score, image.width, image.height))

    header = ("image", "class", "xmin", "ymin", "xmax", "ymax", "score", "image_width", "image_height")
    with writing_csv(folder / f"{PREDICTIONS}.csv", header) as add_row:
        yield write


_WRITERS: dict[str, Callable[[Path, Sequence[str]], AbstractContextManager[_Write]]] = {
    "coco": _as_coco,
    "yolo": _as_yolo,
    "voc": _as_voc,
    "csv": _as_csv,
}
PREDICTION_FORMATS = tuple(_WRITERS)


@contextmanager
def writing_predictions(folder: Path, kind: str, classes: Sequence[str]) -> Iterator[PredictionWriter]:
    """Yield a function that adds an image's boxes to files in `folder`, in one of `PREDICTION_FORMATS`."""

    def marked(name: str, image: Image, boxes: Iterable[Box], frame: int | None = None) -> None:
        write(name, image, [box if box.by_model else replace(box, by_model=True) for box in boxes], frame)

    with _WRITERS[kind](folder, classes) as write:
        yield marked


@dataclass
class Counts:
    """An open table of counts, with each class's total and the number of rows so far."""

    _add_row: Callable[[Iterable[object]], None]
    _video: bool
    totals: dict[str, int]
    rows: int = 0

    def add(self, name: str, boxes: Iterable[Box], frame: int | None = None, seconds: float | None = None) -> None:
        """Add the row of an image or a frame."""
        counts = Counter(box.name for box in boxes)
        for class_name, count in counts.items():
            self.totals[class_name] += count
        place = (frame, None if seconds is None else round(seconds, 3)) if self._video else ()
        self._add_row((name, *place, *(counts[class_name] for class_name in self.totals)))
        self.rows += 1


@contextmanager
def writing_counts(path: Path, classes: Sequence[str], video: bool = False) -> Iterator[Counts]:
    """Yield a table with a row for each image or frame, and a column for each class."""
    leading = ("image", "frame", "seconds") if video else ("image",)
    columns = (f"{name} (count)" if folded(name) in leading else name for name in classes)
    # Without a byte order mark, Excel reads the names in the computer's own code page.
    with writing_csv(path, (*leading, *columns), "utf-8-sig") as add_row:
        yield Counts(add_row, video, dict.fromkeys(classes, 0))
