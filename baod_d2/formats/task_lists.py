"""A task list as each annotation tool imports it, with the steps to follow."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from urllib.parse import quote

from .cvat import write_cvat
from .image_index import stem_of
from .label_studio import label_config, task_json
from .records import DONE, NO_OBJECTS, Image, Task
from .tables import write_csv
from .voc import write_voc

KEY_DIGITS = 12
# After the key, CVAT adds `_1` to a repeated name, a file manager ` (1)`, and Roboflow `_jpg.rf.` and a hash.
_ADDED_BY_TOOLS = r"(?:_\d+| ?\(\d+\)|_[a-z]+\.rf\.[0-9a-z]+)*"
_HANDED_OUT = re.compile(rf"(?:-order(?P<order>\d{{1,9}}))?-(?P<key>[0-9a-f]{{{KEY_DIGITS}}}){_ADDED_BY_TOOLS}$")
IMAGES = "images"

# Writes a list into a folder that will be `orders/<place>`, and returns the steps.
Writer = Callable[[Path, str, Sequence[Task], Sequence[str]], str]


def unique_stem(image: Image, order: int | None = None) -> str:
    """Recognisable to people, safe in any tool, and carrying the image's key through formats that have no ids.

    With `order`, it also tells this copy from those that earlier orders handed out.
    """
    readable = re.sub(r"[^A-Za-z0-9_]+", "_", Path(image.path).stem).strip("_")[:60] or "image"
    # An upload prefix ends in a hyphen, after which a file called "order3" would seem to name an order.
    readable += "_" if re.fullmatch(r"order\d+", readable, re.IGNORECASE) else ""
    return f"{readable}{'' if order is None else f'-order{order}'}-{image.key[:KEY_DIGITS]}"


def key_in_name(name: str) -> str | None:
    """The start of the key in a name that `unique_stem` made, whatever a tool has added to it."""
    match = _HANDED_OUT.search(stem_of(name))
    return match["key"] if match else None


def order_in_name(name: str) -> int | None:
    """The order in a name that `unique_stem` made with one, whatever a tool has added to it."""
    match = _HANDED_OUT.search(stem_of(name))
    return int(match["order"]) if match and match["order"] else None


def _dump(path: Path, value: object) -> None:
    path.write_text(json.dumps(value, indent=1, ensure_ascii=False), encoding="utf-8")


def _for_cvat(folder: Path, place: str, tasks: Sequence[Task], classes: Sequence[str]) -> str:
    tagging = tasks[0].action == "tag"
    labels: list[object] = [{"name": name, "type": "tag" if tagging else "any", "attributes": []} for name in classes]
    marks = [NO_OBJECTS] if tagging else [NO_OBJECTS, DONE]
    _dump(folder / "labels.json", labels + [{"name": name, "type": "tag", "attributes": []} for name in marks])
    write_cvat(folder / "annotations.xml", tasks)
    work = (
        "In the Tag annotation workspace, tag each image with every class in it."
        if tagging
        else f"Box every object. Where you leave the suggested boxes exactly as they are, add the tag {DONE}."
    )
    return (
        f"1. Create a task. Paste labels.json under Labels > Raw, and upload the files in {IMAGES}/.\n"
        "2. Actions > Upload annotations > CVAT 1.1: choose annotations.xml.\n"
        f"3. {work}\n   Tag an image that holds none of the classes {NO_OBJECTS}; otherwise it counts as skipped.\n"
        "4. Actions > Export task dataset > CVAT for images 1.1, and run: baod ingest CAMPAIGN export.zip\n"
    )


def _for_label_studio(folder: Path, place: str, tasks: Sequence[Task], classes: Sequence[str]) -> str:
    (folder / "label_config.xml").write_text(label_config(classes, tasks[0].action == "tag"), encoding="utf-8")
    addresses = (f"/data/local-files/?d={quote(f'{place}/{IMAGES}/{task.file_name}')}" for task in tasks)
    _dump(folder / "tasks.json", list(map(task_json, tasks, addresses)))
    return (
        "With LABEL_STUDIO_URL and LABEL_STUDIO_API_KEY set, `baod next` does steps 1 to 3 and `baod ingest CAMPAIGN`\n"
        "step 5.\n"
        "1. Start Label Studio with LOCAL_FILES_SERVING_ENABLED=true and LOCAL_FILES_DOCUMENT_ROOT=CAMPAIGN/orders.\n"
        "2. Create a project, and paste label_config.xml under Labeling Setup > Custom template.\n"
        "3. Under Settings > Cloud Storage, add this folder as Local files (do not sync it). Import tasks.json.\n"
        "4. Submit each task, also one that is empty or whose suggestions are right. Skip leaves it open.\n"
        "5. Export as JSON, and run: baod ingest CAMPAIGN export.json\n"
    )


def _for_voc(folder: Path, place: str, tasks: Sequence[Task], classes: Sequence[str]) -> str:
    (folder / "classes.txt").write_text("".join(f"{name}\n" for name in classes), encoding="utf-8")
    if tasks[0].action == "tag":
        write_csv(folder / "tags.csv", ("image", "tags"), ({"image": task.file_name} for task in tasks))
        return (
            f"1. Open tags.csv in a spreadsheet, beside the pictures in {IMAGES}/.\n"
            "2. Under 'tags', name every class in the picture (see classes.txt), with commas between them.\n"
            f"   Write {NO_OBJECTS} if there is none. A blank cell counts as skipped.\n"
            "3. Save it as CSV, and run: baod ingest CAMPAIGN\n"
        )
    for task in tasks:
        if task.suggested:
            write_voc(
                (folder / IMAGES / task.file_name).with_suffix(".xml"), task.file_name, task.image, task.suggested
            )
    known = "".join(f"   {task.file_name}: {', '.join(task.known_tags)}\n" for task in tasks if task.known_tags)
    return (
        f"1. In this folder, run: labelImg {IMAGES} classes.txt {IMAGES}\n"
        "2. Box every object, and save in the PascalVOC format.\n"
        "   Press Space (verify) on an image that is empty, or whose suggested boxes you leave exactly as they are.\n"
        "3. Run: baod ingest CAMPAIGN\n" + (f"\nClasses known to be present:\n{known}" if known else "")
    )


WRITERS: dict[str, Writer] = {"cvat": _for_cvat, "label-studio": _for_label_studio, "voc": _for_voc}
