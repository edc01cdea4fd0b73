"""A shape of any kind becomes its upright box, and an image that has one is never empty."""

import numpy as np
import PIL.Image
import pytest
from pycocotools import mask as masks

from baod_d2.formats.annotations.exports import read_document
from baod_d2.formats.records import Problems
from helpers import voc_object

DOG = [("dog", 8, 12, 24, 36)]
TRIANGLE = [[8, 12], [24, 20], [16, 36]]
MASK = np.zeros((48, 64), dtype=np.uint8, order="F")
MASK[12:36, 8:24] = 1


def labelme(*shapes, **more):
    return {"version": "5.4.1", "shapes": [{"label": "dog"} | shape for shape in shapes], "imagePath": "a.jpg"} | more


def coco(*annotations, images=({"id": 1, "file_name": "a.jpg"},), **more):
    rows = [{"image_id": 1, "category_id": 1} | annotation for annotation in annotations]
    return {"images": images, "annotations": rows, "categories": [{"id": 1, "name": "dog"}]} | more


def voc(*parts, attributes=""):
    return f"<annotation{attributes}>{''.join(parts)}</annotation>"


def voc_shape(xml):
    return voc(f"<object><name>dog</name>{xml}</object>")


def write(folder, document):
    folder.images("a.jpg")
    return folder.write("a.xml" if isinstance(document, str) else "a.json", document)


@pytest.mark.parametrize(
    "document",
    [
        labelme({"shape_type": "rectangle", "points": [[24, 12], [8, 36]]}),
        labelme({"shape_type": "rotation", "points": [[16, 12], [24, 20], [16, 36], [8, 28]], "direction": 0.7}),
        labelme({"shape_type": "mask", "points": [[8, 12], [24, 36]], "mask": "", "score": None}),
        labelme({"points": TRIANGLE}, {"shape_type": "point", "points": [[60, 40]]}),
        labelme(
            {"points": [[8, 12], [9, 20], [12, 14]], "group_id": 0},
            {"points": [[24, 36], [20, 30], [22, 25]], "group_id": 0},
        ),
        coco({"segmentation": [[8, 12, 10, 20, 9, 14], [24, 20, 16, 36, 20, 20]]}),
        coco({"bbox": [], "segmentation": {"size": [48, 64], "counts": masks.encode(MASK)["counts"].decode()}}),
        coco(
            {
                "bbox": [0, 0, 0, 0],
                "segmentation": {"size": [48, 64], "counts": [8 * 48 + 12, *[24] * 31, 40 * 48 + 12]},
            }
        ),
        coco({"bbox": [4, 16, 24, 16], "attributes": {"rotation": 270.0}}),
        voc_shape("<robndbox><cx>16</cx><cy>24</cy><w>24</w><h>16</h><angle>1.570796</angle></robndbox>"),
        voc_shape("<polygon>" + "".join(f"<pt><x>{x}</x><y>{y}</y></pt>" for x, y in TRIANGLE) + "</polygon>"),
        voc_shape(
            "<bndbox>" + "".join(f"<x{n}>{x}</x{n}><y{n}>{y}</y{n}>" for n, (x, y) in enumerate(TRIANGLE)) + "</bndbox>"
        ),
        voc(
            voc_object(
                "dog",
                (4.0, 16.0, 28.0, 32.0),
                "<attributes><attribute><name>rotation</name><value>90.0</value></attribute></attributes>",
            )
        ),
    ],
    ids=lambda document: "",
)
def test_a_shape_becomes_its_upright_box(folder, document):
    write(folder, document)
    assert folder.read() == {"a.jpg": DOG} and "model-labelled" not in folder.warnings


@pytest.mark.parametrize(
    ("document", "label"),
    [
        (labelme({"shape_type": "circle", "points": [[20, 20], [23, 24]]}), [("dog", 15, 15, 25, 25)]),
        (labelme(flags={"dog": True, "cat": False}), {"dog"}),
        (labelme(), []),
    ],
)
def test_labelmes_circles_flags_and_empty_images(folder, document, label):
    write(folder, document)
    assert folder.read() == folder.read("a.json") == {"a.jpg": label}


def test_labelme_finds_its_image_by_path_among_namesakes_and_by_stem_after_renaming(folder):
    folder.images("day/a.jpg", "night/a.jpg", "renamed.jpg")
    folder.write("json/a.json", labelme({"points": TRIANGLE}, imagePath="..\\night\\a.jpg"))
    folder.write("renamed.json", labelme(imagePath="day/a.jpg"))
    assert folder.read() == {"day/a.jpg": None, "night/a.jpg": DOG, "renamed.jpg": []}
    assert folder.read("json") == {"night/a.jpg": DOG}


@pytest.mark.parametrize(
    "document",
    [
        labelme({"shape_type": "linestrip", "points": TRIANGLE}),
        labelme({"shape_type": "rectangle", "points": [[5, 5], [5, 5]]}),
        coco({"keypoints": [5, 5, 2]}),
        coco({"bbox": [800, 1200, 1600, 2400]}),
        voc(voc_object("dog", (7, 7, 7, 7))),
        voc(voc_object("dog", (700, 700, 900, 900))),
        voc("<segmented>1</segmented>"),
        voc(f"<objects>{voc_object('dog')}</objects>"),
    ],
    ids=lambda document: "",
)
def test_an_image_whose_shapes_give_no_box_is_left_out(folder, document):
    write(folder, document)
    assert folder.read() == {"a.jpg": None} and "left out" in folder.warnings


def test_an_image_with_only_a_mask_or_a_tag_in_a_cvat_export_is_not_empty(folder):
    folder.images("JPEGImages/a.jpg", "JPEGImages/b.jpg", "JPEGImages/c.jpg", "SegmentationClass/a.png")
    folder.write("ImageSets/Main/dog_default.txt", "a -1\nb  1\nc -1\n")
    assert set(folder.read().values()) == {None} and "dog_default.txt: not read" in folder.warnings
    folder.write("labelmap.txt", "dog:128,0,0::")
    assert folder.read() == {"JPEGImages/a.jpg": None, "JPEGImages/b.jpg": {"dog"}, "JPEGImages/c.jpg": []}
    assert "mask" in folder.warnings


@pytest.mark.parametrize(("contributor", "box"), [("Label Studio", DOG[0][1:]), ("someone", (12, 8, 36, 24))])
def test_label_studios_coco_states_the_stored_size_with_upright_boxes(folder, contributor, box):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    folder.images("a.jpg", exif=exif)
    images = [{"id": 1, "file_name": "a.jpg", "width": 64, "height": 48}]
    folder.write("x.json", coco({"bbox": [8, 12, 16, 24]}, images=images, info={"contributor": contributor}))
    assert folder.read() == {"a.jpg": [("dog", *box)]}


@pytest.mark.parametrize("second_name", ["a.jpg", "./a.jpg"])
@pytest.mark.parametrize("rows", [[(1, 1), (2, 8)], [(1, 8)], [(2, 8)]])
def test_of_an_image_listed_twice_the_later_label_counts_unless_it_is_empty(folder, rows, second_name):
    images = [{"id": 1, "file_name": "a.jpg"}, {"id": 2, "file_name": second_name}]
    write(folder, coco(*({"image_id": image, "bbox": [x, 12, 16, 24]} for image, x in rows), images=images))
    assert folder.read() == {"a.jpg": DOG} and "disagree" in folder.warnings


@pytest.mark.parametrize(
    ("document", "by_model"),
    [
        (coco({"bbox": [8, 12, 16, 24], "score": 0.0}), True),
        (coco({"bbox": [8, 12, 16, 24], "source": "model-labelled: mined from tags"}), True),
        (coco({"bbox": [8, 12, 16, 24], "score": None, "source": "survey"}), False),
        (voc("<source><annotation>model-labelled: mined from tags</annotation></source>"), True),
        (voc("<source><annotation>PASCAL VOC2007</annotation></source>", voc_object("dog")), False),
        (voc(voc_object("dog", more="<confidence>0.8</confidence>")), True),
        (voc(voc_object("dog", more="<score>0.8</score>"), attributes=' verified="yes"'), False),
        (labelme({"points": TRIANGLE, "score": 0.8}), True),
        (labelme({"points": TRIANGLE, "score": 0.8}, checked=True), False),
    ],
    ids=lambda value: "",
)
def test_a_models_boxes_are_marked_unless_a_person_has_checked_them(folder, document, by_model):
    [entry] = read_document(write(folder, document), Problems())
    folder.read()
    assert (
        bool(entry.model_labelled)
        == by_model
        == ("model-labelled (a.jpg)" in folder.warnings or "model-labelled (a)" in folder.warnings)
    )


def test_where_a_model_made_every_box_it_also_made_the_empty_images(folder):
    images = [{"id": number, "file_name": f"{number}.jpg"} for number in (1, 2, 3)]
    scored, drawn = {"bbox": [1, 1, 5, 5], "score": 0.5}, {"bbox": [1, 1, 5, 5], "image_id": 2}
    for rows, marked in (([scored], [True, True, True]), ([scored, drawn], [True, False, False])):
        entries = read_document(folder.write("x.json", coco(*rows, images=images)), Problems())
        assert [bool(entry.model_labelled) for entry in entries] == marked
