import shutil

import PIL.Image
import pytest

from baod_d2 import InputError
from baod_d2.formats.annotations.exports import read_document, read_documents
from baod_d2.formats.records import Problems

ROW, DOG = "1 0.25 0.5 0.25 0.5\n", [("dog", 8, 12, 24, 36)]
NAMES = "names: [cat, dog]\n"


@pytest.mark.parametrize(
    ("image", "label", "names", "text", "ways_in"),
    [
        ("images/train/a.jpg", "labels/train/a.txt", "data.yaml", "path: /gone\ntrain: images/train\nnames: {1: dog}",
         ["data.yaml", "images", "images/train", "labels/train", "labels/train/a.txt"]),
        ("valid/images/a.jpg", "valid/labels/a.txt", "data.yaml", f"val: ../valid/images\n{NAMES}",
         ["data.yaml", "valid", "valid/images"]),
        ("a.b.jpg", "a.b.txt", "classes.txt", "\ufeffcat\r\ndog \r\n\r\n", ["a.b.txt"]),
        ("images/train.png", "labels/train.txt", "labels/classes.txt", "cat\ndog", ["images"]),
        ("obj_train_data/a.jpg", "obj_train_data/a.txt", "obj.names", "cat\ndog", ["obj_train_data"]),
        ("images/a.jpg", "labels/a.txt", "pets.yml", f"train: [images]\nval: images\n{NAMES}", ["pets.yml"]),
        ("images/my a.jpg", "labels/0a1b2c3d-my_a.txt", "classes.txt", "cat\ndog", []),
    ],
)  # fmt: skip
def test_layouts(folder, image, label, names, text, ways_in):
    folder.images(image)
    folder.write(label, ROW)
    folder.write(names, text)
    folder.write("README.dataset.txt", "2 classes")
    for opened in ("", *ways_in):
        assert folder.read(opened) == {image: DOG} and not folder.warnings


def test_a_list_of_images_is_a_split(folder):
    folder.images("images/a.jpg", "images/b.jpg")
    for name, text in {"labels/a.txt": ROW, "labels/b.txt": ROW, "data.yaml": f"train: train.txt\n{NAMES}"}.items():
        folder.write(name, text)
    folder.write("train.txt", "data/images/a.jpg\n")
    assert folder.read("train.txt") == folder.read("data.yaml") == {"images/a.jpg": DOG}
    assert len(folder.read()) == 2 and not folder.warnings


@pytest.mark.parametrize(
    ("row", "more", "by_model"),
    [
        ("\ufeff1.0\t2.5e-1  .5 0.25 0.5 \r\n\r\n", "", False),
        ("1 0.125 0.25 0.375 0.5 0.25 0.75", "", False),
        ("1 0.25 0.25 0.375 0.5 0.25 0.75 0.125 0.5", "", False),
        ("1 0.25 0.5 0.25 0.5 0.9 0.9 2 0.1 0.1 2", "kpt_shape: [2, 3]", False),
        ("1 0.25 0.5 0.25 0.5 0.9 0.9 2 0.1 0.1 2", "", False),
        ("1 0.25 0.5 0.25 0.5 0.2 0.4 2.000000", "", False),
        ("1 0.25 0.5 0.25 0.5 0.2 0.4 0.3 0.6", "kpt_shape: [2, 2]", False),
        ("1 0.25 0.5 0.25 0.5 0.2 0.4 0.99 0.87", "kpt_shape: [1, 3]", True),
        ("1 0.25 0.5 0.25 0.5 0.2 0.4 0.99 0.87 1", "kpt_shape: [1, 3]", True),
        ("1 0.25 0.5 0.25 0.5 0.91 1", "", True),
        ("1 0.125 0.25 0.375 0.5 0.25 0.75 0.87 4", "", True),
        ("1 0.25 0.5 0.25 0.5 7", "", False),
        ("1 0.25 0.5 0.25 0.5 0.87", "", True),
        ("1 0.25 0.5 0.25 0.5 0.87 7", "", True),
        ("1 0.125 0.25 0.375 0.5 0.25 0.75 0.87", "", True),
        (ROW, "model_labelled: true", True),
        (ROW, "mined: images/mined", True),
    ],
)
def test_boxes_segments_oriented_boxes_and_confidences(folder, row, more, by_model):
    folder.images("a.jpg")
    folder.write("a.txt", row)
    folder.write("data.yaml", NAMES + more)
    assert folder.read() == {"a.jpg": DOG} and ("model-labelled" in folder.warnings) == by_model


def test_names_stay_text_and_fractions_refer_to_the_upright_picture(folder):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    folder.images("a.jpg", size=(48, 64), exif=exif)
    folder.write("a.txt", ROW)
    for written, name in (("no", "no"), ("1.50", "1.50"), ('"dog, small"', "dog, small")):
        folder.write("data.yaml", f"names: [cat, {written}]")
        assert folder.read() == {"a.jpg": [(name, *DOG[0][1:])]}


def test_an_empty_file_is_an_empty_image_unless_the_tool_writes_one_for_every_task(folder):
    folder.images("images/empty.jpg", "images/missing.jpg")
    folder.write("labels/empty.txt", "\n")
    folder.write("classes.txt", "cat")
    assert folder.read() == {"images/empty.jpg": [], "images/missing.jpg": None}
    assert read_documents(folder.path, Problems())[0].proves_absence
    folder.write("obj.data", "classes = 1")
    assert not read_documents(folder.path, Problems())[0].proves_absence
    folder.write("notes.json", {"info": {"contributor": "Label Studio"}})
    assert folder.read()["images/empty.jpg"] is None and "unfinished tasks" in folder.warnings


def test_labels_do_not_cross_to_a_namesake_in_another_split(folder):
    folder.images("images/val/a.jpg")
    for name, text in {"labels/train/a.txt": "0 .5 .5 1 1", "labels/val/a.txt": ROW, "data.yaml": NAMES}.items():
        folder.write(name, text)
    assert folder.read() == {"images/val/a.jpg": DOG} and "train/a.txt: not read" in folder.warnings


def test_an_archive_is_read_without_its_images(folder):
    folder.write("set/labels/a.txt", ROW)
    folder.write("set/data.yaml", NAMES)
    shutil.make_archive(folder.path / "export", "zip", folder.path / "set")
    for path in ("export.zip", "set/data.yaml", "set/labels/a.txt"):
        [entry] = read_document(folder.path / path, Problems())
        assert (entry.name, entry.label.tags) == ("a", {"dog"})


@pytest.mark.parametrize(
    ("row", "names", "cause"),
    [
        (ROW + "2 .5 .5 .1 .1", NAMES, r"a\.txt: line 2: class 2 is not among the 2 of .*data\.yaml"),
        ("1 16 24 16 24", NAMES, "line 1: 16 is not a fraction"),
        ("1 0,25 0,5 0,25 0,5", NAMES, "line 1: a value is '0,25'"),
        ("1 .5 .5", NAMES, "line 1: has 3 numbers"),
        ("1 .5 .5 .1 .1 1.57", NAMES, "nor a confidence"),
        ("1 .7 .7 .2 .2 .65 .7 .75 .72", NAMES, "may be boxes with keypoints, or polygons.*kpt_shape"),
        ("1 .7 .7 .2 .2 .65 .7", NAMES + "kpt_shape: [2, 3]", "line 1: has 7 numbers, which do not fit the pose rows"),
        (ROW, "names: [cat", "not well-formed YAML"),
        (ROW, "names: [[cat]]", "not a list of class names"),
        (ROW, "names: " + "[" * 5000, "limit of 64 levels"),
        (ROW, "nc: 2", r"a\.txt: not read: no class names"),
    ],
    ids=lambda value: value[:24],
)
def test_faults_are_named(folder, row, names, cause):
    folder.images("a.jpg")
    folder.write("a.txt", row)
    folder.write("data.yaml", names)
    with pytest.raises(InputError, match=cause):
        folder.read()


@pytest.mark.parametrize(
    ("neighbour", "box", "score"),
    [
        ("0 0.5 0.5 0.2 0.2 0.8 2", (8, 12, 24, 36), 0.75),
        ("0 0.5 0.5 0.2 0.2 0.8", (8, 12, 24, 36), 0.75),
        ("0 0.1 0.1 0.9 0.1 0.9 0.5 0.5 0.9 0.1 0.5", (16, 24, 48, 48), None),
    ],
)
def test_the_folder_decides_between_a_tracked_box_and_a_triangle(folder, neighbour, box, score):
    folder.images("a.jpg", "b.jpg")
    for name, text in {"a.txt": "1 0.25 0.5 0.25 0.5 0.75 1", "b.txt": neighbour, "data.yaml": NAMES}.items():
        folder.write(name, text)
    assert folder.read()["a.jpg"] == folder.read("a.txt")["a.jpg"] == [("dog", *box)]
    assert read_document(folder.path / "a.txt", Problems())[0].label.boxes[0].score == score


@pytest.mark.parametrize(
    ("ends", "scores"),
    [
        ((91, 34), [0.91, 0.34]),
        ((91, 3, 3), [0.91, 0.03, 0.03]),
        ((91, 1), [None] * 2),
        ((91, 140), [None] * 2),
        ((1, 2, 2), [None] * 3),
    ],
)
def test_whole_numbers_after_boxes_are_percentages_or_tracks(folder, ends, scores):
    folder.images("a.jpg")
    folder.write("data.yaml", NAMES)
    folder.write("a.txt", "".join(f"1 0.{row + 2} 0.5 0.25 0.5 {end}\n" for row, end in enumerate(ends)))
    assert [box.score for box in read_document(folder.path / "a.txt", Problems())[0].label.boxes] == scores


def test_polygons_and_oriented_boxes_are_not_taken_for_poses(folder):
    folder.images("a.jpg")
    folder.write("data.yaml", NAMES)
    folder.write("a.txt", "1 0.25 0.25 0.375 0.25 0.375 0.375 0.25 0.375\n" * 9)
    assert folder.read() == {"a.jpg": [("dog", 16, 12, 24, 18)] * 9}
    folder.write("a.txt", "1 0.75 0.75 0.25 0.25 0.7 0.7 0.7 0.75")
    folder.write("data.yaml", NAMES + "task: segment")
    assert folder.read() == {"a.jpg": [("dog", 16, 12, 48, 36)]}
