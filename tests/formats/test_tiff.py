"""TIFF files as GDAL, microscopes and NumPy users write them."""

import numpy as np
import pytest
import tifffile

from baod_d2 import InputError
from baod_d2.formats.check import check
from baod_d2.formats.images import tiff
from baod_d2.formats.images.reading import inspect_image, read_upright

SHAPE = np.zeros((48, 64), dtype=bool)
SHAPE[5:40, 10:30] = True


def bands(count, top=255, kind=np.uint8):
    """A red shape on blue, and then bands such as near infrared, which is dark on water."""
    infrared = np.where(SHAPE, 0.1, 0.03) + np.linspace(0, 0.4, 64)
    layers = [SHAPE, np.zeros_like(SHAPE), ~SHAPE, *[infrared] * (count - 3)]
    return (np.dstack(layers) * top).astype(kind)


def assert_red_on_blue(path):
    picture = np.asarray(read_upright(str(path)))
    np.testing.assert_allclose(picture[1:], bands(3)[1:], atol=1)
    assert inspect_image(str(path))[0].width == 64


@pytest.mark.parametrize("storage", ["contig", "separate"])
@pytest.mark.parametrize(("kind", "top"), [(np.uint8, 255), (np.uint16, 2047), (np.int16, 9000), (np.float32, 0.6)])
@pytest.mark.parametrize(
    ("count", "photometric", "extra"),
    [(3, "minisblack", [0, 0]), (4, "rgb", [2]), (4, "minisblack", [0, 0, 0]), (8, "rgb", [0] * 5)],
)
def test_bands_in_any_storage_and_depth(tmp_path, count, photometric, extra, kind, top, storage):
    values = bands(count, top, kind)
    values = np.moveaxis(values, -1, 0) if storage == "separate" else values
    options = {"photometric": photometric, "planarconfig": storage, "extrasamples": extra, "metadata": None}
    tifffile.imwrite(tmp_path / "a.tif", values, compression="lzw", tile=(16, 16), **options)
    assert_red_on_blue(tmp_path / "a.tif")


@pytest.mark.parametrize(("kind", "gap"), [(np.uint16, 65535), (np.uint16, 30000), (np.float32, -999)])
def test_a_no_data_value_does_not_flatten_the_rest(tmp_path, kind, gap):
    values = bands(3, 2047, kind)
    values[0, :9] = gap
    tifffile.imwrite(tmp_path / "a.tif", values, photometric="rgb", extratags=[(42113, "s", 0, str(gap))])
    assert_red_on_blue(tmp_path / "a.tif")
    assert read_upright(str(tmp_path / "a.tif")).getpixel((0, 0)) == (0, 0, 0)


def test_bands_that_gdal_names_take_their_colours(tmp_path):
    items = (
        f'<Item name="DESCRIPTION" sample="{band}" role="description">{name}</Item>'
        for band, name in enumerate(("Blue", "Green", "Red", "NIR"))
    )
    metadata = (42112, "s", 0, f"<GDALMetadata>{''.join(items)}</GDALMetadata>")
    values = bands(4)[..., [2, 1, 0, 3]]
    tifffile.imwrite(tmp_path / "a.tif", values, photometric="minisblack", planarconfig="contig", extratags=[metadata])
    assert_red_on_blue(tmp_path / "a.tif")


def test_real_transparency_is_laid_on_white(tmp_path):
    alpha = np.full((48, 64), 255, np.uint8)
    alpha[0] = 0
    tifffile.imwrite(tmp_path / "a.tif", np.dstack([bands(3), alpha]), photometric="rgb", extrasamples=[2])
    assert_red_on_blue(tmp_path / "a.tif")
    assert read_upright(str(tmp_path / "a.tif")).getpixel((0, 0)) == (255, 255, 255)


@pytest.mark.parametrize(("flavour", "axes"), [("imagej", "ZCYX"), ("ome", "ZCYX"), ("ome", "CZYX")])
def test_a_microscopes_channels_are_stretched_each_and_further_planes_are_named(tmp_path, flavour, axes):
    first = np.moveaxis(bands(3) // 255 * np.array([300, 1, 9000], np.uint16), -1, 0)
    stack = np.stack([first, first[::-1]], axis=axes.index("Z"))
    tifffile.imwrite(tmp_path / "a.tif", stack, photometric="minisblack", metadata={"axes": axes}, **{flavour: True})
    assert_red_on_blue(tmp_path / "a.tif")
    assert any("only the first is shown" in warning for warning in check(str(tmp_path))["warnings"])


@pytest.mark.parametrize("axis", [0, -1])
def test_an_array_of_bands_saved_as_it_is(tmp_path, axis):
    tifffile.imwrite(tmp_path / "a.tif", np.moveaxis(bands(5, 4000, np.uint16), -1, axis))
    assert_red_on_blue(tmp_path / "a.tif")
    assert any("the first three are shown" in warning for warning in check(str(tmp_path))["warnings"])


def test_damage_and_size_are_named(tmp_path, monkeypatch):
    tifffile.imwrite(path := tmp_path / "a.tif", bands(3, 4000, np.uint16), photometric="rgb")
    for length in (6, 100, 2000):
        (tmp_path / "cut.tif").write_bytes(path.read_bytes()[:length])
        with pytest.raises(InputError, match=r"cut\.tif: is not a readable image"):
            inspect_image(str(tmp_path / "cut.tif"))
    monkeypatch.setattr(tiff, "MAX_TIFF_VALUES", 9000)
    with pytest.raises(InputError, match="limit of 9,000 values"):
        inspect_image(str(path))
