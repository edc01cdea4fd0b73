"""A campaign that the release made goes on as it would have."""

import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from helpers import read_csv
from released.comparison import assert_kept, recorded
from released.scenarios import OPEN_ORDER, observe, status_of
from released.workspace import baod, extract, unpack


def assert_same_status(released, today):
    """But for two corrections: figures from too few evaluation images are withheld, and so are doubts about those."""
    old, new = released["model"], today["model"]
    for figure in ("map", "map_interval", "gain_of_an_hour"):
        if new[figure] is None:
            old[figure] = None
    for name, figures in old["classes"].items():
        figures |= {figure: None for figure in ("map", "coco_ap", "interval") if new["classes"][name][figure] is None}
    evaluation = {
        image["file_name"].partition("-")[0] for image in recorded("labels")["coco"]["instances_val.json"]["images"]
    }
    of_the_pool = [doubt for doubt in old["doubts"] if Path(doubt["image"]).stem not in evaluation]
    assert 0 < len(of_the_pool) < len(old["doubts"])
    if len(new["doubts"]) != len(old["doubts"]):
        old["doubts"] = of_the_pool
    assert_kept(released, today)
    assert today["open_orders"] == released["open_orders"]


def assert_same_labels(released, today):
    """The one difference is that a copy's name, where it is unique, no longer ends with the image's key."""
    released = json.loads(re.sub(r"-[0-9a-f]{12}\.", ".", json.dumps(released)))
    assert_kept(released, today)
    assert all(today[kind].keys() == released[kind].keys() for kind in ("voc", "yolo"))


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def campaign(tmp_path):
    unpack(tmp_path, "campaign")
    return tmp_path / "campaign"


def test_the_status_is_the_same(tmp_path):
    assert_same_status(recorded("status"), observe("status", tmp_path))


def test_a_campaign_that_moved_with_its_images_finds_them(tmp_path):
    extract(tmp_path, "shapes", "campaign")
    today = status_of(tmp_path)
    for doubt in today["model"]["doubts"]:
        doubt["image"] = str(Path(doubt["image"]).relative_to(tmp_path))
    assert_same_status(recorded("status"), today)


def test_the_predictions_are_the_same(tmp_path, assert_trained_as_released):
    assert_trained_as_released("predictions", observe("predictions", tmp_path))


def test_the_exported_labels_are_the_same(tmp_path):
    assert_same_labels(recorded("labels"), observe("labels", tmp_path))


def test_next_shows_the_open_order_and_reserves_nothing(campaign, tmp_path):
    before = contents(campaign / "orders")
    assert str(tmp_path / OPEN_ORDER) in baod("next", campaign)
    assert contents(campaign / "orders") == before
    assert status_of(tmp_path)["ordered_seconds"] == pytest.approx(recorded("status")["ordered_seconds"])


def test_the_open_order_is_written_again_from_the_ledger_with_its_suggestions(campaign, tmp_path):
    order = tmp_path / OPEN_ORDER

    def tasks():
        lists = {path.parent.name: ElementTree.parse(path) for path in order.glob("*/annotations.xml")}
        return read_csv(order / "order.csv"), {
            name: {image.get("name"): [box.attrib for box in image.iter("box")] for image in tree.iter("image")}
            for name, tree in lists.items()
        }

    released = list(tasks())
    assert any(released[1]["box-1"].values())
    shutil.rmtree(order)
    baod("next", campaign)
    assert_kept(released, list(tasks()))


def test_untouched_suggestions_are_not_charged(campaign, tmp_path):
    baod("ingest", campaign, tmp_path / OPEN_ORDER)
    released = recorded("status")
    assert_kept({field: released[field] for field in ("spent_seconds", "open_orders")}, status_of(tmp_path))


def test_the_open_order_is_finished_at_the_same_charges(tmp_path):
    released, today = recorded("finished_order"), observe("finished_order", tmp_path)
    assert today["status"]["ordered_seconds"] == 0
    assert_same_status(released["status"], today["status"])
    assert_same_labels(released["labels"], today["labels"])


def test_unchanged_labels_train_no_new_round(campaign):
    def models():
        return {path: path.read_bytes() for path in campaign.glob("rounds/*/model.pth")}

    before = models()
    baod("train", campaign)
    assert models() == before and len(read_csv(campaign / "rounds.csv")) == len(before)


def test_new_labels_train_with_the_stored_settings_whatever_is_shipped(tmp_path, changed_default_config):
    assert_kept(recorded("training_on_new_labels"), observe("training_on_new_labels", tmp_path))
