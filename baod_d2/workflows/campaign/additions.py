"""Bringing images and existing labels into a campaign, and keeping its evaluation set apart."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ... import terminal
from ...budget.ledger import EVALUATION, POOL
from ...errors import InputError
from ...formats.dataset import open_images, scan
from ...formats.image_index import FileIndex, walk
from ...formats.images import SUFFIXES
from ...formats.limits import MAX_IMAGES, require_at_most
from ...formats.records import Entry, Image, Problems
from ...formats.similarity import ranks_within, scenes
from ...seeds import derive_seed
from .intake import book, match_all
from .matching import Matcher, parse_class_map
from .reconcile import Verdict
from .state import Campaign, stamp_of

_MOST_HELD_OUT = 0.3


@dataclass
class Additions:
    """Files that have been read and checked, and are not yet in the ledger."""

    images: list[Image] = field(default_factory=list)
    evaluation_images: list[Image] = field(default_factory=list)
    # The entries of each source, which covers its own classes.
    labels: list[list[Entry]] = field(default_factory=list)
    problems: Problems = field(default_factory=Problems)


def _opened(paths: Iterable[str], problems: Problems) -> list[Image]:
    quiet = Problems(problems.errors)
    entries = (Entry(path, path, None, path=path) for path in paths)
    return [image for image, _ in open_images(entries, quiet) if image]


def _image_paths(location: str, campaign_folder: Path) -> list[str]:
    path = os.path.abspath(os.path.expanduser(location))
    if os.path.isdir(path):
        paths = list(walk(path, SUFFIXES))
    elif path.lower().endswith(SUFFIXES) and os.path.isfile(path):
        paths = [path]
    else:
        paths = [entry.path for entry in scan(path, Problems()) if entry.path]
    # An order's images are copies.
    paths = [path for path in paths if not path.startswith(f"{campaign_folder / 'orders'}{os.sep}")]
    if not paths:
        raise InputError(f"{path}: holds no images ({', '.join(SUFFIXES)}). Check the path.")
    return paths


def read_additions(folder: Path, images: Sequence[str], labels: Sequence[str], val: Sequence[str]) -> Additions:
    found = Additions()
    pool_paths = dict.fromkeys(path for location in images for path in _image_paths(location, folder))
    evaluation_paths: dict[str, None] = {}
    for locations, paths in ((labels, pool_paths), (val, evaluation_paths)):
        for location in locations:
            entries = [entry for entry in scan(location, found.problems) if entry.label]
            if not entries and not found.problems.errors:
                raise InputError(f"{location}: holds no labels. `baod check` shows what a path holds.")
            found.labels.append(entries)
            paths.update(dict.fromkeys(entry.path for entry in entries if entry.path))
            if paths is evaluation_paths and not all(entry.path for entry in entries):
                raise InputError(
                    f"{location}: the evaluation images must lie with their labels, and some were not found."
                )
    found.images, found.evaluation_images = (
        _opened(pool_paths, found.problems),
        _opened(evaluation_paths, found.problems),
    )
    found.problems.raise_errors("Nothing was changed.")
    return found


def _hold_out(
    images: list[Image], groups: np.ndarray, barred: set[int], wanted: int, seed: int
) -> tuple[set[int], list[str]]:
    """Whole random scenes to keep out of training, and the images among them to box, spread over those scenes."""
    rng, sizes = np.random.default_rng(derive_seed(seed, "evaluation")), np.bincount(groups)
    room, held = int(_MOST_HELD_OUT * len(images)), set[int]()
    for group in rng.permutation(groups).tolist():
        if len(held) < wanted and group not in held and group not in barred and sizes[group] <= room:
            held.add(group)
            room -= sizes[group]
    members = np.flatnonzero(np.isin(groups, list(held)))
    ranks = ranks_within(groups[members], luck := rng.random(len(members)))
    return held, [images[index].key for index in members[np.lexsort((luck, ranks))][:wanted]]


def _place_images(campaign: Campaign, found: Additions, evaluation_size: int, seed: int) -> None:
    ledger, warnings = campaign.ledger, found.problems.warnings
    known = {role: ledger.images(role) for role in (POOL, EVALUATION)}
    pool_keys = {image.key for image in known[POOL]}
    if taken := [image.path for image in found.evaluation_images if image.key in pool_keys]:
        raise InputError(f"{taken[0]}: is in the campaign's pool already, so it cannot serve for evaluation.")
    everything = [*known[POOL], *known[EVALUATION], *found.evaluation_images, *found.images]
    images = sorted({image.key: image for image in reversed(everything)}.values(), key=lambda image: image.key)
    require_at_most(campaign.folder, len(images), MAX_IMAGES, "images")
    groups = scenes([image.perceptual_hash for image in images])
    group_of = dict(zip((image.key for image in images), groups.tolist(), strict=True))
    held = {group_of[image.key] for image in (*known[EVALUATION], *found.evaluation_images)}
    if evaluation_size:
        index, entries = FileIndex(image.path for image in found.images), itertools.chain(*found.labels)
        boxed = (entry for entry in entries if entry.label and entry.label.boxes is not None)
        names = (
            name for entry in boxed for name in (entry.path or entry.name, entry.source)[: 1 + entry.one_image_file]
        )
        labelled = {path for name in names for path in index.candidates(name)}
        barred = {group_of[image.key] for image in found.images if image.path in labelled}
        held, wanted = _hold_out(images, groups, barred, evaluation_size, seed)
        ledger.set("evaluation_to_box", wanted)
        if not wanted:
            warnings.append("no evaluation set: the images are too few, too alike, or all boxed. Give one with --val")
    elif kept_out := {image.key for image in found.images if group_of[image.key] in held} - pool_keys:
        warnings.append(f"{len(kept_out)} images equal or resemble evaluation images, and are never trained on")
    for role in (POOL, EVALUATION):
        ledger.add_images((image for image in images if (group_of[image.key] in held) == (role == EVALUATION)), role)
    new_files = [*found.images, *found.evaluation_images]
    ledger.add_files((image.path, image.key, stamp_of(image.path)) for image in new_files)
    given = {*ledger.setting("given_evaluation"), *(image.key for image in found.evaluation_images)}
    ledger.set("given_evaluation", sorted(given))
    new = len(images) - len(known[POOL]) - len(known[EVALUATION])
    if new_files:
        terminal.say(f"{new} new images; {len(new_files) - new} files repeat or relink an image that is known.")


def _covering(entries: list[Entry], covers: Sequence[str] | None) -> list[Entry]:
    """A source that never names a class says nothing of it, unless the user says that it does."""
    named = frozenset(covers or (name for entry in entries if entry.label for name in entry.label.tags))
    return [
        replace(entry, label=replace(entry.label, covers=named))
        if entry.label and entry.label.covers is None
        else entry
        for entry in entries
    ]


def take_in(
    campaign: Campaign,
    found: Additions,
    class_map: Mapping[str, str],
    covers: str | None,
    evaluation_size: int = 0,
    seed: int = 0,
) -> None:
    """The caller holds the transaction. The labels are free of charge."""
    _place_images(campaign, found, evaluation_size, seed)
    campaign.settle_in()
    matcher = Matcher(campaign, class_map)
    covered = campaign.classes if covers == "all" else covers.split(",") if covers else None
    for entries in found.labels:
        returned, _ = match_all(matcher, _covering(entries, covered), found.problems)
        verdicts = book(campaign, returned, found.problems, paid=False).verdicts
        terminal.say(
            f"{verdicts[Verdict.DELIVERED]} labels taken in free of charge, {verdicts[Verdict.CORRECTED]} replaced."
        )
        if unknown := set(campaign.classes).difference(*(one.label.covers or () for one in returned)):
            found.problems.warnings.append(
                f"{entries[0].source}: these labels never name {', '.join(sorted(unknown))}, which therefore count as "
                "unknown there. If they are absent, add the labels again with --covers all"
            )
    terminal.warn_all(found.problems.warnings, "`baod check` lists them all")


def add(
    folder: str,
    images: Sequence[str],
    labels: Sequence[str],
    val: Sequence[str],
    class_map: Sequence[str],
    covers: str | None,
) -> None:
    if not (images or labels or val):
        raise InputError("There is nothing to add. Give --images, --labels or --val.")
    with Campaign.open(folder) as campaign:
        found = read_additions(campaign.folder, images, labels, val)
        with campaign.writing():
            campaign.settle_in()
            take_in(campaign, found, parse_class_map(class_map), covers)
