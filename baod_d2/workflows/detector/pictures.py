"""Whatever a caller has of an image, as the RGB picture that its file would give."""

from __future__ import annotations

import os
from typing import TypeAlias

import numpy as np
import PIL.Image
import PIL.ImageOps
from numpy.typing import ArrayLike

from ...errors import InputError
from ...formats.images import read_upright
from ...formats.limits import MAX_PIXELS, require_at_most

ImageSource: TypeAlias = str | os.PathLike[str] | PIL.Image.Image | ArrayLike
# Resizing and colour conversions leave floats a hair outside their range.
_FLOAT_SLACK = 1e-3


def as_picture(image: ImageSource) -> PIL.Image.Image:
    if isinstance(image, (str, os.PathLike)):
        return read_upright(os.path.expanduser(image))
    if not isinstance(image, PIL.Image.Image):
        return _from_array(image)
    upright = PIL.ImageOps.exif_transpose(image)
    if upright.mode.startswith("I"):
        return _from_array(np.asarray(upright).clip(0, 65535).astype(np.uint16))
    return _from_array(np.asarray(upright if upright.mode == "F" else upright.convert("RGB")))


def _from_array(image: ArrayLike) -> PIL.Image.Image:
    if not hasattr(image, "__array__"):
        raise InputError(f"Give one image, as a path, a PIL image or an array. This is a {type(image).__name__}.")
    pixels = np.asarray(image)
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if pixels.ndim != 3 or pixels.shape[2] > 4 or not pixels.size:
        raise InputError(
            f"The image has the shape {np.shape(image)}. Give (height, width) or (height, width, channels), with "
            "RGB or RGBA last: `numpy.moveaxis(image, 0, -1)` moves the channels there."
        )
    require_at_most("The image", pixels.shape[0] * pixels.shape[1], MAX_PIXELS, "pixels")
    # Alpha is dropped, as it is from a file.
    pixels = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0]
    if pixels.dtype.kind == "f":
        if not (pixels.min() >= -_FLOAT_SLACK and pixels.max() <= 1 + _FLOAT_SLACK):
            raise InputError(
                f"The image holds floats from {pixels.min():g} to {pixels.max():g}. Scale them to lie from 0 to 1."
            )
        pixels = (pixels.astype(np.float32) * 255).round()
    elif pixels.dtype.name == "uint16":
        pixels = pixels >> 8
    elif pixels.dtype.name != "uint8":
        raise InputError(f"The image holds {pixels.dtype}, whose range is unknown. Give uint8, uint16 or floats.")
    return PIL.Image.fromarray(pixels.astype(np.uint8)).convert("RGB")
