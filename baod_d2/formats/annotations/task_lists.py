"""A task list as each annotation tool imports it, with the steps to follow."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol
from urllib.parse import quote

from ..records import DONE, HOW_TO_CORRECT, NO_OBJECTS, Task
from ..tables import write_csv
from .copy_names import KEY_DIGITS, key_in_name, order_in_name, unique_stem
from .cvat import write_cvat
from .label_studio import label_config, task_json
from .voc import write_voc

__all__ = ["IMAGES", "KEY_DIGITS", "WRITERS", "key_in_name", "order_in_name", "unique_stem"]

IMAGES = "images"


class Writer(Protocol):
    def __call__(
        self, folder: Path, place: str, tasks: Sequence[Task], classes: Sequence[str], orders: Path | None = None
    ) -> str:
        """Write a list into `folder`, which will become `orders / place`, and return the annotator's steps."""


def _dump(path: Path, value: object) -> None:
    path.write_text(json.dumps(value, indent=1, ensure_ascii=False), encoding="utf-8")


def _is_tagging(tasks: Sequence[Task]) -> bool:
    return tasks[0].action == "tag"


def _listed(heading: str, names_by_file: dict[str, tuple[str, ...]]) -> str:
    lines = "".join(f"   {file}: {', '.join(names)}\n" for file, names in sorted(names_by_file.items()) if names)
    return f"\n{heading}:\n{lines}" if lines else ""


def _notes_on_boxes(tasks: Sequence[Task]) -> str:
    heading = "These images are boxed already. Box only the classes named here, and leave the other boxes as they are"
    correcting = f"\nWhere an image comes with boxes: {HOW_TO_CORRECT}\n" * any(
        task.action == "correct" for task in tasks
    )
    return correcting + _listed(heading, {task.file_name: task.only_classes for task in tasks})


def _for_cvat(
    folder: Path, place: str, tasks: Sequence[Task], classes: Sequence[str], orders: Path | None = None
) -> str:
    tagging = _is_tagging(tasks)
    labels: list[object] = [{"name": name, "type": "tag" if tagging else "any", "attributes": []} for name in classes]
    marks = [NO_OBJECTS] if tagging else [NO_OBJECTS, DONE]
    _dump(folder / "labels.json", labels + [{"name": name, "type": "tag", "attributes": []} for name in marks])
    write_cvat(folder / "annotations.xml", tasks, classes)
    work = (
        "In the Tag annotation workspace, tag each image with every class in it."
        if tagging
        else "Box every object. Draw with Shape, not Track: a track runs on into the next images.\n"
        f"   If an image needs no box drawn or moved, add the tag {DONE}."
    )
    return (
        "With CVAT_URL and CVAT_ACCESS_TOKEN set, `baod next` does steps 1 and 2 and `baod ingest CAMPAIGN` step 4.\n"
        f"1. Create a task. Paste labels.json under Labels > Raw, and upload the files in {IMAGES}/.\n"
        "2. Actions > Upload annotations > CVAT 1.1: choose annotations.xml from this folder.\n"
        f"3. {work}\n   Tag an image that holds none of the classes {NO_OBJECTS}; otherwise it counts as skipped.\n"
        "4. Actions > Export task dataset > CVAT for images 1.1, and run: baod ingest CAMPAIGN export.zip\n"
    ) + _notes_on_boxes(tasks)


def _for_label_studio(
    folder: Path, place: str, tasks: Sequence[Task], classes: Sequence[str], orders: Path | None = None
) -> str:
    (folder / "label_config.xml").write_text(label_config(classes, _is_tagging(tasks)), encoding="utf-8")
    addresses = (f"/data/local-files/?d={quote(f'{place}/{IMAGES}/{task.file_name}')}" for task in tasks)
    _dump(folder / "tasks.json", list(map(task_json, tasks, addresses)))
    root = orders.absolute() if orders else Path("/absolute/path/of/CAMPAIGN/orders")
    return (
        "With LABEL_STUDIO_URL and LABEL_STUDIO_API_KEY set, `baod next` does steps 1 to 3 and `baod ingest CAMPAIGN`\n"
        "step 5.\n"
        "1. Start Label Studio with LOCAL_FILES_SERVING_ENABLED set to true, and LOCAL_FILES_DOCUMENT_ROOT set to\n"
        f"   {root}\n"
        "2. Create a project, and paste label_config.xml under Labeling Setup > Custom template.\n"
        "3. Import tasks.json. Under Settings > Cloud Storage, add Local files (do not sync) with the absolute path\n"
        f"   {root / place}\n"
        "4. Submit each task, also one that is empty or whose suggestions are right. Skip leaves it open.\n"
        "5. Export as JSON, and run: baod ingest CAMPAIGN export.json\n"
    ) + _notes_on_boxes(tasks)


def _for_voc(
    folder: Path, place: str, tasks: Sequence[Task], classes: Sequence[str], orders: Path | None = None
) -> str:
    (folder / "classes.txt").write_text("".join(f"{name}\n" for name in classes), encoding="utf-8")
    if _is_tagging(tasks):
        write_csv(folder / "tags.csv", ("image", "tags"), ({"image": task.file_name} for task in tasks))
        return (
            f"1. Open tags.csv in a spreadsheet, beside the pictures in {IMAGES}/.\n"
            "2. Under 'tags', name every class in the picture (see classes.txt), with commas between them.\n"
            f"   Write {NO_OBJECTS} if there is none. A blank cell counts as skipped.\n"
            "3. Save it as CSV, and run: baod ingest CAMPAIGN\n"
        )
    for task in tasks:
        if task.suggested:
            path = (folder / IMAGES / task.file_name).with_suffix(".xml")
            # A tool would keep the mark on a box that the annotator moves.
            unmarked = (replace(box, by_model=False, score=None) for box in task.suggested)
            write_voc(path, task.file_name, task.image, unmarked, first_pixel=0)
    return (
        "LabelImg needs Python 3.9 or older. On a newer one, it crashes when you draw a box.\n"
        f"1. In this folder, run: cd {IMAGES} && labelImg . ../classes.txt .\n"
        "2. Box every object, and save in the PascalVOC format.\n"
        "   Press Space (verify) on an image that is empty, or whose suggested boxes you leave exactly as they are.\n"
        "3. Run: baod ingest CAMPAIGN\n"
        + _notes_on_boxes(tasks)
        + _listed("Classes known to be present", {task.file_name: task.known_tags for task in tasks})
    )


WRITERS: dict[str, Writer] = {"cvat": _for_cvat, "label-studio": _for_label_studio, "voc": _for_voc}
