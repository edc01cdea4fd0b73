from xml.etree import ElementTree as Tree

import cv2
import numpy as np
import pytest

from baod_d2.errors import InputError
from baod_d2.formats.annotations.cvat import read_cvat
from baod_d2.formats.records import Box, Label, Problems

COPY = "photo{}-0123456789a{}.jpg"
DONE, EMPTY = '<tag label="done" source="manual"/>', '<tag label="no_objects" source="manual"/>'


def box(source="manual", right=30.25, more=""):
    return f'<box label="dog" source="{source}" xtl="10" ytl="5" xbr="{right}" ybr="40" {more}/>'


def read(*contents, name=COPY, after=""):
    """An entry for each image's content, and the warnings."""
    images = "".join(
        f'<image id="{number}" name="{name.format(number, number)}" width="64" height="48">{content}</image>'
        for number, content in enumerate(contents)
    )
    problems = Problems()
    entries = read_cvat(Tree.fromstring(f"<annotations>{images}{after}</annotations>"), "export.xml", problems)
    problems.raise_errors()
    return entries, problems.warnings


def cuboid():
    xs, ys = [4, 4, 20, 20, 30, 30, 14, 14], [9, 40, 9, 40, 2, 33, 2, 33]
    vertices = ["tl1", "bl1", "tr1", "br1", "tl2", "bl2", "tr2", "br2"]
    return " ".join(f'x{vertex}="{x}" y{vertex}="{y}"' for vertex, x, y in zip(vertices, xs, ys, strict=True))


@pytest.mark.parametrize(
    ("shape", "corners"),
    [
        ('<polygon label="dog" points="10,20;30.5,4;25,40"/>', (10, 4, 30.5, 40)),
        ('<ellipse label="dog" cx="30" cy="20" rx="10" ry="5"/>', (20, 15, 40, 25)),
        ('<mask label="dog" rle="1, 4, 1" left="7" top="9" width="3" height="2"/>', (7, 9, 10, 11)),
        ('<box label="dog" xtl="10" ytl="20" xbr="40" ybr="30" rotation="90"/>', (20, 10, 30, 40)),
        (f'<cuboid label="dog" {cuboid()}/>', (4, 2, 30, 40)),
        (
            '<skeleton label="dog"><points label="a" outside="0" points="3,4"/><points label="b" points="9,14"/>'
            '<points label="c" outside="1" points="0,0"/></skeleton>',
            (3, 4, 9, 14),
        ),
    ],
)
def test_a_shape_of_any_kind_becomes_its_upright_box(shape, corners):
    [entry], warnings = read(shape + DONE)
    [found] = entry.label.boxes
    assert found.name == "dog" and found.corners == pytest.approx(corners) and not entry.withheld and not warnings


def test_a_rotated_ellipse_gets_the_box_of_its_outline():
    outline = np.array(cv2.ellipse2Poly((3000, 2000), (1500, 400), 35, 0, 360, 1)) / 100
    [entry], _ = read('<ellipse label="dog" cx="30" cy="20" rx="15" ry="4" rotation="35"/>')
    assert entry.label.boxes[0].corners == pytest.approx((*outline.min(axis=0), *outline.max(axis=0)), abs=0.02)


@pytest.mark.parametrize(
    "shape", ['<points label="dog" points="3,4"/>', '<polyline label="dog" points="3,4;9,8"/>', '<blob label="dog"/>']
)
def test_a_shape_without_a_box_never_leaves_its_image_empty(shape):
    [entry], warnings = read(shape + DONE)
    assert entry.withheld and "no box" in warnings[0]


def test_a_broken_shape_names_its_image():
    with pytest.raises(InputError, match=r"photo0.*a point's y is missing"):
        read('<polygon label="dog" points="1,2;3"/>')


def track(*frames):
    shapes = "".join(box(more=frame).replace('label="dog" source="manual"', "") for frame in frames)
    return f'<track id="0" label="dog" source="manual">{shapes}</track>'


@pytest.mark.parametrize(("name", "counts"), [(COPY, [1, None, None]), ("frame{}.jpg", [1, 1, None])])
def test_a_track_boxes_the_frames_of_a_sequence_but_only_its_keyframes_in_an_order(name, counts):
    frames = 'frame="0" keyframe="1" outside="0"', 'frame="1" keyframe="0"', 'frame="2" keyframe="1" outside="1"'
    entries, _ = read("", "", "", name=name, after=track(*frames))
    assert [entry.label and len(entry.label.boxes) for entry in entries] == counts
    assert entries[0].label.boxes == (Box("dog", 10, 5, 30.25, 40),)


def test_tracks_without_images_are_refused():
    with pytest.raises(InputError, match="CVAT for images"):
        read(after=track('frame="0" keyframe="1"'))


def test_a_track_that_the_export_repeats_on_later_images_counts_once():
    entries, warnings = read(box(), box(), box() + box(right=50), box() + EMPTY, box() + DONE)
    rights = [entry.label and [found.x1 for found in entry.label.boxes] for entry in entries]
    assert rights == [[30.25], None, [50], [], [30.25]] and len(warnings) == 3
    assert not any(entry.withheld for entry in entries)


def test_equal_boxes_stay_in_a_sequence_and_around_a_whole_image():
    whole = '<box label="dog" source="manual" xtl="0" ytl="0" xbr="64" ybr="48"/>'
    for entries, warnings in (read(box(), box(), name="frame{}.jpg"), read(whole, whole)):
        assert [len(entry.label.boxes) for entry in entries] == [1, 1] and not warnings


@pytest.mark.parametrize(
    ("content", "by_model"),
    [
        (box("auto"), True),
        (box("file") + box("auto", 50), True),
        (box("file") + '<tag label="dog" source="manual"/>', True),
        ('<tag label="dog" source="auto"/>', True),
        (box("file") + DONE, False),
        (box("semi-auto"), False),
        (box("file") + box("manual", 50), False),
        (box(""), False),
    ],
)
def test_what_nobody_touched_or_marked_is_model_labelled(content, by_model):
    [entry], _ = read(content, name="photo.jpg")
    assert entry.label.tags == {"dog"} and bool(entry.model_labelled) == by_model


def test_untouched_suggestions_leave_an_orders_image_open_without_spoiling_the_export():
    entries, [warning] = read(box("file"), box("auto"), box("file") + DONE, box("manual", 50))
    assert [bool(entry.label) for entry in entries] == [False, False, True, True] and "2 images" in warning
    assert not any(entry.model_labelled or entry.withheld for entry in entries)


def test_an_upgrades_prefilled_tags_are_no_answer():
    hint, own = '<tag label="dog" source="file"/>', '<tag label="dog" source="manual"/>'
    (unvisited, empty, emptied, contradictory), _ = read(hint, hint + EMPTY, hint + DONE, own + EMPTY)
    assert unvisited.label is None and contradictory.withheld
    assert [(entry.label, entry.withheld) for entry in (empty, emptied)] == [(Label.boxed([]), None)] * 2


@pytest.mark.parametrize(
    ("meta", "task", "annotator"),
    [
        ("<job><assignee><username>first</username></assignee></job>", "", "first"),
        ("<task><owner><username>first</username></owner><assignee/></task>", "", None),
        (
            "<project><tasks><task><id>1</id><assignee><username>first</username></assignee></task>"
            "<task><id>2</id><assignee><username>second</username></assignee></task></tasks></project>",
            'task_id="2"',
            "second",
        ),
    ],
)
def test_the_assignee_is_the_annotator(meta, task, annotator):
    root = Tree.fromstring(f'<annotations><meta>{meta}</meta><image name="a.jpg" {task}>{box()}</image></annotations>')
    assert read_cvat(root, "export.xml", Problems())[0].annotator == annotator
