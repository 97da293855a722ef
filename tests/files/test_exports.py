"""What we write, through readers that are not ours."""

import errno
import json

import numpy as np
import ome_types
import pytest
import rasterio
import scipy.io
import spectral
import tifffile
import xarray
from bioio import BioImage
from PIL import Image

from odis_rig import cube_to_srgb, export_cube, read_any_cube, save, to_xarray
from odis_rig.core.errors import InputError, OutputError
from tests.analysis.cubes import AWKWARD, EFFECTIVE_NM, partly_measured_cube, small_cube

CUBE = small_cube()
VERDICT = "warning (clipping)"


@pytest.mark.filterwarnings("ignore:As of version 0.4.0")  # bioio's own call of ome-types
def test_ome_types_and_bioio_read_the_cube(tmp_path):
    save(CUBE, path := tmp_path / "cube.ome.tiff")
    channels = ome_types.from_tiff(path).images[0].pixels.channels
    assert [channel.emission_wavelength for channel in channels] == list(range(450, 651, 10))
    image = BioImage(path)
    np.testing.assert_array_equal(image.get_image_data("CYX"), CUBE.bands)
    assert image.channel_names[:2] == ["450 nm", "460 nm"]


def test_spectral_python_reads_envi(tmp_path):
    export_cube(CUBE, tmp_path / "cube.hdr")
    image = spectral.open_image(str(tmp_path / "cube.hdr"))
    with image.fid:
        np.testing.assert_array_equal(image[:, :, :], CUBE.bands.transpose(1, 2, 0))
    assert (image.bands.centers, image.bands.bandwidths[:2]) == (EFFECTIVE_NM, [5, 10])
    assert (image.metadata["odis unit"], image.metadata["odis verdict"]) == (
        "sensor signal",
        VERDICT,
    )


def test_gdal_reads_envi(tmp_path):
    export_cube(CUBE, tmp_path / "cube.hdr")
    with pytest.warns(rasterio.errors.NotGeoreferencedWarning):
        image = rasterio.open(tmp_path / "cube.img")
    with image:
        np.testing.assert_array_equal(image.read(), CUBE.bands)
        assert [float(image.tags(band)["wavelength"]) for band in image.indexes] == EFFECTIVE_NM
        assert image.tags(ns="ENVI")["odis_verdict"] == VERDICT


def test_scipy_and_numpy_read_their_files(tmp_path):
    (mat,), (npz,) = (export_cube(CUBE, tmp_path / name) for name in ("cube.MAT", "cube.npz"))
    matlab = scipy.io.loadmat(mat, squeeze_me=True)
    np.testing.assert_array_equal(matlab["img"], CUBE.bands.transpose(1, 2, 0))
    with np.load(npz, allow_pickle=False) as arrays:
        np.testing.assert_array_equal(arrays["cube"], CUBE.bands)
        for found in (matlab, arrays):
            assert found["wavelengths_nm"].tolist() == EFFECTIVE_NM
            assert (found["unit"], found["verdict"]) == ("sensor signal", VERDICT)
            assert json.loads(str(found["metadata_json"]))["sources"] == [AWKWARD]
            np.testing.assert_array_equal(found["expected_error"], CUBE.expected_error)


def test_band_tiffs_and_picture(tmp_path):
    paths = export_cube(CUBE, tmp_path / "bands.tif")
    assert paths == sorted((tmp_path / "bands").iterdir())
    np.testing.assert_array_equal([tifffile.imread(path) for path in paths], CUBE.bands)
    about = json.loads(tifffile.tiffcomment(paths[-1]))
    assert (about["wavelength_nm"], about["verdict"]) == (647.5, VERDICT)
    with Image.open(export_cube(CUBE, tmp_path / "cube.png")[0]) as picture:
        np.testing.assert_array_equal(picture, cube_to_srgb(CUBE.bands, "sensor signal"))
        assert (picture.text["simulated"], picture.text["verdict"]) == ("yes", VERDICT)


@pytest.mark.parametrize("name", ["cube.hdr", "cube.mat", "cube.npz", "cube.h5", "bands"])
def test_exports_come_back_with_their_labels(tmp_path, name):
    cube = small_cube(unit="reflectance", weak_bands_nm=(450, 460))
    export_cube(cube, tmp_path / name)
    read = read_any_cube(tmp_path / name)
    np.testing.assert_array_equal(read.bands, cube.bands)
    assert (read.wavelengths_nm.tolist(), read.widths_nm[0]) == (EFFECTIVE_NM, 5)
    assert (read.unit, read.simulated, read.labels["sources"]) == ("reflectance", True, AWKWARD)
    assert np.flatnonzero(read.weak).tolist() == [0, 1]


@pytest.mark.parametrize("name", ["cube.hdr", "cube.mat", "cube.npz", "cube.nc", "bands"])
def test_exports_keep_the_maps_and_lose_them_with_their_cube(tmp_path, name):
    cube, path = partly_measured_cube(), tmp_path / name
    files = export_cube(cube, path)
    read = read_any_cube(path)
    np.testing.assert_array_equal(read.measured, cube.measured)
    np.testing.assert_array_equal(read.expected_error, cube.expected_error)
    assert read.labels["resolution"] == "35 nm"
    assert read.labels["dispersion_towards"] == "right"
    assert export_cube(cube, path, overwrite=True) == files
    left = export_cube(CUBE, path, overwrite=True)
    assert read_any_cube(path).measured is None
    assert {one for one in tmp_path.rglob("*") if one.is_file()} == set(left)


@pytest.mark.parametrize("name", ["cube.hdr", "bands"])
def test_export_that_lost_its_map_is_not_taken_whole(tmp_path, name):
    export_cube(partly_measured_cube(), tmp_path / name)[-2].unlink()
    with pytest.raises(InputError, match="what was measured"):
        read_any_cube(tmp_path / name)


def test_other_readers_see_the_map(tmp_path):
    cube = partly_measured_cube()
    image = spectral.open_image(str(export_cube(cube, tmp_path / "cube.hdr")[2]))
    with image.fid:
        assert image.metadata["band names"] == ["measured", "expected_error"]
        np.testing.assert_array_equal(image.read_band(0), cube.measured)
    with xarray.open_dataset(export_cube(cube, tmp_path / "cube.nc")[0]) as data:
        np.testing.assert_array_equal(data["cube"].sel(wavelength=550), cube.bands[10])
        np.testing.assert_array_equal(data["measured"].transpose("y", "x"), cube.measured)
    np.testing.assert_array_equal(to_xarray(cube).measured, cube.measured)
    with Image.open(export_cube(cube, tmp_path / "cube.png")[0]) as picture:
        is_marked = (np.array(picture) != cube_to_srgb(cube.bands, "sensor signal")).any(axis=-1)
    assert is_marked[~cube.measured].any()
    assert not is_marked[cube.measured].any()


def test_xarray_has_wavelength_coordinates_and_foreign_frames_keep_theirs():
    array = to_xarray(CUBE)
    np.testing.assert_array_equal(array.sel(wavelength=550, y=2), CUBE.bands[10, 2])
    assert (array.wavelength.values.tolist(), array.attrs["verdict"]) == (EFFECTIVE_NM, VERDICT)
    assert to_xarray(small_cube(simulated=False)).wavelength[[0, -1]].values.tolist() == [450, 650]


def test_one_file_in_the_way_stops_the_whole_export(tmp_path):
    (tmp_path / "cube.img").write_text("mine")
    with pytest.raises(OutputError, match=r"cube\.img already exists"):
        export_cube(CUBE, tmp_path / "cube.hdr")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_export_never_replaces_the_header_that_it_read(tmp_path):
    header, data = export_cube(CUBE, tmp_path / "cube.hdr")
    with pytest.raises(OutputError, match="would replace an input"):
        export_cube(read_any_cube(data.rename(tmp_path / "cube.raw")), header, overwrite=True)


def test_part_of_a_band_folder_is_neither_left_nor_read(tmp_path, monkeypatch):
    export_cube(CUBE, tmp_path / "cut")[-1].unlink()
    with pytest.raises(InputError, match="lacks some bands of the cube"):
        read_any_cube(tmp_path / "cut")

    def fill_disk(stream, *arguments, **options):
        if '"wavelength_nm": 500' in options["description"]:
            raise OSError(errno.ENOSPC, "full")

    monkeypatch.setattr(tifffile, "imwrite", fill_disk)
    with pytest.raises(OutputError, match="disk is full"):
        export_cube(CUBE, tmp_path / "bands")
    assert not (tmp_path / "bands").exists()
