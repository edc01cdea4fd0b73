"""Many crops of one image in one JPEG, so that the image is decoded once for all of them."""

from __future__ import annotations

import io
import math
from collections.abc import Sequence

import PIL.Image

from ...errors import InputError
from ...formats.images.reading import read_upright
from ...formats.records import Image
from .errors import NotFoundError
from .pictures import Crop

_QUALITY = 88


def strip_of(image: Image, crops: Sequence[Crop], side: int) -> bytes:
    """Return a JPEG of the crops from left to right, each stretched to a square of `side` pixels."""
    if not all(0 <= x0 < x1 <= image.width and 0 <= y0 < y1 <= image.height for x0, y0, x1, y1 in crops):
        raise InputError(f"Each crop must have some area, and lie within the {image.width} x {image.height} pixels.")
    # A JPEG can be decoded at a part of its size, which has to do for the smallest crop.
    scale = min(side / min(max(x1 - x0, y1 - y0) for x0, y0, x1, y1 in crops), 1)
    try:
        picture = read_upright(image.path, math.ceil(scale * min(image.width, image.height)))
    except InputError:
        raise NotFoundError("This image's file is missing, or cannot be read.") from None
    across, down = picture.width / image.width, picture.height / image.height
    strip, encoded = PIL.Image.new("RGB", (side * len(crops), side)), io.BytesIO()
    for position, (x0, y0, x1, y1) in enumerate(crops):
        part = x0 * across, y0 * down, min(x1 * across, picture.width), min(y1 * down, picture.height)
        strip.paste(
            picture.resize((side, side), PIL.Image.Resampling.BICUBIC, part, reducing_gap=3), (side * position, 0)
        )
    strip.save(encoded, "JPEG", quality=_QUALITY)
    return encoded.getvalue()
