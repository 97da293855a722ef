"""Other people's netCDF files, and ours after xarray or GDAL has had them."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pytest
import rasterio
import rasterio.shutil
import xarray

from odis_rig import export_cube, export_series, open_series, read_any_cube, to_xarray
from odis_rig.core.errors import InputError, OutputError
from odis_rig.files.cubes import labelled
from odis_rig.files.cubes.any_format import open_cube
from tests.analysis.cubes import partly_measured_cube

NM = np.arange(450.0, 651, 50)
COUNTS = np.arange(5 * 6 * 7).reshape(5, 6, 7) * 300
HOLE = np.indices(COUNTS.shape)[1] == 2
FORMATS = ["NETCDF4", "NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA"]
OURS = replace(labelled(partly_measured_cube(unit="reflectance")), bad_bands=(3,))


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(stored, form="NETCDF4", axes=("wavelength", "y", "x"), places=(), **about):
    """`stored` goes into the file as it is. `places` holds (name, values, attributes)."""
    with netCDF4.Dataset("a.nc", "w", format=form) as file:
        for name, length in zip(axes, stored.shape, strict=True):
            file.createDimension(name, length)
        for name, values, its_own in places or [("wavelength", NM, {})]:
            file.createVariable(name, "f8", (name,))[:] = values
            file[name].setncatts(its_own)
        scene = file.createVariable("scene", stored.dtype, axes, fill_value=about.pop("fill", None))
        scene[:] = stored
        scene.setncatts(about)
    return Path("a.nc")


# The stored type, what marks a hole, the attributes, and the value of one stored unit.
CODINGS = {
    "default fill": ("f4", netCDF4.default_fillvals["f4"], {}, 1),
    "default fill of integers": ("i4", netCDF4.default_fillvals["i4"], {"scale_factor": 0.5}, 0.5),
    "fill that is also an unpacked value": ("i4", 150, {"fill": 150, "scale_factor": 0.5}, 0.5),
    "two missing values": ("i4", -2, {"missing_value": np.int32([-1, -2])}, 1),
    "missing value of another type": ("f4", 1e20, {"missing_value": 1e20}, 1),
    "valid range": ("i4", 70000, {"valid_range": np.int32([0, 65000]), "scale_factor": 2.0}, 2),
    "valid minimum": ("f4", -5, {"valid_min": np.float32(0)}, 1),
    "valid maximum of another type": ("f4", 1e6, {"valid_max": 65000.1}, 1),
    "unpacked limits": ("i4", -1, {"fill": -1, "scale_factor": 1e-5, "valid_max": 1.0}, 1e-5),
    "over an unpacked limit": ("i4", 200_000, {"scale_factor": 1e-5, "valid_max": 1.0}, 1e-5),
    "no-data value": ("i4", 150, {"nodata": 150, "scale_factor": 0.5}, 0.5),
    "unsigned": ("i2", -1, {"fill": -1, "_Unsigned": "true", "scale_factor": 1e-5}, 1e-5),
    "unsigned with limits": ("i2", -9, {"_Unsigned": "true", "valid_max": np.int16(-99)}, 1),
    "integer scale": ("i4", -1, {"fill": -1, "scale_factor": np.int32(2**16)}, 2**16),
    "scale for each band": ("i4", -1, {"fill": -1, "scale_factor": NM}, NM[:, None, None]),
}


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("coding", CODINGS)
def test_values_are_decoded_once(form, coding):
    dtype, blank, about, gain = CODINGS[coding]
    cube = read_any_cube(written(np.where(HOLE, blank, COUNTS).astype(dtype), form, **about))
    np.testing.assert_allclose(cube.bands, np.where(HOLE, np.nan, COUNTS * gain), 1e-6)
    assert cube.wavelengths_nm.tolist() == NM.tolist()


@pytest.mark.parametrize("order", ["byx", "yxb", "xyb", "bxy", "ybx"])
def test_the_dimensions_names_give_the_order_of_the_axes(order):
    square = COUNTS[:, :5, :5].astype("f4")
    axes = [{"b": "wavelength"}.get(letter, letter) for letter in order]
    path = written(np.einsum(f"byx->{order}", square), axes=axes)
    np.testing.assert_array_equal(read_any_cube(path).bands, square)


@pytest.mark.parametrize("step", [1, -1])
def test_a_map_has_its_north_at_the_top(step):
    places = [("band", NM, {}), ("lat", np.arange(6, 0, -1)[::step], {"units": "degrees_north"})]
    path = written(COUNTS[:, ::step].astype("f4"), axes=("band", "lat", "lon"), places=places)
    np.testing.assert_array_equal(open_cube(path).bands[1:3, 1:3], COUNTS[1:3, 1:3])


@pytest.mark.parametrize(("unit", "nm"), [("µm", 1e3), ("micrometers", 1e3), ("m", 1e9)])
def test_wavelengths_in_their_stated_unit(unit, nm):
    path = written(COUNTS.astype("f4"), places=[("wavelength", NM / nm, {"units": unit})])
    assert read_any_cube(path).wavelengths_nm.tolist() == NM.tolist()


def test_wavenumbers_are_not_taken_for_nanometres():
    path = written(COUNTS.astype("f4"), places=[("wavelength", NM, {"units": "cm-1"})])
    with pytest.raises(InputError, match="wavelengths_nm="):
        read_any_cube(path)


def test_another_arrays_wavelengths_are_passed_over():
    with h5py.File("a.h5", "w") as file:
        file["wavelengths"], file["scan/cube"] = np.linspace(400, 900, 33), COUNTS
    assert read_any_cube("a.h5", wavelengths_nm=NM).bands.shape == COUNTS.shape
    with h5py.File("a.h5", "a") as file:
        file["scan/axes/wavelength"] = NM
    assert read_any_cube("a.h5").wavelengths_nm.tolist() == NM.tolist()


@pytest.mark.parametrize("scales", [1, 3])
@pytest.mark.parametrize("options", [{"compression": "lzf"}, {"dtype": "f2"}, {"dtype": ">f4"}])
def test_hdf5_with_dimension_scales_that_is_not_netcdf(options, scales):
    with h5py.File("a.h5", "w") as file:
        file["notes"] = np.zeros(2, [("a", "f4"), ("b", "?")])
        cube = file.create_dataset("cube", data=COUNTS / 300, **options)
        axes = [("wavelength", NM), ("y", np.arange(6)), ("x", np.arange(7))]
        for dimension, (name, places) in zip(cube.dims, axes[:scales], strict=False):
            file.create_dataset(name, data=places).make_scale()
            dimension.attach_scale(file[name])
    np.testing.assert_array_equal(read_any_cube("a.h5").bands, COUNTS / 300)


def test_storage_in_other_files_is_not_read():
    path = written(COUNTS.astype("f4"))
    Path("other").write_bytes(bytes(1000))
    with h5py.File(path, "a") as file:
        file.create_dataset("outside", (5, 6, 7), "u1", external=[("other", 0, 210)])
    with pytest.raises(InputError, match="named 'outside'"):
        read_any_cube(path, variable="outside")


@pytest.mark.parametrize("form", FORMATS)
def test_damage_gives_only_clean_errors(form):
    path = written(COUNTS.astype("f4"), form)
    whole, rng = np.fromfile(path, "u1"), np.random.default_rng(0)
    whole[:-40].tofile(path)
    with pytest.raises(InputError, match="truncated"):
        read_any_cube(path)
    for trial in range(60):
        data = whole.copy()
        data[rng.integers(len(data), size=3)] = rng.integers(256, size=3)
        data.tofile(f"{trial}.nc")
        with suppress(InputError):
            assert read_any_cube(f"{trial}.nc").bands.ndim == 3


def test_a_small_classic_file_with_a_long_header():
    path = written(COUNTS.astype("f4"), "NETCDF3_CLASSIC", history="processed; " * 700)
    np.testing.assert_array_equal(read_any_cube(path).bands, COUNTS)


def assert_is_ours(path):
    cube = read_any_cube(path)
    for name in ("bands", "measured", "expected_error", "wavelengths_nm", "widths_nm", "bad_bands"):
        np.testing.assert_array_equal(getattr(cube, name), getattr(OURS, name), name)
    for name in ("unit", "simulated", "verdict", "sources"):
        assert cube.labels[name] == OURS.labels[name]


@pytest.mark.parametrize(
    "options", [{"engine": "netcdf4"}, {"engine": "h5netcdf"}, {"engine": "scipy"}], ids=str
)
@pytest.mark.parametrize(
    "change",
    [
        lambda data: data,
        lambda data: data["cube"],
        lambda data: data.transpose("x", "y", "wavelength"),
        lambda data: data.rename(cube="leaf"),
        lambda data: to_xarray(OURS),
    ],
)
def test_our_export_saved_again_by_xarray(change, options):
    change(xarray.load_dataset(*export_cube(OURS, "a.nc"))).to_netcdf("b.nc", **options)
    assert_is_ours("b.nc")


def test_one_time_of_a_series_is_a_cube():
    data = xarray.load_dataset(*export_series(open_series([OURS, OURS]), "a.nc"))
    data.isel(time=1).to_netcdf("b.nc")
    assert_is_ours("b.nc")


@pytest.mark.parametrize("name", ["a.nc", "b.nc"])
def test_gdal_sees_the_cube_and_its_map_upright(name):
    measured = np.indices((6, 9))[0] < 2
    export_cube(replace(OURS, measured=measured), "a.nc")
    xarray.load_dataset("a.nc").to_netcdf("b.nc")
    with rasterio.open(f"netcdf:{name}:cube") as image:
        np.testing.assert_array_equal(image.read(), OURS.bands)
        assert (image.units[0], image.transform.e) == ("reflectance", -1)
    with rasterio.open(f"netcdf:{name}:measured") as image:
        np.testing.assert_array_equal(image.read(1), measured)


@pytest.mark.parametrize("name", ["b.nc", "b.tif"])
def test_gdals_copy_is_upright_or_refused_for_its_lost_map(name):
    export_cube(replace(OURS, measured=None), "a.nc")
    rasterio.shutil.copy("netcdf:a.nc:cube", name)
    cube = read_any_cube(name, wavelengths_nm=OURS.wavelengths_nm)
    np.testing.assert_array_equal(cube.bands, OURS.bands)
    assert (cube.unit, cube.simulated) == ("reflectance", True)
    export_cube(OURS, "a.nc", overwrite=True)
    rasterio.shutil.copy("netcdf:a.nc:cube", name)
    with pytest.raises(InputError, match="has lost the map"):
        read_any_cube(name, wavelengths_nm=OURS.wavelengths_nm)


def test_threads_may_read_at_once():
    (path,) = export_cube(OURS, "a.nc")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(assert_is_ours, [path] * 12))


def test_a_failed_write_is_explained_and_leaves_nothing(monkeypatch):
    def fail(*arguments, **options):
        raise RuntimeError("NetCDF: HDF error")

    monkeypatch.setattr(netCDF4, "Dataset", fail)
    with pytest.raises(OutputError, match=r"Cannot write a\.nc.*disk is full"):
        export_cube(OURS, "a.nc")
    assert not list(Path().iterdir())


def test_other_formats_do_not_load_the_library():
    export_cube(OURS, "a.npz")
    script = "import sys, odis_rig as o; o.export_cube(o.read_any_cube('a.npz'), 'b.hdr'); "
    subprocess.run(
        [sys.executable, "-c", script + "assert 'netCDF4' not in sys.modules"], check=True
    )
