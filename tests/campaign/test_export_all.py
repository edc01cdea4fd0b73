"""`export --all`, and a model's output on its way into a campaign."""

from pathlib import Path

import pytest
from pycocotools.coco import COCO

from baod_d2 import Campaign, Detector, InputError
from baod_d2.budget import Knowledge, Point
from baod_d2.campaign.filling_in import fill_in
from baod_d2.campaign.label_export import export_labels
from baod_d2.formats.annotations.scanning import scan
from baod_d2.formats.records import Box, Problems
from helpers import read_csv, voc_object, write_image, write_xml


def detected(name, left, score):
    return Box(name, left, 0, left + 10, 10, by_model=True, score=score)


SURE_CAT, FAINT_CAT, FAINTEST_CAT = detected("cat", 0, 0.9), detected("cat", 20, 0.3), detected("cat", 40, 0.1)
DOG, OWN_CAT = detected("dog", 60, 0.3), Box("cat", 1, 0, 11, 10)
BOTH = {"cat", "dog"}


@pytest.mark.parametrize(
    ("known", "boxes", "covers"),
    [
        (Knowledge(), [SURE_CAT, DOG], BOTH),
        (Knowledge((Box("cat", 80, 0, 90, 9),), boxed={"cat"}), [Box("cat", 80, 0, 90, 9), DOG], BOTH),
        (Knowledge(searched={"dog"}), [SURE_CAT], BOTH),
        (Knowledge((OWN_CAT,)), [OWN_CAT, DOG], BOTH),
        (Knowledge((Box("cat", 60, 0, 70, 10),), boxed={"cat"}), [Box("cat", 60, 0, 70, 10)], BOTH),
        (Knowledge(rejected=(SURE_CAT,)), [DOG], BOTH),
        (Knowledge(rejected=(SURE_CAT,), present={"cat"}), [DOG, FAINT_CAT], BOTH),
        (Knowledge(points=(Point("cat", 45, 5),)), [FAINTEST_CAT, SURE_CAT, DOG], BOTH),
        (Knowledge(points=(Point("cat", 45, 5),), clicked={"cat"}), [FAINTEST_CAT, DOG], BOTH),
        (Knowledge(points=(Point("cat", 95, 5),), clicked={"cat"}), [DOG], {"dog"}),
        (Knowledge(rejected=(DOG,), present={"dog"}), [SURE_CAT], {"cat"}),
    ],
)
def test_peoples_answers_overrule_the_thresholds(known, boxes, covers):
    label = fill_in(known, [SURE_CAT, FAINT_CAT, DOG, FAINTEST_CAT], {"cat": 0.5, "dog": 0.25})
    assert list(label.boxes) == boxes and label.covers == covers
    assert [box.score for box in label.boxes] == [box.score for box in boxes]


def boxes_by_image(path):
    coco = COCO(path)
    return {image["file_name"]: coco.imgToAnns[number] for number, image in coco.imgs.items()}


def test_every_image_is_written_and_the_ledger_stays_as_it_was(started, shapes, tmp_path):
    assert "no labelled objects" in started.run("export", "--to", "coco", "--out", tmp_path / "x", "--all", expect=1)
    started.finish(started.next("6m"))
    started.run("train")
    before = started.knowledge()
    printed = started.run("export", "--to", "coco", "--out", tmp_path / "coco", "--all")
    assert started.knowledge() == before

    written, detector = (
        boxes_by_image(tmp_path / "coco/annotations/instances_train.json"),
        Detector.load(started.folder),
    )
    assert sorted(written) == sorted(path.name for path in shapes.glob("JPEGImages/train_*"))
    by_model = 0
    for name, rows in written.items():
        if name in before:
            assert sorted(row["bbox"][0] for row in rows) == sorted(box.x0 for box in before[name].boxes)
            assert not any("score" in row for row in rows)
        else:
            found = detector.predict(shapes / "JPEGImages" / name).above(detector.thresholds)
            assert [row["score"] for row in rows] == pytest.approx(found.scores, abs=0.02)
            assert all(row["attributes"]["model_labelled"] for row in rows)
            by_model += len(rows)
    assert by_model and f"labelled {len(written.keys() - before.keys())} of them, with {by_model:,} boxes" in printed

    started.run("set", "--rename", "circle=disc")
    started.run("set", "--classes", "disc,square,triangle,star")
    export = export_labels(started.folder, "yolo", tmp_path / "yolo", all_images=True, labels_only=True, min_score=0)
    assert export.images == 48 and export.filled_in.thresholds == dict.fromkeys(("disc", "square", "triangle"), 0)
    assert export.filled_in.boxes["disc"] and any("cannot label star" in warning for warning in export.warnings)
    assert not list(export.folder.rglob("*.jpg")) and len(read_csv(export.folder / "coverage.csv")) == 48

    (tmp_path / "star.csv").write_text("image,class,xmin,ymin,xmax,ymax\ntrain_0000.jpg,star,1,1,20,20")
    started.run("add", "--labels", tmp_path / "star.csv")
    assert "before the campaign had star" in started.run(
        "export", "--to", "voc", "--out", tmp_path / "x", "--all", expect=1
    )
    started.run("train")
    export = export_labels(started.folder, "voc", tmp_path / "voc", all_images=True, min_score=0)
    entries = {Path(entry.path).name: entry for entry in scan(export.folder, Problems())}
    name = next(name for name in before if name.startswith("train_") and name != "train_0000.jpg")
    assert {box.name for box in entries[name].label.boxes if box.score is not None} <= {"star"}
    assert entries[name].model_labelled and not (export.folder / "coverage.csv").exists()
    assert export.filled_in.boxes["star"] and any("images of `val`" in warning for warning in export.warnings)


@pytest.mark.parametrize(
    ("to", "options", "cause"),
    [
        ("coco", {"all": True, "mined": True}, "Leave out --mined"),
        ("coco", {"min_score": 0.3}, "Add --all"),
        ("coco", {"all": True, "min_score": 30}, "from 0 to 1"),
        ("onnx", {"labels_only": True}, "are for labels"),
    ],
)
def test_options_that_do_not_fit_are_refused(tmp_path, to, options, cause):
    campaign = Campaign.create(tmp_path / "campaign", write_image(tmp_path / "a.jpg"), ["cat"], "9m")
    with pytest.raises(InputError, match=cause):
        campaign.export(to, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("command", [("add", "--labels"), ("ingest",)])
def test_accepted_predictions_are_thresholded_stay_marked_and_replace_no_ones_work(player, tmp_path, command):
    header = "image,class,xmin,ymin,xmax,ymax,score\n"
    for name in "abc":
        write_image(tmp_path / f"photos/{name}.png")
    (tmp_path / "people.csv").write_text(header + "a.png,circle,1,1,9,9,")
    rows = ("a.png,circle,30,1,39,9,0.9", "a.png,square,20,1,29,9,0.8", "b.png,circle,5,5,20,20,0.6")
    (tmp_path / "model.csv").write_text(
        header + "\n".join([*rows, "b.png,circle,30,5,50,20,0.4", "c.png,circle,7,7,20,20,0.4"])
    )
    player.init(
        tmp_path / "photos",
        "--labels",
        tmp_path / "people.csv",
        "BAOD.CAMPAIGN.EVALUATION_SHARE",
        0,
        classes="circle,square",
    )
    assert "--accept-model-labels" in player.run(*command, tmp_path / "model.csv", expect=1)
    assert "--accept-model-labels" in player.run(*command, tmp_path / "people.csv", "--min-score", 0.3, expect=1)

    def exported(name):
        player.run("export", "--to", "coco", "--out", tmp_path / name)
        found = boxes_by_image(tmp_path / name / "annotations/instances_train.json")
        assert all(("attributes" in row) == ("score" in row) for rows in found.values() for row in rows)
        return {image: sorted((row["bbox"][0], row.get("score")) for row in rows) for image, rows in found.items()}

    printed = player.run(*command, tmp_path / "model.csv", "--accept-model-labels")
    assert "2 that score below 0.5 are left out" in " ".join(printed.split())
    assert {"c.png": []} | exported("first") == {"a.png": [(1, None), (20, 0.8)], "b.png": [(5, 0.6)], "c.png": []}
    player.run(*command, tmp_path / "model.csv", "--accept-model-labels", "--min-score", 0.3)
    assert exported("second") == {"a.png": [(1, None), (20, 0.8)], "b.png": [(5, 0.6), (30, 0.4)], "c.png": [(7, 0.4)]}


def test_a_models_labels_do_not_become_the_evaluation_set(tmp_path):
    write_xml(write_image(tmp_path / "val/b.png").with_suffix(".xml"), voc_object("cat"))
    campaign = Campaign.create(
        tmp_path / "c", write_image(tmp_path / "a.png"), ["cat", "dog"], "9m", val=tmp_path / "val"
    )
    (tmp_path / "model.csv").write_text("image,class,xmin,ymin,xmax,ymax,score\nb.png,dog,1,1,9,9,0.9")
    changes = campaign.add(labels=tmp_path / "model.csv", accept_model_labels=True)
    assert any("1 evaluation images are left out" in warning for warning in changes.warnings)
    [rows] = boxes_by_image(campaign.export("coco", tmp_path / "out") / "annotations/instances_val.json").values()
    assert [row["category_id"] for row in rows] == [1]
