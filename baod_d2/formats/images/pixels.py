"""Making a picture's content visible in 8 bits, whatever its depth and transparency."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import PIL.Image
import PIL.ImageStat

if TYPE_CHECKING:
    from numpy.typing import NDArray

# Maps mark their gaps with values outside this range, also where they do not say so.
_LEAST_DATA, _GREATEST_DATA = -9999, 1e30
_TOO_LIGHT_FOR_WHITE = 191


def _range_to_show(known: NDArray[Any]) -> tuple[float, float]:
    """Return the values that become black and white, given all values of a picture that are no gaps."""
    least, greatest = (float(known.min()), float(known.max())) if known.size else (0.0, 0.0)
    if known.dtype.kind == "f" or least < 0 or greatest >= 2**16:
        return least, greatest
    if greatest == 2**16 - 1:
        # Hot pixels, or gaps that the file does not declare, must not turn a sensor's 12 bits black.
        others = float(known.max(where=known < greatest, initial=int(least)))
        greatest = others if least < others < 2**14 else greatest
    return (least, greatest) if 0 < greatest - least < 2**15 else (0, 2**16)


def eight_bits(values: NDArray[Any], no_data: float = math.nan, alpha: NDArray[Any] | None = None) -> PIL.Image.Image:
    """Return an 8-bit picture of values of any type.

    8-bit values, and 16-bit values that span half their range, keep their tones. Others, such as a sensor's 10 bits or
    temperatures, are stretched from their least to their greatest, with gaps in black.

    Args:
        values: (height, width), or (height, width, bands) with grey, red and green, RGB, or RGB and alpha.
        no_data: the value that marks gaps.
        alpha: (height, width), for values that have no such band.
    """
    import numpy as np

    values = np.atleast_3d(values)
    if values.shape[2] == 4:
        values, alpha = values[..., :3], values[..., 3]
    if values.dtype != np.uint8:
        known = (values > _LEAST_DATA) & (values < np.float64(_GREATEST_DATA)) & (values != no_data)
        if alpha is not None and alpha.any():
            known &= alpha[..., None] > 0
        least, greatest = _range_to_show(values[known])
        scaled = np.where(known, values, least).astype(np.float32)
        scaled -= least
        scaled *= 256 / (greatest - least or 1)
        values = scaled.clip(0, 255, out=scaled).astype(np.uint8)
    if values.shape[2] == 2:
        values = np.dstack([values, np.zeros_like(values[..., 0])])
    picture = PIL.Image.fromarray(values[..., 0] if values.shape[2] == 1 else values)
    if alpha is not None and alpha.max() > 0:
        picture.putalpha(PIL.Image.fromarray((alpha * np.float32(255 / alpha.max())).round().astype(np.uint8)))
    return picture


def without_transparency(picture: PIL.Image.Image) -> PIL.Image.Image:
    """Return the picture laid on white, as in a browser, or on black if what is drawn is too light for that.

    An opaque picture is returned itself.
    """
    if not (picture.mode.endswith("A") or "transparency" in picture.info):
        return picture
    layer = picture.convert("RGBA")
    alpha, colours = layer.getchannel("A"), layer.convert("RGB")
    least, greatest = alpha.getextrema()
    if least == 255:
        return picture
    if greatest == 0:  # Some programs fill the fourth channel with zeros, and mean nothing by it.
        return colours
    light = PIL.ImageStat.Stat(colours.convert("L"), alpha).mean[0] > _TOO_LIGHT_FOR_WHITE
    return PIL.Image.composite(colours, PIL.Image.new("RGB", picture.size, "black" if light else "white"), alpha)
