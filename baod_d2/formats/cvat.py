"""CVAT for images 1.1."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

from ..errors import InputError
from .documents import add_fields, interpreting, unix_time, write_xml
from .geometry import around_rotated
from .records import NO_OBJECTS, Box, Entry, Label, Problems, Task, clean_name, mark_of, number
from .voc import stated_size

_CORNERS = ("xtl", "ytl", "xbr", "ybr")


def _box(element: Element) -> Box:
    x0, y0, x1, y1 = (number(element.get(corner), corner) for corner in _CORNERS)
    box = Box(clean_name(element.attrib["label"]), 0, 0, 0, 0).moved(x0, y0, x1, y1)
    return around_rotated(box, number(element.get("rotation", 0), "rotation"), ((x0 + x1) / 2, (y0 + y1) / 2))


def _entry(image: Element, source: str, problems: Problems) -> Entry:
    name = "/".join(filter(None, (image.get("subset"), image.attrib["name"])))
    boxes = [_box(element) for element in image.findall("box")]
    tags = {clean_name(element.attrib["label"]) for element in image.findall("tag")}
    marks = set(filter(mark_of, tags))
    # An image with nothing on it may be empty or may never have been opened; only a mark tells.
    label = (
        Label.boxed(boxes) if boxes or (marks and marks == tags) else Label(frozenset(tags - marks)) if tags else None
    )
    entry = Entry(source, name, label, stated_size(image.get("width"), image.get("height")), confirmed=bool(marks))
    if others := sorted({element.tag for element in image} - {"box", "tag"}):
        problems.warnings.append(f"{source}: {name} has shapes that are not boxes ({', '.join(others)}), left out")
        entry.withheld = None if boxes or tags - marks or label is None else "its only shapes are not boxes"
    if label and label.tags and NO_OBJECTS in map(mark_of, marks):
        entry.withheld = f"it is marked {NO_OBJECTS}, yet has objects"
    return entry


def read_cvat(root: Element, source: str, problems: Problems) -> list[Entry]:
    if root.find("track") is not None:
        raise InputError(f"{source}: has <track> elements, so it is a video. Export it as 'CVAT for images 1.1'.")
    entries, dumped = [], unix_time(root.findtext("meta/dumped"))
    for image in root.findall("image"):
        with problems.collecting(), interpreting(f"{source}: image {image.get('name')!r}"):
            entries.append(_entry(image, source, problems))
            entries[-1].exported = dumped
    return entries


def write_cvat(path: Path, tasks: Iterable[Task]) -> None:
    root = add_fields(Element("annotations"), version="1.1")
    # CVAT numbers a task's frames in the order of their names.
    for frame, task in enumerate(sorted(tasks, key=lambda task: task.file_name)):
        size = {"width": str(task.image.width), "height": str(task.image.height)}
        image = SubElement(root, "image", size, id=str(frame), name=task.file_name)
        for box in task.suggested:
            corners = {corner: f"{value:.2f}" for corner, value in zip(_CORNERS, box.corners, strict=True)}
            SubElement(image, "box", corners, label=box.name, occluded="0", source="auto", z_order="0")
        for name in task.known_tags:
            SubElement(image, "tag", label=name, source="manual")
    write_xml(path, root)
