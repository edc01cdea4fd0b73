"""Labels as plain values, whatever format they came from."""

from __future__ import annotations

import math
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from ..errors import InputError


@dataclass(frozen=True, slots=True, order=True)
class Box:
    """Corners in pixels of the upright image; (0, 0) is the outer corner of its first pixel."""

    name: str
    x0: float
    y0: float
    x1: float
    y1: float
    difficult: bool = False
    crowd: bool = False

    @property
    def corners(self) -> tuple[float, float, float, float]:
        return self.x0, self.y0, self.x1, self.y1

    def moved(self, x0: float, y0: float, x1: float, y1: float) -> Box:
        """The same object between two opposite corners, given in any order."""
        return Box(self.name, min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1), self.difficult, self.crowd)


@dataclass(frozen=True, slots=True)
class Label:
    """What is known of an image: the classes present and, if it is boxed, every object (which may be none).

    `covers` names the classes that were looked for; `None` stands for all classes of the label's data set.
    """

    tags: frozenset[str]
    boxes: tuple[Box, ...] | None = None
    covers: frozenset[str] | None = None

    @classmethod
    def boxed(cls, boxes: Iterable[Box], covers: frozenset[str] | None = None) -> Label:
        boxes = tuple(boxes)
        return cls(frozenset(box.name for box in boxes), boxes, covers)

    @property
    def complete(self) -> bool:
        """Whether boxing could add nothing. Tags that name no class verify a negative."""
        return self.boxes is not None or not self.tags

    def renamed(self, names: Mapping[str, str]) -> Label:
        """Classes that `names` lacks are dropped."""
        boxes = self.boxes and tuple(replace(box, name=names[box.name]) for box in self.boxes if box.name in names)
        covers = self.covers and frozenset(names[name] for name in self.covers if name in names)
        return Label(frozenset(names[name] for name in self.tags if name in names), boxes, covers)


@dataclass(frozen=True, slots=True)
class Image:
    """An image file, identified by its content. The size is that of the upright picture."""

    key: str
    path: str
    width: int
    height: int


@dataclass(slots=True)
class Entry:
    """What an annotation file says of one image, before the image itself has been opened."""

    source: str
    name: str
    label: Label | None
    size: tuple[int, int] | None = None
    path: str | None = None


@dataclass
class Problems:
    """Errors stop a run; warnings say what was repaired or left out."""

    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Note a bad file and go on, so that one reading reports them all."""
        try:
            yield
        except InputError as error:
            self.errors.append(str(error))

    def raise_errors(self, hint: str = "") -> None:
        if self.errors:
            more = f"\n... and {len(self.errors) - 10} more. {hint}" if len(self.errors) > 10 else ""
            raise InputError("\n".join(self.errors[:10]) + more)


def clean_name(name: str) -> str:
    return sys.intern(" ".join(unicodedata.normalize("NFC", name).split()))


def folded(name: str) -> str:
    """Equal for names that differ only in letter case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFC", name).split()).casefold()


def usual_spellings(counts: Counter[str]) -> dict[str, str]:
    """Map each spelling of a class to the most frequent one."""
    usual: dict[str, str] = {}
    for name in sorted(counts, key=lambda name: (-counts[name], name != name.lower(), name)):
        usual.setdefault(folded(name), name)
    return {name: usual[folded(name)] for name in counts}


def number(value: object, what: str) -> float:
    try:
        parsed = float(str(value))
    except ValueError:
        parsed = math.nan
    if not math.isfinite(parsed):
        found = "missing" if value in (None, "") else f"{value!r:.40}, not a number such as 12 or 12.5"
        raise ValueError(f"{what} is {found}")
    return parsed
