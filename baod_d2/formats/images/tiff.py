"""TIFF files from maps and microscopes: which of their bands and planes make the picture."""

from __future__ import annotations

import contextlib
import logging
import math
import re

import numpy as np
import PIL.Image
import PIL.ImageOps
import tifffile
from numpy.typing import NDArray
from tifffile import EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage

from ..limits import MAX_PIXELS, MAX_TIFF_VALUES, require_at_most
from .pixels import eight_bits

# An unnamed axis of an array that was saved as it is holds bands, unless it is longer than this.
_MOST_UNNAMED_BANDS = 16
_GDAL_BAND_NAME = re.compile(r'<Item [^>]*sample="(\d+)"[^>]*role="(?:colorinterp|description)"[^>]*>([^<]*)<')
_COLOURS = ("red", "green", "blue")

# It would print what BAOD reports itself, and faults of metadata that BAOD does not use.
logging.getLogger("tifffile").setLevel(logging.CRITICAL)


def _is_left_to_pillow(page: TiffPage) -> bool:
    """Return whether the page needs a colour model converted, or is a scan of fewer than 8 bits."""
    plain = page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.RGB)
    bits = np.max(page.bitspersample)
    return bool(bits < 8 or (bits == 8 and not plain))


def _has_bands_last(tiff: TiffFile) -> bool:
    """Return whether an array of (height, width, bands) was saved with a page for each of its rows."""
    if not (tiff.is_shaped and tiff.pages.is_multipage):
        return False
    series = tiff.series[0]
    return series.axes == "QYX" and series.shape[2] <= _MOST_UNNAMED_BANDS < min(series.shape[:2])


def _channel_pages(tiff: TiffFile) -> list[TiffPage | tifffile.TiffFrame]:
    """Return the pages of the first plane: one for each channel, where a microscope's file stores them so."""
    first = tiff.pages.first
    if first.samplesperpixel > 1 or not tiff.pages.is_multipage:
        return [first]
    series = tiff.series[0]
    is_array = series.axes == "QYX" and series.shape[0] <= _MOST_UNNAMED_BANDS
    axis = 0 if is_array else series.axes.find("C")
    if axis < 0 or not series.axes.endswith("YX"):
        return [first]
    stride = math.prod(series.shape[axis + 1 : -2])
    pages = [series[channel * stride] for channel in range(series.shape[axis])]
    # A series may go on in other files, but an image is known by the content of its own.
    own = [page for page in pages if page is not None and page.parent is tiff]
    return own if len(own) == len(pages) else [first]


def _bands_of(page: TiffPage | tifffile.TiffFrame) -> NDArray:
    """Return the page's values as (height, width, bands), whether they are stored by pixel or by band."""
    by_band = page.asarray(squeeze=False, maxworkers=1)[:, 0]
    return by_band[0] if len(by_band) == 1 else np.moveaxis(by_band[..., 0], 0, -1)


def _colour_bands(page: TiffPage) -> list[int] | None:
    """Return the bands that GDAL's metadata calls red, green and blue, if it names all three."""
    metadata = str(page.tags.valueof("GDAL_METADATA", ""))
    named = {name.strip().lower(): int(band) for band, name in _GDAL_BAND_NAME.findall(metadata)}
    return [named[colour] for colour in _COLOURS] if named.keys() >= set(_COLOURS) else None


def _is_transparency(band: NDArray, colours: NDArray) -> bool:
    """Return whether a band that is marked as alpha is that. GDAL marks any fourth band so, such as near infrared.

    Real transparency leaves most of what it shows fully opaque, or else draws a shape on one flat colour.
    """
    opaque = (1, 255) if band.dtype.kind == "f" else (255, np.iinfo(band.dtype).max)
    mostly_opaque = 2 * np.count_nonzero(np.isin(band, opaque)) >= np.count_nonzero(band)
    return bool(mostly_opaque or (colours == colours[0, 0]).all())


def _to_picture(values: NDArray, page: TiffPage) -> PIL.Image.Image:
    """Return the picture of (height, width, bands) values: grey from one band, and otherwise red, green and blue."""
    marked_alpha = bool(page.extrasamples) and page.extrasamples[-1] != EXTRASAMPLE.UNSPECIFIED
    alpha = None
    if marked_alpha and _is_transparency(values[..., -1], values[..., :-1]):
        values, alpha = values[..., :-1], values[..., -1]
    named = _colour_bands(page)
    values = values[..., named] if named else values[..., :3]
    no_data = float(page.tags.valueof("GDAL_NODATA", "nan").replace(",", ".") or "nan")
    picture = eight_bits(values, no_data, alpha)
    return PIL.ImageOps.invert(picture) if page.photometric == PHOTOMETRIC.MINISWHITE and alpha is None else picture


def read_tiff(path: str) -> tuple[PIL.Image.Image, int] | None:
    """Return the picture as it is stored, in 8 bits, and its EXIF orientation. `None` leaves the file to Pillow."""
    with TiffFile(path) as tiff:
        page = tiff.pages.first
        require_at_most(path, page.imagewidth * page.imagelength, MAX_PIXELS, "pixels")
        if _is_left_to_pillow(page):
            return None
        orientation = int(page.tags.valueof("Orientation", 1))
        if _has_bands_last(tiff):
            require_at_most(path, math.prod(tiff.series[0].shape[:2]), MAX_PIXELS, "pixels")
            require_at_most(path, tiff.series[0].size, MAX_TIFF_VALUES, "values in its bands")
            return eight_bits(tiff.series[0].asarray()[..., :3]), orientation
        require_at_most(path, page.size, MAX_TIFF_VALUES, "values in its bands")
        pages = _channel_pages(tiff)
        if len(pages) == 1:
            return _to_picture(_bands_of(page), page), orientation
        if tiff.series[0].axes == "QYX":
            return eight_bits(np.dstack([_bands_of(band) for band in pages[:3]])), orientation
        # A microscope's channels have unrelated ranges, so each is stretched by itself.
        stretched = [np.asarray(eight_bits(_bands_of(channel))) for channel in pages[:3]]
        return eight_bits(np.dstack(stretched)), orientation


def what_is_not_shown(path: str) -> str | None:
    """Return, from the header, what a TIFF holds beyond its picture. A damaged file is reported when it is read."""
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError, RuntimeError), TiffFile(path) as tiff:
        page = tiff.pages.first
        if _has_bands_last(tiff):
            bands = tiff.series[0].shape[2]
        else:
            channels = len(_channel_pages(tiff))
            if tiff.pages.is_multipage and len(tiff.series[0]) > channels:
                return "of a TIFF with several planes or pages, only the first is shown"
            alpha = sum(sample != EXTRASAMPLE.UNSPECIFIED for sample in page.extrasamples)
            bands = 0 if _is_left_to_pillow(page) or _colour_bands(page) else channels * page.samplesperpixel - alpha
        if bands > len(_COLOURS):
            return "of a TIFF with more bands, the first three are shown as red, green and blue"
    return None
