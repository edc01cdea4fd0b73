"""Exports and predictions as files: their names, their marks and scores, and other programs' view of them."""

import json
import os
import tracemalloc
from dataclasses import replace
from pathlib import Path

import pytest
from globox import AnnotationSet
from pycocotools.coco import COCO

from baod_d2 import InputError
from baod_d2.formats.annotations.export_names import ExportNames
from baod_d2.formats.annotations.exports import read_document, read_documents
from baod_d2.formats.annotations.label_sets import LABEL_WRITERS, write_label_set
from baod_d2.formats.annotations.model_labels import above_threshold
from baod_d2.formats.annotations.predictions import PREDICTION_FORMATS, writing_counts, writing_predictions
from baod_d2.formats.annotations.scanning import scan
from baod_d2.formats.dataset import read_dataset
from baod_d2.formats.images.index import stem_of
from baod_d2.formats.images.reading import inspect_image
from baod_d2.formats.listing import mark_as_drawings
from baod_d2.formats.records import Box, Image, Label, Problems
from helpers import read_csv, write_image

CLASSES = ["cat", "=dog"]
DRAWN, KEPT = Box("cat", 8, 12, 24, 36), Box("cat", 2, 2, 8, 8, by_model=True)
SURE, FAINT = (
    Box("=dog", 32, 6, 48, 30, by_model=True, score=0.875),
    Box("cat", 4, 6, 16, 24, by_model=True, score=0.25),
)


def images_at(root, *names):
    return [inspect_image(str(write_image(root / name)))[0] for name in names]


def marks(entries):
    return {
        stem_of(entry.name): [(box.name, box.by_model, box.score) for box in entry.label.boxes]
        for entry in entries
        if entry.label
    }


@pytest.mark.parametrize("kind", LABEL_WRITERS)
def test_files_keep_their_names_unless_they_collide(tmp_path, kind):
    own = ["côte.jpg", "IMG 1.2.JPG", "x/鳥.jpeg", "x/b.png"]
    colliding = ["x/a.jpg", "y/a.jpg", "A.png", "e\u0301.jpg", "x/\xe9.jpg", "classes.jpg"]
    images = images_at(tmp_path / "photos", *own, *colliding, os.fsdecode(b"m\xf6we\n.jpg"))
    labelled = [(image, Label.boxed([replace(DRAWN, x1=24 + row)])) for row, image in enumerate(images)]
    write_label_set(tmp_path / "out", LABEL_WRITERS[kind], {"train": labelled}, CLASSES)
    dataset = read_dataset(tmp_path / "out")
    names = [Path(dataset.images[image.key].path).name for image in images]
    assert names[:4] == [Path(name).name for name in own] and names[-1] == "möwe_.jpg"
    assert names[4] == f"a-{images[4].key[:12]}.jpg" and len({stem_of(name) for name in names}) == len(images)
    assert [round(dataset.labels[image.key].boxes[0].x1) for image in images] == list(range(24, 24 + len(images)))


@pytest.mark.parametrize("kind", LABEL_WRITERS)
def test_labels_alone_name_the_originals_below_their_common_folder(tmp_path, kind):
    images = images_at(tmp_path / "secret/photos", "x/a.bmp", "y/a.bmp")
    labelled = [(images[0], Label.boxed([DRAWN])), (images[1], Label.boxed([]))]
    root = tmp_path / "secret/photos/out"
    write_label_set(root, LABEL_WRITERS[kind], {"train": labelled}, CLASSES, ExportNames(images, copies=False))
    assert not any("secret" in path.read_text() for path in root.rglob("*.*"))
    if kind != "coco":
        dataset = read_dataset(root.parent)
        assert [len(dataset.labels[image.key].boxes) for image in images] == [1, 0]
    else:
        listed = COCO(root / "annotations/instances_train.json").imgs.values()
        assert [row["file_name"] for row in listed] == ["x/a.bmp", "y/a.bmp"]


def test_images_from_unrelated_places_are_named_by_as_few_folders_as_differ():
    paths = ["/srv/secret/x/a.jpg", "/mnt/secret/y/a.jpg", "/mnt/secret/y/b.jpg", "/home/me/birds/frames/clip/1.jpg"]
    images = [Image(path, path, 64, 48) for path in paths]
    names = ExportNames(images, copies=False, home=Path("/home/me/birds"))
    assert list(map(names.original, images)) == ["x/a.jpg", "y/a.jpg", "b.jpg", "frames/clip/1.jpg"]


@pytest.mark.parametrize("kind", LABEL_WRITERS)
def test_marks_and_scores_survive_an_export_and_an_import(tmp_path, kind):
    images = images_at(tmp_path, "people.jpg", "both.jpg", "nothing_more.jpg", "nothing.jpg")
    boxes = [[DRAWN, KEPT], [DRAWN, SURE, FAINT], [DRAWN], []]
    labelled = list(zip(images, map(Label.boxed, boxes), strict=True))
    filled_in = {image.key for image in images[1:]}
    write_label_set(tmp_path / "out", LABEL_WRITERS[kind], {"train": labelled}, CLASSES, filled_in=filled_in)
    entries = list(scan(tmp_path / "out", Problems()))
    expected = {
        stem_of(image.path): [(box.name, box.by_model, box.score) for box in label.boxes] for image, label in labelled
    }
    assert marks(entries) == marks(above_threshold(entries)[0]) == expected
    assert [stem_of(entry.name) for entry in entries if not entry.model_labelled] == ["people"]
    assert marks(above_threshold(entries, 0.3)[0])["both"] == expected["both"][:2]


@pytest.fixture
def predicted(tmp_path):
    def write(kind):
        images = images_at(tmp_path / "photos", "x/a.jpg", "b.jpg")
        with (
            writing_predictions(tmp_path / kind, kind, CLASSES) as write,
            writing_counts(tmp_path / kind / "counts.csv", CLASSES) as counts,
        ):
            for name, image, boxes in zip(("x/a.jpg", "b.jpg"), images, ([SURE, FAINT], []), strict=True):
                write(name, image, boxes)
                counts.add(name, boxes)
        return tmp_path / kind

    return write


@pytest.mark.parametrize("kind", PREDICTION_FORMATS)
def test_predictions_come_back_as_a_models_and_are_thresholded(predicted, kind):
    out = predicted(kind)
    write_image(out / "images/x/a.jpg")
    mark_as_drawings(out / "images")
    empty = {} if kind == "csv" else {"b": []}
    for entries in (list(scan(out, Problems())), read_documents(out, Problems())):
        assert all(entry.model_labelled and not entry.path for entry in entries)
        assert marks(entries) == {"a": [("=dog", True, 0.875), ("cat", True, 0.25)], **empty}
        taken, told = above_threshold(entries)
        assert marks(taken) == {"a": [("=dog", True, 0.875)], **empty} and "1 that score below 0.5" in told


def test_other_programs_read_predictions(predicted, tmp_path):
    coco = COCO(predicted("coco") / "predictions.json")
    assert [(row["bbox"], row["score"]) for row in coco.anns.values()] == [
        ([32, 6, 16, 24], 0.875),
        ([4, 6, 12, 18], 0.25),
    ]
    [voc] = AnnotationSet.from_pascal_voc(predicted("voc") / "Annotations/x")
    [yolo] = AnnotationSet.from_yolo_v5(predicted("yolo") / "labels/x", image_folder=tmp_path / "photos/x")
    assert voc.boxes[0].ltrb == (33, 7, 48, 30) and yolo.boxes[0].ltrb == pytest.approx(SURE.corners, abs=1e-3)
    assert read_csv(predicted("csv") / "predictions.csv")[0]["class"] == "'=dog"


def test_scores_in_percent_and_boxes_without_scores(folder):
    header = "image,class,xmin,ymin,xmax,ymax,score\n"
    for cells in (("87", "0.9"), ("87%", "0.9%"), ('"0,87"', "0.009")):
        path = folder.write("a.csv", header + "".join(f"a.jpg,cat,1,1,9,9,{cell}\n" for cell in cells))
        assert marks(above_threshold(read_document(path, Problems()))[0]) == {"a": [("cat", True, 0.87)]}
    folder.write("data.yaml", "names: [cat]\nmodel_labelled: true")
    taken, told = above_threshold(read_document(folder.write("a.txt", "0 .5 .5 .1 .1"), Problems()))
    assert marks(taken) == {"a": [("cat", True, None)]} and "no threshold applies" in told
    with pytest.raises(InputError, match="from 0 to 1"):
        above_threshold(taken, 50)


def test_label_files_of_namesakes_and_frames_stay_apart(tmp_path):
    with writing_predictions(tmp_path, "yolo", CLASSES) as write:
        for key, name, frame in (("1", "a.jpg", None), ("2", "A.png", None), ("3", "my.clip.mp4#12", 12)):
            write(name, Image(key * 32, name, 64, 48), [], frame)
    assert sorted(os.listdir(tmp_path / "labels")) == ["A-222222222222.txt", "a.txt", "my.clip_0000012.txt"]


def test_counts_have_a_row_for_each_frame_and_keep_text_as_text(tmp_path):
    with writing_counts(tmp_path / "counts.csv", [*CLASSES, "Frame"], video=True) as counts:
        counts.add("=1+1.mp4#0", [SURE, FAINT, FAINT], 0, 0.0)
        counts.add("=1+1.mp4#1", [], 1, 1 / 30)
    assert (tmp_path / "counts.csv").read_text("utf-8").splitlines() == [
        "\ufeffimage,frame,seconds,cat,'=dog,Frame (count)",
        "'=1+1.mp4#0,0,0.0,2,1,0",
        "'=1+1.mp4#1,1,0.033,0,0,0",
    ]
    assert (counts.totals, counts.rows) == ({"cat": 2, "=dog": 1, "Frame": 0}, 2)


@pytest.mark.parametrize("kind", ["coco", "csv"])
def test_the_writers_hold_nothing_of_earlier_frames(tmp_path, kind):
    image = Image("0" * 32, "clip.mp4", 64, 48)
    with writing_predictions(tmp_path, kind, CLASSES) as write, writing_counts(tmp_path / "c.csv", CLASSES) as counts:
        tracemalloc.start()
        for frame in range(3000):
            write(f"clip.mp4#{frame}", image, [SURE], frame)
            counts.add(f"clip.mp4#{frame}", [SURE])
        held, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert held < (tmp_path / f"predictions.{'json' if kind == 'coco' else 'csv'}").stat().st_size / 2
    if kind == "coco":
        assert json.loads((tmp_path / "predictions.json").read_text())["images"][-1]["frame"] == 2999
