"""Bringing images and existing labels into a campaign."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..annotators.files.intake import book, match_all, without_evaluation
from ..annotators.files.matching import Matcher
from ..annotators.files.model_output import ModelOutput
from ..budget.ledger import POOL
from ..errors import InputError
from ..formats.dataset import open_images, scan
from ..formats.images.index import FileIndex
from ..formats.images.similarity import near_copies
from ..formats.listing import some_of
from ..formats.locations import list_images
from ..formats.records import Entry, Image, Problems
from ..formats.video_sampling import draw_frames
from .classes import Names, listed_names, with_remembered_map
from .image_files import record_locations
from .partly_known import PartlyKnown, is_partly_known_file, read_partly_known, take_in_partly_known
from .placement import place_images
from .store import FRAMES, ORDERS, Store


@dataclass(frozen=True)
class Sources:
    """Paths, and how to read their labels. `covers` is "all", or the classes that the labels looked for."""

    images: Sequence[str]
    labels: Sequence[str]
    val: Sequence[str]
    class_map: Mapping[str, str]
    covers: Names | None
    model_output: ModelOutput


@dataclass
class Additions:
    """Files that have been read and checked, and are not yet in the ledger. Labels are listed source by source."""

    sources: Sources
    images: list[Image] = field(default_factory=list)
    evaluation_images: list[Image] = field(default_factory=list)
    labels: list[list[Entry]] = field(default_factory=list)
    evaluation_labels: list[list[Entry]] = field(default_factory=list)
    partly_known: list[PartlyKnown] = field(default_factory=list)
    unlabelled: dict[str, list[str]] = field(default_factory=dict)
    problems: Problems = field(default_factory=Problems)


def _opened(paths: Iterable[str | None], problems: Problems) -> list[Image]:
    quiet = Problems(problems.errors)
    entries = (Entry(path, path, None, path=path) for path in dict.fromkeys(paths) if path)
    return [image for image, _ in open_images(entries, quiet) if image]


def _labels_at(location: str, found: Additions) -> list[Entry]:
    listed = list(scan(location, found.problems))
    entries = [entry for entry in listed if entry.label]
    found.unlabelled[location] = [entry.path for entry in listed if entry.path and not entry.label]
    if not entries and not found.problems.errors:
        cause = f" ({'; '.join(found.problems.warnings[-3:])})" if found.problems.warnings else ""
        raise InputError(f"{location}: holds no labels{cause}. `baod check` shows what a path holds.")
    return found.sources.model_output.admitted(entries, found.problems)


def read_additions(folder: Path, sources: Sources) -> Additions:
    found, paths = Additions(sources), list[str | None]()
    for location in sources.labels:
        if is_partly_known_file(location):
            found.partly_known += read_partly_known(location, found.problems)
        else:
            found.labels.append(_labels_at(location, found))
    paths += [entry.path for entry, _ in found.partly_known]
    for location in sources.val:
        found.evaluation_labels.append(_labels_at(location, found))
        if not all(entry.path for entry in found.evaluation_labels[-1]):
            raise InputError(
                f"{location}: the evaluation images must lie with their labels, not in a zip, and some were not found."
            )
    for location in sources.images:
        # An order's images are copies, and frames come from their videos.
        listing = list_images(
            location, found.problems, (*sources.labels, *sources.val), [folder / ORDERS, folder / FRAMES]
        )
        paths += listing.images
        for video in listing.videos:
            with found.problems.collecting():
                paths += draw_frames(video, folder / FRAMES, found.problems)
    found.images = _opened([*paths, *(entry.path for entry in itertools.chain(*found.labels))], found.problems)
    evaluation_paths = (entry.path for entry in itertools.chain(*found.evaluation_labels))
    found.evaluation_images = _opened(evaluation_paths, found.problems)
    found.problems.raise_errors("Nothing was changed.")
    taken = set(paths)
    for location, unlabelled in found.unlabelled.items():
        if names := [os.path.basename(path) for path in unlabelled if path not in taken]:
            found.problems.warnings.append(
                f"{location}: {len(names)} images have no label, and are left out ({some_of(names)})"
            )
    return found


def _leave_out_copies_of_the_pool(store: Store, found: Additions) -> None:
    twins = near_copies(found.evaluation_images, store.ledger.images(POOL))
    copies = {image.path: twins[image.key].path for image in found.evaluation_images if image.key in twins}
    messages = [
        f"{path}: shows the same as {twin} in the pool, so it cannot serve for evaluation"
        for path, twin in copies.items()
    ]
    found.evaluation_images = [image for image in found.evaluation_images if image.path not in copies]
    if messages and not found.evaluation_images:
        raise InputError(
            f"{messages[0]}, nor can any other of these images. Give pictures that are new to the campaign."
        )
    found.problems.warnings += messages
    found.evaluation_labels = [
        [one for one in entries if one.path not in copies] for entries in found.evaluation_labels
    ]


def _boxed_paths(found: Additions) -> set[str]:
    index, entries = FileIndex(image.path for image in found.images), itertools.chain(*found.labels)
    boxed = (entry for entry in entries if entry.label and entry.label.boxes is not None)
    names = (name for entry in boxed for name in (entry.path or entry.name, entry.source)[: 1 + entry.one_image_file])
    return {path for name in names for path in index.candidates(name)}


def _covering(entries: list[Entry], covers: Sequence[str] | None) -> list[Entry]:
    """A source that never names a class says nothing of it, unless the user says that it does."""
    named = frozenset(covers or (name for entry in entries if entry.label for name in entry.label.tags))
    return [
        replace(entry, label=replace(entry.label, covers=named))
        if entry.label and entry.label.covers is None
        else entry
        for entry in entries
    ]


def take_in(store: Store, found: Additions, evaluation_size: int = 0, seed: int = 0) -> list[str]:
    """Returns what was done. The labels are free of charge. The caller holds the transaction."""
    warnings, covers, done = found.problems.warnings, found.sources.covers, []
    record_locations(store)
    if found.evaluation_images:
        _leave_out_copies_of_the_pool(store, found)
    boxed = _boxed_paths(found) if evaluation_size else ()
    new = place_images(store, found.images, found.evaluation_images, warnings, boxed, evaluation_size, seed)
    if files := len(found.images) + len(found.evaluation_images):
        done.append(f"{new} new images; {files - new} files repeat or relink an image that is known.")
    record_locations(store)
    matcher = Matcher(store, with_remembered_map(store, found.sources.class_map))
    covered = store.classes if covers == "all" else listed_names(covers or ())
    for position, entries in enumerate((*found.labels, *found.evaluation_labels)):
        if not entries:
            continue
        returned, _ = match_all(matcher, _covering(entries, covered), found.problems)
        if position < len(found.labels):
            returned = without_evaluation(store, returned, found.problems)
        receipt = book(store, returned, found.problems, paid=False)
        done.append(f"{receipt.delivered} labels taken in free of charge, {receipt.corrected} replaced.")
        if unknown := set(store.classes).difference(*(one.label.covers or () for one in returned)):
            warnings.append(
                f"{entries[0].source}: these labels never name {', '.join(sorted(unknown))}, which therefore count as "
                "unknown there. If they are absent, add the labels again with --covers all"
            )
    if found.partly_known:
        count = take_in_partly_known(store, matcher, found.partly_known)
        done.append(f"{count} partly known images taken in free of charge.")
    return done
