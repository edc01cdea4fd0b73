"""Label Studio's JSON: exports to read, and tasks and labelling configurations to write."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from .documents import interpreting, unix_time
from .geometry import around_rotated
from .images import SUFFIXES
from .records import NO_OBJECTS, Box, Entry, Label, Problems, Task, clean_name, mark_of, number, same_label
from .voc import stated_size

Json = dict[str, Any]
# Coordinates are in percent, so any size serves where a result states none.
SIZE_UNKNOWN = (10_000, 10_000)
_UPLOAD_PREFIX = re.compile(r"^.*/upload/(?:\d+/)?(?:[0-9a-f]{8}-)?")


def is_label_studio(document: Any) -> bool:
    tasks = document if isinstance(document, list) else [document]
    return all(isinstance(task, dict) and isinstance(task.get("data"), dict) for task in tasks)


def _image_name(data: Json) -> str:
    texts = [value for value in data.values() if isinstance(value, str)]
    address = urlsplit(data.get("image") or next((text for text in texts if text.lower().endswith(SUFFIXES)), ""))
    local_file = parse_qs(address.query).get("d") if "local-files" in address.path else None
    return local_file[0] if local_file else _UPLOAD_PREFIX.sub("", unquote(address.path))


def _label(annotation: Json, for_tagging: bool) -> tuple[Label, tuple[int, int] | None, set[str]]:
    """The label, the size that its boxes refer to, and the kinds of result that were not understood."""
    results = annotation["result"]
    # With a plain <Rectangle>, the class comes in a second result of the same id.
    classes = {result.get("id"): result["value"]["labels"] for result in results if result.get("type") == "labels"}
    boxes, tags, size, others = [], set[str](), None, set()
    for result in results:
        if result["type"] in ("rectanglelabels", "rectangle"):
            value = result["value"]
            size = size or stated_size(result.get("original_width"), result.get("original_height")) or SIZE_UNKNOWN
            x, width = (number(value[field], field) * size[0] / 100 for field in ("x", "width"))
            y, height = (number(value[field], field) * size[1] / 100 for field in ("y", "height"))
            names = value.get("rectanglelabels") or classes.get(result.get("id"))
            if not names:
                raise ValueError("a rectangle has no label")
            for name in names:
                box = Box(clean_name(name), 0, 0, 0, 0).moved(x, y, x + width, y + height)
                boxes.append(around_rotated(box, number(value.get("rotation", 0), "rotation"), (x, y)))
        elif result["type"] == "choices":
            tags.update(map(clean_name, result["value"]["choices"]))
        elif result["type"] != "labels":
            others.add(result["type"])
    if NO_OBJECTS in map(mark_of, tags) and (boxes or not all(map(mark_of, tags))):
        return Label(frozenset({NO_OBJECTS, *tags, *(box.name for box in boxes)})), size, others
    tags = {name for name in tags if not mark_of(name)}
    return Label(frozenset(tags)) if not boxes and (tags or for_tagging) else Label.boxed(boxes), size, others


def _edited(annotation: Json) -> float | None:
    return unix_time(annotation.get("updated_at") or annotation.get("created_at"))


def _entry(task: Json, source: str, problems: Problems) -> Entry:
    data = task["data"]
    entry = Entry(source, _image_name(data), None, key=data.get("baod_id"), scalable=True)
    # Predictions and drafts are not labels, and a skipped task differs from an empty one only by this flag.
    finished = [annotation for annotation in task.get("annotations") or () if not annotation.get("was_cancelled")]
    if not finished:
        return entry
    finished.sort(
        key=lambda one: (one.get("last_action") != "rejected", bool(one.get("ground_truth")), _edited(one) or 0)
    )
    readings = [_label(annotation, data.get("baod_action") == "tag") for annotation in finished]
    chosen, (entry.label, entry.size, others) = finished[-1], readings[-1]
    entry.confirmed, entry.edited = True, _edited(chosen)
    entry.seconds = number(chosen["lead_time"], "lead_time") if chosen.get("lead_time") else None
    if not all(same_label(label, entry.label) for label, _, _ in readings):
        problems.warnings.append(f"{source}: the annotators of {entry.name} disagree; the latest annotation is used")
    if others:
        problems.warnings.append(f"{source}: {entry.name} has results of other kinds ({', '.join(sorted(others))})")
        entry.withheld = None if entry.label.tags else "it has neither rectangles nor choices"
    if chosen.get("last_action") == "rejected":
        entry.withheld = "a reviewer rejected it"
    return entry


def read_label_studio(document: Json | list[Json], source: str, problems: Problems) -> list[Entry]:
    entries = []
    for position, task in enumerate(document if isinstance(document, list) else [document], 1):
        with problems.collecting(), interpreting(f"{source}: task {task.get('id', position)}"):
            entries.append(_entry(task, source, problems))
    return entries


def label_config(classes: Sequence[str], for_tagging: bool) -> str:
    view = Element("View")
    SubElement(view, "Header", value="$instruction")
    if for_tagging:
        control = SubElement(view, "Choices", name="tags", toName="image", choice="multiple", showInline="true")
        control.set("required", "true")
    else:
        control = SubElement(view, "RectangleLabels", name="boxes", toName="image", canRotate="false")
    for name in (*classes, NO_OBJECTS) if for_tagging else classes:
        SubElement(control, "Choice" if for_tagging else "Label", value=name)
    SubElement(view, "Image", name="image", value="$image", zoomControl="true")
    indent(view)
    return tostring(view, encoding="unicode")


def _suggestion(box: Box, position: int, task: Task) -> Json:
    width, height = task.image.width, task.image.height
    percent = {
        "x": 100 * box.x0 / width,
        "y": 100 * box.y0 / height,
        "width": 100 * (box.x1 - box.x0) / width,
        "height": 100 * (box.y1 - box.y0) / height,
    }
    return {
        "id": f"suggested{position}",
        "type": "rectanglelabels",
        "from_name": "boxes",
        "to_name": "image",
        "original_width": width,
        "original_height": height,
        "value": {**percent, "rotation": 0, "rectanglelabels": [box.name]},
    }


def task_json(task: Task, address: str) -> Json:
    instruction = "Tick every class in the picture." if task.action == "tag" else "Box every object."
    if task.known_tags:
        instruction += f" Known to be here: {', '.join(task.known_tags)}."
    data = {"image": address, "baod_id": task.image.key, "baod_action": task.action, "instruction": instruction}
    results = [_suggestion(box, position, task) for position, box in enumerate(task.suggested)]
    return {"data": data, "predictions": [{"model_version": "baod", "result": results}] if results else []}
