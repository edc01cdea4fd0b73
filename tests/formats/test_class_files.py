"""One label file for each image and class."""

import shutil

import pytest

from baod_d2 import Campaign
from baod_d2.formats.check import check
from baod_d2.formats.dataset import read_dataset
from helpers import voc_object, write_xml

CORNERS = {"gull": (9, 13, 24, 36), "sea tern": (41, 5, 60, 20)}
BOTH = [("gull", 8, 12, 24, 36), ("sea tern", 40, 4, 60, 20)]


def write_labels(folder, pattern, corners=CORNERS):
    for number, (name, box) in enumerate(corners.items()):
        path = folder.path / pattern.format(name=name.replace(" ", "_"), number=number)
        write_xml(path, "<filename>a.jpg</filename>", voc_object(name, box))


@pytest.mark.parametrize(
    ("image", "pattern"),
    [
        ("images/a.jpg", "labels/{name}/a.xml"),
        ("images/a.jpg", "labels/{number}/a.xml"),
        ("images/gulls/a.jpg", "labels/{name}s/a.xml"),
        ("a.jpg", "a_{name}.xml"),
    ],
)
def test_an_image_gets_the_objects_of_all_its_files(folder, image, pattern):
    folder.images(image)
    write_labels(folder, pattern)
    summary = check(str(folder.path))
    assert folder.read() == {image: BOTH} and (summary["images"], summary["boxes"], summary["warnings"]) == (1, 2, [])


def test_so_does_an_image_that_is_copied_into_each_class_folder_but_no_namesake(folder):
    folder.images("gull/a.jpg", "sea_tern/a.jpg")
    write_labels(folder, "{name}/a.xml")
    assert folder.read() == {"gull/a.jpg": BOTH[:1], "sea_tern/a.jpg": BOTH[1:]}
    shutil.copy(folder.path / "gull/a.jpg", folder.path / "sea_tern/a.jpg")
    summary = check(str(folder.path))
    assert folder.read() == {"gull/a.jpg": BOTH} and (summary["images"], summary["boxes"]) == (1, 2)


def test_so_does_a_splits_row_and_an_image_of_a_campaign(folder):
    folder.images("images/a.jpg")
    write_labels(folder, "labels/{name}/a.xml")
    folder.write("train.txt", "a\na.jpg\n")
    assert folder.read("train.txt") == {"images/a.jpg": BOTH} and check(str(folder.path / "train.txt"))["images"] == 1
    campaign = Campaign.create(
        folder.path / "campaign", images=folder.path / "images", classes=list(CORNERS), budget="9m"
    )
    campaign.ingest(folder.path / "labels")
    [label] = read_dataset(campaign.export("coco", folder.path / "out")).labels.values()
    assert sorted((box.name, *box.corners) for box in label.boxes) == BOTH


def test_two_versions_of_one_label_are_not_added_up(folder):
    folder.images("images/a.jpg")
    write_labels(folder, "labels/v{number}/a.xml", dict.fromkeys(("bird", "gull"), CORNERS["gull"]))
    assert folder.read() == {"images/a.jpg": BOTH[:1]} and "disagree" in folder.warnings
