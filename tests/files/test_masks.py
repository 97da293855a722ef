"""A mask marks the same area as a PNG and as a TIFF."""

import numpy as np
import pytest
import tifffile
from PIL import Image

from odis_rig.core.errors import InputError
from odis_rig.files.frames import read_mask

AREA = np.zeros((6, 9), bool)
AREA[1:3, 2:7] = True
BLACK, WHITE, RED, BLUE = [0, 0, 0], [255, 255, 255], [200, 0, 0], [0, 0, 255]
RAMP = np.repeat(np.arange(256), 3).reshape(-1, 3)


@pytest.fixture(params=["png", "tif"])
def path(request, tmp_path):
    return tmp_path / f"mask.{request.param}"


def indexed(path, inside, outside, palette):
    picture = Image.fromarray(np.where(AREA, inside, outside).astype("u1"))
    picture.putpalette(np.ravel(palette).tolist())
    picture.save(path)
    return path


@pytest.mark.parametrize(
    ("inside", "outside", "palette"),
    [
        (255, 0, RAMP),
        (255, 0, RAMP[::-1]),
        (1, 0, RAMP[::-1]),
        (1, 0, [BLACK, WHITE]),
        (0, 1, [WHITE, BLACK]),
        (0, 1, [WHITE, *[BLACK] * 255]),
        (2, 0, [BLACK, BLUE, RED]),
    ],
)
def test_palettes_that_leave_no_doubt(path, inside, outside, palette):
    np.testing.assert_array_equal(read_mask(indexed(path, inside, outside, palette)), AREA)


@pytest.mark.parametrize("palette", [[WHITE, RED], [RED, BLACK], [BLUE, RED], [RED, WHITE]])
def test_palettes_that_leave_the_area_in_doubt(path, palette):
    with pytest.raises(InputError, match="palette"):
        read_mask(indexed(path, 1, 0, palette))


@pytest.mark.parametrize("mode", ["1", "L", "P", "LA", "RGB", "RGBA", "I;16", "quantized"])
def test_each_of_pillows_modes(path, mode):
    grey = Image.fromarray(AREA).convert("L")
    (grey.quantize(2) if mode == "quantized" else grey.convert(mode)).save(path)
    np.testing.assert_array_equal(read_mask(path), AREA)


def test_an_area_painted_on_a_transparent_layer(path):
    Image.fromarray(np.where(AREA[..., None], [*WHITE, 255], [*WHITE, 0]).astype("u1")).save(path)
    np.testing.assert_array_equal(read_mask(path), AREA)


def test_imagejs_inverted_display_in_a_tiff(tmp_path):
    about = {"photometric": "miniswhite", "description": "ImageJ=1.54f\n", "metadata": None}
    tifffile.imwrite(tmp_path / "a.tif", 255 * AREA.astype("u1"), **about)
    np.testing.assert_array_equal(read_mask(tmp_path / "a.tif"), AREA)


def test_several_labels_are_no_mask(path):
    with pytest.raises(InputError, match="more than two values"):
        read_mask(indexed(path, np.arange(9) % 2 + 1, 0, [BLACK, RED, BLUE]))


def test_booleans_that_tifffile_shows_inverted_are_refused(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", AREA)
    with pytest.raises(InputError, match=r"palette.*uint8"):
        read_mask(path)
    tifffile.imwrite(path, AREA.astype("uint8"))
    np.testing.assert_array_equal(read_mask(path), AREA)
