"""What each question about one image would probably teach, and cost.

Teaching is counted in examples of each class, of two kinds: for placing its boxes, and for naming it. K classes make
2 x K accounts, those for placing first. A last one is for naming the classes that the model overlooks in an image.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import entr

from ..budget import Costs
from ..budget.actions.correct import price_of_corrections
from ..budget.offer import Floats
from ..data.catalog import Record, classes_in, is_annotated, is_boxed
from ..data.completion import apart_from, as_detections, overlaps
from ..data.mistakes import ASSUMED_MISTAKES, Mistakes
from ..data.predictions import Detections
from .calibration import LEAST_SCORE, Calibration

# A class that is surely found still counts for this much; one that is there but not found, for one more.
_WEIGHT_OF_THE_FOUND = 0.5
_LEAST_BITS_OF_A_QUESTION, _LEAST_CHANCE_OF_A_YES = 0.5, 0.25
_IOU_OF_ONE_OBJECT, _IOU_OF_A_JUDGED_BOX = 0.7, 0.5
_CHANCE_OF_A_PICK = 0.7
_POWER_OF_OBJECTS = 0.9


@dataclass(frozen=True)
class Worth:
    """What an answer teaches, against a drawn box in a fully boxed image. `docs/recipe.md` says how they were found.

    Attributes:
        kept: a suggestion that is kept, in an image that is corrected in full.
        accepted: a single box that is verified or picked.
        point: a click.
        bit: for naming, each bit of doubt about a tag that is removed.
    """

    kept: float = 0.7
    accepted: float = 0.1
    point: float = 0.15
    bit: float = 0.2

    def for_mistakes(self, seen: Mistakes) -> Worth:
        """Return these values, which hold for the assumed mix of mistakes, for a model that makes the ones seen.

        A drawn box teaches against every kind. Any other answer rises or falls with the share of the mistakes that it
        teaches against: a tag or a verdict says what is there, a click also where, and a kept box also its extent, but
        only where the model has that right already.
        """

        def shares(mistakes: Mistakes) -> Floats:
            naming = mistakes.wrong_class + mistakes.spurious
            return np.array([naming, naming + mistakes.missed]) / sum(mistakes)

        naming, finding = shares(Mistakes(*np.add(seen, ASSUMED_MISTAKES))) / shares(ASSUMED_MISTAKES)
        scaled = self.kept * finding, self.accepted * naming, self.point * finding, self.bit * naming
        return Worth(*(min(float(value), 1.0) for value in scaled))


@dataclass(frozen=True, slots=True)
class Prospect:
    """For some accounts, the examples that are added and the weight of each account's gain.

    `about` holds what single questions would be about: detections, classes, or the positions of points.
    """

    accounts: NDArray[np.int64]
    examples: Floats
    weights: Floats
    seconds: float | None = None
    about: Detections | Sequence[int] = ()

    def plus(self, other: Prospect, seconds: float | None = None, about: Detections | Sequence[int] = ()) -> Prospect:
        accounts, examples = np.r_[self.accounts, other.accounts], np.r_[self.examples, other.examples]
        weights = np.r_[self.weights, other.weights]
        return Prospect(accounts, examples, weights, seconds, about)


@dataclass(frozen=True)
class Outlook:
    """What holds for every image of an order. `headroom` (K,) is how much there is to gain in each class."""

    costs: Costs
    calibration: Calibration
    worth: Worth
    headroom: Floats


def examples_of(objects: ArrayLike) -> Floats:
    """What so many objects of one class in one image count for, since they are somewhat alike."""
    examples: Floats = np.power(objects, _POWER_OF_OBJECTS)
    return examples


def headroom_of(detections: Iterable[Detections], class_count: int) -> Floats:
    """(K,) near 1 on average: higher for the classes whose detections are seldom sure."""
    # One doubtful detection of each class stands for those that the model never finds.
    total, doubt = np.full(class_count, 0.5), np.full(class_count, 0.25)
    for found in detections:
        total += np.bincount(found.classes, found.scores, class_count)
        doubt += np.bincount(found.classes, found.scores * (1 - found.scores), class_count)
    headroom: Floats = doubt / total / np.mean(doubt / total)
    return headroom


def _bits(chances: Floats) -> Floats:
    bits: Floats = (entr(chances) + entr(1 - chances)) / np.log(2)
    return bits


def _boxes_around(point: tuple[float, float, int], found: Detections) -> int:
    boxes = found[found.classes == point[2]].boxes
    return int(((boxes[:, :2] <= point[:2]) & (boxes[:, 2:] >= point[:2])).all(axis=1).sum())


class ImageProspects:
    """Each method gives one action's prospect, or `None` where it would ask nothing."""

    def __init__(self, record: Record, found: Detections, outlook: Outlook) -> None:
        self.record, self.outlook, self.class_count = record, outlook, len(outlook.headroom)
        held = np.array(sorted(classes_in(record)), dtype=np.int64)
        unknown = np.array(record.get("unknown_classes", ()) if is_annotated(record) else range(self.class_count))
        self.unsearched = np.setdiff1d(unknown, held)
        unboxed = np.intersect1d(held, unknown) if is_boxed(record) else held
        found = found[(found.scores > LEAST_SCORE) & np.isin(found.classes, [*self.unsearched, *unboxed])]
        self.found = found = apart_from(found, as_detections(record.get("rejected", [])), _IOU_OF_ONE_OBJECT)

        self.classes = np.union1d(found.classes, unboxed).astype(np.int64)
        scores = np.where(found.classes == self.classes[:, None], found.scores, 0).astype(float)
        best, is_held = scores.max(axis=1, initial=0), np.isin(self.classes, held)
        self.chances = np.where(is_held, 1, outlook.calibration.present(best))
        self.counts = scores.sum(axis=1).clip(min=1)
        typical = np.square(scores).sum(axis=1) / scores.sum(axis=1).clip(min=1e-9)
        self.headroom = outlook.headroom[self.classes]
        self.weights = (_WEIGHT_OF_THE_FOUND + 1 - typical) * self.headroom
        constant, share = outlook.calibration.missed
        expected = float(self.chances @ self.counts)
        self.objects = max(expected, (1 + share) * float(scores.sum()) + constant)
        self.missed = self.objects - expected

    def _placing(self, of_the_found: Floats | float = 1.0, of_the_missed: float = 1.0) -> Prospect:
        """The arguments are what those objects are worth."""
        found = Prospect(self.classes, self.chances * examples_of(self.counts), self.weights * of_the_found)
        # Only a look at the whole image shows what the model misses. That is mostly more of the classes that it holds.
        missed = self.missed * self.chances / (self.chances.sum() or 1)
        more = examples_of(self.counts + missed) - examples_of(self.counts)
        return found.plus(Prospect(self.classes, more, (_WEIGHT_OF_THE_FOUND + 1) * self.headroom * of_the_missed))

    def _naming(self, asked: NDArray[np.bool_] | slice = slice(None)) -> Prospect:
        bits = _bits(self.chances[asked])
        return Prospect(self.classes[asked] + self.class_count, bits, self.headroom[asked] * self.outlook.worth.bit)

    def _looking(self) -> Prospect:
        """What a search for every class adds to naming."""
        unseen = len(np.setdiff1d(self.unsearched, self.classes))
        bits = unseen * _bits(np.array([self.outlook.calibration.overlooked])) / self.class_count
        weight = np.array([self.outlook.worth.bit * self.class_count])
        return self._naming().plus(Prospect(np.array([2 * self.class_count]), bits, weight))

    def _unjudged(self) -> Detections:
        """The best detection of each object that nobody has judged."""
        judged = as_detections([box for part in ("accepted", "loose") for box in self.record.get(part, ())])
        found = apart_from(self.found, judged, _IOU_OF_A_JUDGED_BOX)
        return found[~np.triu(overlaps(found.boxes, found.boxes) > _IOU_OF_ONE_OBJECT, 1).any(axis=0)]

    def box(self) -> Prospect:
        return self._placing().plus(self._looking())

    upgrade = box

    def tag(self) -> Prospect | None:
        return self._looking() if len(self.unsearched) else None

    def tag_class(self) -> Prospect | None:
        asked = _bits(self.chances) >= _LEAST_BITS_OF_A_QUESTION
        seconds = asked.sum() * self.outlook.costs.class_tag
        return replace(self._naming(asked), seconds=seconds, about=self.classes[asked].tolist()) if seconds else None

    def correct(self) -> Prospect | None:
        costs, kept = self.outlook.costs, self.outlook.worth.kept
        found = self._unjudged()
        tight = self.outlook.calibration.tight(found.scores)
        pays = tight * costs.each_box * kept > costs.verdict
        if not pays.any():
            return None
        found, tight = found[pays], tight[pays]
        shares = (np.where(found.classes == self.classes[:, None], tight, 0).sum(axis=1) / self.counts).clip(max=1)
        seconds = price_of_corrections(costs, len(found), max(self.objects - tight.sum(), 0))
        return self._placing(1 - (1 - kept) * shares).plus(self._looking(), round(seconds), found)

    def verify(self) -> Prospect | None:
        found = self._unjudged()
        found = found[self.outlook.calibration.tight(found.scores) >= _LEAST_CHANCE_OF_A_YES]
        if not len(found):
            return None
        asked = np.isin(self.classes, found.classes)
        tight = np.where(found.classes == self.classes[asked, None], self.outlook.calibration.tight(found.scores), 0)
        examples = np.minimum(tight.sum(axis=1), examples_of(tight.sum(axis=1)))
        placing = Prospect(self.classes[asked], examples, self.weights[asked] * self.outlook.worth.accepted)
        return placing.plus(self._naming(asked), len(found) * self.outlook.costs.verdict, found)

    def click(self) -> Prospect | None:
        point = self.outlook.worth.point
        return None if self.record.get("clicked_classes") else self._placing(point, point).plus(self._looking())

    def pick(self) -> Prospect | None:
        """For the points that no pick has failed on. A loose verdict leaves one box; a failed pick, more."""
        loose, points = as_detections(self.record.get("loose", [])), self.record.get("points", ())
        asked = [position for position, point in enumerate(points) if _boxes_around(point, loose) < 2]
        if not asked:
            return None
        classes, counts = np.unique([points[position][2] for position in asked], return_counts=True)
        weights = self.outlook.headroom[classes] * self.outlook.worth.accepted
        return Prospect(
            classes, _CHANCE_OF_A_PICK * examples_of(counts), weights, len(asked) * self.outlook.costs.pick, asked
        )
