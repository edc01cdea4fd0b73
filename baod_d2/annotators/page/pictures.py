"""An image's pixels for a browser: upright, cut and scaled."""

from __future__ import annotations

import functools
import io
import math

import PIL.Image

from ...errors import InputError
from ...formats.images.reading import read_upright
from ...formats.records import Image
from .errors import NotFoundError

Crop = tuple[int, int, int, int]
_QUALITY = 90
_MOST_REDUCTION = 8

# Panning over a large photo asks for one crop after another.
_read_for_crops = functools.lru_cache(maxsize=2)(read_upright)


def jpeg_of(image: Image, size: int, crop: Crop | None = None) -> bytes:
    """Return a JPEG with at most `size` pixels on its longer side. A crop is cut off at the image's edges."""
    x0, y0, x1, y1 = crop or (0, 0, image.width, image.height)
    x0, y0, x1, y1 = max(x0, 0), max(y0, 0), min(x1, image.width), min(y1, image.height)
    if x0 >= x1 or y0 >= y1:
        raise InputError(f"The crop holds none of the image's {image.width} x {image.height} pixels.")
    scale = min(size / max(x1 - x0, y1 - y0), 1)
    # A JPEG can be decoded at a half, a quarter or an eighth of its size, in a fraction of the time.
    reduction = min(2 ** math.floor(math.log2(1 / scale)), _MOST_REDUCTION)
    read = _read_for_crops if crop else read_upright
    try:
        picture = read(image.path, max(min(image.width, image.height) // reduction, 1))
    except InputError:
        raise NotFoundError("This image's file is missing, or cannot be read.") from None
    across, down = picture.width / image.width, picture.height / image.height
    part = x0 * across, y0 * down, min(x1 * across, picture.width), min(y1 * down, picture.height)
    wanted = max(round((x1 - x0) * scale), 1), max(round((y1 - y0) * scale), 1)
    encoded = io.BytesIO()
    picture.resize(wanted, PIL.Image.Resampling.BICUBIC, part, reducing_gap=3).save(encoded, "JPEG", quality=_QUALITY)
    return encoded.getvalue()
