"""Opening image files: their identity, their upright size, their pixels."""

from __future__ import annotations

import array
import hashlib
import io
import logging
import os
import shutil
import struct
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import PIL.features
import PIL.Image
import PIL.TiffImagePlugin

from ...errors import InputError
from ..limits import MAX_IMAGE_BYTES, MAX_PIXELS, require_at_most
from ..records import Image
from .pixels import eight_bits, without_transparency

SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff", ".heic", ".heif")
# A file is decoded by its content, since pictures that are saved from the web often have another format's suffix.
_DECODERS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "GIF", "PPM", "JPEG2000")
_NO_IMAGES = {
    b"<": "it is a web page or an SVG drawing",
    b"%PDF": "it is a PDF",
    b"version https://git-lfs": "it is a Git LFS pointer, for which `git lfs pull` fetches the image",
}
_EXIF_ORIENTATION = 0x0112
_TO_UPRIGHT = {
    2: PIL.Image.Transpose.FLIP_LEFT_RIGHT,
    3: PIL.Image.Transpose.ROTATE_180,
    4: PIL.Image.Transpose.FLIP_TOP_BOTTOM,
    5: PIL.Image.Transpose.TRANSPOSE,
    6: PIL.Image.Transpose.ROTATE_270,
    7: PIL.Image.Transpose.TRANSVERSE,
    8: PIL.Image.Transpose.ROTATE_90,
}
_DECODING_ERRORS = (
    *(OSError, EOFError, SyntaxError, RuntimeError, struct.error),
    *(ValueError, TypeError, LookupError, ArithmeticError),
)
_JPEG_START, _JPEG_END = b"\xff\xd8", b"\xff\xd9"

# BAOD has its own limit of pixels, and needs nothing of a photo's metadata but the orientation. The filters are set
# once because images are opened in threads, where `catch_warnings` is not safe.
warnings.filterwarnings("ignore", category=PIL.Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.")
logging.getLogger("imagecodecs").setLevel(logging.CRITICAL)


def content_key(path: str) -> str:
    """Return the hash of a file's bytes, by which a campaign knows an image wherever it lies."""
    with open(path, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:32]


def _open(path: str, content: bytes | None = None, formats: tuple[str, ...] = _DECODERS) -> PIL.Image.Image:
    picture = PIL.Image.open(path if content is None else io.BytesIO(content), formats=formats)
    try:
        require_at_most(path, picture.width * picture.height, MAX_PIXELS, "pixels")
    except InputError:
        picture.close()
        raise
    return picture


def _open_heic(path: str) -> PIL.Image.Image:
    try:
        import pillow_heif
    except ImportError:
        raise InputError(f"{path}: HEIC images need a decoder. Run: pip install --no-deps pillow-heif") from None
    pillow_heif.register_heif_opener()
    return _open(path, formats=("HEIF",))


def _open_unended_jpeg(path: str) -> PIL.Image.Image:
    """Open a JPEG that has data after its end marker, or lacks the marker. Raises `OSError` if it is cut off."""
    try:
        with _open(path) as picture:
            picture.draft(None, (1, 1))
            picture.load()
        return _open(path)
    except OSError:
        content = Path(path).read_bytes()
        picture = _open(path, content + _JPEG_END)
        # The decoder fills in whatever is missing, so the picture is whole only if more data changes nothing.
        if picture.tobytes() != _open(path, content + bytes(range(1, 255)) + _JPEG_END).tobytes():
            raise
    picture.format = None
    return picture


def _decode_deep_png(path: str) -> PIL.Image.Image:
    """Decode a 16-bit PNG. Pillow keeps only the high byte of its colours, where 10-bit data is black."""
    import imagecodecs

    values = imagecodecs.png_decode(Path(path).read_bytes())
    return eight_bits(values[..., 0], alpha=values[..., 1]) if values.shape[2:] == (2,) else eight_bits(values)


def _open_any(path: str) -> tuple[PIL.Image.Image, int, bool]:
    """Return the picture, its EXIF orientation, and whether the decoder has applied that already."""
    with open(path, "rb") as stream:
        start = stream.read(32)
        stream.seek(max(stream.seek(0, os.SEEK_END) - 2, 0))
        end = stream.read()
    if not start:
        raise ValueError("the file is empty")
    for signature, cause in _NO_IMAGES.items():
        if start.lstrip().startswith(signature):
            raise ValueError(cause)
    if start[:4] in PIL.TiffImagePlugin.PREFIXES:
        from .tiff import read_tiff

        if decoded := read_tiff(path):
            return *decoded, False
    if start[4:11] == b"ftypavi":
        if "avif" not in PIL.features.get_supported_modules():
            raise ValueError("it is an AVIF picture, which this build of Pillow cannot decode")
        picture = _open(path, formats=("AVIF",))
    elif start[4:8] == b"ftyp":
        picture = _open_heic(path)
    elif start.startswith(_JPEG_START) and end != _JPEG_END:
        picture = _open_unended_jpeg(path)
    else:
        picture = _open(path)
    orientation = picture.getexif().get(_EXIF_ORIENTATION, 1)
    if picture.format == "PNG" and start[24] > 8:  # The bit depth in its header.
        with picture:
            picture.load()
            return _decode_deep_png(path), orientation, False
    if picture.mode.startswith(("I", "F")):
        import numpy as np

        with picture:
            return eight_bits(np.asarray(picture)), orientation, False
    return picture, orientation, picture.format == "TIFF"


@contextmanager
def _opened(path: str) -> Iterator[tuple[PIL.Image.Image, int, PIL.Image.Transpose | None]]:
    """Yield the picture in at most 8 bits, its EXIF orientation, and what still has to be done to turn it upright.

    The picture has a `format` only if it is the file as any program reads it.
    """
    try:
        require_at_most(path, os.path.getsize(path), MAX_IMAGE_BYTES, "bytes")
        picture, orientation, upright = _open_any(path)
        with picture:
            yield picture, orientation, None if upright else _TO_UPRIGHT.get(orientation)
    except InputError:
        raise
    except PIL.Image.DecompressionBombError:
        raise InputError(f"{path}: has more than the limit of {MAX_PIXELS:,} pixels. Cut it into tiles.") from None
    except PIL.UnidentifiedImageError:
        raise InputError(
            f"{path}: is not a readable image (it is damaged, or in another format than its suffix says). "
            "Replace or remove it."
        ) from None
    except _DECODING_ERRORS as error:
        raise InputError(f"{path}: is not a readable image ({error}). Replace or remove it.") from None


def _allow_smaller(picture: PIL.Image.Image, side: int) -> None:
    # For a HEIC, `draft` would take the embedded thumbnail, and the picture itself would go unchecked.
    if picture.format != "HEIF":
        picture.draft(None, (side, side))


def inspect_image(path: str) -> tuple[Image, int]:
    """Decode the whole file, so that a cut-off one fails now. Returns the image and its EXIF orientation."""
    with _opened(path) as (picture, orientation, turn):
        width, height = picture.size
        if turn is not None and orientation in (5, 6, 7, 8):
            width, height = height, width
        _allow_smaller(picture, 1)
        perceptual_hash = _difference_hash(without_transparency(picture))
        return Image(content_key(path), path, width, height, perceptual_hash), orientation


def _difference_hash(picture: PIL.Image.Image) -> int:
    """Return 63 bits: whether the picture gets brighter from each cell of a coarse grid to the next."""
    grey = picture.convert("L").resize((10, 7), PIL.Image.Resampling.BOX)
    cells = array.array("f", grey.convert("F").tobytes())
    brighter = (cells[cell + 1] > cells[cell] for cell in range(70) if cell % 10 < 9)
    return sum(bit << position for position, bit in enumerate(brighter))


def partly_shown(paths: Iterable[str]) -> dict[str, list[str]]:
    """Return the files that hold more bands or planes than their picture shows, by what is shown of them."""
    found: dict[str, list[str]] = {}
    for path in paths:
        if path.lower().endswith((".tif", ".tiff")):
            from .tiff import what_is_not_shown

            if reason := what_is_not_shown(path):
                found.setdefault(reason, []).append(path)
    return found


def orientation_of(path: str) -> int:
    """Return the EXIF orientation, from 1 to 8."""
    with _opened(path) as (_, orientation, _):
        return orientation


def copy_upright(source: str, target_stem: str, keep_suffix: bool = False) -> str:
    """Copy an image for an annotation tool, and return the copy's path.

    Tools disagree on EXIF rotation, transparency and depth, and browsers lack some formats, so such an image is
    encoded anew: people and other programs then see what the model sees. With `keep_suffix`, the copy spells its suffix
    as the original does, if that fits its format.
    """
    with _opened(source) as (picture, _, turn):
        suffix = {"JPEG": ".jpg", "PNG": ".png"}.get(picture.format or "")
        plain = turn is None and picture.mode in ("RGB", "RGBA", "L", "P") and without_transparency(picture) is picture
    own, copied = os.path.splitext(source)[1], suffix if suffix and plain else ".jpg"
    target = target_stem + (own if keep_suffix and own.lower().replace("jpeg", "jpg") == copied else copied)
    if suffix and plain:
        return shutil.copyfile(source, target)
    read_upright(source).save(target, quality=95)
    return target


def read_upright(path: str, at_least: int | None = None) -> PIL.Image.Image:
    """Return the picture in RGB. With `at_least`, a JPEG may be decoded smaller, down to that many pixels a side."""
    with _opened(path) as (picture, _, turn):
        if at_least:
            _allow_smaller(picture, at_least)
        colours = without_transparency(picture).convert("RGB")
        # The orientation is applied here; left in the metadata, it would be applied again to a saved copy.
        colours.info.clear()
        return colours if turn is None else colours.transpose(turn)
