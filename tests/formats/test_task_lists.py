import pytest

from baod_d2.formats.annotations.task_lists import WRITERS, key_in_name, order_in_name, unique_stem
from baod_d2.formats.records import Box, Image, Task

KEY = "0123456789ab" + "c" * 20


@pytest.mark.parametrize("order", [None, 3, 120])
@pytest.mark.parametrize("original", ["cat.jpg", "order7.jpg", "x-order7.png", "猫.jpg", "a-ba9876543210.jpg"])
@pytest.mark.parametrize(
    "renamed",
    [
        "{}.jpg",
        "{}.xml",
        "/data/upload/4/9f3a01bc-{}.jpg",
        "default/{}_1.jpg",
        "{} (2).JPG",
        "train\\{}_jpg.rf.0a1b2c3d4e5f60718293a4b5c6d7e8f9.jpg",
        "9f3a01bc-{}_1_png.rf.0a1b2c3d.jpg",
    ],
)
def test_a_copy_names_its_image_and_order_whatever_tools_add(original, order, renamed):
    name = renamed.format(unique_stem(Image(KEY, f"/photos/{original}", 4, 3), order))
    assert (key_in_name(name), order_in_name(name)) == (KEY[:12], order)


def test_other_names_hold_neither():
    for name in ("cat.jpg", "cat-order3.jpg", "cat-order3-0123456789ab_flipped.jpg", "cat-0123456789abc.jpg"):
        assert (key_in_name(name), order_in_name(name)) == (None, None)


@pytest.mark.parametrize("tool", WRITERS)
def test_an_added_class_is_asked_for_by_name_and_any_other_action_is_boxing(tool, tmp_path):
    (tmp_path / "images").mkdir()
    image, boxed = Image(KEY, "a.jpg", 64, 48), (Box("dog", 10, 5, 30, 40),)
    tasks = [Task(image, "a.jpg", "add_class", boxed, only_classes=("cat",)), Task(image, "b.jpg", "box")]
    steps = WRITERS[tool](tmp_path, "001/box", tasks, ["cat", "dog"])
    assert "leave the other boxes as they are:\n   a.jpg: cat\n" in steps and "b.jpg" not in steps
    written = "".join(path.read_text() for path in tmp_path.rglob("*") if path.is_file())
    assert {"cvat": '<box xtl="10.00"', "label-studio": "<RectangleLabels", "voc": "<bndbox>"}[tool] in written
    assert ("Box only these classes: cat." in written) == (tool == "label-studio")
