import json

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
        ({"images": [{"id": 0, "file_name": "a.jpg"}] * 2}, "share one id"),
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
