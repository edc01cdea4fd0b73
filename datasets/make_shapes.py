"""Generate a small VOC-style data set of coloured shapes, for the demo and the tests.

python datasets/make_shapes.py datasets/shapes              three classes that any detector learns, for tests
python datasets/make_shapes.py datasets/hard_shapes --hard  the demo's: similar classes, some rare, in clutter
"""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, ElementTree, SubElement

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

CLASSES = ("circle", "square", "triangle")
Object = tuple[str, int, int, int, int]


class Form(NamedTuple):
    """A regular polygon. Below 1, `notch` draws the middle of each side inwards. `hole` is a part of its width."""

    corners: int
    notch: float = 1.0
    hole: float = 0.0


# The classes of the hard scenes, the most common first. Each has a near twin.
FORMS = {
    "circle": Form(32),
    "square": Form(4),
    "triangle": Form(3),
    "five-pointed star": Form(5, notch=0.55),
    "pentagon": Form(5),
    "ring": Form(32, hole=0.5),
    "six-pointed star": Form(6, notch=0.6),
    "hexagon": Form(6),
    "frame": Form(4, hole=0.5),
    "gear": Form(12, notch=0.78, hole=0.3),
}
_MOST_COVERED = 0.35


def draw_scene(rng: np.random.Generator, width: int, height: int) -> tuple[Image.Image, list[Object]]:
    """A picture with one to three shapes, and their boxes with 0-based, inclusive corners."""
    blotches = rng.integers(20, 110, (4, 5, 3), dtype=np.uint8)
    picture = Image.fromarray(blotches).resize((width, height), Image.Resampling.BICUBIC)
    pen = ImageDraw.Draw(picture)
    objects: list[Object] = []
    for _ in range(rng.integers(1, 4)):
        name = CLASSES[rng.integers(len(CLASSES))]
        radius = int(rng.uniform(0.12, 0.22) * min(width, height))
        x, y = (int(rng.integers(radius, side - radius)) for side in (width, height))
        x0, y0, x1, y1 = x - radius, y - radius, x + radius, y + radius
        if any(x0 < right and left < x1 and y0 < bottom and top < y1 for _, left, top, right, bottom in objects):
            continue
        colour = tuple(rng.integers(130, 256, 3).tolist())
        if name == "circle":
            pen.ellipse((x0, y0, x1, y1), colour)
        elif name == "square":
            pen.rectangle((x0, y0, x1, y1), colour)
        else:
            pen.polygon([(x0, y1), (x1, y1), (x, y0)], colour)
        objects.append((name, x0, y0, x1, y1))
    return picture, objects


def _outline(rng: np.random.Generator, form: Form, radius: float) -> NDArray[np.float64]:
    """Turned and a little squashed, with its box's top left corner at (0, 0)."""
    angles = np.linspace(0, 2 * np.pi, 2 * form.corners, endpoint=False) + rng.uniform(0, 2 * np.pi)
    radii = np.tile([radius, radius * form.notch * np.cos(np.pi / form.corners)], form.corners)
    points = np.column_stack([radii * np.cos(angles), radii * np.sin(angles)]) * rng.uniform(0.8, 1, 2)
    return np.round(points - points.min(axis=0))


def _colour(rng: np.random.Generator) -> tuple[int, ...]:
    return tuple(rng.integers(60, 256, 3).tolist())


def _scribble(rng: np.random.Generator, picture: Image.Image, count: int) -> None:
    """Strokes and arcs in the colours of the shapes."""
    pen = ImageDraw.Draw(picture)
    for _ in range(count):
        start, thickness = rng.uniform(0, picture.size), int(rng.integers(1, 5))
        if rng.random() < 0.5:
            pen.line((start + rng.normal(0, 25, (3, 2))).ravel().tolist(), _colour(rng), thickness)
        else:
            angle = rng.uniform(0, 360)
            pen.arc([*start, *(start + rng.uniform(15, 60))], angle, angle + 200, _colour(rng), thickness)


def _covered(first: Sequence[int], second: Sequence[int]) -> float:
    """The part of the smaller box that the two share."""
    boxes = np.array([first, second])
    shared = (boxes[:, 2:].min(axis=0) - boxes[:, :2].max(axis=0)).clip(0).prod()
    return float(shared / (boxes[:, 2:] - boxes[:, :2]).prod(axis=1).min())


def draw_hard_scene(rng: np.random.Generator, width: int, height: int) -> tuple[Image.Image, list[Object]]:
    """One to five shapes that may partly hide each other, behind and in front of clutter. Boxes hold whole shapes."""
    blotches = rng.integers(20, 140, (6, 8, 3), dtype=np.uint8)
    picture = Image.fromarray(blotches).resize((width, height), Image.Resampling.BICUBIC)
    _scribble(rng, picture, 14)
    objects: list[Object] = []
    # As in photographs, the nth most common class is n times rarer than the first.
    weights = 1 / np.arange(1, len(FORMS) + 1)
    for name in rng.choice(list(FORMS), rng.integers(1, 6), p=weights / weights.sum()).tolist():
        points = _outline(rng, FORMS[name], rng.uniform(0.11, 0.24) * min(width, height))
        points += rng.integers(0, (width, height) - points.max(axis=0).astype(int))
        x0, y0, x1, y1 = map(int, (*points.min(axis=0), *points.max(axis=0)))
        if any(_covered((x0, y0, x1, y1), other[1:]) > _MOST_COVERED for other in objects):
            continue
        shape, centre = Image.new("1", picture.size), points.mean(axis=0)
        ImageDraw.Draw(shape).polygon(points.ravel().tolist(), 1)
        if FORMS[name].hole:
            ImageDraw.Draw(shape).polygon((centre + FORMS[name].hole * (points - centre)).ravel().tolist(), 0)
        picture.paste(_colour(rng), (0, 0), shape)
        objects.append((name, x0, y0, x1, y1))
    _scribble(rng, picture, 5)
    return picture, objects


def _add_fields(parent: Element, **fields: object) -> Element:
    for tag, value in fields.items():
        SubElement(parent, tag).text = str(value)
    return parent


def write_voc(path: Path, width: int, height: int, objects: list[Object]) -> None:
    root = _add_fields(Element("annotation"), filename=f"{path.stem}.jpg")
    _add_fields(SubElement(root, "size"), width=width, height=height, depth=3)
    for name, x0, y0, x1, y1 in objects:
        element = _add_fields(SubElement(root, "object"), name=name, pose="Unspecified", truncated=0, difficult=0)
        _add_fields(SubElement(element, "bndbox"), xmin=x0 + 1, ymin=y0 + 1, xmax=x1 + 1, ymax=y1 + 1)
    ElementTree(root).write(path)


def make_shapes(
    root: Path, train: int = 150, test: int = 50, size: tuple[int, int] = (256, 192), seed: int = 0, hard: bool = False
) -> None:
    rng = np.random.default_rng(seed)
    for folder in ("JPEGImages", "Annotations", "ImageSets/Main"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    for split, count in (("train", train), ("test", test)):
        names = [f"{split}_{number:04d}" for number in range(count)]
        for name in names:
            picture, objects = (draw_hard_scene if hard else draw_scene)(rng, *size)
            picture.save(root / "JPEGImages" / f"{name}.jpg", quality=95)
            write_voc(root / "Annotations" / f"{name}.xml", *size, objects)
        (root / "ImageSets" / "Main" / f"{split}.txt").write_text("".join(f"{name}\n" for name in names))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Generate a VOC-style data set of coloured shapes.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--hard", action="store_true", help="ten similar classes, some of them rare, in clutter")
    arguments = parser.parse_args()
    if arguments.hard:
        make_shapes(arguments.folder, train=600, test=150, hard=True)
    else:
        make_shapes(arguments.folder)
