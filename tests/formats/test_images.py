import io
import struct

import cv2
import numpy as np
import PIL.Image
import pillow_heif
import pytest

from baod_d2 import InputError
from baod_d2.formats.images.reading import copy_upright, inspect_image, read_upright
from helpers import run_python, write_image

SHAPE = np.zeros((48, 64), dtype=bool)
SHAPE[5:40, 10:30] = True


def shape_in(picture):
    """The box of what differs clearly from the corner's tone."""
    grey = np.asarray(picture.convert("L"), dtype=int)
    return PIL.Image.fromarray(abs(grey - grey[-1, -1]) >= 64).getbbox()


def assert_visible(path, box=(10, 5, 30, 40)):
    """To the model, and in the copy that an annotator or another program gets."""
    picture, (image, _) = read_upright(str(path)), inspect_image(str(path))
    assert shape_in(picture) == box and picture.size == (image.width, image.height)
    copy = cv2.imread(copy_upright(str(path), str(path.parent / "copy")), cv2.IMREAD_GRAYSCALE)
    assert shape_in(PIL.Image.fromarray(copy)) == box


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(
    ("suffix", "kind", "background", "shape"),
    [
        (".tif", np.float32, 0.1, 0.8),
        (".tif", np.float64, 291.5, 309.0),
        (".tif", np.uint16, 100, 1000),
        (".png", np.uint16, 100, 1000),
        (".png", np.uint16, 5000, 60000),
        (".tif", np.uint16, 29000, 30500),
        (".tif", np.int16, -300, 200),
    ],
)
def test_deep_images_keep_their_contrast(tmp_path, suffix, kind, background, shape, channels):
    cv2.imwrite(tmp_path / f"a{suffix}", np.dstack([np.where(SHAPE, shape, background).astype(kind)] * channels))
    assert_visible(tmp_path / f"a{suffix}")


def test_deep_colours_keep_their_order(tmp_path):
    cv2.imwrite(tmp_path / "a.tif", np.full((4, 4, 3), (0, 512, 1023), dtype=np.uint16))
    assert read_upright(str(tmp_path / "a.tif")).getpixel((0, 0)) == (255, 128, 0)


def test_a_tiff_packed_in_ten_bits(tmp_path):
    bits = np.where(SHAPE, 900, 60)[..., None] >> np.arange(9, -1, -1) & 1
    data = np.packbits(bits.reshape(48, -1), axis=1).tobytes()
    tags = {256: 64, 257: 48, 258: 10, 259: 1, 262: 1, 273: 8, 277: 1, 278: 48, 279: len(data)}
    directory = b"".join(struct.pack("<HHII", tag, 3, 1, value) for tag, value in tags.items())
    header = b"II*\0" + struct.pack("<I", 8 + len(data))
    (tmp_path / "a.tif").write_bytes(header + data + struct.pack("<H", len(tags)) + directory + bytes(4))
    assert_visible(tmp_path / "a.tif")


@pytest.mark.parametrize("gap", [np.nan, -np.inf, -9999])
def test_gaps_in_a_map_do_not_flatten_it(tmp_path, gap):
    values = np.where(SHAPE, 12, 3).astype(np.float32)
    values[0, 0] = gap
    PIL.Image.fromarray(values).save(tmp_path / "a.tif")
    assert_visible(tmp_path / "a.tif")


@pytest.mark.parametrize("suffix", [".tif", ".png"])
def test_a_deep_image_is_turned_upright_once(tmp_path, suffix):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    PIL.Image.fromarray((SHAPE * 1000).astype(np.uint16)).save(tmp_path / f"a{suffix}", exif=exif)
    assert_visible(tmp_path / f"a{suffix}", (8, 10, 43, 30))


@pytest.mark.parametrize("tone", [0, 255])
@pytest.mark.parametrize(("mode", "suffix"), [("RGBA", ".png"), ("LA", ".png"), ("P", ".png"), ("RGBA", ".webp")])
def test_a_shape_drawn_by_transparency_alone_stays_visible(tmp_path, tone, mode, suffix):
    pixels = np.dstack([np.full((48, 64, 3), tone), SHAPE * 255]).astype(np.uint8)
    PIL.Image.fromarray(pixels).convert(mode).save(tmp_path / f"a{suffix}", lossless=True)
    assert_visible(tmp_path / f"a{suffix}")


def test_an_opaque_png_is_copied_as_it_is(tmp_path):
    path = write_image(tmp_path / "a.png", mode="RGBA")
    copy_upright(str(path), str(tmp_path / "copy"))
    assert (tmp_path / "copy.png").read_bytes() == path.read_bytes()


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_without_its_end_marker_is_whole_but_a_cut_one_is_not(tmp_path, options):
    path = write_image(tmp_path / "a.jpg", **options)
    content, pixels = path.read_bytes(), read_upright(str(path)).tobytes()
    for sound in (content[:-2], content[:-1], content + b"camera's notes"):
        path.write_bytes(sound)
        assert read_upright(str(path)).tobytes() == pixels and inspect_image(str(path))[0].width == 64
        with PIL.Image.open(copy_upright(str(path), str(tmp_path / "copy"))) as copy:
            copy.load()
    path.write_bytes(content[:-60])
    with pytest.raises(InputError, match="not a readable image"):
        inspect_image(str(path))


@pytest.mark.parametrize(
    ("name", "orientation", "box"), [("a.HEIC", 1, (10, 5, 30, 40)), ("a.jpg", 6, (8, 10, 43, 30))]
)
def test_heic(tmp_path, name, orientation, box):
    exif, content = PIL.Image.Exif(), io.BytesIO()
    exif[0x0112] = orientation
    pillow_heif.from_pillow(PIL.Image.fromarray(SHAPE).convert("RGB")).save(content, quality=95, exif=exif.tobytes())
    (tmp_path / name).write_bytes(content.getvalue())
    assert_visible(tmp_path / name, box)
    (tmp_path / name).write_bytes(content.getvalue()[:-40])
    with pytest.raises(InputError, match="not a readable image"):
        inspect_image(str(tmp_path / name))


def test_no_decoder_speaks_to_the_user(tmp_path):
    header = bytearray(write_image(tmp_path / "large.bmp").read_bytes())
    header[18:26] = (10_000).to_bytes(4, "little") * 2
    (tmp_path / "large.bmp").write_bytes(header)
    write_image(tmp_path / "torn-exif.jpg", exif=b"Exif\0\0II*\0\x08\0\0\0\x05\0abc")
    result = run_python("-m", "baod_d2", "check", tmp_path)
    assert "large.bmp" in result.stdout and result.stderr == ""


@pytest.mark.parametrize("real_format", ["GIF", "WEBP", "JPEG2000", "PPM"])
def test_a_picture_under_another_formats_suffix_is_read(tmp_path, real_format):
    PIL.Image.fromarray(SHAPE).convert("RGB").save(tmp_path / "a.png", real_format)
    assert_visible(tmp_path / "a.png")


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "is empty"), (b"\n<!DOCTYPE html>", "web page"), (b"version https://git-lfs.example", "git lfs pull")],
)
def test_what_is_no_picture_is_named(tmp_path, content, cause):
    (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        inspect_image(str(tmp_path / "a.png"))
