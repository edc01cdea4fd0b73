"""The part of an image's feature map that a model is shown, and how."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from detectron2.data import transforms as T  # noqa: N812
from numpy.typing import NDArray

from ..formats.images.grid import STRIDE, patch_grid
from ..formats.images.reading import read_upright
from .catalog import Record, corners_of, image_of
from .windows import Window, start_around

_TILES_IN_A_CROP = 2
_SHARE_OF_CROPS_ON_AN_OBJECT = 0.75
_LEAST_VISIBLE_PART = 0.3


def _is_taught(annotation: Record, window: np.ndarray) -> bool:
    """Return whether enough of an object lies in a window. Any part of a crowd does, or it would be background."""
    box = np.array(corners_of(annotation))
    sides = (np.minimum(box[2:], window[2:]) - np.maximum(box[:2], window[:2])).clip(min=0)
    visible = float(sides.prod() / max((box[2:] - box[:2]).prod(), 1e-9))
    return visible > 0 if annotation.get("iscrowd") else visible >= _LEAST_VISIBLE_PART


def _crop_to(window: Window, annotations: list[Record]) -> list[T.Transform]:
    """Drop the annotations that a window cuts off, and return the transforms from the image's pixels to its own."""
    image, (all_rows, all_columns) = window.image, window.grid
    corners = window.corners(image.width, image.height)
    annotations[:] = [one for one in annotations if _is_taught(one, corners)]
    # In pixels, not cells: Detectron2 keeps whole-number corners whole.
    return [
        T.ResizeTransform(image.height, image.width, all_rows * STRIDE, all_columns * STRIDE),
        T.CropTransform(window.left * STRIDE, window.top * STRIDE, window.columns * STRIDE, window.rows * STRIDE),
    ]


def place_window(record: Record, annotations: list[Record], window: Window) -> tuple[T.Transform, tuple[int, int]]:
    """Give the record a `window` to be shown in place of its stored cells. Otherwise as `place_view`."""
    record.update(window=window, grid=(window.rows, window.columns), flip=False)
    height, width = window.rows * STRIDE, window.columns * STRIDE
    mirror = T.HFlipTransform(width) if window.mirrored else T.NoOpTransform()
    return T.TransformList([*_crop_to(window, annotations), mirror]), (height, width)


def place_view(
    record: Record, annotations: list[Record] | None, patches: int, tiles: int, scales: tuple[float, float], flip: bool
) -> tuple[T.Transform, tuple[int, int]]:
    """Give the record its `grid`, its `flip` and perhaps a `crop` (top, left, rows, columns) of its stored cells.

    Without `annotations` it is the whole map. With them it is augmented, and loses those that a crop cuts off. Returns
    the transform from the image's pixels to the view's, and the view's height and width.
    """
    height, width = record["height"], record["width"]
    rows, columns = (side * tiles for side in patch_grid(height, width, patches))
    transforms = []
    if annotations is not None and tiles > _TILES_IN_A_CROP:
        # A crop keeps the time of a step from growing with the resolution.
        cell, place = np.array([width / columns, height / rows]), np.random.rand(2) * (columns, rows)
        if annotations and np.random.rand() < _SHARE_OF_CROPS_ON_AN_OBJECT:
            place = np.reshape(corners_of(annotations[np.random.randint(len(annotations))]), (2, 2)).mean(axis=0) / cell
        whole, (rows, columns) = (rows, columns), (side // tiles * _TILES_IN_A_CROP for side in (rows, columns))
        top = start_around(place[1], rows, whole[0], np.random.rand())
        left = start_around(place[0], columns, whole[1], np.random.rand())
        record["crop"] = top, left, rows, columns
        transforms = _crop_to(Window(image_of(record), whole, top, left, rows, columns), annotations)
        height, width = rows * STRIDE, columns * STRIDE
    if annotations is not None:
        least, most = np.log(scales)
        scale = np.exp(least + (most - least) * record.get("scale_quantile", np.random.rand()))
        rows, columns = max(round(rows * scale), 1), max(round(columns * scale), 1)
    record.update(grid=(rows, columns), flip=annotations is not None and flip and np.random.rand() < 0.5)
    size = rows * STRIDE, columns * STRIDE
    mirror = T.HFlipTransform(size[1]) if record["flip"] else T.NoOpTransform()
    return T.TransformList([*transforms, T.ResizeTransform(height, width, *size), mirror]), size


def view_pixels(record: Record, patches: int, tiles: int) -> NDArray[np.uint8]:
    """Return the view that a record was given as recoloured pixels (H, W, 3), for an encoder that is being tuned."""
    window = record.get("window")
    if window is None:
        rows, columns = (side * tiles for side in patch_grid(record["height"], record["width"], patches))
        top, left, height, width = record.get("crop", (0, 0, rows, columns))
        window = Window(image_of(record), (rows, columns), top, left, height, width, record["flip"])
    size = record["grid"][1] * STRIDE, record["grid"][0] * STRIDE
    picture = read_upright(record["file_name"], at_least=max(*size, max(window.grid) * STRIDE))
    return np.array(replace(window, colour_seed=np.random.randint(1, 2**31)).cut_from(picture, size))
