"""Answers that speak of only some classes, and classes that are added later."""

from pathlib import Path

import pytest

from annotators import TOOLS, true_boxes, truth_for
from helpers import read_csv, voc_object, write_xml


def ingest_table(player, text):
    (player.folder.parent / "tags.csv").write_text(text)
    return player.run("ingest", player.folder.parent / "tags.csv")


def test_no_to_one_class_leaves_a_box_order_open_and_the_image_costs_one_box_in_all(started):
    order = started.next("35s")
    name = Path(read_csv(order / "order.csv")[0]["image"]).name
    ingest_table(started, f"image,circle\n{name},0")
    assert started.status()["open_orders"] == {"1": 1}
    started.finish(order)
    assert [started.status()[key] for key in ("open_orders", "spent_seconds", "boxed_images")] == [{}, 34.5, 1]


def test_no_to_every_class_one_by_one_closes_it(started):
    name = Path(read_csv(started.next("35s") / "order.csv")[0]["image"]).name
    for column, still_open in (("circle", {"1": 1}), ("square", {"1": 1}), ("triangle", {})):
        ingest_table(started, f"image,{column}\n{name},0")
        assert started.status()["open_orders"] == still_open
    assert started.status()["spent_seconds"] == 1.6


def test_imported_boxes_of_one_class_leave_a_box_order_open(started, tmp_path):
    order = started.next("35s")
    stem = Path(read_csv(order / "order.csv")[0]["image"]).stem
    started.run("add", "--labels", write_xml(tmp_path / f"old/{stem}.xml", voc_object("circle")).parent)
    assert started.status()["open_orders"] == {"1": 1}
    started.finish(order)
    assert started.status()["open_orders"] == {} and len(started.knowledge()[f"{stem}.jpg"].boxed) == 3


@pytest.mark.parametrize("first", ["tags", "boxes"])
def test_tags_stay_useful_beside_boxes_of_one_class(started, tmp_path, first):
    (tmp_path / "tags.csv").write_text('image,tags\ntrain_0000.jpg,"circle,square"')
    write_xml(tmp_path / "boxes/train_0000.xml", voc_object("circle"))
    steps = [("--labels", tmp_path / "tags.csv", "--covers", "all"), ("--labels", tmp_path / "boxes")]
    for step in steps if first == "tags" else reversed(steps):
        started.run("add", *step)
    known = started.knowledge()["train_0000.jpg"]
    assert (known.present, known.absent, known.boxed) == ({"circle", "square"}, {"triangle"}, {"circle"})
    started.run("export", "--to", "coco", "--out", tmp_path / "out")
    assert [row["tags"] for row in read_csv(tmp_path / "out/tags.csv")] == ["circle, square"]


@pytest.mark.parametrize("tool", TOOLS)
def test_a_class_added_later_is_ordered_on_boxed_images(player, shapes, tmp_path, tool):
    player.tool, images = tool, [shapes / f"JPEGImages/train_000{number}.jpg" for number in range(8)]
    options = [word for image in images[1:] for word in ("--images", image)]
    player.init(images[0], *options, "BAOD.CAMPAIGN.EVALUATION_SHARE", 0, classes="circle,square")
    first = player.next("10m")
    answers = {name: [box for box in boxes if box[0] != "triangle"] for name, boxes in truth_for(first).items()}
    old_work = player.work(first / "box", answers)
    player.run("ingest", old_work)
    player.run("set", "--add-class", "triangle")

    second = player.next("10m")
    assert [row["action"] for row in read_csv(second / "order.csv")] == ["upgrade"] * 8
    # Neither the earlier work nor the untouched lists say that there are no triangles.
    player.run("ingest", old_work, second)
    assert [player.status()[key] for key in ("open_orders", "spent_seconds")] == [{"2": 8}, 8 * 34.5]
    work = player.work(second / "box", truth_for(second))
    for paths in ([work], [work, old_work]):
        player.run("ingest", *paths)
        assert [player.status()[key] for key in ("open_orders", "spent_seconds")] == [{}, 8 * (34.5 + 32.9)]
    known = player.knowledge()
    assert {"triangle" in facts.present for facts in known.values()} == {True, False}
    for image in images:
        boxes = sorted((box.name, *map(round, box.corners)) for box in known[image.name].boxes)
        assert boxes == sorted(true_boxes(image)) and len(known[image.name].boxed) == 3
