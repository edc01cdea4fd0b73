"""What must not become a label, an evaluation image or a lost class unnoticed."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import PIL.Image
import pytest

from annotators import true_boxes, truth_for
from baod_d2.budget.ledger import EVALUATION, POOL, Ledger
from baod_d2.campaign import settings
from baod_d2.cli import main
from helpers import child_environment, read_csv, voc_object, write_image, write_xml


def test_a_slow_start_does_not_overwrite_a_campaign_that_overtook_it(player, shapes, monkeypatch):
    read = settings.read_additions

    def read_slowly(*arguments):
        monkeypatch.setattr(settings, "read_additions", read)
        player.init(shapes / "JPEGImages", budget="7m")
        player.next("2m")
        return read(*arguments)

    monkeypatch.setattr(settings, "read_additions", read_slowly)
    assert "is a campaign already" in player.init(shapes / "JPEGImages", budget="9m", expect=1)
    assert player.status()["budget_seconds"] == 420 and player.status()["open_orders"]


def test_a_models_output_is_no_label_unless_the_user_says_so(started, shapes, tmp_path):
    started.finish(started.next("5m"))
    started.finish(started.next("2m"))
    started.run("train")
    started.run("predict", shapes / "JPEGImages/train_0001.jpg", "--out", tmp_path / "found")
    outputs = [tmp_path / "found/predictions.json"]
    for kind in ("voc", "coco", "yolo"):
        started.run("export", "--to", kind, "--mined", "--out", tmp_path / kind)
        outputs.append(tmp_path / kind / "mined")
    before = started.knowledge(), started.status()["spent_seconds"]
    for output in outputs:
        for command in (("ingest", output), ("add", "--labels", output), ("add", "--val", output)):
            assert "is a model's output" in started.run(*command, expect=1)
    assert (started.knowledge(), started.status()["spent_seconds"]) == before
    started.run("ingest", tmp_path / "coco/mined", "--accept-model-labels")
    assert started.status()["spent_seconds"] > before[1]


def test_near_copies_stay_on_one_side_and_are_named_with_their_twins(started, shapes, tmp_path):
    write_xml(write_image(tmp_path / "val/new.jpg").with_suffix(".xml"), voc_object("circle"))
    shutil.copy(shapes / "JPEGImages/train_0000.jpg", tmp_path / "val/same.jpg")
    PIL.Image.open(shapes / "JPEGImages/train_0001.jpg").resize((256, 192)).save(
        tmp_path / "val/larger.jpg", quality=70
    )
    for stem in ("same", "larger"):
        write_xml(tmp_path / f"val/{stem}.xml", voc_object("circle"))
    write_image(tmp_path / "val/forgotten.jpg")
    message = started.run("add", "--val", tmp_path / "val")
    assert "1 images have no label, and are left out (forgotten.jpg)" in message
    assert all(name in message for name in ("same.jpg", "train_0000.jpg", "larger.jpg", "train_0001.jpg"))
    assert started.status()["evaluation_images"] == 9 and "train_0000.jpg" not in started.knowledge()
    assert "nor can any other" in started.run("add", "--val", tmp_path / "val/larger.xml", expect=1)

    PIL.Image.open(shapes / "JPEGImages/test_0000.jpg").resize((96, 72)).save(tmp_path / "smaller.jpg", quality=70)
    assert "smaller.jpg" in started.run("add", "--images", tmp_path / "smaller.jpg")
    with Ledger(started.folder / "ledger.sqlite") as ledger:
        assert (len(ledger.images(POOL)), len(ledger.images(EVALUATION))) == (40, 10)


def test_evaluation_labels_are_never_doubted(started):
    started.finish(started.next("2m"))
    started.run("train")
    stored = json.loads((started.folder / "rounds/001/result.json").read_text())["doubts"]
    doubted = [Path(doubt["image"]).name for doubt in started.status()["model"]["doubts"]]
    assert len(doubted) == len(stored) > 0 and all(name.startswith("train") for name in doubted)


def test_the_advice_for_an_unknown_class_can_be_pasted_and_removes_nothing(started, tmp_path):
    name = "yield, it's $5"
    work = write_xml(tmp_path / "train_0000.xml", voc_object(name))
    advice = started.run("ingest", work, expect=1).partition("`baod set ")[2].partition("`")[0]
    assert main(["set", *shlex.split(advice)]) == 0
    started.run("ingest", work)
    assert started.status()["classes"] == ["circle", "square", "triangle", name]
    assert "Removed square, triangle" in started.run("set", "--classes", f'circle,"{name}"')
    assert "Removed circle" in started.run("set", "--remove-class", "Circle")
    assert "without classes" in started.run("set", "--remove-class", f'"{name}"', expect=1)


def test_a_map_is_remembered_unless_it_is_about_a_class_of_the_campaign(started, tmp_path):
    files = [
        write_xml(tmp_path / f"train_000{n}.xml", voc_object("red, round"), voc_object("square")) for n in range(2)
    ]
    advice = started.run("ingest", files[0], expect=1).partition("or use ")[2].partition(" to rename")[0]
    started.run("ingest", files[0], *shlex.split(advice.replace("CLASS", "circle")), "--map", "square=triangle")
    started.run("ingest", files[1])
    known = started.knowledge()
    assert [known[f"train_000{n}.jpg"].present for n in range(2)] == [{"circle", "triangle"}, {"circle", "square"}]


def test_the_report_follows_every_change(started, tmp_path):
    order = started.next("2m")
    work = started.work(order / "box", dict(list(truth_for(order).items())[:2]))
    for command in (("ingest", work), ("set", "--budget", "50m"), ("cancel",)):
        started.run(*command)
        line = started.run("status").splitlines()[0]
        budget, spent, rest = re.fullmatch("Budget  (.*): (.*) spent, (.*)", line).groups()
        page = (started.folder / "report.html").read_text()
        assert f">{spent}</p>" in page and f"Of {budget}: {rest}." in page


def test_an_open_order_is_dealt_again_and_earlier_work_still_counts(started):
    started.tool = "voc"
    order = started.next("5m")
    done, saved, *_ = read_csv(order / "order.csv")
    started.run("ingest", started.work(order / "box", {Path(done["file"]).name: true_boxes(done["image"])}))
    write_xml((order / saved["file"]).with_suffix(".xml"), voc_object("circle"))
    assert "dealt again" in started.run("next", "--to", "cvat", "--split", 2)
    assert "dealt again" not in started.run("next", "--to", "cvat")
    assert sorted(path.parent.name for path in order.glob("*/annotations.xml")) == ["box-1", "box-2"]
    assert len(read_csv(order / "order.csv")) == 7
    started.run("ingest", "--by", "ann")
    assert [started.status()[key] for key in ("open_orders", "boxed_images")] == [{"1": 6}, 2]
    with Ledger(started.folder / "ledger.sqlite") as ledger:
        assert ledger.history(saved["key"]).answers[0].annotator == "ann"


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_file_name_that_is_not_utf_8(player, shapes, tmp_path):
    (tmp_path / "images").mkdir()
    shutil.copy(shapes / "JPEGImages/train_0000.jpg", tmp_path / "images" / os.fsdecode(b"caf\xe9.jpg"))
    player.init(tmp_path / "images")
    order = player.next("1m")
    [copy] = (order / "box/images").iterdir()
    player.run("ingest", player.work(order / "box", {copy.name: [("circle", 5, 5, 50, 50)]}))
    player.run("export", "--to", "voc", "--out", tmp_path / "out")
    player.run("train")
    assert [player.status()[key] for key in ("boxed_images", "missing_images")] == [1, []]


def test_a_closed_pipe_ends_a_command_quietly(started):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "baod_d2", "status", started.folder]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, env=child_environment(), check=False)
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, b"")


def test_a_newcomer_without_boxes_is_sent_to_the_page_first(started):
    for printed in (started.run("status"), started.run("train", expect=1)):
        assert printed.index("`baod annotate`") < printed.index("`baod next`")
