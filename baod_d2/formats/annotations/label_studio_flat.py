"""Label Studio's JSON-MIN and CSV exports, which have one flat record for each annotation."""

from __future__ import annotations

import json
import re
from typing import Any

from ..documents import interpreting
from ..limits import MAX_IMAGES
from ..listing import NotReadError
from ..records import Entry, Problems
from ..tables import Rows, filled_rows, heading
from .label_studio import image_field, read_label_studio

Json = dict[str, Any]
_NOT_ANSWERS = {
    *("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement", "history"),
    *("image", "instruction", "baod_id", "baod_action"),
}
_USUAL_CHOICES = {"choice", "choices", "tag", "tags", "label", "labels", "class", "classes"}
_HOLDS_JSON = re.compile(r'^\[\s*["\]{]|^\{\s*"|"original_width"')
_SHAPE_BY_FIELD = {"rle": "brush", "points": "polygon", "radiusX": "ellipse", "height": "rectangle", "x": "keypoint"}


def is_flat_record(fields: object) -> bool:
    return isinstance(fields, dict | set) and {"annotator", "annotation id"} <= set(map(heading, fields))


def _result(value: Json) -> Json:
    """The export drops a result's type and id. Its fields show the first, and its place stands for the second."""
    shape = next((shape for field, shape in _SHAPE_BY_FIELD.items() if field in value), "unknown")
    kind = next((field for field in value if field.endswith("labels") or field in ("choices", "taxonomy")), shape)
    place = json.dumps([value.get(field) for field in ("x", "y", "width", "height", "points", "rle")])
    size = {field: value.get(field) for field in ("original_width", "original_height")}
    return {"type": kind, "id": place, "value": value, **size}


def _values(cell: object) -> list[Any]:
    return cell if isinstance(cell, list) else [] if cell in (None, "") else [cell]


def _answer_fields(records: list[Json], source: str, problems: Problems) -> set[str]:
    """A single choice is plain text, like the task's own data, so only its field's name or its neighbours tell."""
    answers, texts = set(), set()
    for record in records:
        for field in record.keys() - _NOT_ANSWERS - {image_field(record)}:
            for value in _values(record[field]):
                if isinstance(value, dict) and _result(value)["type"] != "unknown":
                    answers.add(field)
                elif isinstance(value, str):
                    texts.add(field)
    answers |= {field for field in texts if heading(field) in _USUAL_CHOICES}
    if answers or not texts:
        return answers
    named = ", ".join(map(repr, sorted(texts)))
    if len(texts) > 1:
        raise NotReadError(source, f"any of {named} may hold the choices. Export it as JSON, not JSON-MIN or CSV")
    problems.warnings.append(f"{source}: the field {named} is taken for the annotators' choices")
    return texts


def read_flat_records(records: list[Json], source: str, problems: Problems) -> list[Entry]:
    tasks: dict[tuple[str, str], Json] = {}
    with interpreting(source):
        fields = sorted(_answer_fields(records, source, problems))
        # The export lists the newest annotation of a task first.
        for record in reversed(records):
            identity = str(record.get("id")), str(record.get(image_field(record) or ""))
            task = tasks.setdefault(identity, {"id": record.get("id"), "data": record, "annotations": []})
            values = (value for field in fields for value in _values(record.get(field)))
            results = [_result(value if isinstance(value, dict) else {"choices": [value]}) for value in values]
            if results or record.get("annotation_id") not in (None, ""):
                task["annotations"].append(record | {"result": results, "completed_by": record.get("annotator")})
    if not fields and (finished := sum(bool(task["annotations"]) for task in tasks.values())):
        problems.warnings.append(
            f"{source}: no field holds regions or choices, so its {finished:,} finished tasks are taken as empty. "
            "If a column was removed, export it again"
        )
    return read_label_studio(list(reversed(tasks.values())), source, problems)


def read_flat_csv(header: list[str], rows: Rows, source: str, problems: Problems) -> list[Entry]:
    fields, records = [heading(cell).replace(" ", "_") for cell in header], []
    for row, cells in filled_rows(header, rows, source, MAX_IMAGES):
        with problems.collecting(), interpreting(f"{source}: row {row}"):
            try:
                values = [json.loads(cell) if _HOLDS_JSON.search(cell) else cell for cell in cells]
            except (ValueError, RecursionError) as error:
                raise ValueError(f"a cell of results is not well-formed JSON ({error})") from None
            record = {field: value for field, value in zip(fields, values, strict=False) if field}
            if not image_field(record):
                raise ValueError("names no image")
            records.append(record | {"lead_time": str(record.get("lead_time", "")).replace(",", ".")})
    return read_flat_records(records, source, problems)
