import pytest

from baod_d2.formats.records import Image
from baod_d2.formats.task_lists import key_in_name, order_in_name, unique_stem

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
