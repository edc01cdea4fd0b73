"""A script in the annotator's place. It reads the task lists and writes what each tool would, using none of BAOD."""

import csv
import json
import zipfile
from datetime import UTC, datetime
from pathlib import Path
from xml.etree import ElementTree as Tree

import PIL.Image

from helpers import read_csv, voc_object


def true_boxes(image):
    """(class, x0, y0, x1, y1), counted from 0, from the data set's own VOC file."""
    image = Path(image)
    beside = image.with_suffix(".xml")
    root = Tree.parse(beside if beside.exists() else image.parent.parent / "Annotations" / beside.name)
    boxes = []
    for element in root.findall("object"):
        x0, y0, x1, y1 = (int(element.findtext(f"bndbox/{tag}")) for tag in ("xmin", "ymin", "xmax", "ymax"))
        boxes.append((element.findtext("name"), max(x0 - 1, 0), max(y0 - 1, 0), x1, y1))
    return boxes


def truth_for(order):
    """The right answer to every task of an order, by the name of the annotator's copy."""
    return {Path(row["file"]).name: true_boxes(row["image"]) for row in read_csv(order / "order.csv")}


def tags_of(boxes):
    return sorted({box[0] for box in boxes}) or ["no_objects"]


def cvat(task_list, answers, out):
    tree = Tree.parse(task_list / "annotations.xml")
    for frame, image in enumerate(tree.findall("image")):
        # What CVAT does to an upload.
        image.set("id", str(frame))
        for uploaded in image:
            uploaded.set("source", "file")
        if (boxes := answers.get(image.get("name"))) is None:
            continue
        for suggestion in image.findall("box"):
            image.remove(suggestion)
        tagging = task_list.name.startswith("tag")
        for name in tags_of(boxes) if tagging or not boxes else ["done"]:
            Tree.SubElement(image, "tag", label=name, source="manual")
        for name, *corners in [] if tagging else boxes:
            place = dict(zip(("xtl", "ytl", "xbr", "ybr"), map(str, corners), strict=True))
            Tree.SubElement(image, "box", place, label=name, source="manual")
    with zipfile.ZipFile(out.with_suffix(".zip"), "w") as archive:
        archive.writestr("annotations.xml", Tree.tostring(tree.getroot()))
    return out.with_suffix(".zip")


def label_studio_result(boxes, size, tagging):
    if tagging:
        return [{"type": "choices", "from_name": "tags", "to_name": "image", "value": {"choices": tags_of(boxes)}}]
    width, height = size
    fields = {"type": "rectanglelabels", "from_name": "boxes", "to_name": "image"}
    return [
        fields
        | {"original_width": width, "original_height": height}
        | {
            "value": {
                "x": 100 * x0 / width,
                "y": 100 * y0 / height,
                "width": 100 * (x1 - x0) / width,
                "height": 100 * (y1 - y0) / height,
                "rectanglelabels": [name],
            }
        }
        for name, x0, y0, x1, y1 in boxes
    ]


def label_studio(task_list, answers, out):
    tasks = json.loads((task_list / "tasks.json").read_text())
    for task in tasks:
        name = task["data"]["image"].rpartition("/")[2]
        with PIL.Image.open(task_list / "images" / name) as picture:
            result = label_studio_result(answers.get(name, []), picture.size, task_list.name.startswith("tag"))
        task["annotations"] = [
            {"result": result, "was_cancelled": name not in answers, "updated_at": datetime.now(UTC).isoformat()}
        ]
    out.with_suffix(".json").write_text(json.dumps(tasks))
    return out.with_suffix(".json")


def labelimg(task_list, answers, out):
    out.mkdir()
    if task_list.name.startswith("tag"):
        rows = [
            [row["image"], ",".join(tags_of(answers[row["image"]])) if row["image"] in answers else ""]
            for row in read_csv(task_list / "tags.csv")
        ]
        with open(out / "tags.csv", "w", encoding="utf-8-sig", newline="") as stream:
            csv.writer(stream, delimiter=";").writerows([["Image", "Tags"], *rows])
        return out
    for path in (task_list / "images").iterdir():
        if path.name in answers:
            objects = "".join(
                voc_object(name, map(round, (x0 + 1, y0 + 1, x1, y1))) for name, x0, y0, x1, y1 in answers[path.name]
            )
            (out / f"{path.stem}.xml").write_text(f'<annotation verified="yes">{objects}</annotation>')
        elif path.suffix == ".xml" and not (out / path.name).exists():
            (out / path.name).write_bytes(path.read_bytes())
    return out


TOOLS = {"cvat": cvat, "label-studio": label_studio, "voc": labelimg}
