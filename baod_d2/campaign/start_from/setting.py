"""Taking `--start-from` on `init` and `set`: the model is tried at once, and refused if it cannot suggest."""

from __future__ import annotations

import itertools
import secrets
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...annotators.files.matching import Matcher
from ...errors import InputError
from ...formats.annotations.model_labels import above_threshold
from ...formats.dataset import scan
from ...formats.listing import some_of
from ...formats.records import Box, Image, Problems, folded
from ...suggesters.given_predictions import GivenPredictions
from ...suggesters.model import SuggestingModel, Translated
from ...suggesters.sources import identify
from ..asking import random_questions
from ..store import Store
from .boxes_file import BoxesFile
from .source import FORMAT_VERSION, SETTING, Source, Suggested, suggested_by

# What `--start-from` takes to mean that there is no such model any more.
NONE = "none"
# The page asks for its first questions sooner than a worker could load the model.
_FIRST_IMAGES, _SECONDS_FOR_FIRST_IMAGES = 8, 20
_CLASSES_LISTED = 100


def _read_predictions(store: Store, location: str, warnings: list[str]) -> dict[Image, Sequence[Box]]:
    """Return the boxes that a file or a folder gives for each of the campaign's images."""
    problems, matcher = Problems(warnings=warnings), Matcher(store, {})
    entries, _ = above_threshold(scan(location, problems), 0)
    problems.raise_errors("Nothing was changed.")
    boxes: dict[Image, Sequence[Box]] = {}
    # Only its errors are told: a detector's faint boxes often stick out of the image, which is worth no warning.
    unfit = Problems()
    for entry in entries:
        if entry.label and entry.label.boxes is not None and not entry.withheld:
            with unfit.collecting():
                image = matcher.image(entry)
                boxes[image] = matcher.fitted(entry, image, unfit).boxes or ()
    if not any(boxes.values()):
        causes = unfit.errors[:1] or problems.warnings[-1:]
        raise InputError(" ".join([f"{location}: holds no model, and no boxes on the campaign's images.", *causes]))
    if unfit.errors:
        warnings.append(f"{location}: the boxes of {len(unfit.errors):,} images are left out. {unfit.errors[0]}")
    if any(box.score is None for own in boxes.values() for box in own):
        warnings.append(f"{location}: has boxes without a score, which are all suggested")
    return boxes


def _on_first_images(store: Store, source: Source, model: Translated) -> Suggested:
    state, end = store.state, time.monotonic() + _SECONDS_FOR_FIRST_IMAGES
    suggested = suggested_by(model, [])
    for question in itertools.islice(random_questions(state, store.assumed_costs), _FIRST_IMAGES):
        try:
            one = suggested_by(model, [state.images.readable[question.image]])
        except InputError:
            raise
        except Exception as error:  # noqa: BLE001  (the runtimes share no base class)
            cause = " ".join(str(error).split())[:300]
            raise InputError(f"{source.location}: loads, but fails on an image ({cause}). Give another.") from None
        suggested = replace(one, scores={**suggested.scores, **one.scores})
        if time.monotonic() > end:
            break
    return suggested


def _require_a_class(source: Source, model: SuggestingModel, translated: Translated) -> None:
    if not translated.names:
        theirs = list(dict.fromkeys(model.classes))[:_CLASSES_LISTED]
        raise InputError(
            f"{source.location}: none of its classes ({', '.join(theirs)}) is one of the campaign's "
            f"({', '.join(source.classes[:_CLASSES_LISTED])}). Pair them with --map THEIRS=OURS."
        )


def require_source(given: str) -> None:
    """Refuse what is plainly no model and no predictions, before any long work."""
    if given != NONE:
        identify(given)


@dataclass(frozen=True)
class Tried:
    """A model that has proved usable, or none: the value for the ledger's setting, and what to tell the user."""

    stored: Mapping[str, Any] | None
    done: str
    warnings: list[str]

    def store_in(self, store: Store) -> None:
        store.ledger.set(SETTING, self.stored)


def try_start(store: Store, given: str, class_map: Mapping[str, str]) -> Tried:
    """Load the model, and keep its first suggestions. That takes long, and writes nothing to the ledger."""
    if given == NONE:
        return Tried(None, "Only BAOD's own models suggest.", [])
    for old, new in class_map.items():
        if new and folded(new) not in store.class_named():
            raise InputError(f"--map {old}={new}: {new!r} is no class of this campaign ({', '.join(store.classes)}).")
    kind, location = identify(given)
    stored: dict[str, Any] = {"version": FORMAT_VERSION, "id": secrets.token_hex(8)}
    stored |= {"kind": kind, "location": location, "class_map": dict(class_map)}
    source, warnings = Source.read(store, stored), list[str]()
    predictions = _read_predictions(store, location, warnings) if kind == "predictions" else {}
    model = GivenPredictions(predictions) if predictions else source.open(store.state.config.get("MODEL.DEVICE"))
    translated = source.translated(model)
    _require_a_class(source, model, translated)
    first = suggested_by(translated, list(predictions)) if predictions else _on_first_images(store, source, translated)
    file, in_use = BoxesFile(store.folder, source.id), Source.of(store)
    file.add(first)
    file.forget_all_but([source.id, *([in_use.id] if in_use else [])])
    own_names = set(map(folded, model.classes))
    if unknown := [old for old, new in class_map.items() if new and old not in own_names]:
        warnings.append(f"{given}: has no class {some_of(unknown)}, which --map names")
    if lacking := [name for name in store.classes if name not in translated.thresholds]:
        warnings.append(f"{given}: has no class for {some_of(lacking)}. --map THEIRS=OURS pairs classes")
    names = ", ".join(name for name in store.classes if name in translated.thresholds)
    return Tried(stored, f"{given} suggests {names}, each until BAOD's own model does better.", warnings)
