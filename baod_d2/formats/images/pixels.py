"""Making a picture's content visible in 8 bits, whatever its depth and transparency."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import PIL.Image
import PIL.ImageStat

if TYPE_CHECKING:
    from numpy.typing import NDArray

_NO_DATA = -9999  # Maps mark their gaps with this value, or a lower one.
_TOO_LIGHT_FOR_WHITE = 191


def eight_bits(values: NDArray[Any]) -> PIL.Image.Image:
    """From (height, width) or (height, width, 3 or 4) values of any type, the fourth channel being alpha.

    16-bit values that span half their range keep their tones. Others, such as a sensor's 10 bits or temperatures, are
    stretched from their least to their greatest.
    """
    import numpy as np

    alpha = None
    if values.ndim == 3 and values.shape[2] == 4:
        values, alpha = values[..., :3], values[..., 3]
    known = np.isfinite(values) & (values > _NO_DATA)
    least, greatest = (float(pick(values[known])) if known.any() else 0.0 for pick in (np.min, np.max))
    if values.dtype.kind != "f" and least >= 0 and greatest < 2**16 and not 0 < greatest - least < 2**15:
        least, greatest = 0, 2**16
    scaled = np.where(known, values, least).astype(np.float32)
    scaled -= least
    scaled *= 256 / (greatest - least or 1)
    picture = PIL.Image.fromarray(scaled.clip(0, 255, out=scaled).astype(np.uint8))
    if alpha is not None and alpha.max() > 0:
        picture.putalpha(PIL.Image.fromarray((alpha * np.float32(255 / alpha.max())).round().astype(np.uint8)))
    return picture


def without_transparency(picture: PIL.Image.Image) -> PIL.Image.Image:
    """On white, as in a browser; on black if what is drawn is too light for that. An opaque picture stays itself."""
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
