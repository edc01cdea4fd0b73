"""Windows: parts of an image that are encoded on their own, at another scale than the whole."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import PIL.Image
import PIL.ImageEnhance
from detectron2.config import CfgNode
from numpy.typing import NDArray

from ..formats.images.grid import patch_grid
from ..formats.records import Image
from ..seeds import derive_seed
from .catalog import Record, corners_of, image_of

_SIDE_IN_TRAINING = 16
# A training window shows its object at a size from this range, in patches, as far as the zoom's limits allow.
_OBJECT_SIDES, _ZOOMS = (1.5, 12.0), (0.4, 3.5)
# The hue stays, since it may be what tells two classes apart.
_ENHANCERS = (PIL.ImageEnhance.Brightness, PIL.ImageEnhance.Contrast, PIL.ImageEnhance.Color)
_ENHANCEMENTS = (0.7, 1.3)


def recoloured(picture: PIL.Image.Image, seed: int) -> PIL.Image.Image:
    """Return the picture with a random brightness, contrast and saturation."""
    random = np.random.default_rng(seed)
    for enhancer in _ENHANCERS:
        picture = enhancer(picture).enhance(random.uniform(*_ENHANCEMENTS))
    return picture


@dataclass(frozen=True)
class Window:
    """`rows` x `columns` cells of an image that is divided into `grid` cells, from the cell (`top`, `left`) on."""

    image: Image
    grid: tuple[int, int]
    top: int
    left: int
    rows: int
    columns: int
    mirrored: bool = False
    colour_seed: int = 0  # 0 leaves the colours as they are.

    @property
    def key(self) -> str:
        """The name of its features in the cache."""
        numbers = (*self.grid, self.top, self.left, self.rows, self.columns, int(self.mirrored), self.colour_seed)
        return "-".join(map(str, (self.image.key, *numbers)))

    def corners(self, width: int, height: int) -> NDArray[np.float64]:
        """Return x0, y0, x1, y1 in a copy of the image that has this size."""
        cells = np.array([self.left, self.top, self.left + self.columns, self.top + self.rows])
        return cells * np.array([width, height] * 2) / (self.grid[::-1] * 2)

    def cut_from(self, picture: PIL.Image.Image, size: tuple[int, int]) -> PIL.Image.Image:
        """Return the window's pixels at `size`, a width and a height, from the whole image at any size."""
        part = picture.resize(size, PIL.Image.Resampling.BICUBIC, tuple(self.corners(*picture.size).tolist()))
        if self.colour_seed:
            part = recoloured(part, self.colour_seed)
        return part.transpose(PIL.Image.Transpose.FLIP_LEFT_RIGHT) if self.mirrored else part


def start_around(centre: float, side: int, whole: int, random: float) -> int:
    """Return a crop's first cell, such that `centre` lies in its middle half as far as the map allows.

    `random` is from 0 to 1.
    """
    return int(np.clip(centre - side * (0.25 + random / 2), 0, whole - side))


def _log_uniform(random: np.random.Generator, limits: tuple[float, float]) -> float:
    return math.exp(random.uniform(*np.log(limits)))


def training_window(record: Record, number: int, patches: int, tiles: int, flip: bool) -> Window:
    """Return one of an endless series of windows on a boxed image, each around one of its objects.

    The series follows from the image and its boxes alone, so that later rounds find the features in the cache.
    """
    image = image_of(record)
    random = np.random.default_rng(derive_seed(0, image.key, number))
    grid = np.array(patch_grid(image.height, image.width, patches)) * tiles
    place, zoom = random.random(2), _log_uniform(random, _ZOOMS)
    if objects := [known for known in record["annotations"] if not known.get("iscrowd")]:
        # Each class is as likely as any other, since mAP counts them alike.
        category = random.choice(sorted({known["category_id"] for known in objects}))
        boxes = sorted(corners_of(known) for known in objects if known["category_id"] == category)
        corners = np.reshape(boxes[random.integers(len(boxes))], (2, 2))[:, ::-1] / (image.height, image.width)
        side = max(math.sqrt(np.prod((corners[1] - corners[0]) * grid)), 1e-3)
        least, most = np.clip(np.divide(_OBJECT_SIDES, side), *_ZOOMS)
        place, zoom = corners.mean(axis=0), _log_uniform(random, (least, most))
    all_rows, all_columns = (max(round(cells * zoom), 1) for cells in grid.tolist())
    rows, columns = min(all_rows, _SIDE_IN_TRAINING), min(all_columns, _SIDE_IN_TRAINING)
    top = start_around(place[0] * all_rows, rows, all_rows, random.random())
    left = start_around(place[1] * all_columns, columns, all_columns, random.random())
    return Window(image, (all_rows, all_columns), top, left, rows, columns, flip and number % 2 == 0, number + 1)


def training_windows(cfg: CfgNode, record: Record) -> list[Window]:
    """Return the windows on a boxed image whose features are cached for training. A tuned encoder caches none."""
    settings, flip = cfg.BAOD.FEATURES, cfg.INPUT.RANDOM_FLIP == "horizontal"
    numbers = range(0 if settings.TUNED else settings.WINDOWS)
    return [training_window(record, number, settings.PATCHES, settings.TILES, flip) for number in numbers]
