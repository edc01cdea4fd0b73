"""Whatever a caller has of an image, as the RGB picture that its file would give."""

from __future__ import annotations

import os
from typing import Any, TypeAlias

import numpy as np
import PIL.Image
import PIL.ImageOps
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError
from ..formats.images.pixels import eight_bits, without_transparency
from ..formats.images.reading import read_upright
from ..formats.limits import MAX_PIXELS

ImageSource: TypeAlias = str | os.PathLike[str] | PIL.Image.Image | ArrayLike
# Resizing and colour conversions leave floats a hair outside their range.
_FLOAT_SLACK = 1e-3


def as_picture(image: ImageSource) -> PIL.Image.Image:
    if isinstance(image, (str, os.PathLike)):
        return read_upright(os.path.expanduser(image))
    picture = PIL.ImageOps.exif_transpose(image) if isinstance(image, PIL.Image.Image) else _from_array(image)
    if not 0 < picture.width * picture.height <= MAX_PIXELS:
        raise InputError(f"The image has {picture.width} x {picture.height} pixels. Give from 1 to {MAX_PIXELS:,}.")
    if picture.mode.startswith(("I", "F")):
        picture = eight_bits(np.asarray(picture))
    return without_transparency(picture).convert("RGB")


def _from_floats(pixels: NDArray[Any]) -> NDArray[np.uint8]:
    if pixels.min() >= -_FLOAT_SLACK and pixels.max() <= 1 + _FLOAT_SLACK:
        pixels = (pixels.astype(np.float32) * 255).round()
    elif not np.array_equal(pixels, pixels.round().clip(0, 255)):
        raise InputError(
            f"The image holds floats from {pixels.min():g} to {pixels.max():g}. Scale them to lie from 0 to 1, or give "
            "the path of its file."
        )
    return pixels.astype(np.uint8)


def _from_array(image: ArrayLike) -> PIL.Image.Image:
    if not hasattr(image, "__array__"):
        raise InputError(f"Give one image, as a path, a PIL image or an array. This is a {type(image).__name__}.")
    pixels = np.asarray(image)
    if pixels.ndim not in (2, 3) or pixels.shape[2:] > (4,) or not pixels.size:
        raise InputError(
            f"The image has the shape {pixels.shape}. Give (height, width) or (height, width, channels), with RGB or "
            "RGBA last: `numpy.moveaxis(image, 0, -1)` moves the channels there."
        )
    if pixels.shape[2:] == (1,):
        pixels = pixels[..., 0]
    elif pixels.shape[2:] == (2,):  # Grey and alpha.
        pixels = pixels[..., [0, 0, 0, 1]]
    if pixels.dtype.name == "uint16":
        return eight_bits(pixels)
    if pixels.dtype.kind == "f":
        pixels = _from_floats(pixels)
    if pixels.dtype.name != "uint8":
        raise InputError(f"The image holds {pixels.dtype}, whose range is unknown. Give uint8, uint16 or floats.")
    return PIL.Image.fromarray(pixels)
