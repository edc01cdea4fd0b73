import shutil
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

from baod_d2.budget.ledger import EVALUATION, POOL, Ledger
from baod_d2.cli import main
from helpers import read_csv, voc_object, words, write_xml


def names_in(player, role):
    with Ledger(player.folder / "ledger.sqlite") as ledger:
        return {Path(image.path).stem for image in ledger.images(role)}


def test_frames_of_one_shot_stay_on_one_side_and_copies_count_once(player, shapes, tmp_path):
    rng, images = np.random.default_rng(0), tmp_path / "images"
    images.mkdir()
    for path in sorted((shapes / "JPEGImages").iterdir())[:20]:
        shutil.copy(path, images / f"{path.stem}-copy.jpg")
        shutil.copy(path, images / f"{path.stem}-same.jpg")
        noisy = np.asarray(PIL.Image.open(path)) + rng.normal(0, 2, (96, 128, 3))
        PIL.Image.fromarray(noisy.clip(0, 255).astype(np.uint8)).save(images / f"{path.stem}-frame.png")
    player.init(images, "--rate", "$1800", budget="600")
    status = player.status()
    assert (status["images"], status["budget_seconds"]) == (40, 1200)
    pool, held_out = ({name.partition("-")[0] for name in names_in(player, role)} for role in (POOL, EVALUATION))
    assert len(held_out) == 5 and not pool & held_out
    ordered = [Path(row["image"]).stem.partition("-")[0] for row in read_csv(player.next("6m") / "order.csv")]
    assert len(set(ordered)) == len(ordered) == 10 and len(held_out & set(ordered)) == 3


def test_existing_labels_are_free_and_cover_only_the_classes_that_they_name(player, shapes, tmp_path):
    write_xml(tmp_path / "old/train_0000.xml", voc_object("disc"), voc_object("stain"))
    message = player.init(shapes / "JPEGImages", "--labels", tmp_path / "old", "--map", "disc=circle,stain=")
    assert "never name square, triangle" in message
    assert player.labels()["train_0000.jpg"].covers == {"circle"} and "train_0000" in names_in(player, POOL)
    player.run("add", "--labels", tmp_path / "old", "--map", "disc=circle,stain=", "--covers", "all")
    assert player.labels()["train_0000.jpg"].covers == {"circle", "square", "triangle"}
    assert [player.status()[key] for key in ("boxed_images", "spent_seconds")] == [1, 0]


def test_class_lists_add_up(started, tmp_path):
    for name, marks in (("circle", "1 -1"), ("square", "-1 -1")):
        rows = (f"train_000{number} {mark}" for number, mark in enumerate(marks.split()))
        (tmp_path / f"{name}_train.txt").write_text("\n".join(rows))
        started.run("add", "--labels", tmp_path / f"{name}_train.txt")
    assert [(label.tags, label.covers) for _, label in sorted(started.labels().items())[-2:]] == [
        ({"circle"}, {"circle", "square"}),
        (set(), {"circle", "square"}),
    ]


def test_classes_change_without_losing_labels(started):
    started.finish(started.next("5m"))
    before, waiting = started.labels(), started.next("2m")
    started.run("set", "--rename", "circle=disc", "--classes", "disc,square,star")
    started.finish(waiting)
    assert all(label.covers <= {"disc", "square"} for label in started.labels().values())
    started.run("train")
    assert list(started.status()["model"]["classes"]) == ["disc", "square", "star"]
    started.run("set", "--rename", "disc=circle", "--classes", "circle,square,triangle")
    assert {name: started.labels()[name] for name in before} == before


@pytest.mark.parametrize(
    ("options", "arguments", "cause"),
    [
        ({"budget": "10"}, (), "no unit of time"),
        ({"classes": "cat,Cat"}, (), "each class once"),
        ({"classes": "cat,done"}, (), "cannot be a class"),
        ({}, ("BAOD.COST.TAG", "99"), "less than a box"),
        ({}, ("--labels", "absent"), "does not exist"),
    ],
)
def test_a_bad_start_leaves_no_campaign(player, shapes, options, arguments, cause):
    assert cause in player.init(shapes / "JPEGImages", *arguments, **options, expect=1)
    assert "not a campaign" in player.run("status", expect=1)


def test_a_new_order_beside_an_open_one_shares_no_image(started):
    first, second = (read_csv(started.next("3m", "--new") / "order.csv") for _ in range(2))
    assert len({row["key"] for row in first + second}) == 10 and started.status()["open_orders"] == {"1": 5, "2": 5}
    started.run("cancel", "--order", "1")
    assert started.status()["open_orders"] == {"2": 5}


def test_doctor(small_settings, capsys):
    assert main(["doctor", *words(small_settings)]) == 0
    assert main(["doctor", *words(small_settings | {"MODEL.WEIGHTS": "absent.pth"})]) == 1
    assert "FAILED  weights: absent.pth" in capsys.readouterr().out


def test_boxes_kept_apart_from_their_images_stay_in_the_pool_and_tagged_evaluation_images_are_upgraded(
    player, shapes, tmp_path
):
    boxed = {f"train_{number:04d}" for number in range(40)}
    for name in boxed:
        write_xml(tmp_path / "boxes" / f"{name}.xml", voc_object("circle"))
    (tmp_path / "tags.csv").write_text(
        "\n".join(["image,tags", *(f"test_000{number}.jpg,circle" for number in range(8))])
    )
    player.init(shapes / "JPEGImages", "--labels", tmp_path / "boxes", "--labels", tmp_path / "tags.csv")
    held_out = names_in(player, EVALUATION)
    assert len(held_out) == 5 and not held_out & boxed
    assert held_out <= {Path(row["image"]).stem for row in read_csv(player.next("20m") / "order.csv")}


def test_set_says_what_it_changed(started):
    printed = started.run("set", "--budget", "2h30", "--rate", 30, "BAOD.COST.VERDICT", 2.5, "BAOD.COST.PICK", 2.5)
    for sentence in (
        "The budget is now 2.5 h; it was 20 min.",
        "An hour now costs 30.",
        "BAOD.COST.VERDICT is now 2.5; it was 1.8.",
        "BAOD.COST.PICK was 2.5 already.",
    ):
        assert sentence in printed
