import json

import pytest

from baod_d2.cli import main
from baod_d2.formats.check import check
from helpers import run_python, shared, voc_object, write_image, write_xml


@pytest.mark.parametrize(
    ("sample", "images", "boxes"),
    [
        ("formats/cvat_voc", 5, 4),
        ("formats/cvat_voc/ImageSets/Main/trainval.txt", 5, 4),
        ("formats/labelimg/raccoon-1.xml", 1, 1),
        ("formats/labelimg/BloodImage_00338.xml", 1, 13),
        ("formats/roboflow/1be.xml", 1, 8),
        ("formats/roboflow/_annotations.coco.json", 2, 10),
        ("formats/cvat/images_job_attributes.xml", 4, 157),
        ("formats/cvat/images_rotation.xml", 1, 38),
        ("formats/cvat/images_project_subsets.xml", 6, 3 + 3),  # Boxes and polygons.
        ("formats/label_studio/rectangles_multi_annotation.json", 2, 4),
        ("formats/label_studio/rectangles_rotated.json", 3, 25),
        ("formats/label_studio/rectangles_predictions_reviews.json", 2, 3),
        ("formats/label_studio/choices_single_task.json", 1, 0),
        ("formats/coco/instances_with_binary_mask.json", 3, 4),
        ("formats/coco/panoptic_coco_detection_format.json", 2, 50),
    ],
)
def test_real_samples_give_their_listed_counts(sample, images, boxes):
    summary = check(str(shared(sample)))
    assert (summary["images"], summary["boxes"], summary["errors"]) == (images, boxes, 0)


@pytest.mark.parametrize(("name", "present"), [("cat", 163), ("dog", 203)])
def test_real_class_lists(name, present):
    summary = check(str(shared(f"formats/voc_tags/{name}_train.txt")))
    assert (summary["images"], summary["boxes"], summary["tags"]) == (2501, 0, {name: present})


def test_real_tags_and_a_real_video(capsys):
    assert check(str(shared("formats/label_studio/choices_single_task.json")))["tags"] == {"Cat": 1}
    assert main(["check", str(shared("formats/cvat/video_tracks.xml"))]) == 1
    assert "it is a video" in capsys.readouterr().err


def test_playing_cards_agree_with_their_own_table():
    rows = shared("data/playing_cards/test_labels.csv").read_text().splitlines()[1:]
    summary = check(str(shared("data/playing_cards/test")))
    assert (summary["images"], summary["boxes"], summary["warnings"]) == (67, len(rows), [])


def test_every_problem_is_reported_at_once(tmp_path, capsys):
    write_image(tmp_path / "good.jpg")
    write_xml(tmp_path / "good.xml", voc_object("dog"), voc_object("dog", (3, 3, 3, 3)))
    (tmp_path / "broken.jpg").write_text("no")
    (tmp_path / "torn.xml").write_text("<annotation")
    assert main(["check", str(tmp_path), "--json"]) == 1
    summary = json.loads(capsys.readouterr().out)
    assert (summary["boxes"], summary["classes"], summary["errors"]) == (1, {"dog": 1}, 2)
    for name in ("broken.jpg", "torn.xml", "good.xml"):
        assert any(name in message for message in summary["warnings"])


def test_check_does_not_import_torch(shapes):
    script = "import sys, baod_d2.cli as cli; sys.exit(cli.main(['check', sys.argv[1]]) or 'torch' in sys.modules)"
    result = run_python("-c", script, shapes)
    assert result.returncode == 0 and result.stdout.startswith("48 images")
