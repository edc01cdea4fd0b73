"""Label Studio's JSON: exports to read, and tasks and labelling configurations to write."""

from __future__ import annotations

import collections
import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ..documents import interpreting, unix_time
from ..images.reading import SUFFIXES
from ..limits import MAX_IMAGES, require_at_most
from ..records import (
    HOW_TO_CORRECT,
    NO_OBJECTS,
    Box,
    Entry,
    Label,
    Problems,
    Task,
    clean_name,
    mark_of,
    number,
    same_label,
)
from ..records import SIZE_UNKNOWN as SIZE_UNKNOWN
from .geometry import withhold_if_unusable
from .label_studio_shapes import upright_boxes

Json = dict[str, Any]
_UPLOAD_FOLDER = re.compile(r"^.*/upload/(?:\d+/)?")
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")


def is_label_studio(document: Any) -> bool:
    tasks = document if isinstance(document, list) else [document]
    return all(isinstance(task, dict) and isinstance(task.get("data"), dict) for task in tasks)


def image_field(data: Json) -> str | None:
    texts = {field: value for field, value in data.items() if isinstance(value, str)}
    images = (field for field, text in texts.items() if text.lower().partition("?")[0].endswith(SUFFIXES))
    named = (field for field, text in texts.items() if text.lower().endswith(SUFFIXES))
    return "image" if data.get("image") else next(named, None) or next(images, None)


def _image_names(data: Json) -> tuple[str, str]:
    """The image's name as the user knows it, and as Label Studio has stored it."""
    text = data.get(image_field(data) or "", "")
    if not text.startswith("/") and "://" not in text:  # A plain name, in which # and ? mean nothing.
        return unquote(text), unquote(text)
    address = urlsplit(text)
    if "local-files" in address.path and (local_file := parse_qs(address.query, errors="surrogateescape").get("d")):
        return local_file[0], local_file[0]
    stored, uploaded = _UPLOAD_FOLDER.subn("", unquote(address.path, errors="surrogateescape"))
    return _UPLOAD_PREFIX.sub("", stored) if uploaded else stored, stored


def _label(annotation: Json, for_tagging: bool) -> tuple[Label, tuple[int, int] | None, set[str]]:
    """The label, the size that its boxes refer to, and the kinds of result that were not understood."""
    results = annotation["result"]
    boxes, size, others = upright_boxes([result for result in results if result["type"] != "choices"])
    tags = {clean_name(name) for one in results if one["type"] == "choices" for name in one["value"]["choices"]}
    if NO_OBJECTS in map(mark_of, tags) and (boxes or not all(map(mark_of, tags))):
        return Label(frozenset({NO_OBJECTS, *tags, *(box.name for box in boxes)})), size, others
    tags = {name for name in tags if not mark_of(name)}
    return Label(frozenset(tags)) if not boxes and (tags or for_tagging) else Label.boxed(boxes), size, others


def _annotator(annotation: Json) -> str | None:
    """An export names a user by number, or describes them."""
    user = annotation.get("completed_by")
    if isinstance(user, dict):
        user = user.get("email") or user.get("id")
    return None if user in (None, "") else f"Label Studio user {user}" if str(user).isdigit() else str(user)


def _edited(annotation: Json) -> float | None:
    return unix_time(annotation.get("updated_at") or annotation.get("created_at"))


def _entry(task: Json, source: str, problems: Problems) -> Entry:
    data = task["data"]
    entry = Entry(source, _image_names(data)[0], None, key=data.get("baod_id"), scalable=True)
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
    entry.annotator = _annotator(chosen)
    # A suggestion that a person submitted is theirs, score or not. One that was converted in bulk took no time.
    if chosen.get("last_action") == "prediction" or (chosen.get("parent_prediction") and not entry.seconds):
        entry.model_labelled = "Label Studio made the annotation from a prediction, and nobody opened it"
    if not all(same_label(label, entry.label) for label, _, _ in readings):
        problems.warnings.append(f"{source}: the annotators of {entry.name} disagree; the latest annotation is used")
    if others:
        problems.warnings.append(f"{source}: {entry.name} has results of other kinds ({', '.join(sorted(others))})")
        entry.withheld = None if entry.label.tags else "it has no shape that gives a box, and no choices"
    if chosen.get("last_action") == "rejected":
        entry.withheld = "a reviewer rejected it"
    return entry


def read_label_studio(document: Json | list[Json], source: str, problems: Problems) -> list[Entry]:
    tasks = document if isinstance(document, list) else [document]
    require_at_most(source, len(tasks), MAX_IMAGES, "tasks")
    entries, stored_names = [], []
    for position, task in enumerate(tasks, 1):
        with problems.collecting(), interpreting(f"{source}: task {task.get('id', position)}"):
            entries.append(withhold_if_unusable(_entry(task, source, problems)))
            stored_names.append((entries[-1].name, _image_names(task["data"])[1]))
    # Two uploads of one name may be two images, which only their prefixes tell apart.
    uploads = collections.Counter(name for name, _ in set(stored_names))
    for entry, (name, stored) in zip(entries, stored_names, strict=True):
        entry.name = stored if uploads[name] > 1 else name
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
    if task.only_classes:
        instruction = f"Box only these classes: {', '.join(task.only_classes)}. Leave the other boxes as they are."
    if task.action == "correct":
        instruction += f" {HOW_TO_CORRECT}"
    if task.known_tags:
        instruction += f" Known to be here: {', '.join(task.known_tags)}."
    data = {"image": address, "baod_id": task.image.key, "baod_action": task.action, "instruction": instruction}
    results = [_suggestion(box, position, task) for position, box in enumerate(task.suggested)]
    return {"data": data, "predictions": [{"model_version": "baod", "result": results}] if results else []}
