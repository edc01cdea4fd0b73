"""A model's output that comes in as labels: refused, or taken above a threshold where people have said nothing."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

from ...budget.knowledge import Classes
from ...budget.questions import History, classes_from_a_model, edited_classes, known_from
from ...errors import InputError
from ...formats.annotations.model_labels import DEFAULT_MIN_SCORE, above_threshold, require_score
from ...formats.records import Entry, Label, Problems
from .matching import Returned


@dataclass(frozen=True)
class ModelOutput:
    """The user's choices: `--accept-model-labels` and `--min-score`."""

    accepted: bool = False
    min_score: float | None = None

    def __post_init__(self) -> None:
        require_score(self.min_score)
        if self.min_score is not None and not self.accepted:
            raise InputError("--min-score is the threshold for a model's boxes. Add --accept-model-labels.")

    def admitted(self, entries: Iterable[Entry], problems: Problems) -> list[Entry]:
        """Return one source's entries, without a model's faint boxes. Raises if a model's output is not accepted."""
        entries = list(entries)
        by_model = next((entry for entry in entries if entry.label and entry.model_labelled), None)
        if by_model is None:
            return entries
        if not self.accepted:
            raise InputError(
                f"{by_model.source}: is a model's output ({by_model.model_labelled}), and nothing was changed. To "
                f"train on its boxes from a score of {DEFAULT_MIN_SCORE:g} up, add --accept-model-labels."
            )
        entries, told = above_threshold(entries, self.min_score)
        # It goes first, since only the first few warnings are shown.
        problems.warnings[:0] = [told] if told else []
        return entries


def beside_peoples_work(returned: Returned, history: History, classes: Classes) -> Returned | None:
    """Return a model's label without the classes in which it would overrule people, or `None` if none is left."""
    label, boxes = returned.label, returned.label.boxes or ()
    answers = [answer for answer in history.answers if answer.source != returned.entry.source]
    known = known_from(answers)
    from_a_model = classes_from_a_model(answers) | {box.name for box in known.boxes if box.score is not None}
    checked = {box.name for box in known.boxes if not (box.by_model and box.name in from_a_model)}
    checked |= edited_classes(answers)
    settled = (known.complete - from_a_model) | checked | (known.present - from_a_model - label.tags)
    # A file may hold people's own corrections beside the model's boxes.
    settled -= {box.name for box in boxes if not box.by_model}
    if not settled:
        return returned
    if not (covers := (classes if label.covers is None else label.covers | label.tags) - settled):
        return None
    kept = None if label.boxes is None else tuple(box for box in boxes if box.name in covers)
    return replace(returned, label=Label(label.tags & covers, kept, covers))
