"""What BAOD's own exports hold beside people's boxes: the mined set, marks, and what is only partly known."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from ..documents import first_bytes
from ..images.index import stem_of
from ..listing import Listing, Unread
from ..records import Entry, folded
from ..tables import column_of, filled_rows, read_table
from .copy_names import readable_stem, stem_before_key
from .export_names import usable_stem
from .tags_csv import split_tags

MINED, COVERAGE_FILE, NOT_LOOKED_FOR = "mined", "coverage.csv", "not looked for"
# A YOLO row has no room for a mark, so this table repeats the rows whose box a model placed.
MARKS_FILE, MARKED_ROW = "model_labelled.csv", "model-labelled row"
# The split of a whole export for evaluation images that nobody has boxed.
HELD_OUT = "heldout"
PREDICTIONS, COUNTS_FILE = "predictions", "counts.csv"
PARTIAL_FILE, PARTLY_KNOWN = "partly_known.json", "partly_known"
# A user's folder may be called "mined" too. Only an export has a split of that name in it.
_MINED_SPLITS = (f"ImageSets/Main/{MINED}.txt", f"annotations/instances_{MINED}.json", f"labels/{MINED}")
_SIMPLIFIED = "/"  # No stem starts so.


def without_mined(found: Listing, root: Path, unread: Unread) -> Listing:
    """Without the mined sets below `root`, unless there is nothing else, as in a zip of that folder."""
    folders = {Path(os.path.dirname(path)) for path in found.label_files}
    named = {one for folder in folders for one in (folder, *folder.parents) if one.name == MINED}
    sets = sorted(one for one in named if root in one.parents and any((one / name).exists() for name in _MINED_SPLITS))
    inside = tuple(os.path.join(folder, "") for folder in sets)
    label_files = [path for path in found.label_files if not path.startswith(inside)]
    if not label_files:
        return found
    unread.add("it holds an export's model-labelled boxes. To read them, name it", *map(str, sets))
    return replace(found, label_files=label_files, images=[one for one in found.images if not one.startswith(inside)])


def is_marks_file(path: str) -> bool:
    return os.path.basename(path) == MARKS_FILE and MARKED_ROW.encode() in first_bytes(path, 200).lower()


def is_counts_file(path: str) -> bool:
    """Return whether this is the table that `baod predict` writes, whose zeros and ones would pass for tags."""
    folder, name = os.path.split(path)
    beside = (f"{PREDICTIONS}.json", f"{PREDICTIONS}.csv", "data.yaml", "dataset_meta.json")
    return name == COUNTS_FILE and any(os.path.exists(os.path.join(folder, other)) for other in beside)


class MarkedRows:
    """The rows of a YOLO export that a model placed, from the table in `folder`. An edited row is not among them."""

    def __init__(self, folder: Path) -> None:
        self._scores: dict[tuple[str, str], dict[Path, str]] = {}
        source, headings = str(folder / MARKS_FILE), ("file", MARKED_ROW)
        if not (os.path.isfile(source) and is_marks_file(source)):
            return
        header, rows = read_table(source, set(headings).issubset, "Export the labels again.")
        file, text = (column_of(header, {heading}, source) or 0 for heading in headings)
        score = column_of(header, {"score"}, source)
        path_of = functools.lru_cache(maxsize=1)(folder.joinpath)  # The rows of a file follow each other.
        for _, cells in filled_rows(header, rows, source):
            path = path_of(cells[file])
            self._scores.setdefault((path.stem, cells[text]), {})[path] = "" if score is None else cells[score]

    def score(self, path: Path, row: str) -> str | None:
        """Return a marked row's score, which may be empty, or `None`. An empty `row` stands for the whole file."""
        by_file = self._scores.get((path.stem, row), {})
        if path in by_file:
            return by_file[path]
        # A file that was moved, as to another split, keeps its marks. A namesake in another folder does not get them.
        first = next(iter(by_file), None)
        return by_file[first] if first and not first.exists() else None


def coverage_file(place: Path) -> str | None:
    """That of the export which `place` is, or is a part of, as `ImageSets/Main/train.txt` is."""
    files = (str(folder / COVERAGE_FILE) for folder in (place, *place.parents[:3]))
    heading = NOT_LOOKED_FOR.encode()
    return next((file for file in files if os.path.isfile(file) and heading in first_bytes(file, 200).lower()), None)


def _gaps(source: str) -> dict[str, set[str]]:
    """Return the classes that were not looked for, by the image's stem. Namesakes share their gaps."""
    headings = ("image", NOT_LOOKED_FOR)
    header, rows = read_table(source, set(headings).issubset, "Export the labels again.")
    image, classes = (column_of(header, {heading}, source) or 0 for heading in headings)
    gaps: dict[str, set[str]] = {}
    for _, cells in filled_rows(header, rows, source):
        name = cells[image]
        stems = {stem_of(name)}
        if os.path.isabs(name):
            # It is the original's. Earlier releases gave the copy a simplified name, and always a key.
            stems |= {stem_of(f"{usable_stem(os.path.basename(name))}.jpg"), _SIMPLIFIED + readable_stem(name).lower()}
        for stem in stems:
            gaps.setdefault(stem, set()).update(split_tags(cells[classes]))
    return gaps


def within_coverage(entries: Iterable[Entry], source: str | None) -> Iterable[Entry]:
    """No box format can say that a class was not looked for, so without this it would come back as absent."""
    if source is None:
        return entries
    entries, gaps = list(entries), _gaps(source)
    classes = {name for entry in entries if entry.label for name in entry.label.tags}
    for entry in entries:
        stems = [stem_of(entry.name)]
        if without_key := stem_before_key(entry.name):
            stems += [without_key, _SIMPLIFIED + without_key]
        unknown = {folded(name) for stem in stems for name in gaps.get(stem, ())}
        if entry.label and entry.label.covers is None and unknown:
            looked_for = entry.label.tags.union(name for name in classes if folded(name) not in unknown)
            entry.label = replace(entry.label, covers=looked_for)
    return entries
