"""A data set from a path: recognise its format, open its images, settle its classes."""

from __future__ import annotations

import itertools
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import InputError
from .documents import parse_xml
from .exports import DOCUMENT_SUFFIXES, locate_images, read_document
from .geometry import fit_label
from .image_index import walk
from .images import inspect_image
from .limits import MAX_CLASSES, require_at_most
from .records import Entry, Image, Label, Problems, folded, usual_spellings
from .voc_layout import read_folder, read_split, xml_near

_IMAGES_IN_FLIGHT = 256


@dataclass
class Dataset:
    """Images by key, and the labels of those that are annotated."""

    images: dict[str, Image]
    labels: dict[str, Label]
    classes: list[str]
    warnings: list[str]


def scan(location: str | os.PathLike[str], problems: Problems) -> Iterator[Entry]:
    """What the annotation files under `location` say, one image at a time."""
    path = Path(os.path.abspath(os.path.expanduser(location)))
    suffix = path.suffix.lower()
    if path.is_dir():
        return _scan_folder(path, problems)
    if not path.exists():
        raise InputError(f"{path}: does not exist. Give a folder, a split such as ImageSets/Main/train.txt, or a JSON.")
    if suffix == ".txt":
        return read_split(path, problems)
    if suffix == ".xml" and parse_xml(str(path)).tag == "annotation":
        return read_folder(path.parent, [str(path)], problems, whole=False)
    entries = read_document(path, problems) if suffix in DOCUMENT_SUFFIXES else None
    if entries is None:
        raise InputError(f"{path}: is not a VOC split (.txt), nor a VOC, COCO, CVAT, Label Studio or tags file.")
    return locate_images(entries, path, problems)


def _scan_folder(folder: Path, problems: Problems) -> Iterator[Entry]:
    """A folder holds VOC files, or one export of another format, or only images."""
    xml_files = list(itertools.islice(xml_near(folder), 2))
    exports = []
    if len(xml_files) == 1 and os.path.basename(xml_files[0]).lower() == "annotations.xml":
        exports = xml_files
    elif not xml_files:
        exports = [path for path in walk(str(folder), (".json",)) if read_document(Path(path), Problems()) is not None]
    if len(exports) > 1:
        raise InputError(f"{folder}: holds several annotation files ({', '.join(exports[:5])}). Name one of them.")
    return scan(exports[0], problems) if exports else read_folder(folder, xml_near(folder), problems)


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
                yield image, fit_label(entry, image, orientation, problems)


def count_classes(label: Label, counts: Counter[str], source: object) -> None:
    counts.update(label.tags if label.boxes is None else (box.name for box in label.boxes))
    require_at_most(source, len(counts), MAX_CLASSES, "classes")


def _without_withheld(entry: Entry) -> Entry:
    return replace(entry, label=None) if entry.withheld else entry


def collect(entries: Iterable[Entry], source: str, problems: Problems) -> Dataset:
    images: dict[str, Image] = {}
    labels: dict[str, Label] = {}
    counts: Counter[str] = Counter()
    for image, label in open_images(map(_without_withheld, entries), problems):
        if image is None:
            continue
        first = images.setdefault(image.key, image)
        if first is not image:
            problems.warnings.append(f"{image.path}: is the same image as {first.path}, and counts once")
        if label is not None and image.key not in labels:
            labels[image.key] = label
            count_classes(label, counts, source)
            counts.update(dict.fromkeys(label.covers or (), 0))
    problems.raise_errors(f"`baod check {source}` lists them all.")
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
