"""Inputs modelled on what people report, each with the result that it must give, through the command line."""

import json
from pathlib import Path

import PIL.Image
import pytest

from baod_d2.cli import main
from baod_d2.formats.images.reading import read_upright
from helpers import SHARED, shared

CASES = sorted(path.parent.relative_to(SHARED).as_posix() for path in SHARED.glob("*cases/*/expected.json"))
# Its expected.json cannot say that a box is ignored.
BOXES = {"more_cases/coco-ignore-flag": {"a": [["gull", 20, 30, 80, 70], ["gull", 100, 40, 140, 100, "ignored"]]}}


def exported(folder):
    """The copy and the boxes of each image of a COCO export, by the stem of its original."""
    found = {}
    for path in folder.glob("annotations/*.json"):
        document = json.loads(path.read_text(encoding="utf-8"))
        names = {row["id"]: row["name"] for row in document["categories"]}
        for image in document["images"]:
            rows = (
                (names[row["category_id"]], *row["bbox"], *["ignored"] * row["iscrowd"])
                for row in document["annotations"]
                if row["image_id"] == image["id"]
            )
            boxes = sorted(
                [name, *(round(value, 1) for value in (x, y, x + w, y + h)), *more] for name, x, y, w, h, *more in rows
            )
            found[Path(image["file_name"]).stem] = next(folder.rglob(image["file_name"])), boxes
    return found


@pytest.mark.parametrize("name", CASES or ["absent"])
def test_a_case_gives_its_right_value(name, tmp_path, capsys):
    case = shared(name)
    expected = json.loads((case / "expected.json").read_text(encoding="utf-8"))
    expected["boxes"] = BOXES.get(name, expected["boxes"])
    labels, images = case / expected["labels"], case / expected["images"]

    def run(*arguments):
        code, printed = main(list(map(str, arguments))), capsys.readouterr()
        assert code == 0, printed
        return printed.out

    summary = json.loads(run("check", labels, "--json"))
    assert summary["images"] == expected["image_count"] and summary["tags"] == expected.get("tags", {})
    assert summary["boxes"] == sum(map(len, expected["boxes"].values()))
    options = ("--images", images, "--labels", labels, "--classes", ",".join(expected["classes"]), "--budget", "10m")
    run("init", tmp_path / "campaign", *options)
    run("export", tmp_path / "campaign", "--to", "coco", "--out", tmp_path / "out")
    found = exported(tmp_path / "out")
    assert {stem: boxes for stem, (_, boxes) in found.items()} == expected["boxes"]
    for image in expected.get("not_empty", ()):
        assert Path(image).stem not in found and any(image in warning for warning in summary["warnings"])
    if points := expected.get("visible"):
        [(copy, _)], [original] = found.values(), (path for path in images.iterdir() if path.suffix != ".xml")
        for picture in (read_upright(str(original)), PIL.Image.open(copy)):
            first, second = (picture.convert("L").getpixel(tuple(point)) for point in points.values())
            assert abs(first - second) >= 64
