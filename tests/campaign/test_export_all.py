"""`export --all`, and a model's output on its way into a campaign."""

from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO

from baod_d2 import Campaign, Detector, InputError, load_config
from baod_d2.annotators.page.corrections import correct
from baod_d2.budget import Knowledge, Point
from baod_d2.campaign.filling_in import fill_in
from baod_d2.campaign.label_export import export_labels
from baod_d2.campaign.store import Store
from baod_d2.formats.annotations.scanning import scan
from baod_d2.formats.images.reading import content_key
from baod_d2.formats.records import Box, Problems
from baod_d2.modeling.weights import publish
from baod_d2.report.results import FINAL_MODEL_FILE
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


def test_every_image_is_written_and_the_ledger_stays_as_it_was(player, shapes, finished_run, tmp_path):
    header, val = "image,class,xmin,ymin,xmax,ymax", shapes / "JPEGImages"
    (tmp_path / "val.csv").write_text(f"{header}\n{val}/test_0000.jpg,square,4,1,30,30")
    (tmp_path / "tags.csv").write_text(f"image,tags\n{val}/test_0001.jpg,square")
    player.init(shapes / "ImageSets/Main/train.txt", "--val", tmp_path / "val.csv", "--val", tmp_path / "tags.csv")

    def add_boxes(*rows):
        (tmp_path / "boxes.csv").write_text("\n".join([header, *rows]))
        player.run("add", "--labels", tmp_path / "boxes.csv")

    assert "no labelled objects" in player.run("export", "--to", "coco", "--out", tmp_path / "x", "--all", expect=1)
    add_boxes(
        *(f"train_000{row}.jpg,{name},{row},1,30,30" for row, name in enumerate(("circle", "square", "triangle")))
    )
    # This label never names the other classes, as if they had been added later.
    add_boxes("train_0003.jpg,circle,3,1,30,30")
    # Any trained detector of these classes will do. Half of its detections reach its thresholds.
    found = Detector.load(finished_run).predict(shapes / "JPEGImages/train_0009.jpg")
    thresholds = dict.fromkeys(("circle", "square", "triangle"), float(np.median(found.scores)))
    config = load_config(finished_run / "config.yaml")
    publish(finished_run / FINAL_MODEL_FILE, player.folder / FINAL_MODEL_FILE, config, thresholds=thresholds)
    before = player.knowledge()
    printed = player.run("export", "--to", "coco", "--out", tmp_path / "coco", "--all")
    assert player.knowledge() == before

    written, detector = (
        boxes_by_image(tmp_path / "coco/annotations/instances_train.json"),
        Detector.load(player.folder),
    )
    assert sorted(written) == sorted(path.name for path in shapes.glob("JPEGImages/train_*"))
    for name in ("train_0000.jpg", "train_0001.jpg", "train_0002.jpg"):
        assert [(row["bbox"][0], "score" in row) for row in written[name]] == [(before[name].boxes[0].x0, False)]
    for name in ("train_0010.jpg", "train_0025.jpg", "train_0039.jpg"):
        found = detector.predict(shapes / "JPEGImages" / name).above(thresholds)
        assert [row["score"] for row in written[name]] == pytest.approx(found.scores, abs=0.02)
    by_model = [
        row
        for path in (tmp_path / "coco/annotations").iterdir()
        for row in COCO(path).anns.values()
        if "score" in row and row["attributes"]["model_labelled"]
    ]
    assert by_model and f"labelled 39 of them, with {len(by_model):,} boxes" in printed
    assert len(boxes_by_image(tmp_path / "coco/annotations/instances_heldout.json")) == 1

    player.run("set", "--rename", "circle=disc")
    player.run("set", "--classes", "disc,square,triangle,star")
    export = export_labels(player.folder, "yolo", tmp_path / "yolo", all_images=True, labels_only=True, min_score=0)
    assert export.images == 42 and export.filled_in.thresholds == dict.fromkeys(("disc", "square", "triangle"), 0)
    assert export.filled_in.boxes["disc"] and any("cannot label star" in warning for warning in export.warnings)
    assert not list(export.folder.rglob("*.jpg")) and len(read_csv(export.folder / "coverage.csv")) == 42
    assert any("images of `val`" in warning for warning in export.warnings)
    [entry] = (entry for entry in scan(export.folder, Problems()) if entry.name == "train_0003")
    assert entry.model_labelled and [box.name for box in entry.label.boxes if box.score is None] == ["disc"]
    assert set() < {box.name for box in entry.label.boxes if box.score is not None} <= {"square", "triangle"}

    add_boxes("train_0000.jpg,star,1,1,20,20")
    refusal = player.run("export", "--to", "voc", "--out", tmp_path / "x", "--all", expect=1)
    assert "before the campaign had star" in refusal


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


def marked_images(campaign, kind, out):
    export = export_labels(campaign.folder, kind, out)
    return {Path(entry.name).stem for entry in scan(export.folder, Problems()) if entry.model_labelled}, export.warnings


@pytest.fixture
def with_a_models_output(tmp_path):
    """A person found `a` empty. A model found a cat in `b`, and nothing in `c` and `d`."""
    for name in "abcd":
        write_image(tmp_path / f"photos/{name}.png")
    write_xml(tmp_path / "people/a.xml")
    rows = ("b.png,cat,5,5,20,20,0.9", "c.png,cat,5,5,20,20,0.1", "d.png,cat,5,5,20,20,0.1")
    (tmp_path / "model.csv").write_text("\n".join(["image,class,xmin,ymin,xmax,ymax,score", *rows]))
    settings = {"BAOD.CAMPAIGN.EVALUATION_SHARE": 0}
    campaign = Campaign.create(tmp_path / "campaign", tmp_path / "photos", ["cat"], "9m", settings=settings)
    campaign.add(labels=tmp_path / "people", covers="all")
    campaign.add(labels=tmp_path / "model.csv", accept_model_labels=True)
    return campaign


@pytest.mark.parametrize("kind", ["coco", "voc", "yolo"])
def test_an_image_that_a_model_found_empty_is_marked_until_a_person_saves_it(with_a_models_output, tmp_path, kind):
    marked, warnings = marked_images(with_a_models_output, kind, tmp_path / "first")
    assert marked == set("bcd") and any("3 images have labels that were taken in" in one for one in warnings)
    with Store.open(with_a_models_output.folder) as store, store.writing():
        for name, boxes in (("b", [{"name": "cat", "x0": 5, "y0": 5, "x1": 20, "y1": 20}]), ("c", [])):
            key = content_key(str(tmp_path / f"photos/{name}.png"))
            correct(store, key, {"boxes": boxes, "annotator": "Ada", "version": store.ledger.history(key).version})
    marked, warnings = marked_images(with_a_models_output, kind, tmp_path / "second")
    assert marked == {"d"} and any("1 boxes were placed by a model and accepted" in one for one in warnings)


def test_a_later_model_overrules_an_earlier_one_that_found_nothing_but_no_person(with_a_models_output, tmp_path):
    rows = (f"{name}.png,cat,7,7,20,20,0.8" for name in "ac")
    (tmp_path / "better.csv").write_text("\n".join(["image,class,xmin,ymin,xmax,ymax,score", *rows]))
    with_a_models_output.add(labels=tmp_path / "better.csv", accept_model_labels=True)
    found = boxes_by_image(with_a_models_output.export("coco", tmp_path / "out") / "annotations/instances_train.json")
    assert found["a.png"] == [] and [row["score"] for row in found["c.png"]] == [0.8]


def test_a_models_boxes_without_scores_are_not_said_to_be_accepted_by_a_person(tmp_path):
    write_image(tmp_path / "set/images/a.png")
    (tmp_path / "set/images/a.txt").write_text("0 0.5 0.5 0.2 0.2")
    (tmp_path / "set/data.yaml").write_text("names: [cat]\nmodel_labelled: true")
    campaign = Campaign.create(
        tmp_path / "c", tmp_path / "set/images", ["cat"], "9m", labels=tmp_path / "set", accept_model_labels=True
    )
    marked, warnings = marked_images(campaign, "coco", tmp_path / "out")
    assert marked == {"a"} and not any("accepted by a person" in warning for warning in warnings)


def test_yolo_leaves_crowds_out_with_a_warning(tmp_path):
    write_image(tmp_path / "set/a.png")
    (tmp_path / "set/boxes.csv").write_text(
        "image,class,xmin,ymin,xmax,ymax,IsGroupOf\na.png,cat,1,1,9,9,0\na.png,cat,11,1,30,9,1"
    )
    campaign = Campaign.create(tmp_path / "c", tmp_path / "set", ["cat"], "9m", labels=tmp_path / "set/boxes.csv")
    for kind, boxes in (("coco", 2), ("yolo", 1)):
        export = export_labels(campaign.folder, kind, tmp_path / kind)
        assert export.boxes == boxes and any("1 boxes are crowds" in one for one in export.warnings) == (kind == "yolo")


def test_names_in_another_script_keep_their_own_coverage(tmp_path):
    header = "image,class,xmin,ymin,xmax,ymax\n"
    for name, rows in (("猫", ["cat"]), ("犬", ["cat", "dog"])):
        write_image(tmp_path / f"photos/{name}.png")
        (tmp_path / f"{name}.csv").write_text(header + "".join(f"{name}.png,{one},1,1,9,9\n" for one in rows), "utf-8")
    labels = [tmp_path / "猫.csv", tmp_path / "犬.csv"]
    campaign = Campaign.create(tmp_path / "c", tmp_path / "photos", ["cat", "dog"], "9m", labels=labels)
    entries = scan(campaign.export("coco", tmp_path / "out"), Problems())
    assert {entry.name: entry.label.covers for entry in entries} == {"猫.png": {"cat"}, "犬.png": None}
