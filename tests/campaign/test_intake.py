import json
import os
import zipfile
from pathlib import Path

import PIL.Image
import pytest

from annotators import TOOLS, truth_for
from baod_d2.budget.ledger import Ledger
from baod_d2.formats.records import Box
from helpers import read_csv, voc_object, write_image, write_xml


@pytest.fixture
def tags(started, tmp_path):
    def ingest(*rows, arguments=(), expect=0):
        (tmp_path / "tags.csv").write_text("\n".join(["image,tags", *rows]))
        return started.run("ingest", tmp_path / "tags.csv", *arguments, expect=expect)

    return ingest


def test_unordered_work_is_charged_and_tags_never_erase_boxes(started, tags, tmp_path):
    tags("train_0000.jpg,Circle")
    assert started.status()["spent_seconds"] == 1.6
    started.run("ingest", write_xml(tmp_path / "train_0000.xml", voc_object("circle")))
    assert started.status()["spent_seconds"] == 34.5
    assert "contradict" in tags("train_0000.jpg,square")
    assert started.labels()["train_0000.jpg"].boxes == (Box("circle", 10, 5, 30, 40),)
    assert started.status()["spent_seconds"] == 34.5


def test_late_work_is_kept_and_an_overrun_reported(started):
    order = started.next("5m")
    started.run("cancel")
    started.run("set", "--budget", "4m")
    assert "overrun by 36 s" in started.run("ingest", started.work(order / "box", truth_for(order)))
    assert [started.status()[key] for key in ("boxed_images", "overrun_seconds", "left_seconds")] == [8, 36, 0]
    assert "budget is spent" in started.run("next", expect=1)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("train_0001.jpg,cirlce", "'cirlce' is not a class"),
        ("trian_0001.jpg,circle", "nearest names are train_0001.jpg"),
    ],
)
def test_one_bad_row_changes_nothing(started, tags, row, cause):
    assert cause in tags("train_0000.jpg,circle", row, expect=1)
    assert started.status()["tagged_images"] == 0


def test_classes_can_be_mapped_and_ignored(started, tags):
    tags("train_0000.jpg,disc,stain", arguments=("--map", "Disc=circle,stain="))
    assert started.labels()["train_0000.jpg"].tags == {"circle"}


def test_equal_file_names_stay_apart(player, tmp_path):
    for camera in ("cam1", "cam2"):
        write_image(tmp_path / "images" / camera / "0001.jpg")
    player.init(tmp_path / "images")
    (tmp_path / "tags.csv").write_text("image,tags\n0001.jpg,circle")
    message = player.run("ingest", tmp_path / "tags.csv", expect=1)
    assert "cam1/0001.jpg" in message and "cam2/0001.jpg" in message
    assert len(list((player.next("5m") / "box/images").iterdir())) == 2
    (tmp_path / "tags.csv").write_text("image,tags\ncam2\\0001.jpg,circle")
    player.run("ingest", tmp_path / "tags.csv")
    assert player.status()["tagged_images"] == 1


@pytest.mark.parametrize("tool", TOOLS)
def test_a_marked_empty_image_is_a_negative_and_marked_suggestions_are_labels(started, tool):
    started.tool = tool
    started.finish(started.next("5m"))
    order = started.next("2m")
    with Ledger(started.folder / "ledger.sqlite") as ledger:
        suggested = {
            one.image: [(box.name, *box.corners) for box in one.suggested] for one in ledger.order(2) if one.suggested
        }
    accepted, empty, *_ = (row for row in read_csv(order / "order.csv") if row["key"] in suggested)
    answers = {Path(accepted["file"]).name: suggested[accepted["key"]], Path(empty["file"]).name: []}
    started.run("ingest", started.work(order / "box", answers))
    labels = started.labels()
    assert len(labels[Path(accepted["image"]).name].boxes) == len(suggested[accepted["key"]])
    assert labels[Path(empty["image"]).name].boxes == () and started.status()["boxed_images"] == 10


def test_coco_cannot_tell_empty_from_unvisited(started, tmp_path):
    document = {
        "images": [
            {"id": 1, "file_name": "train_0000.jpg", "width": 64, "height": 48},
            {"id": 2, "file_name": "train_0001.jpg"},
        ],
        "categories": [{"id": 1, "name": "circle"}],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": [1, 2, 3, 4]}],
    }
    (tmp_path / "coco.json").write_text(json.dumps(document))
    started.run("ingest", tmp_path / "coco.json")
    # The export was made on copies of half the size.
    assert started.labels()["train_0000.jpg"].boxes == (Box("circle", 2, 4, 8, 12),)
    assert started.status()["boxed_images"] == 1


def test_annotators_who_disagree_are_reported_and_the_result_is_stable(started, tmp_path):
    for name in ("circle", "square"):
        write_xml(tmp_path / "work" / name / "train_0000.xml", voc_object(name))
    assert "disagree" in started.run("ingest", tmp_path / "work")
    before = started.labels()
    started.run("ingest", tmp_path / "work")
    assert started.labels() == before and started.status()["spent_seconds"] == 34.5


def test_an_old_export_that_was_copied_does_not_undo_a_correction_unless_forced(started, tags):
    for name in ("circle", "square", "circle"):
        tags(f"train_0000.jpg,{name}")
    assert started.labels()["train_0000.jpg"].tags == {"square"}
    tags("train_0000.jpg,circle", arguments=["--force"])
    assert started.labels()["train_0000.jpg"].tags == {"circle"} and started.status()["spent_seconds"] == 1.6


def test_measured_prices_plan_later_orders_and_never_reprice_earlier_ones(started):
    order = started.next("690s")
    started.run("ingest", started.work(order / "box", truth_for(order)), "--took", "200s")
    status = started.status()
    assert (status["prices"]["planned"]["box"], status["prices"]["assumed"]["box"], status["spent_seconds"]) == (
        10,
        34.5,
        690,
    )
    assert {row["seconds"] for row in read_csv(started.next("30s") / "order.csv") if row["action"] == "box"} == {"10.0"}
    started.run("set", "BAOD.COST.BOX", "50")
    assert started.status()["prices"]["planned"]["box"] == 50
    started.run("set", "BAOD.COST.RATIO", "low")
    assert started.status()["prices"]["planned"]["box"] == 7


@pytest.mark.parametrize("tool", TOOLS)
def test_an_exif_rotated_photos_boxes_come_back_on_the_object(player, tmp_path, tool):
    stored, exif, player.tool = PIL.Image.new("RGB", (64, 48)), PIL.Image.Exif(), tool
    stored.paste("white", (8, 8, 32, 16))
    exif[0x0112] = 6
    (tmp_path / "images").mkdir()
    stored.save(tmp_path / "images/photo.jpg", exif=exif, quality=100)
    player.init(tmp_path / "images")
    order = player.next("1m")
    [copy] = (order / "box/images").iterdir()
    with PIL.Image.open(copy) as shown:
        assert not shown.getexif()
        seen = shown.point(lambda value: 255 * (value > 127)).getbbox()
    player.run("ingest", player.work(order / "box", {copy.name: [("square", *seen)]}))
    assert player.labels()["photo.jpg"].boxes[0].corners == pytest.approx((32, 8, 40, 32))


def test_a_class_map_does_not_turn_suggestions_into_labels(started):
    started.finish(started.next("5m"))
    started.next("2m")
    assert "only the suggested boxes" in started.run("ingest", "--map", "circle=square,triangle=")
    assert started.status()["spent_seconds"] == 8 * 34.5


def test_old_or_unproven_imports_do_not_replace_paid_boxes(started, tmp_path):
    started.run("ingest", write_xml(tmp_path / "new/train_0000.xml", voc_object("circle")))
    old = write_xml(tmp_path / "old/train_0000.xml", voc_object("circle", (1, 1, 9, 9)))
    os.utime(old, (1e9, 1e9))
    with zipfile.ZipFile(tmp_path / "old.zip", "w") as archive:
        archive.write(old, old.name)
    listed = {"images": [{"id": 1, "file_name": "train_0000.jpg"}], "annotations": []}
    (tmp_path / "coco.json").write_text(json.dumps(listed))
    assert "keeps its label" in started.run("add", "--labels", old.parent)
    assert "keeps its label" in started.run("add", "--labels", tmp_path / "coco.json", "--covers", "all")
    assert "keeps its label" in started.run("ingest", tmp_path / "old.zip")
    assert started.labels()["train_0000.jpg"].boxes == (Box("circle", 10, 5, 30, 40),)


def test_correcting_one_classs_file_keeps_another_classs_boxes(started, tmp_path):
    for name in ("circle", "square"):
        write_xml(tmp_path / name / "train_0000.xml", voc_object(name))
    started.run("add", "--labels", tmp_path / "square", "--labels", tmp_path / "circle")
    started.run("ingest", write_xml(tmp_path / "circle/train_0000.xml", voc_object("circle", (1, 1, 9, 9))))
    assert set(started.labels()["train_0000.jpg"].boxes) == {Box("circle", 0, 0, 9, 9), Box("square", 10, 5, 30, 40)}


def test_a_namesake_of_another_shape_is_refused(started, tmp_path):
    size = "<size><width>640</width><height>200</height></size>"
    assert "another folder or shape" in started.run(
        "ingest", write_xml(tmp_path / "train_0000.xml", size, voc_object("circle")), expect=1
    )


def test_contradictions_and_lone_points_stay_open(started, tmp_path):
    write_xml(tmp_path / "work/train_0000.xml", voc_object("circle"), voc_object("no_objects"))
    shapes = '<points label="circle" points="1,1"/><tag label="done"/>'
    (tmp_path / "work/cvat.xml").write_text(f'<annotations><image name="train_0001.jpg">{shapes}</image></annotations>')
    assert started.run("ingest", tmp_path / "work").count("is not taken in") == 2
    assert started.status()["spent_seconds"] == 0


def test_a_disagreement_between_two_ingests_is_reported(started, tmp_path):
    started.run("ingest", write_xml(tmp_path / "first/train_0000.xml", voc_object("circle")))
    assert "disagree" in started.run("ingest", write_xml(tmp_path / "second/train_0000.xml", voc_object("square")))
