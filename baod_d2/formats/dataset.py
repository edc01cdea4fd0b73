"""A data set from a path: open its images, and settle its classes."""

from __future__ import annotations

import itertools
import os
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from ..errors import InputError
from .annotations.geometry import NoUsableBoxError, fit_label
from .annotations.repeats import detail
from .annotations.scanning import scan as scan
from .images.reading import inspect_image
from .limits import MAX_CLASSES, require_at_most
from .listing import some_of
from .records import Entry, Image, Label, Problems, folded, same_label, usual_spellings

_IMAGES_IN_FLIGHT = 256


@dataclass
class Dataset:
    """Images by key, and the labels of those that are annotated."""

    images: dict[str, Image]
    labels: dict[str, Label]
    classes: list[str]
    warnings: list[str]


def open_images(entries: Iterable[Entry], problems: Problems) -> Iterator[tuple[Image | None, Label | None]]:
    """Each entry's image, where it has a sound one, and its label fitted to that image."""
    entries = iter(entries)
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as threads:
        while chunk := list(itertools.islice(entries, _IMAGES_IN_FLIGHT)):
            opened = [threads.submit(inspect_image, entry.path) if entry.path else None for entry in chunk]
            for entry, result in zip(chunk, opened, strict=True):
                image, orientation = None, 1
                if result is None:
                    problems.warnings.append(f"{entry.source}: the image {entry.name!r} was not found")
                else:
                    with problems.collecting():
                        image, orientation = result.result()
                if image and entry.label is None:
                    problems.warnings.append(f"{image.path}: is not annotated")
                try:
                    label = fit_label(entry, image, orientation, problems)
                except NoUsableBoxError as error:
                    label = None
                    problems.warnings.append(str(error))
                yield image, label


def with_doubts_noted(entries: Iterable[Entry], source: str, problems: Problems) -> Iterator[Entry]:
    """Pass the entries on, with a warning for labels that cannot be used, and for those that a model made."""
    by_model: dict[str, list[str]] = {}
    for entry in entries:
        if entry.withheld:
            problems.warnings.append(f"{entry.source}: the label of {entry.name} is left out: {entry.withheld}")
        elif entry.label and entry.model_labelled:
            by_model.setdefault(entry.model_labelled, []).append(entry.name)
        yield entry
    # These go first, since only the first few warnings of a run are shown.
    problems.warnings[:0] = [
        f"{source}: {len(names):,} images are model-labelled ({some_of(names)}): for each, {reason}"
        for reason, names in by_model.items()
    ]


def count_classes(label: Label, counts: Counter[str], source: object) -> None:
    counts.update(label.tags if label.boxes is None else (box.name for box in label.boxes))
    require_at_most(source, len(counts), MAX_CLASSES, "classes")


def _without_withheld(entry: Entry) -> Entry:
    return replace(entry, label=None) if entry.withheld else entry


def collect(entries: Iterable[Entry], source: str, problems: Problems) -> Dataset:
    images: dict[str, Image] = {}
    labels: dict[str, Label] = {}
    counts: Counter[str] = Counter()
    for image, label in open_images(map(_without_withheld, with_doubts_noted(entries, source, problems)), problems):
        if image is None:
            continue
        first = images.setdefault(image.key, image)
        if first is not image:
            problems.warnings.append(f"{image.path}: is the same image as {first.path}, and counts once")
        earlier = labels.get(image.key)
        if label and earlier and not same_label(label, earlier):
            problems.warnings.append(f"{image.path}: its label differs from that of {first.path}; only one is used")
        if label and (earlier is None or detail(label) > detail(earlier)):
            labels[image.key] = label
            count_classes(label, counts, source)
            counts.update(dict.fromkeys(label.covers or (), 0))
    problems.raise_errors(f"`baod check {shlex.quote(source)}` lists them all.")
    if not images:
        cause = f" ({problems.warnings[0]})" if problems.warnings else ""
        raise InputError(f"{source}: no images were found{cause}. Check the path, and that the images lie with it.")
    spellings = usual_spellings(counts)
    if any(name != usual for name, usual in spellings.items()):
        labels = {key: label.renamed(spellings) for key, label in labels.items()}
    return Dataset(images, labels, sorted(set(spellings.values()), key=folded), problems.warnings)


def read_dataset(location: str | os.PathLike[str]) -> Dataset:
    problems = Problems()
    return collect(scan(location, problems), str(location), problems)


def with_classes(dataset: Dataset, classes: list[str]) -> Dataset:
    """The data set in the spelling and order of `classes`, without the objects of any other class."""
    known = {folded(name): name for name in classes}
    names = {name: known[folded(name)] for name in dataset.classes if folded(name) in known}
    labels = dataset.labels
    if any(names.get(name) != name for name in dataset.classes):
        labels = {key: label.renamed(names) for key, label in labels.items()}
    return Dataset(dataset.images, labels, classes, dataset.warnings)


def merged(datasets: list[Dataset]) -> Dataset:
    classes = {folded(name): name for dataset in reversed(datasets) for name in dataset.classes}
    whole = Dataset({}, {}, sorted(classes.values(), key=folded), [])
    for dataset in datasets:
        whole.warnings += dataset.warnings
        for key, image in dataset.images.items():
            if whole.images.setdefault(key, image) is not image:
                whole.warnings.append(f"{image.path}: is the same image as {whole.images[key].path}, and counts once")
        whole.labels = with_classes(dataset, whole.classes).labels | whole.labels
    return whole
