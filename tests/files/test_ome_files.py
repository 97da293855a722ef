import errno
import tracemalloc
from dataclasses import fields, replace
from datetime import datetime, timezone

import numpy as np
import ome_types
import pytest
import tifffile

from odis_rig.core.bands import PAPER_BANDS
from odis_rig.core.calibration import Calibration, CalibrationPlanes, CalibrationValues
from odis_rig.core.cube import Cube, CubeMetadata
from odis_rig.core.dispersion import Dispersion
from odis_rig.core.errors import InputError, OutputError
from odis_rig.core.pair import Pair
from odis_rig.core.verdict import Finding, Verdict
from odis_rig.files.cube_file import read_cube, write_cube
from odis_rig.files.pair_file import compact_planes, read_pair, write_pair

AWKWARD_TEXT = '5 µm é 样 <&> "q" &amp; ]]> \n\0'


def make_pair(shape=(13, 17)):
    rng = np.random.default_rng(0)
    values = CalibrationValues(
        dispersion=Dispersion.uniform(1 / 3, unshifted_nm=550), black_level_dn=200.1
    )
    planes = CalibrationPlanes(
        dark_dn=rng.normal(0, 3, shape).astype("f4"),
        bad_pixels=rng.random(shape) < 0.01,
        pixel_gain=rng.normal(1, 0.01, shape).astype("f4"),
        shading=rng.normal(0.9, 0.001, shape),
    )
    verdict = Verdict(findings=[Finding(check="note", outcome="warning", message=AWKWARD_TEXT)])
    frames = rng.integers(0, 65536, (2, *shape), dtype="u2")
    return Pair(*frames, Calibration(values, planes), verdict=verdict)


def make_cube(shape=(5, 3)):
    metadata = CubeMetadata(
        wavelength_scale="nominal",
        unit="sensor signal",
        method="guided",
        sources=[AWKWARD_TEXT],
        simulated=True,
        created=datetime(2025, 1, 2, tzinfo=timezone.utc),
        odis_version="0",
    )
    return Cube(np.random.default_rng(0).random((21, *shape), dtype="f4"), metadata)


@pytest.fixture
def pair_path(tmp_path):
    write_pair(make_pair(), tmp_path / "pair.tiff", overwrite=False)
    return tmp_path / "pair.tiff"


@pytest.fixture
def cube_path(tmp_path):
    write_cube(make_cube(), tmp_path / "cube.ome.tiff", overwrite=False)
    return tmp_path / "cube.ome.tiff"


def edit_description(path, old, new):
    description = tifffile.tiffcomment(path).replace("&quot;version&quot;", '"version"')
    assert old in description
    tifffile.tiffcomment(path, description.replace(old, new))


def test_pair_comes_back_exactly(pair_path):
    written, read = make_pair(), read_pair(pair_path)
    np.testing.assert_array_equal(read.pan, written.pan, strict=True)
    np.testing.assert_array_equal(read.dispersed, written.dispersed, strict=True)
    assert (read.calibration.values, read.verdict) == (written.calibration.values, written.verdict)
    for plane in fields(CalibrationPlanes):
        expected = getattr(written.calibration.planes, plane.name)
        actual = getattr(read.calibration.planes, plane.name)
        np.testing.assert_array_equal(actual, expected, strict=True)


def test_other_readers_see_the_pair(pair_path):
    pair = make_pair()
    np.testing.assert_array_equal(tifffile.imread(pair_path), [pair.pan, pair.dispersed])
    images = ome_types.from_tiff(pair_path).images
    assert [image.name for image in images[:2]] == ["frames", "dark_dn"]
    assert [channel.name for channel in images[0].pixels.channels] == ["PAN", "dispersed"]


def test_compact_planes_shrink_the_file_and_barely_change(tmp_path):
    pair = make_pair((200, 200))
    planes = compact_planes(pair.calibration.planes)
    write_pair(pair, tmp_path / "full", overwrite=False)
    compact = replace(pair, calibration=replace(pair.calibration, planes=planes))
    write_pair(compact, tmp_path / "compact", overwrite=False)
    assert (tmp_path / "compact").stat().st_size < 0.6 * (tmp_path / "full").stat().st_size
    assert abs(planes.pixel_gain - pair.calibration.planes.pixel_gain).max() < 1.3e-4
    assert abs(planes.dark_dn - pair.calibration.planes.dark_dn).max() <= 1 / 16


def test_cube_comes_back_exactly_also_in_other_readers(cube_path):
    written, read = make_cube(), read_cube(cube_path)
    assert read.metadata == written.metadata
    np.testing.assert_array_equal(read.bands, written.bands, strict=True)
    np.testing.assert_array_equal(tifffile.imread(cube_path), written.bands, strict=True)
    channels = ome_types.from_tiff(cube_path).images[0].pixels.channels
    assert tuple(channel.emission_wavelength for channel in channels) == PAPER_BANDS.centres_nm


def test_writing_a_transposed_cube_makes_no_copy(tmp_path):
    cube = make_cube((200, 300))
    cube = replace(cube, bands=cube.bands.swapaxes(1, 2))
    tracemalloc.start()
    write_cube(cube, tmp_path / "cube.tiff", overwrite=False)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < cube.bands.nbytes / 3
    np.testing.assert_array_equal(read_cube(tmp_path / "cube.tiff").bands, cube.bands)


@pytest.mark.parametrize("value", [np.nan, np.inf, -1])
def test_cube_that_breaks_the_contract_is_not_written(tmp_path, value):
    cube = make_cube()
    cube.bands[3, 1, 1] = value
    with pytest.raises(OutputError, match="negative or not finite"):
        write_cube(cube, tmp_path / "cube.tiff", overwrite=False)
    assert not list(tmp_path.iterdir())


def test_write_that_the_system_cuts_short_leaves_nothing(tmp_path):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
    try:
        with pytest.raises(OutputError) as raised:
            write_cube(make_cube((200, 200)), tmp_path / "cube.tiff", overwrite=False)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert raised.value.__cause__.errno == errno.EFBIG
    assert not list(tmp_path.iterdir())


def test_pair_cut_anywhere_is_called_truncated(pair_path):
    whole = pair_path.read_bytes()
    for length in [*range(4, len(whole), 97), len(whole) - 2]:
        pair_path.write_bytes(whole[:length])
        with pytest.raises(InputError, match="is truncated or damaged"):
            read_pair(pair_path)


def test_each_wrong_file_gets_its_own_message(tmp_path, pair_path, cube_path):
    tifffile.imwrite(tmp_path / "other.tif", np.zeros((2, 5, 5), "u2"))
    (tmp_path / "notes").write_text("notes")
    (tmp_path / "blank").touch()
    for name, message in {
        "absent": "does not exist",
        "": "is a folder",
        "blank": "is empty",
        "notes": "not a TIFF",
        "other.tif": "other software wrote it.*`pan=`",
        cube_path.name: "is a cube, not a pair",
    }.items():
        with pytest.raises(InputError, match=message):
            read_pair(tmp_path / name)
    with pytest.raises(InputError, match="is a pair, not a cube"):
        read_cube(pair_path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 3', '"version": 99', "upgrade odis"),
        ('SizeC="21"', 'SizeC="2000000000"', "pages are not those"),
        ("sensor signal", "lux", r"damaged \(unit"),
    ],
)
def test_metadata_that_does_not_fit_is_refused(cube_path, old, new, message):
    edit_description(cube_path, old, new)
    with pytest.raises(InputError, match=message):
        read_cube(cube_path)


def test_size_limit_is_checked_from_the_header(cube_path):
    with tifffile.TiffFile(cube_path, mode="r+b") as tiff:
        tiff.pages[0].tags["ImageWidth"].overwrite(2**30)
    with pytest.raises(InputError, match="limit is 8192"):
        read_cube(cube_path)
