"""Opening image files: their identity, their upright size, their pixels."""

from __future__ import annotations

import array
import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

import PIL.Image
import PIL.ImageOps

from ..errors import InputError
from .limits import MAX_IMAGE_BYTES, MAX_PIXELS, require_at_most
from .records import Image

SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff")
_DECODERS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF")
_EXIF_ORIENTATION = 0x0112


def content_key(path: str) -> str:
    with open(path, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:32]


@contextmanager
def _opened(path: str) -> Iterator[PIL.Image.Image]:
    try:
        require_at_most(path, os.path.getsize(path), MAX_IMAGE_BYTES, "bytes")
        with PIL.Image.open(path, formats=_DECODERS) as picture:
            require_at_most(path, picture.width * picture.height, MAX_PIXELS, "pixels")
            yield picture
    except InputError:
        raise
    except PIL.Image.DecompressionBombError:
        raise InputError(f"{path}: has more than the limit of {MAX_PIXELS:,} pixels. Cut it into tiles.") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"{path}: is not a readable image ({error}). Replace or remove it.") from None


def inspect_image(path: str) -> tuple[Image, int]:
    """Decode the whole file, so that a cut-off one fails now. Returns the image and its EXIF orientation."""
    with _opened(path) as picture:
        width, height = picture.size
        orientation = picture.getexif().get(_EXIF_ORIENTATION, 1)
        # Pillow turns a TIFF upright as it opens it, and reports that size.
        if orientation in (5, 6, 7, 8) and picture.format != "TIFF":
            width, height = height, width
        picture.draft(None, (1, 1))
        return Image(content_key(path), path, width, height, _difference_hash(picture)), orientation


def _difference_hash(picture: PIL.Image.Image) -> int:
    """A 63-bit difference hash: whether the picture gets brighter from each cell of a coarse grid to the next."""
    grey = picture.convert("I" if picture.mode.startswith("I") else "L").resize((10, 7), PIL.Image.Resampling.BOX)
    cells = array.array("f", grey.convert("F").tobytes())
    brighter = (cells[cell + 1] > cells[cell] for cell in range(70) if cell % 10 < 9)
    return sum(bit << position for position, bit in enumerate(brighter))


def orientation_of(path: str) -> int:
    with _opened(path) as picture:
        return int(picture.getexif().get(_EXIF_ORIENTATION, 1))


def copy_upright(source: str, target_stem: str) -> str:
    """Copy an image for an annotation tool, and return the copy's path.

    Tools disagree on EXIF rotation and browsers lack some formats, so such an image is encoded anew.
    """
    with _opened(source) as picture:
        suffix = {"JPEG": ".jpg", "PNG": ".png"}.get(picture.format or "")
        plain = picture.getexif().get(_EXIF_ORIENTATION, 1) == 1 and picture.mode in ("RGB", "RGBA", "L", "P")
    if suffix and plain:
        return shutil.copyfile(source, target_stem + suffix)
    read_upright(source).save(f"{target_stem}.jpg", quality=95)
    return f"{target_stem}.jpg"


def read_upright(path: str, at_least: int | None = None) -> PIL.Image.Image:
    """The picture in RGB. With `at_least`, a large JPEG may be decoded smaller, down to that many pixels a side."""
    with _opened(path) as picture:
        if at_least:
            picture.draft(None, (at_least, at_least))
        upright = PIL.ImageOps.exif_transpose(picture)
        if upright.mode.startswith("I"):
            # Converting 16-bit grey directly would clip everything above 255 to white.
            upright = upright.convert("I").point(lambda value: value / 256)
        return upright.convert("RGB")
