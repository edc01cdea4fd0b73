import itertools

import numpy as np
import PIL.Image
import PIL.ImageDraw
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

from baod_d2.formats.images import similarity
from baod_d2.formats.images.reading import inspect_image
from baod_d2.formats.images.similarity import near_copies, scenes
from baod_d2.formats.records import Box, Label, same_label
from make_shapes import draw_scene


@pytest.mark.parametrize("flickering_bits", [14, 30, 63])
def test_scenes_of_many_frames_equal_those_from_all_pairs(flickering_bits, monkeypatch):
    monkeypatch.setattr(similarity, "_PAIRS_AT_ONCE", 50)
    rng = np.random.default_rng(0)
    flips = np.array([(1 << rng.permutation(flickering_bits)[: rng.integers(3, 7)]).sum() for _ in range(600)])
    hashes = np.unique(np.bitwise_xor.accumulate(flips.reshape(6, -1), axis=1) ^ rng.integers(2**63, size=(6, 1)))
    near = np.array([[(a ^ b).bit_count() <= 5 for a in hashes.tolist()] for b in hashes.tolist()])
    _, chains = connected_components(near)
    assert scenes(hashes.tolist()).tolist() == (chains[:, None] == chains).argmax(axis=1).tolist()


def label(corners, names=None):
    return Label.boxed(Box(name, *row) for name, row in zip(names or itertools.repeat("cell"), corners, strict=False))


@given(st.lists(st.tuples(*[st.integers(0, 3)] * 2, *[st.integers(-1, 1)] * 2), max_size=5), st.integers(0, 4))
def test_labels_are_the_same_if_any_order_of_their_boxes_agrees(rows, nudge):
    first = [(x, y, 9, 9) for x, y, _, _ in rows]
    second = [(x + dx + nudge * (not number), y + dy, 9, 9) for number, (x, y, dx, dy) in enumerate(rows)]
    agrees = any((abs(np.subtract(first, order)) <= 1).all() for order in itertools.permutations(second))
    assert same_label(label(first), label(second), 1) == agrees


def test_a_heap_of_boxes_shuffled_and_shifted_is_the_same_label_until_two_trade_an_edge():
    rng = np.random.default_rng(0)
    heap = rng.uniform(0, 2, (300, 4))
    moved = rng.permutation(heap + rng.uniform(-0.5, 0.5, heap.shape)).tolist()
    assert same_label(label(heap.tolist()), label(moved), 0.51)
    assert not same_label(label([(0, 0, 5, 9), (2, 0, 9, 5)]), label([(0, 0, 5, 5), (2, 0, 9, 9)]), 0.51)
    pair = [(0, 0, 5, 5), (2, 2, 9, 9)]
    assert not same_label(label(pair, ["cat", "dog"]), label(pair, ["dog", "cat"]))


@pytest.fixture
def saved(tmp_path):
    def save(picture, name, **options):
        picture.save(tmp_path / name, **options)
        return inspect_image(str(tmp_path / name))[0]

    return save


def photo(seed):
    return draw_scene(np.random.default_rng(seed), 500, 375)[0]


def test_near_copies_are_named_with_their_twins(saved, tmp_path):
    originals = [saved(photo(seed), f"{seed}.jpg", quality=95) for seed in range(7)]
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    copies = [
        originals[0],
        saved(photo(1), "poor.jpg", quality=30),
        saved(photo(2).resize((150, 112)), "small.jpg"),
        saved(photo(3).resize((416, 416)), "square.png"),
        saved(photo(4).rotate(90, expand=True), "tagged.jpg", exif=exif),
        saved(photo(5).rotate(90, expand=True), "tag_lost.jpg"),
    ]
    lost = saved(photo(6), "lost.png")
    (tmp_path / "lost.png").unlink()
    twins = near_copies([*copies, lost, saved(photo(9), "other.jpg")], originals)
    assert twins == {copy.key: original for copy, original in zip(copies, originals, strict=False)}
    assert near_copies(copies, []) == near_copies([], originals) == near_copies(originals, [lost]) == {}


@pytest.mark.parametrize("background", [photo(0), PIL.Image.new("RGB", (500, 375), (4, 4, 4))])
def test_frames_in_which_a_small_object_moves_are_no_copies(saved, background):
    frames = []
    for step in range(12):
        frame = background.copy()
        PIL.ImageDraw.Draw(frame).rectangle((12 * step, 4, 12 * step + 12, 16), "white")
        frames.append(saved(frame, f"{step}.jpg"))
    copy = saved(frame, "copy.png")
    assert near_copies([*frames[::2], copy], frames[1::2]) == {copy.key: frames[-1]}


def test_dark_and_blank_pictures_are_no_copies(saved):
    dark = [saved(photo(seed).point(lambda value: value // 24), f"{seed}.png") for seed in range(6)]
    blank = [saved(PIL.Image.new("RGB", (64, 48), (level,) * 3), f"blank{level}.png") for level in (0, 1)]
    assert near_copies([*dark[:3], blank[0]], [*dark[3:], blank[1]]) == {}
