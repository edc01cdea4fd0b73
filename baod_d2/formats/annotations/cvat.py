"""CVAT for images 1.1."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

from ...errors import InputError
from ..documents import add_fields, interpreting, unix_time, write_xml
from ..records import DONE, NO_OBJECTS, Box, Entry, Label, Problems, Task, clean_name, mark_of
from .copy_names import key_in_name
from .cvat_shapes import BOX_CORNERS, upright_box
from .geometry import NO_USABLE_BOX
from .voc import stated_size

# CVAT calls a model's shapes "auto" and uploaded ones "file", until a person edits them.
_UNTOUCHED = ("auto", "file")
_DRAWN = ("manual", "semi-auto")
# CVAT matches an uploaded image by its id where the name is unknown. With ids that no task has, it refuses
# another task's file, and does not spread its boxes over the wrong images.
_FIRST_ID = 1_000_000_000

# An image's task, if the export is a project's, and its number.
Frame = tuple[str | None, str | None]


def _name(element: Element) -> str:
    return clean_name(element.attrib["label"])


def _is_written_by_baod(image: Element) -> bool:
    return image.get("id", "").isdecimal() and int(image.attrib["id"]) >= _FIRST_ID


def _tracked_shapes(root: Element, source: str) -> dict[Frame, list[Element]]:
    """The visible shapes of all tracks by frame, each with its track's label and source."""
    frames = {(image.get("task_id"), image.get("id")) for image in root.findall("image")}
    shapes: dict[Frame, list[Element]] = collections.defaultdict(list)
    for track in root.findall("track"):
        for shape in track:
            if shape.tag == "attribute" or shape.get("outside") == "1":
                continue
            frame = track.get("task_id"), shape.get("frame")
            if frame not in frames:
                raise InputError(
                    f"{source}: has a track on frame {frame[1]}, which it names no image for, so it is a video "
                    "export. Export it as 'CVAT for images 1.1', which keeps the tracks' boxes."
                )
            shape.attrib = track.attrib | shape.attrib
            shapes[frame].append(shape)
    return shapes


def _is_carried_over(shape: Element, box: Box | None, previous: set[Box], size: tuple[int, int] | None) -> bool:
    """Whether a shape is only a track running on from an earlier image.

    An export for images stores a track as ordinary shapes, so there it shows as an exact repeat. Only a box of the
    whole image comes out the same twice by hand.
    """
    if "keyframe" in shape.attrib:
        return shape.get("keyframe") == "0"
    return shape.get("source") in _DRAWN and box in previous and box.corners != (0, 0, *(size or ()))


def _label(boxes: Sequence[Box], tags: set[str], marked: bool) -> Label | None:
    if tags and not boxes:
        return Label(frozenset(tags))
    # An image with nothing on it may be empty or may never have been opened; only a mark tells.
    return Label.boxed(boxes) if boxes or marked else None


def _entry(
    image: Element, shapes: dict[Element, Box | None], previous: set[Box], source: str, problems: Problems
) -> Entry:
    name = "/".join(filter(None, (image.get("subset"), image.attrib["name"])))
    size = stated_size(image.get("width"), image.get("height"))
    marks = {mark_of(_name(tag)) for tag in image.findall("tag")} - {None}
    tags = [tag for tag in image.findall("tag") if not mark_of(_name(tag))]
    # The images of an order are unrelated, unlike the frames of a sequence, and their uploaded tags are only hints.
    ordered = key_in_name(name) is not None
    if ordered or NO_OBJECTS in marks:
        tags = [tag for tag in tags if tag.get("source") not in _UNTOUCHED]
    if ordered and DONE not in marks:
        own = {shape: box for shape, box in shapes.items() if not _is_carried_over(shape, box, previous, size)}
        if len(own) < len(shapes):
            problems.warnings.append(
                f"{source}: {name} has boxes that a track carried over from the image before, which are left out. "
                f"If they belong there, add the tag {DONE}"
            )
        shapes = own
    boxes = [box for box in shapes.values() if box]
    entry = Entry(source, name, _label(boxes, set(map(_name, tags)), bool(marks)), size, confirmed=bool(marks))
    if kinds := ", ".join(sorted({shape.tag for shape, box in shapes.items() if box is None})):
        problems.warnings.append(f"{source}: {name} has shapes that give no box with an area ({kinds}), left out")
        entry.withheld = None if boxes or tags else NO_USABLE_BOX
    if NO_OBJECTS in marks and (boxes or tags):
        entry.withheld = f"it is marked {NO_OBJECTS}, yet has objects"
    sources = {element.get("source", "") for element in shapes or tags}
    # The file that BAOD wrote is no export. The campaign knows its own suggestions.
    if sources and sources <= set(_UNTOUCHED) and not marks and not _is_written_by_baod(image):
        stated = " or ".join(map(repr, sorted(sources)))
        entry.model_labelled = f"nobody edited it in CVAT (its source is {stated}) or tagged it {DONE}"
    return entry


def _assignees(root: Element) -> dict[str | None, str | None]:
    """By the id of a project's task, or by `None` for the export of one task or job."""
    tasks = {
        task.findtext("id"): task.findtext("assignee/username") for task in root.findall("meta/project/tasks/task")
    }
    return tasks | {None: root.findtext("meta/job/assignee/username") or root.findtext("meta/task/assignee/username")}


def _leave_suggestions_open(entries: Iterable[Entry], source: str, problems: Problems) -> None:
    """In an order, boxes that nobody touched are BAOD's suggestions on an image that is not done yet."""
    waiting = [entry for entry in entries if entry.model_labelled and key_in_name(entry.name)]
    for entry in waiting:
        entry.label = entry.model_labelled = None
    if waiting:
        problems.warnings.append(
            f"{source}: {len(waiting)} images, such as {waiting[0].name}, have only the suggested boxes and count as "
            f"not done. Where these are right, add the tag {DONE}"
        )


def read_cvat(root: Element, source: str, problems: Problems) -> list[Entry]:
    tracked, assignees, dumped = (
        _tracked_shapes(root, source),
        _assignees(root),
        unix_time(root.findtext("meta/dumped")),
    )
    entries = []
    latest_boxes: dict[str | None, set[Box]] = {}
    for image in root.findall("image"):
        with problems.collecting(), interpreting(f"{source}: image {image.get('name')!r}"):
            task = image.get("task_id")
            drawn = [child for child in image if child.tag not in ("tag", "attribute")]
            shapes = {shape: upright_box(shape, _name(shape)) for shape in (*drawn, *tracked[task, image.get("id")])}
            entry = _entry(image, shapes, latest_boxes.get(task, set()), source, problems)
            entry.exported, entry.annotator = dumped, assignees.get(task) or None
            entries.append(entry)
            latest_boxes[task] = set(filter(None, shapes.values()))
    _leave_suggestions_open(entries, source, problems)
    return entries


def write_cvat(path: Path, tasks: Iterable[Task], classes: Iterable[str]) -> None:
    root = add_fields(Element("annotations"), version="1.1")
    # CVAT has its labels from the task, but Datumaro refuses a file without them.
    labels = SubElement(SubElement(SubElement(root, "meta"), "task"), "labels")
    for name in classes:
        add_fields(SubElement(labels, "label"), name=name)
    for image_id, task in enumerate(sorted(tasks, key=lambda task: task.file_name), _FIRST_ID):
        size = {"width": str(task.image.width), "height": str(task.image.height)}
        image = SubElement(root, "image", size, id=str(image_id), name=task.file_name)
        for box in task.suggested:
            corners = {corner: f"{value:.2f}" for corner, value in zip(BOX_CORNERS, box.corners, strict=True)}
            SubElement(image, "box", corners, label=box.name, occluded="0", source="auto", z_order="0")
        for name in task.known_tags:
            SubElement(image, "tag", label=name, source="auto")
    write_xml(path, root)
