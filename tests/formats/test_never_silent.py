"""What BAOD sees and does not read is named; and names in any encoding are read and written."""

import errno
import os
import shlex
import zipfile

import pytest

from baod_d2 import InputError
from baod_d2.formats.annotations.exports import read_document, read_documents
from baod_d2.formats.annotations.voc import write_voc
from baod_d2.formats.annotations.writers import writing_coco
from baod_d2.formats.check import check
from baod_d2.formats.locations import list_images
from baod_d2.formats.records import Box, Image, Problems
from baod_d2.formats.tables import write_csv
from helpers import voc_object

VOC, DOG = f"<annotation>{voc_object('dog')}</annotation>", [("dog", 10, 5, 30, 40)]


def coco_of(file_name):
    return {
        "images": [{"id": 1, "file_name": file_name, "width": 64, "height": 48}],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": [10, 5, 20, 35]}],
        "categories": [{"id": 1, "name": "dog"}],
    }


@pytest.mark.parametrize("beside_voc", [False, True])
@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("a.txt", "Car 0.00 0 -1.58 587 173 614 200", "not YOLO's"),
        ("train.txt", "a.jpg 1,2,30,40,0", "not YOLO's"),
        ("via.json", {"a.jpg1": {"regions": []}}, "none of the formats"),
        ("results.json", [{"image_id": 1, "category_id": 1, "bbox": [1, 2, 3, 4], "score": 0.5}], "model-labelled"),
        ("dlib.xml", "<dataset/>", "<dataset>"),
        ("facts.csv", "image,night\na.jpg,1", "name it"),
        ("tags.xlsx", "", "Save it as CSV"),
        ("export.zip", "", "name it"),
        ("labels.tar.gz", "", "Unpack"),
        ("boxes.mat", "", "none of the formats"),
        ("b.CR2", "", "Convert"),
        ("clip.mp4", "", "--images"),
    ],
)
def test_a_file_that_is_not_read_is_named(folder, name, content, reason, beside_voc):
    folder.images("a.jpg")
    folder.write(name, content)
    if beside_voc:
        folder.write("a.xml", VOC)
    assert folder.read() == {"a.jpg": DOG if beside_voc else None}
    [warning] = (line for line in folder.warnings.splitlines() if f"{name}: not read" in line)
    assert reason in warning or (beside_voc and "other files" in warning)


def test_a_folder_has_one_source_of_labels_and_names_the_others(folder):
    folder.images("a.jpg", "b.jpg")
    folder.write("classes.txt", "cat")
    for name in ("a.txt", "b.txt"):
        folder.write(name, "0 .5 .5 1 1")
    folder.write("x.json", coco_of("a.jpg"))
    assert folder.read() == {"a.jpg": DOG}
    assert "b.txt: not read" in folder.warnings and "b.jpg: not read" in folder.warnings
    folder.write("a.xml", VOC)
    assert folder.read() == {"a.jpg": DOG, "b.jpg": [("cat", 0, 0, 64, 48)]}
    assert "a.txt: not read" in folder.warnings and "x.json: not read" in folder.warnings


def test_several_exports_are_read_only_where_each_has_its_own_images(folder):
    for split in ("train", "valid"):
        folder.images(f"{split}/a.jpg")
        folder.write(f"{split}/_annotations.coco.json", coco_of("a.jpg"))
    assert folder.read() == {"train/a.jpg": DOG, "valid/a.jpg": DOG}
    folder.write("all.json", coco_of("train/a.jpg"))
    with pytest.raises(InputError, match="several annotation files"):
        folder.read()


def test_returned_work_names_what_it_passes_over(folder):
    for name, content in {"a.xml": VOC, "b.json": {"regions": []}, "README.txt": "1. Box", "x.xml": "<View/>"}.items():
        folder.write(f"work/{name}", content)
    with zipfile.ZipFile(folder.path / "work/more.zip", "w") as archive:
        archive.writestr("c.json", "{}")
        archive.writestr("d.xlsx", "")
    problems = Problems()
    assert len(read_documents(folder.path / "work", problems)) == 1 and len(problems.warnings) == 3
    assert all(name in " ".join(problems.warnings) for name in ("b.json", "more.zip/c.json", "d.xlsx"))


def test_an_empty_copy_does_not_hide_the_objects_of_its_twin(folder):
    folder.images("a.jpg")
    folder.write("b.jpg", (folder.path / "a.jpg").read_bytes())
    folder.write("a.xml", "<annotation/>")
    folder.write("b.xml", VOC)
    assert folder.read() == {"a.jpg": DOG} and "differs" in folder.warnings


def test_check_counts_an_image_that_an_export_lists_twice_once(folder):
    folder.images("a.jpg")
    done = {"data": {"image": "a.jpg"}, "annotations": [{"result": []}]}
    assert check(str(folder.write("x.json", [done, done])))["images"] == 1


@pytest.mark.parametrize(
    ("declared", "actual", "name"),
    [
        ("GBK", "gbk", "海鸥"),
        ("Shift_JIS", "shift_jis", "かもめ"),
        ("windows-1251", "cp1251", "чайка"),
        ("UTF-16", "utf-16", "Möwe"),
        ("utf-16", "utf-8", "Möwe"),
        ("GBK", "utf-8-sig", "海鸥"),
    ],
)
def test_xml_is_read_in_the_encoding_that_it_declares(folder, declared, actual, name):
    folder.images("a.jpg")
    folder.write("a.xml", f"<?xml version='1.0' encoding='{declared}'?>{VOC.replace('dog', name)}".encode(actual))
    assert folder.read()["a.jpg"][0][0] == name


@pytest.mark.parametrize(
    ("declaration", "cause"), [("", "not UTF-8"), ("<?xml version='1.0' encoding='x'?>", "unknown")]
)
def test_xml_in_an_encoding_that_it_does_not_declare_is_refused(folder, declaration, cause):
    with pytest.raises(InputError, match=cause):
        read_document(folder.write("a.xml", (declaration + VOC.replace("dog", "海鸥")).encode("gbk")), Problems())


def test_a_latin_1_file_name_is_written_as_text_and_found_again(folder):
    name = os.fsdecode(b"caf\xe9.jpg")
    folder.images("a.jpg")
    try:
        (folder.path / "a.jpg").rename(folder.path / name)
    except OSError:
        pytest.skip("this file system takes only UTF-8 names")
    write_voc(folder.path / "x.xml", name, Image("", "", 64, 48), [Box(*DOG[0])])
    write_csv(folder.path / "x.csv", ("image", "tags"), [{"image": name, "tags": "dog"}])
    with writing_coco(folder.path / "x.json", ["dog"]) as write:
        write(name, Image("", "", 64, 48), [Box(*DOG[0])])
    assert [folder.read(file) for file in ("x.xml", "x.json", "x.csv")] == [{name: DOG}, {name: DOG}, {name: {"dog"}}]


@pytest.mark.parametrize("opened", ["", "train.txt"])
@pytest.mark.parametrize(("empty", "full"), [("a.xml", "a.json"), ("a.xml", "a.txt"), ("a.json", "a.txt")])
def test_an_empty_file_does_not_overrule_another_formats_objects(folder, empty, full, opened):
    blank = {"a.xml": "<annotation/>", "a.json": {"shapes": []}, "a.txt": ""}
    boxed = {"a.json": {"shapes": [{"label": "dog", "points": [[1, 1], [9, 9]]}]}, "a.txt": "0 .5 .5 .2 .2"}
    folder.images("a.jpg")
    for name, content in {empty: blank[empty], full: blank[full], "classes.txt": "dog", "train.txt": "a"}.items():
        folder.write(name, content)
    assert folder.read(opened) == {"a.jpg": []}
    folder.write(full, boxed[full])
    assert folder.read(opened) == {"a.jpg": None} and f"{full} has objects" in folder.warnings


def test_a_namesakes_objects_leave_an_image_empty(folder):
    folder.images("day/a.jpg", "night/a.jpg")
    folder.write("day/a.xml", "<annotation/>")
    folder.write("night/a.json", {"shapes": [{"label": "dog", "points": [[10, 5], [30, 40]]}]})
    assert folder.read() == {"day/a.jpg": [], "night/a.jpg": DOG}


def test_masks_alone_are_named(folder):
    folder.images("JPEGImages/a.jpg", "SegmentationClass/a.png")
    assert folder.read() == {"JPEGImages/a.jpg": None} and "SegmentationClass: not read" in folder.warnings


def test_a_flat_export_without_usable_results_is_not_silently_empty(folder):
    folder.images("a.jpg")
    record = {"image": "a.jpg", "annotator": 1, "annotation_id": 1}
    folder.write("x.json", [record | {"kind": [{"taxonomy": [["animal", "dog"]]}]}])
    assert folder.read() == {"a.jpg": None} and "taxonomy" in folder.warnings
    folder.write("x.json", [record])
    assert folder.read() == {"a.jpg": []} and "1 finished tasks are taken as empty" in folder.warnings


def test_labels_that_come_with_images_are_named_unless_they_are_given(folder):
    def warnings(location, *labels):
        list_images(location, problems := Problems(), labels)
        return "\n".join(problems.warnings)

    folder.images("a.jpg", "b.jpg")
    table = folder.write("boxes.csv", "image,class,xmin,ymin,xmax,ymax\na.jpg,dog,1,1,9,9\n,dog,1,1,9,9")
    other = folder.write("b.xml", VOC)
    assert warnings(folder.path, str(table)).startswith(f"{other}: not read")
    assert not warnings(folder.path, str(table), str(other)) and not warnings(table, str(table))
    assert "row 3" in warnings(table) and "give it to --labels too" in warnings(table)
    with pytest.raises(InputError, match="unpack it"):
        warnings(folder.write("download/photos.zip", "").parent)


def test_the_hint_after_many_errors_can_be_pasted(folder):
    for number in range(11):
        folder.write(f"Ann's set/{number}.xml", "<annotation>")
    with pytest.raises(InputError) as caught:
        folder.read("Ann's set")
    assert shlex.split(str(caught.value).split("`")[-2]) == ["baod", "check", str(folder.path / "Ann's set")]


def test_a_disk_that_fills_while_unpacking_is_named(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with zipfile.ZipFile(tmp_path / "work.zip", "w") as archive:
        archive.writestr("a.xml", VOC)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr("shutil.copyfileobj", full)
    with pytest.raises(OSError, match=str(tmp_path)):
        read_document(tmp_path / "work.zip", Problems())
