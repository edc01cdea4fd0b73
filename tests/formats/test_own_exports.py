"""BAOD's exports, and the copies that it hands out, on their way back in."""

import shutil
from pathlib import Path

import pytest

from baod_d2.cli import main
from baod_d2.formats.annotations.copy_names import key_in_name, order_in_name
from baod_d2.formats.annotations.export_names import ExportNames
from baod_d2.formats.annotations.exports import read_document, read_documents
from baod_d2.formats.annotations.label_sets import LABEL_WRITERS, write_label_set
from baod_d2.formats.annotations.scanning import scan
from baod_d2.formats.annotations.yolo import YoloReader
from baod_d2.formats.images.reading import inspect_image
from baod_d2.formats.records import Box, Image, Label, Problems

GULL = "gull, young"
READERS = {
    "scan": lambda root, problems: list(scan(root, problems)),
    "folder": read_documents,
    "zip": lambda root, problems: read_document(
        Path(shutil.make_archive(root.parent / "work", "zip", root.parent, root.name)), problems
    ),
}


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("kind", LABEL_WRITERS)
def test_mined_boxes_are_read_only_where_they_are_named(folder, kind, reader):
    def labelled(name):
        folder.images(f"{name}.jpg")
        return [(inspect_image(str(folder.path / f"{name}.jpg"))[0], Label.boxed([Box(name, 8, 8, 24, 24)]))]

    root, classes = folder.path / "out", ["cat", "dog"]
    write_label_set(root, LABEL_WRITERS[kind], {"train": labelled("cat"), "mined": labelled("dog")}, classes)
    for place, expected, warned in ((root, ({"cat"}, False), True), (root / "mined", ({"dog"}, True), False)):
        entries = READERS[reader](place, problems := Problems())
        assert [(entry.label.tags, bool(entry.model_labelled)) for entry in entries] == [expected]
        assert any("mined: not read" in warning for warning in problems.warnings) == warned and not problems.errors


def test_a_users_own_folder_called_mined_is_read(folder):
    folder.images("mined/a.jpg", "farmed/b.jpg")
    for name in ("mined/a.xml", "farmed/b.xml"):
        folder.write(name, "<annotation/>")
    assert folder.read() == {"mined/a.jpg": [], "farmed/b.jpg": []}


@pytest.mark.parametrize(
    ("kind", "part"),
    [("voc", ""), ("voc", "ImageSets/Main/train.txt"), ("coco", ""), ("yolo", ""), ("yolo", "data.yaml")],
)
def test_a_class_that_nobody_looked_for_stays_unknown(folder, capsys, kind, part):
    def campaign(name, images, *labels):
        given = ["--images", folder.path / images]
        given += [word for path in labels for word in ("--labels", folder.path / path)]
        for command in (
            ("init", folder.path / name, *given, "--classes", f'"{GULL}",tern', "--budget", "9m"),
            ("export", folder.path / name, "--to", kind, "--out", folder.path / f"{name} out"),
        ):
            assert main(list(map(str, command))) == 0, capsys.readouterr()
        rows = (folder.path / f"{name} out/coverage.csv").read_text().splitlines()[1:]
        return sorted((Path(row).name[0], row.partition(",")[2]) for row in rows)

    header = "image,class,xmin,ymin,xmax,ymax\n"
    folder.images("a.jpg", "b.jpg", "c.jpg", "d.jpg")
    (folder.path / "a.jpg").rename(folder.path / "A m\udcf6we.jpg")
    folder.write("gulls.csv", f'{header}A möwe.jpg,"{GULL}",1,1,9,9')
    folder.write("terns.csv", f"{header}b.jpg,tern,1,1,9,9")
    folder.write("both.csv", f'{header}c.jpg,tern,1,1,9,9\nd.jpg,"{GULL}",1,1,9,9')
    gaps = [("A", "tern"), ("b", f'"""{GULL}"""')]
    assert campaign("first", "", "gulls.csv", "terns.csv", "both.csv") == gaps
    assert campaign("second", "first out", f"first out/{part}") == gaps
    assert "coverage.csv: not read" not in capsys.readouterr().err


@pytest.mark.parametrize("added", [" copy", " copy 2", " 2", " - Copy", " - Kopie (2)", " (copy)", "_-_Copy"])
def test_a_file_managers_copy_keeps_its_key(added):
    name = f"a-order3-0123456789ab{added}.jpg"
    assert (key_in_name(name), order_in_name(name)) == ("0123456789ab", 3)
    assert key_in_name(name.replace(".", "_flipped.")) is None


def test_a_yolo_mark_follows_a_moved_file_but_does_not_pass_to_a_namesake(tmp_path):
    images = [Image(site * 32, f"/photos/{site}/IMG_1.jpg", 64, 48) for site in "ab"]
    splits = {"train": [(image, Label.boxed([])) for image in images]}
    write_label_set(tmp_path, LABEL_WRITERS["yolo"], splits, ["cat"], ExportNames(images, copies=False), {"a" * 32})

    def marked():
        reader, files = YoloReader(tmp_path), sorted(tmp_path.rglob("IMG_1.txt"))
        return [file.parent.name for file in files if reader.read(str(file), Problems())[0].model_labelled]

    assert marked() == ["a"]
    (tmp_path / "labels/train/b/IMG_1.txt").unlink()
    (tmp_path / "labels/train").rename(tmp_path / "labels/val")
    assert marked() == ["a"]
