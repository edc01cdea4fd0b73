import json
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from baod_d2 import InputError
from baod_d2.formats.annotations import exports
from baod_d2.formats.annotations.exports import read_document
from baod_d2.formats.dataset import read_dataset
from baod_d2.formats.images.similarity import scenes
from baod_d2.formats.records import Label, Problems
from baod_d2.formats.tables import write_csv
from helpers import write_image

CVAT = """<annotations><image name="a.jpg" width="64" height="48">
<box label="dog" xtl="10" ytl="20" xbr="40" ybr="30" rotation="90"/></image>
<image name="tagged.jpg"><tag label="dog"/></image><image name="empty.jpg"><tag label="No Objects"/></image>
<image name="unvisited.jpg"/></annotations>"""


def read(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    problems = Problems()
    entries = read_document(path, problems)
    problems.raise_errors()
    return {entry.name: entry.label for entry in entries}


def test_cvat_keeps_the_three_states_apart(tmp_path):
    labels = read(tmp_path / "annotations.xml", CVAT)
    assert labels.pop("a.jpg").boxes[0].corners == pytest.approx((20, 10, 30, 40))
    assert labels == {"tagged.jpg": Label(frozenset({"dog"})), "empty.jpg": Label.boxed([]), "unvisited.jpg": None}
    write_image(tmp_path / "images/a.jpg")
    assert read_dataset(tmp_path).classes == ["dog"]


def test_label_studio_keeps_skipped_empty_and_suggested_apart(tmp_path):
    value = {"x": 50, "y": 25, "width": 10, "height": 50, "rotation": 90, "rectanglelabels": ["dog"]}
    box = {"type": "rectanglelabels", "original_width": 200, "original_height": 100, "value": value}
    tasks = [
        {"data": {"image": "/data/upload/3/0a1b2c3d-my%20a.jpg"}, "annotations": [{"result": [box]}]},
        {"data": {"image": "/data/local-files/?d=x/empty.jpg"}, "annotations": [{"result": []}]},
        {"data": {"image": "skipped.jpg"}, "annotations": [{"result": [], "was_cancelled": True}]},
        {"data": {"image": "suggested.jpg"}, "predictions": [{"result": [box]}], "drafts": [{"result": [box]}]},
    ]
    labels = read(tmp_path / "export.json", json.dumps(tasks))
    assert labels.pop("my a.jpg").boxes[0].corners == pytest.approx((50, 25, 100, 45))
    assert labels == {"x/empty.jpg": Label.boxed([]), "skipped.jpg": None, "suggested.jpg": None}


@pytest.mark.parametrize(
    "text",
    [
        'image,tags\na.jpg,"cat, dog"\nb.jpg,no_objects\nc.jpg,\n',
        "\ufeffMy tags;;\r\n\r\nImage;TAGS;notes\r\na.jpg;cat,dog;hm\r\n;;\r\nb.jpg; No objects\r\nc.jpg\r\n",
        "sep=\t\ntags\tfile name\ncat|dog\ta.jpg\nno_objects\tb.jpg\n\tc.jpg",
        "image,tags\na.jpg,cat,dog\nb.jpg,no_objects\nc.jpg\n",
        "image,tag\na.jpg,cat\nb.jpg,no_objects\na.jpg,dog\nc.jpg,\n",
        "image,cat,dog\na.jpg,x,1\nb.jpg,0,0\nc.jpg,,\n",
    ],
)
def test_tags_as_spreadsheets_save_them(tmp_path, text):
    labels = read(tmp_path / "tags.csv", text)
    assert {name: label and label.tags for name, label in labels.items()} == {
        "a.jpg": {"cat", "dog"},
        "b.jpg": set(),
        "c.jpg": None,
    }


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a.jpg,cat\n", "no header row"),
        ("image,tags\né.jpg,cat\n".encode("cp1252"), "not UTF-8"),
        ("image,tags\n,cat\n", "row 2: names no image"),
        ("image,tags,labels\na.jpg,cat,dog\n", "mean the same"),
        ("filename,class,xmin\na.jpg,cat,3\n", "holds boxes"),
    ],
)
def test_an_unclear_table_is_refused(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path / "tags.csv", content)


def test_a_formula_is_written_as_text_and_read_back(tmp_path):
    write_csv(tmp_path / "tags.csv", ["image", "tags"], [{"image": "=1+1.jpg", "tags": "@cat"}])
    assert (tmp_path / "tags.csv").read_text().splitlines()[1] == "'=1+1.jpg,'@cat"
    assert read(tmp_path / "again.csv", (tmp_path / "tags.csv").read_text()) == {"=1+1.jpg": Label(frozenset({"@cat"}))}


@pytest.mark.parametrize(
    ("member", "cause"), [("../a.xml", "outside"), ("/a.xml", "outside"), ("a.xml", "unpacked bytes")]
)
def test_a_zip_stays_in_its_folder_and_within_the_limit(tmp_path, monkeypatch, member, cause):
    with zipfile.ZipFile(tmp_path / "export.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(member, CVAT + " " * (2000 if "bytes" in cause else 0))
    monkeypatch.setattr(exports, "MAX_ANNOTATION_BYTES", 1000)
    with pytest.raises(InputError, match=cause):
        read_document(tmp_path / "export.zip", Problems())


@given(st.lists(st.tuples(st.integers(0, 2), st.sets(st.integers(0, 62), max_size=5)), max_size=25))
def test_scenes_equal_the_chains_found_by_comparing_all_pairs(changes):
    shots = np.random.default_rng(0).integers(2**63, size=3).tolist()
    looks = [shots[shot] ^ sum(1 << bit for bit in bits) for shot, bits in changes]
    linked = np.array([[(a ^ b).bit_count() <= 5 for a in looks] for b in looks], dtype=bool).reshape(
        len(looks), len(looks)
    )
    groups = scenes(looks)
    assert np.array_equal(groups[:, None] == groups, np.linalg.matrix_power(linked, 32))
