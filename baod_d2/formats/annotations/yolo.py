"""YOLO: a text file for each image, and the names of the classes in a file nearby."""

from __future__ import annotations

import contextlib
import functools
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...errors import InputError
from ..documents import first_bytes, interpreting, parse_yaml, read_text
from ..images.reading import SUFFIXES
from ..limits import MAX_CLASSES, require_at_most
from ..listing import ANNOTATION_FOLDERS, IMAGE_FOLDERS, NotReadError
from ..records import FILLED_IN, SCORED, SIZE_UNKNOWN, Entry, Label, Problems, clean_name, number, with_score
from .own_exports import HELD_OUT, MINED, MarkedRows
from .yolo_rows import Layout, box_of, layout_of

YAML_SUFFIXES = (".yaml", ".yml")
NO_CLASS_NAMES = "no class names were found for these YOLO labels. Put a data.yaml or a classes.txt with them"
_SPLITS = ("train", "val", "valid", "validation", "test", MINED, HELD_OUT)
_PARTS_OF_A_SET = (*IMAGE_FOLDERS, *ANNOTATION_FOLDERS, *_SPLITS, "obj_train_data", "obj_valid_data")
_LISTS_OF_NAMES = re.compile(r"classes\.txt|.*\.names|_darknet\.labels")
_STARTS_WITH_A_ROW = re.compile(r"\d+(?:\.0*(?:e\+0\d)?)?(?:[\s,;]+-?[\d.]+(?:e[-+]?\d+)?){4}", re.IGNORECASE)
# The rows of at most so many files, spread over a folder, decide what its columns mean.
_FILES_SAMPLED = 300


@dataclass(frozen=True)
class _Classes:
    path: str
    names: dict[int, str]
    layout: Layout | None = None
    model_labelled: str | None = None


def _from_yaml(path: str) -> _Classes | None:
    document = parse_yaml(path)
    if not isinstance(document, dict) or "names" not in document:
        return None
    with interpreting(f"{path}: names"):
        listed = document["names"]
        pairs = list(listed.items() if isinstance(listed, dict) else enumerate(listed))
        if isinstance(listed, str) or not all(isinstance(name, str) for _, name in pairs):
            raise ValueError("is not a list of class names")
        names = {int(key): clean_name(name) for key, name in pairs}
    # BAOD's first release marked its mined export only by the name of the split.
    by_model = document.get("model_labelled") in ("true", "True") or "mined" in document
    layout = Layout("polygon") if document.get("task") in ("segment", "obb") else None
    if "kpt_shape" in document:
        with interpreting(f"{path}: kpt_shape"):
            keypoints, dimensions = map(int, document["kpt_shape"])
        layout = Layout("pose", keypoints * dimensions)
    return _Classes(path, names, layout, f"{path} says that a model made it" if by_model else None)


def _from_list(path: str) -> _Classes:
    lines = read_text(path).strip().splitlines()
    require_at_most(path, len(lines), 100 * MAX_CLASSES, "lines")
    return _Classes(path, dict(enumerate(map(clean_name, lines))))


def _classes_in(folder: Path, files: list[str]) -> _Classes | None:
    yamls = [name for name in files if name.lower().endswith(YAML_SUFFIXES)]
    usual = [name for name in yamls if Path(name).stem.lower() in ("data", "dataset")]
    found = [classes for name in usual if (classes := _from_yaml(str(folder / name)))]
    # Any other YAML file is parsed only if it looks the part: it may be some program's, in a dialect of its own.
    others = (str(folder / name) for name in yamls if not found and b"names" in first_bytes(str(folder / name), 2**16))
    found = found or list(filter(None, map(_from_yaml, others)))
    found = found or [_from_list(str(folder / name)) for name in files if _LISTS_OF_NAMES.fullmatch(name.lower())]
    if any(classes.names != found[0].names for classes in found):
        raise InputError(f"{' and '.join(classes.path for classes in found)} name different classes. Give one of them.")
    return found[0] if found else None


def _class_of(words: list[str], classes: _Classes) -> str:
    index, *values = (number(word, "a value") for word in words)
    if len(values) < 4:
        raise ValueError(f"has {len(words)} numbers, not a class and at least four")
    if not (name := classes.names.get(int(index)) if index.is_integer() else None):
        raise ValueError(f"class {words[0]} is not among the {len(classes.names)} of {classes.path}")
    return name


def _first_line(path: str) -> str:
    return first_bytes(path, 4096).decode("utf-8-sig", "ignore").strip().partition("\n")[0].strip()


def starts_like_yolo(path: str) -> bool:
    return bool(_STARTS_WITH_A_ROW.match(_first_line(path)))


class YoloReader:
    """For the label files under `root`. Each takes its classes from the nearest names, or from the given `yaml`."""

    def __init__(self, root: Path, yaml: str | None = None) -> None:
        self._root = root
        self._given = _from_yaml(yaml) if yaml else None
        if yaml and not self._given:
            raise NotReadError(yaml, "it has no `names`, as the data.yaml of a YOLO data set has")
        self._files = functools.lru_cache(maxsize=16)(self._files_in)
        self._marked = functools.cache(MarkedRows)
        self._layouts: dict[Path, Layout | InputError] = {}
        self._classes: dict[Path, _Classes | InputError | None] = {}

    @staticmethod
    def _files_in(folder: Path) -> tuple[list[str], set[str]]:
        """Its files, and the stems of its images."""
        try:
            files = sorted(name for name in os.listdir(folder) if not name.startswith("."))
        except OSError:
            files = []
        return files, {os.path.splitext(name)[0].lower() for name in files if name.lower().endswith(SUFFIXES)}

    def _nearest(self, folder: Path) -> _Classes | None:
        if folder not in self._classes:
            try:
                found = self._given if folder == self._root else None
                found = found or _classes_in(folder, self._files(folder)[0])
                # Above the folder that was named, only as far as its own data set reaches.
                within = folder.name.lower() in _PARTS_OF_A_SET or folder.parent.name.lower() in ANNOTATION_FOLDERS
                climbs = not found and (within or self._root in folder.parents) and folder != folder.parent
                self._classes[folder] = self._nearest(folder.parent) if climbs else found or self._given
            except InputError as error:
                self._classes[folder] = error
        if isinstance(classes := self._classes[folder], InputError):
            raise InputError(str(classes))
        return classes

    def _layout(self, path: Path, classes: _Classes) -> Layout:
        """Return the layout of the rows in the folder of `path`, the first file there that has more than boxes."""
        if path.parent not in self._layouts:
            files = [path.parent / name for name in self._files(path.parent)[0] if name.lower().endswith(".txt")]
            rows = []
            for file in {path, *files[:: len(files) // _FILES_SAMPLED + 1]}:
                with contextlib.suppress(InputError):  # A file's own reading reports its fault.
                    if starts_like_yolo(str(file)):
                        rows.append([line.split()[1:] for line in read_text(str(file)).splitlines()])
            try:
                self._layouts[path.parent] = layout_of(rows, classes.layout)
            except ValueError as error:
                self._layouts[path.parent] = InputError(f"{path}: {error}.")
        if isinstance(layout := self._layouts[path.parent], InputError):
            raise InputError(str(layout))
        return layout

    def _is_placed_like_labels(self, path: Path) -> bool:
        folders = [folder.name.lower() for folder in path.parents[:2]]
        in_place = any(name == "labels" or name.startswith("obj_") for name in folders)
        # Labels may mirror the subfolders of their images.
        in_place = in_place or any(
            (folder.parent / "data.yaml").is_file() for folder in path.parents if folder.name == "labels"
        )
        return in_place or path.stem.lower() in self._files(path.parent)[1]

    def read(self, source: str, problems: Problems) -> list[Entry] | None:
        """`None` for a list of images or of classes."""
        path, first = Path(source), _first_line(source)
        classes, placed = self._nearest(path.parent), self._is_placed_like_labels(path)
        if _LISTS_OF_NAMES.fullmatch(path.name.lower()) or first.lower().endswith(SUFFIXES):
            return None
        if not (_STARTS_WITH_A_ROW.match(first) or (classes and placed)):
            if path.stem.lower() in _SPLITS and not placed and len(first.split()) < 2:
                return None
            raise NotReadError(source, "its rows are not YOLO's: a class's number, and then fractions of the image")
        if not classes:
            raise NotReadError(source, NO_CLASS_NAMES)
        boxes, marked = [], self._marked(Path(classes.path).parent)
        for line, text in enumerate(read_text(source).splitlines(), 1):
            if words := text.split():
                with interpreting(f"{source}: line {line}"):
                    name = _class_of(words, classes)
                    box = box_of(name, words[1:], self._layout(path, classes) if words[5:] else Layout("box"))
                score = marked.score(path, " ".join(words))
                boxes.append(box if score is None else with_score(box, score))
        entry = Entry(source, path.stem, Label.boxed(boxes), SIZE_UNKNOWN, scalable=True, one_image_file=True)
        scored = SCORED if any(box.score is not None for box in boxes) else None
        entry.model_labelled = FILLED_IN if marked.score(path, "") is not None else scored or classes.model_labelled
        if not boxes:
            _doubt_if_exported(entry, Path(classes.path).parent)
        return [entry]


def _doubt_if_exported(entry: Entry, folder: Path) -> None:
    """Label Studio and CVAT write an empty file for an image that nobody opened, too."""
    if (folder / "notes.json").exists():
        entry.withheld = "Label Studio's YOLO export writes empty images and unfinished tasks alike. Export it as JSON"
    elif any((folder / name).exists() for name in ("obj.data", "train.txt", "Train.txt")):
        entry.one_image_file = False


def split_places(yaml: str, problems: Problems) -> list[Path]:
    """The folders and lists of images that a data.yaml names, each once."""
    document: dict[str, Any] = parse_yaml(yaml)
    home, places = Path(yaml).parent, []
    for split, named in document.items():
        for name in (named if isinstance(named, list) else [named]) if split.lower() in _SPLITS else ():
            if not isinstance(name, str) or name in ("", "null", "~"):
                continue
            # `path` is often another machine's, and Roboflow's splits begin with a "../" that leads nowhere.
            name, base = name.replace("\\", "/"), document.get("path")
            tails = ("/".join(name.split("/")[start:]) for start in range(1, name.count("/") + 1))
            tried = [home / base / name] if isinstance(base, str) else []
            tried = [home / name, *tried, *(home / tail for tail in tails if tail)]
            place = next((Path(os.path.normpath(place)) for place in tried if os.path.exists(place)), None)
            if place is None:
                problems.warnings.append(f"{yaml}: the split {split!r} ({name}) was not found, and is left out")
            elif place.is_relative_to(home) or "model_labelled" not in document:  # Mined boxes borrow their `val`.
                places.append(place)
    return [place for place in dict.fromkeys(places) if not any(other in place.parents for other in places)]
