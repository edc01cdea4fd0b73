"""Labels as plain values, whatever format they came from."""

from __future__ import annotations

import contextlib
import math
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from ..errors import InputError

# Marks that annotators set like classes. Many tools store nothing for an image that was looked at and left as it was.
NO_OBJECTS, DONE = "no_objects", "done"
# The size that boxes in fractions or percent refer to, where a file states none.
SIZE_UNKNOWN = (10_000, 10_000)
HOW_TO_CORRECT = "Keep the boxes that fit, delete the others, and draw those that are missing."
# The attribute that marks, in an export, a box which a model placed.
BY_MODEL = "model_labelled"
SCORED = "its boxes have a model's scores"
# How an export marks an image where a model looked for classes that no person had, whether or not it found any.
FILLED_IN = "model-labelled where no person had labelled it"
SCORE_DIGITS = 5
_STRAY_BYTES = {0xDC00 + byte: byte for byte in range(128, 256)}


@dataclass(frozen=True, slots=True, order=True)
class Box:
    """Corners in pixels of the upright image; (0, 0) is the outer corner of its first pixel.

    `by_model` says that a model placed them, whether or not a person has accepted the box. `score` is the model's
    confidence in a box that no person is known to have checked.
    """

    name: str
    x0: float
    y0: float
    x1: float
    y1: float
    difficult: bool = False
    crowd: bool = False
    by_model: bool = field(default=False, compare=False)
    score: float | None = field(default=None, compare=False)

    @property
    def corners(self) -> tuple[float, float, float, float]:
        return self.x0, self.y0, self.x1, self.y1

    def moved(self, x0: float, y0: float, x1: float, y1: float) -> Box:
        """The same object between two opposite corners, given in any order."""
        corners = min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)
        return Box(self.name, *corners, self.difficult, self.crowd, self.by_model, self.score)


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
    perceptual_hash: int = 0  # Near-duplicates differ in few of its bits.


@dataclass(slots=True)
class Entry:
    """What an annotation file says of one image, before the image itself has been opened."""

    source: str
    name: str
    label: Label | None
    size: tuple[int, int] | None = None
    path: str | None = None
    key: str | None = None  # BAOD's own id, where the tool carried it through.
    scalable: bool = False  # The boxes are fractions of `size`, whatever the image's real size.
    one_image_file: bool = False  # The source describes this image alone, so someone saved it for this image.
    confirmed: bool = False  # A person marked the image as finished.
    withheld: str | None = None  # Why the label, though stored, must not be used.
    edited: float | None = None  # When the tool says that this label was last changed, in Unix time.
    exported: float | None = None  # When its file was written.
    seconds: float | None = None  # How long the annotator took.
    annotator: str | None = None  # Who made the label, where the tool says.
    model_labelled: str | None = None  # What shows that a model made the label, such as "its boxes have scores".
    upright: bool = False  # The boxes lie on the upright picture, even if `size` is that of the stored pixels.

    @property
    def proves_absence(self) -> bool:
        """Whether having no objects means empty. COCO, for one, lists an image that nobody opened the same way."""
        return self.confirmed or self.one_image_file


@dataclass(frozen=True, slots=True)
class Task:
    """One image of an order, as an annotator gets it."""

    image: Image
    file_name: str
    action: str
    suggested: tuple[Box, ...] = ()
    known_tags: tuple[str, ...] = ()
    only_classes: tuple[str, ...] = ()  # If any, the others are boxed already, and `suggested` holds those boxes.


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


def same_label(first: Label, second: Label, tolerance: float = 0.01) -> bool:
    """Equal but for the order of the boxes, what they cover, and `tolerance` pixels at each corner."""
    if (
        first.tags != second.tags
        or first.complete != second.complete
        or len(first.boxes or ()) != len(second.boxes or ())
    ):
        return False
    ours, theirs = _corners_by_kind(first), _corners_by_kind(second)
    return ours.keys() == theirs.keys() and all(_same_corners(ours[kind], theirs[kind], tolerance) for kind in ours)


def _corners_by_kind(label: Label) -> dict[tuple[str, bool, bool], list[tuple[float, ...]]]:
    kinds: dict[tuple[str, bool, bool], list[tuple[float, ...]]] = {}
    for box in label.boxes or ():
        kinds.setdefault((box.name, box.difficult, box.crowd), []).append(box.corners)
    return kinds


def _same_corners(first: list[tuple[float, ...]], second: list[tuple[float, ...]], tolerance: float) -> bool:
    if len(first) != len(second):
        return False
    pairs = zip(sorted(first), sorted(second), strict=True)
    if all(abs(a - b) <= tolerance for ours, theirs in pairs for a, b in zip(ours, theirs, strict=True)):
        return True
    # SciPy is slow to import, and most labels are settled by now.
    from .box_pairing import can_be_paired

    return can_be_paired(first, second, tolerance)


def readable(text: str) -> str:
    """Text that UTF-8 can hold: the stray bytes of an old file name become the Latin-1 letters that they were."""
    return text if text.isascii() else text.translate(_STRAY_BYTES)


def clean_name(name: str) -> str:
    return sys.intern(" ".join(unicodedata.normalize("NFC", readable(name).replace("\0", " ")).split()))


def folded(name: str) -> str:
    """Equal for names that differ only in letter case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFC", name).split()).casefold()


def mark_of(name: str) -> str | None:
    spelled = folded(name).replace(" ", "_")
    return spelled if spelled in (NO_OBJECTS, DONE) else None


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


def with_score(box: Box, stated: object) -> Box:
    """Return the box as a model's, with the score that a file states for it if that is a number or a percentage."""
    text, score = str(stated).strip().replace(",", "."), None
    with contextlib.suppress(ValueError):
        score = number(text.removesuffix("%"), "a score") / (100 if text.endswith("%") else 1)
    return replace(box, by_model=True, score=score)
