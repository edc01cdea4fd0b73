"""Generate a small VOC-style data set of coloured shapes, for the demo and the tests.

python datasets/make_shapes.py datasets/shapes
"""

from __future__ import annotations

import argparse
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement

import numpy as np
from PIL import Image, ImageDraw

CLASSES = ("circle", "square", "triangle")
Object = tuple[str, int, int, int, int]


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
    root: Path, train: int = 150, test: int = 50, size: tuple[int, int] = (256, 192), seed: int = 0
) -> None:
    rng = np.random.default_rng(seed)
    for folder in ("JPEGImages", "Annotations", "ImageSets/Main"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    for split, count in (("train", train), ("test", test)):
        names = [f"{split}_{number:04d}" for number in range(count)]
        for name in names:
            picture, objects = draw_scene(rng, *size)
            picture.save(root / "JPEGImages" / f"{name}.jpg", quality=95)
            write_voc(root / "Annotations" / f"{name}.xml", *size, objects)
        (root / "ImageSets" / "Main" / f"{split}.txt").write_text("".join(f"{name}\n" for name in names))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Generate a VOC-style data set of coloured shapes.")
    parser.add_argument("folder", type=Path)
    make_shapes(parser.parse_args().folder)
