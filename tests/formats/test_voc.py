from pathlib import Path

import numpy as np
import PIL.Image
import pytest

from baod_d2 import InputError
from baod_d2.formats.dataset import read_dataset
from baod_d2.formats.images.reading import read_upright
from baod_d2.formats.records import Box, Label
from helpers import voc_object, write_image, write_xml

DOG = Box("dog", 10, 5, 30, 40)


def labels_by_name(path):
    dataset = read_dataset(path)
    return {Path(image.path).name: dataset.labels.get(key) for key, image in dataset.images.items()}


@pytest.mark.parametrize(
    ("xml", "boxes"),
    [
        (voc_object("dog"), [DOG]),
        (voc_object(" dog\n", (30, 40, 11, 6)), [DOG]),
        (voc_object("dog", ("10.0", "5.0", "30.0", "40.0")), [DOG]),
        (voc_object("dog", (0, 0, 900, 900)), [Box("dog", 0, 0, 64, 48)]),
        (voc_object("dog", more="<difficult>1</difficult>"), [Box("dog", 10, 5, 30, 40, difficult=True)]),
        (voc_object("dog", more=voc_object("paw", (1, 1, 5, 5)).replace("object", "part")), [DOG]),
        ("<size><width>0</width><height>0</height></size><filename>old.png</filename>" + voc_object("dog"), [DOG]),
        (voc_object("dog") + voc_object("cat", (7, 7, 7, 20)) + voc_object("cat", (70, 7, 90, 20)), [DOG]),
        ("", []),
    ],
)
def test_boxes_as_tools_write_them(tmp_path, xml, boxes):
    write_image(tmp_path / "a.jpg")
    write_xml(tmp_path / "a.xml", xml)
    assert labels_by_name(tmp_path) == {"a.jpg": Label.boxed(boxes)}


@pytest.mark.parametrize(
    ("image", "xml", "opened"),
    [
        ("my photo.v2.JPG", "my photo.v2.xml", ""),
        ("Images/犬.png", "ANNOTATIONS/犬.XML", ""),
        ("images/a.jpg", "annotations/a.xml", "annotations"),
        ("images/train/a.jpg", "annotations/train/a.xml", "images/train"),
        ("a.jpg", "a.jpg.xml", ""),
        ("named.jpg", "other.xml", ""),
    ],
)
def test_layouts(tmp_path, image, xml, opened):
    write_image(tmp_path / image)
    write_xml(tmp_path / xml, "<filename>named</filename>", voc_object("dog"))
    for litter in (".DS_Store", "._a.jpg", "._a.xml", "Thumbs.db"):
        (tmp_path / litter).write_bytes(b"\0\5")
    assert labels_by_name(tmp_path / opened) == {Path(image).name: Label.boxed([DOG])}


def test_equal_names_pair_within_their_folders(tmp_path):
    for camera in ("cam1", "cam2"):
        write_image(tmp_path / "images" / camera / "0001.jpg")
        write_xml(tmp_path / "annotations" / camera / "0001.xml", voc_object(camera))
    dataset = read_dataset(tmp_path)
    assert {Path(image.path).parent.name: set(dataset.labels[key].tags) for key, image in dataset.images.items()} == {
        "cam1": {"cam1"},
        "cam2": {"cam2"},
    }


def test_a_stale_filename_does_not_take_another_files_image(tmp_path):
    write_image(tmp_path / "b.jpg")
    write_xml(tmp_path / "a.xml", "<filename>b.jpg</filename>", voc_object("cat"))
    write_xml(tmp_path / "b.xml", voc_object("dog"))
    assert labels_by_name(tmp_path) == {"b.jpg": Label.boxed([DOG])}


def test_an_image_without_xml_is_unknown_except_in_a_cvat_export(tmp_path):
    write_image(tmp_path / "a.jpg")
    assert labels_by_name(tmp_path) == {"a.jpg": None}
    (tmp_path / "labelmap.txt").write_text("dog:0,0,0::\n")
    assert labels_by_name(tmp_path) == {"a.jpg": Label.boxed([])}


def test_spellings_of_a_class_merge(tmp_path):
    write_image(tmp_path / "a.jpg")
    write_xml(tmp_path / "a.xml", *map(voc_object, ["Big  Dog", "big dog ", "big dog", "RBC"]))
    assert read_dataset(tmp_path).classes == ["big dog", "RBC"]


@pytest.fixture
def devkit(tmp_path):
    for name in ("a", "b 1", "c"):
        write_image(tmp_path / "JPEGImages" / f"{name}.jpg")
        write_xml(tmp_path / "Annotations" / f"{name}.xml", voc_object("dog"))
    (tmp_path / "ImageSets/Main").mkdir(parents=True)
    return tmp_path / "ImageSets/Main"


@pytest.mark.parametrize("text", ["a\nb 1\n", "\ufeffa\r\n\r\nb 1 \r\na", "my split\nA.jpg\nJPEGImages/b 1.jpg"])
def test_splits_as_people_save_them(devkit, text):
    (devkit / "my_split.txt").write_bytes(text.encode())
    assert labels_by_name(devkit / "my_split.txt") == dict.fromkeys(["a.jpg", "b 1.jpg"], Label.boxed([DOG]))


def test_a_class_list_gives_tags_for_its_class_alone(devkit):
    (devkit / "cat_train.txt").write_text("a  1\nb 1 -1\nc  0\n")
    cat = frozenset({"cat"})
    expected = {"a.jpg": Label(cat, None, cat), "b 1.jpg": Label(frozenset(), None, cat), "c.jpg": None}
    assert labels_by_name(devkit / "cat_train.txt") == expected


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
def test_boxes_drawn_on_the_stored_pixels_follow_the_exif_rotation(tmp_path, orientation, suffix):
    pixels = np.zeros((48, 64, 3), dtype=np.uint8)
    pixels[5:40, 10:30] = 255
    exif = PIL.Image.Exif()
    exif[0x0112] = orientation
    PIL.Image.fromarray(pixels).save(tmp_path / f"a{suffix}", exif=exif, quality=100)
    write_xml(tmp_path / "a.xml", "<size><width>64</width><height>48</height></size>", voc_object("dog"))
    dataset = read_dataset(tmp_path)
    [image], [label] = dataset.images.values(), dataset.labels.values()
    upright = read_upright(image.path)
    assert upright.size == (image.width, image.height) == (48, 64)
    assert label.boxes[0].corners == upright.point(lambda value: 255 * (value > 127)).getbbox()


@pytest.mark.parametrize("mode", ["L", "RGBA", "P"])
def test_every_kind_of_png_becomes_rgb(tmp_path, mode):
    assert np.asarray(read_upright(str(write_image(tmp_path / "a.png", mode=mode)))).shape == (48, 64, 3)


def test_sixteen_bit_grey_keeps_its_tones(tmp_path):
    PIL.Image.fromarray(np.array([[0, 25600, 65535]], dtype=np.uint16)).save(tmp_path / "a.png")
    assert np.asarray(read_upright(str(tmp_path / "a.png")))[0, :, 0].tolist() == [0, 100, 255]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("<annotation><object>", "not well-formed"),
        ("", "not well-formed"),
        (f"<annotation>{voc_object('dog', ('1,5', 2, 3, 4))}</annotation>", "<xmin> is '1,5'"),
        (f"<annotation>{voc_object('dog', (1, 2, 'nan', 4))}</annotation>", "<xmax> is 'nan'"),
        (f"<annotation>{voc_object('')}</annotation>", "no <name>"),
        ("<annotation><object><name>dog</name></object></annotation>", "<xmin> is missing"),
        ('<!DOCTYPE a [<!ENTITY e "x">]><annotation>&e;</annotation>', "entities"),
        ("<annotation>" + "<a>" * 100 + "</a>" * 100 + "</annotation>", "limit of 64 levels"),
    ],
)
def test_a_broken_xml_is_named_with_its_cause(tmp_path, content, cause):
    write_image(tmp_path / "a.jpg")
    (tmp_path / "a.xml").write_text(content)
    with pytest.raises(InputError, match=rf"a\.xml: .*{cause}"):
        read_dataset(tmp_path)


@pytest.mark.parametrize("kept_bytes", [0, 20, 1500])
def test_a_cut_off_image_is_named(tmp_path, kept_bytes):
    path = write_image(tmp_path / "a.jpg")
    path.write_bytes(path.read_bytes()[:kept_bytes])
    with pytest.raises(InputError, match=r"a\.jpg: is not a readable image"):
        read_dataset(tmp_path)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [13_000, 60_000])
def test_an_image_past_the_limit_is_refused_from_its_header(tmp_path, side):
    header = bytearray(write_image(tmp_path / "a.bmp").read_bytes())
    header[18:26] = side.to_bytes(4, "little") * 2
    (tmp_path / "a.bmp").write_bytes(header)
    with pytest.raises(InputError, match="150,000,000 pixels"):
        read_dataset(tmp_path)
