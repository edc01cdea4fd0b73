import json
import os

import pytest

from baod_d2 import InputError
from baod_d2.formats.dataset import read_dataset
from baod_d2.formats.records import Box, Label
from helpers import write_image


def write_coco(path, **changes):
    document = {
        "images": [{"id": 0, "file_name": "a.jpg", "width": 64, "height": 48}, {"id": 9, "file_name": "b.jpg"}],
        "categories": [{"id": 0, "name": "unused"}, {"id": 7, "name": "dog"}],
        "annotations": [
            {"image_id": 0, "category_id": 7, "bbox": [10, 5, 20, 35]},
            {"image_id": "0", "category_id": 7, "bbox": [0, 0, 8, 8], "iscrowd": 1},
        ],
    }
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(document | changes), encoding="utf-8-sig")
    return path


@pytest.mark.parametrize(
    ("images", "document", "opened"),
    [
        ("", "x.json", "x.json"),
        ("", "_annotations.coco.json", ""),
        ("images", "x.json", "x.json"),
        ("val2017", "annotations/instances_val2017.json", "annotations/instances_val2017.json"),
    ],
)
def test_layouts(tmp_path, images, document, opened):
    for name in ("a.jpg", "b.jpg"):
        write_image(tmp_path / images / name)
    if images == "val2017":
        write_image(tmp_path / "train2017" / "a.jpg")
    write_coco(tmp_path / document)
    dataset = read_dataset(tmp_path / opened)
    assert dataset.classes == ["dog"]
    assert {dataset.images[key].path: label for key, label in dataset.labels.items()} == {
        str(tmp_path / images / "a.jpg"): Label.boxed([Box("dog", 10, 5, 30, 40), Box("dog", 0, 0, 8, 8, crowd=True)]),
        str(tmp_path / images / "b.jpg"): Label.boxed([]),
    }


def test_roboflows_names_find_the_original_files(tmp_path):
    write_image(tmp_path / "a.jpg")
    path = write_coco(tmp_path / "x.json", images=[{"id": 0, "file_name": "a_jpg.rf.0a1b2c.jpg"}])
    assert len(read_dataset(path).labels) == 1


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"annotations": [{"image_id": 5, "category_id": 7, "bbox": [1, 1, 2, 2]}]}, "image_id 5"),
        ({"annotations": [{"image_id": 0, "category_id": 5, "bbox": [1, 1, 2, 2]}]}, "category_id 5"),
        ({"annotations": [{"image_id": 0, "category_id": 7}]}, "lacks the field 'bbox'"),
        ({"categories": [{"id": 7, "name": None}]}, "not among the named categories"),
        ({"images": [{"id": 0, "file_name": name} for name in ("a.jpg", "b.jpg")]}, "a.jpg, b.jpg share one id"),
        ({"categories": [{"id": 7, "name": name} for name in ("cat", "dog")]}, "cat, dog share one id"),
        ({}, "no images were found"),
    ],
)
def test_faults_are_named(tmp_path, changes, cause):
    with pytest.raises(InputError, match=rf"x\.json: .*{cause}"):
        read_dataset(write_coco(tmp_path / "x.json", **changes))


def test_an_ambiguous_image_is_refused_with_its_candidates(tmp_path):
    write_image(tmp_path / "cam1/a.jpg")
    write_image(tmp_path / "cam2/a.jpg")
    with pytest.raises(InputError, match=r"cam1/a\.jpg, .*cam2/a\.jpg"):
        read_dataset(write_coco(tmp_path / "x.json"))


def test_endless_nesting_is_refused(tmp_path):
    (tmp_path / "x.json").write_text("[" * 200_000)
    with pytest.raises(InputError, match="nested too deeply"):
        read_dataset(tmp_path / "x.json")


DOG = ("dog", 8, 12, 24, 36)
A, BOX = {"id": 1, "file_name": "a.jpg", "width": 64, "height": 48}, {"image_id": 1, "category_id": 1}
CATEGORIES = [{"id": number, "name": name} for number, name in enumerate(("empty", "dog", "cat"))]


def read(folder, images, annotations, categories=CATEGORIES):
    folder.write("x.json", {"images": images, "annotations": annotations, "categories": categories})
    return folder.read("x.json")


@pytest.mark.parametrize(
    ("images", "annotation"),
    [
        ([A], BOX | {"bbox": [0.125, 0.25, 0.25, 0.5]}),
        ([{"id": 1, "file_name": "a.jpg"}], BOX | {"segmentation": [[0.125, 0.25, 0.375, 0.25, 0.2, 0.75]]}),
        ([A], BOX | {"bbox": [8, 12, 24, 36], "bbox_mode": 0}),
        ([A, A], {"image_id": 1.0, "category_id": "1"}),
        ([A, {"id": 2, "file_name": "gone.jpg"}, {"id": 2, "file_name": "lost.jpg"}], BOX),
        ([{"file_name": "a.jpg"}], {"image_id": "a", "category_id": 1}),
        ([{"file_name": "a.jpg"}], {"image_id": "a.jpg", "category_id": 1}),
        ([A | {"width": 128, "height": 96}], BOX | {"bbox": [16, 24, 32, 48]}),
        ([A | {"width": 32, "height": 96}], BOX | {"bbox": [4, 24, 8, 48]}),
        ([A | {"width": 48, "height": 64}], BOX),
        ([A | {"width": 20, "height": 20}], BOX),
    ],
)
def test_other_ways_to_write_one_box(folder, images, annotation):
    folder.images("a.jpg")
    box = {} if "segmentation" in annotation else {"bbox": [8, 12, 16, 24]}
    assert read(folder, images, [box | annotation]) == {"a.jpg": [DOG]}


@pytest.mark.parametrize(
    "written",
    [
        "M%C3%B6we%201.jpg",
        "https://example.org/x/M%C3%B6we+1.jpg?token=a/b",
        "/data/local-files/?d=photos/M%C3%B6we%201.jpg",
        "M%25C3%25B6we%25201.jpg",
    ],
)
def test_names_that_a_browser_has_encoded(folder, written):
    folder.images("Möwe 1.jpg", "100%20.jpg")
    images = [A | {"file_name": written}, {"id": 2, "file_name": "100%20.jpg"}]
    assert read(folder, images, [BOX | {"bbox": [8, 12, 16, 24]}]) == {"Möwe 1.jpg": [DOG], "100%20.jpg": []}


def test_camera_traps_mark_empty_frames_and_tag_others(folder):
    names = ("boxed", "empty", "zeros", "tagged", "sequence", "unseen")
    folder.images(*(f"{name}.jpg" for name in names))
    annotations = [
        {"image_id": "boxed", "category_id": 1, "bbox": [8, 12, 16, 24]},
        {"image_id": "empty", "category_id": 0},
        {"image_id": "zeros", "category_id": 0, "bbox": [0, 0, 0, 0]},
        {"image_id": "tagged", "category_id": 2},
        {"image_id": "sequence", "category_id": 2, "sequence_level_annotation": True},
    ]
    found = read(folder, [{"id": name, "file_name": f"{name}.jpg", "location": 3} for name in names], annotations)
    assert list(found.values()) == [[DOG], [], [], {"cat"}, None, None] and "taken as empty" not in folder.warnings


def test_an_ignored_box_is_a_crowd_and_a_class_may_be_called_empty(folder):
    folder.images("a.jpg")
    annotations = [BOX | {"bbox": [8, 12, 16, 24], "ignore": 1}, BOX | {"category_id": 0, "bbox": [1, 1, 5, 5]}]
    read(folder, [A], annotations)
    [label] = read_dataset(folder.path / "x.json").labels.values()
    assert [(box.name, box.crowd) for box in label.boxes] == [("dog", True), ("empty", False)]
    assert "marked `ignore`" in folder.warnings


@pytest.mark.parametrize(("category", "name"), [(1, "dog"), (2, "cat")])
def test_an_image_that_is_listed_for_each_box_keeps_them_all(folder, category, name):
    folder.images("a.jpg")
    annotations = [BOX | {"bbox": [8, 12, 16, 24]}, {"image_id": 2, "category_id": category, "bbox": [40, 4, 9, 9]}]
    assert read(folder, [A, A | {"id": 2}], annotations) == {"a.jpg": [DOG, (name, 40, 4, 49, 13)]}


def test_an_identical_copy_leaves_no_doubt(folder):
    folder.images("photos/a.jpg")
    os.utime(folder.path / "photos/a.jpg", (1e9, 1e9))
    folder.write("export/a.jpg", (folder.path / "photos/a.jpg").read_bytes())
    assert read(folder, [A], [BOX | {"bbox": [8, 12, 16, 24]}]) == {"photos/a.jpg": [DOG]}
