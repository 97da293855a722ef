"""Cubes are read in part, and with all that their metadata says of the values."""

import shutil
import tracemalloc
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import h5py
import imagecodecs
import numpy as np
import pytest
import rasterio
import scipy.io
import tifffile

from odis_rig import LabelledCube, Point, export_cube, measure_spectra, read_any_cube, save
from odis_rig.core.errors import InputError, OutputError
from odis_rig.files import atomic
from odis_rig.files.cubes.any_format import open_cube
from odis_rig.files.frames import read_frame, read_frames, read_mask
from odis_rig.files.frames.coded import CodedFiles, read_coded
from tests.analysis.cubes import small_cube

NM = np.arange(450.0, 651, 10)
BANDS = np.random.default_rng(0).random((21, 150, 170), "f4")
CUBE = LabelledCube(BANDS, "test", NM)
LAST = np.ascontiguousarray(BANDS.transpose(1, 2, 0))
SMALL = np.arange(5 * 6 * 7, dtype="u2").reshape(5, 6, 7)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def tiff(name, values, **options):
    tifffile.imwrite(name, values, **{"photometric": "minisblack"} | options)
    return Path(name)


def hdf5(name, values=LAST, **attributes):
    with h5py.File(name, "w") as file:
        file.create_dataset("scan/cube", data=values).attrs.update(attributes)


def bip(name):
    export_cube(CUBE, name)
    Path(name).write_text(Path(name).read_text("utf-8").replace("bsq", "bip"), "utf-8")
    LAST.tofile(Path(name).with_suffix(".img"))


WRITERS = {
    "bsq.hdr": lambda name: export_cube(CUBE, name),
    "bip.hdr": bip,
    "a.mat": lambda name: export_cube(CUBE, name),
    "a.npz": lambda name: export_cube(CUBE, name),
    "bands": lambda name: export_cube(CUBE, name),
    "a.npy": lambda name: np.save(name, LAST.astype(">f4")),
    "fortran.npy": lambda name: np.save(name, np.asfortranarray(LAST)),
    "lines.npy": lambda name: np.save(name, BANDS.transpose(1, 0, 2).copy()),
    "a.h5": hdf5,
    "plain.mat": lambda name: hdf5(name, BANDS),
    "pages.tif": lambda name: tiff(name, BANDS, byteorder=">"),
    "imagej.tif": lambda name: tiff(name, BANDS, imagej=True, truncate=True),
    "short.tif": lambda name: tiff(name, BANDS, truncate=True),
    "tiles.tif": lambda name: tiff(name, LAST, planarconfig=1, tile=(16, 16), compression="zlib"),
    "strips.tif": lambda name: tiff(name, BANDS, planarconfig=2, rowsperstrip=9, compression="lzw"),
    "own.tiff": lambda name: save(replace(small_cube(), bands=BANDS, expected_error=None), name),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_point_is_read_without_the_rest(name):
    WRITERS[name](name)
    given_nm = None if name == "own.tiff" else NM
    bands = open_cube(Path(name), given_nm).bands
    for window in [(), np.s_[2:5, 14:37, 160:], np.s_[:, :, 3:4], np.s_[:, 149:]]:
        np.testing.assert_array_equal(bands[window], BANDS[window], strict=True)
    tracemalloc.start()
    spectra = measure_spectra(open_cube(Path(name), given_nm), [Point(33, 140)])
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(spectra.areas[0].mean, BANDS[:, 140, 33])
    assert peak_bytes < BANDS.nbytes * 0.7


def test_what_would_not_fit_in_memory_is_refused_undecoded(odis, monkeypatch):
    export_cube(CUBE, "a.hdr")
    frame = (1000 * BANDS.reshape(-1, 170)).astype("u2")
    tiff("a.tif", frame)
    Path("a.png").write_bytes(imagecodecs.png_encode(frame))
    tiff("small.tif", np.ones((2, 100, 100), "f4"))
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=10**6))
    monkeypatch.setattr(tifffile.TiffPage, "asarray", pytest.fail)
    assert odis("info", "a.hdr").code == odis("spectrum", "a.hdr", "--point", "1,1").code == 0
    assert "of memory to read" in odis("export", "a.hdr", "b.npz").err
    assert "of memory to reconstruct" in odis("reconstruct", "small.tif", "--step", "3").err
    for name in ("a.tif", "a.png"):
        with pytest.raises(InputError, match="GiB is free"):
            read_frame(Path(name))


def test_frames_over_the_solvers_limit_are_refused_undecoded(odis, monkeypatch):
    tifffile.imwrite("a.tif", shape=(2, 6000, 6000), dtype="u1", photometric="minisblack")
    monkeypatch.setattr(tifffile.TiffPage, "asarray", pytest.fail)
    assert "32 megapixels" in odis("reconstruct", "a.tif", "--step", "3", "--black-level", "0").err


def test_a_neighbour_does_not_choose_the_format():
    export_cube(CUBE, "scan.hdr")
    with Path("scan.dat").open("wb") as stream:
        np.save(stream, 2 * LAST)
    np.testing.assert_array_equal(read_any_cube("scan.dat", wavelengths_nm=NM).bands, 2 * BANDS)
    np.testing.assert_array_equal(read_any_cube("scan.hdr").bands, BANDS)
    shutil.copy("scan.img", "scan.old")
    with pytest.raises(InputError, match="not a cube"):
        read_any_cube("scan.old")
    shutil.copy("scan.img", "scan.raw")
    with pytest.raises(InputError, match=r"could describe scan\.img or scan\.raw"):
        read_any_cube("scan.hdr")


def test_square_array_is_not_guessed_at():
    np.save("a.npy", np.ones((21, 8, 21)))
    with pytest.raises(InputError, match="which are the bands"):
        read_any_cube("a.npy", wavelengths_nm=NM)


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_gdal_scales_blanks_and_wavelengths():
    with rasterio.open("a.tif", "w", "GTiff", 7, 6, 5, dtype="uint16", nodata=8) as image:
        image.write(SMALL)
        image.scales, image.offsets = [1, 2, 3, 4, 5], [0.5] * 5
        for band in range(5):
            image.update_tags(band + 1, wavelength=0.6 - band / 20, wavelength_units="Micrometers")
    expected = np.where(SMALL == 8, np.nan, SMALL * np.arange(1, 6)[:, None, None] + 0.5)
    cube = read_any_cube("a.tif")
    np.testing.assert_array_equal(cube.bands, expected[::-1])
    np.testing.assert_allclose(cube.wavelengths_nm, [400, 450, 500, 550, 600])


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_gdal_masks():
    inside = SMALL[0] % 3 > 0
    with (
        rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True),
        rasterio.open("a.tif", "w", "GTiff", 7, 6, 5, dtype="uint16") as image,
    ):
        image.write(SMALL)
        image.write_mask(inside)
    bands = open_cube(Path("a.tif"), NM[:5]).bands[:, 1:4, 2:]
    np.testing.assert_array_equal(bands, np.where(inside, SMALL, np.nan)[:, 1:4, 2:])
    with rasterio.open("area.tif", "w", "GTiff", 7, 6, 1, dtype="uint8", nodata=255) as image:
        image.write(np.where(inside, 1, 255).astype("u1")[None])
    np.testing.assert_array_equal(read_mask(Path("area.tif")), inside)
    with pytest.raises(InputError, match="14 of its pixels as no-data"):
        read_frame(Path("area.tif"))


def test_hdf5_scales_blanks_and_wavelengths():
    hdf5("a.nc", SMALL, scale_factor=0.5, add_offset=1, _FillValue=8, wavelength=NM[:5])
    expected = np.where(SMALL == 8, np.nan, SMALL / 2 + 1)
    np.testing.assert_array_equal(read_any_cube("a.nc").bands, expected)
    hdf5("a.h5", SMALL, Scale_Factor=10000)
    with pytest.raises(InputError, match="multiplies or divides"):
        read_any_cube("a.h5")


def test_tiff_order_orientation_and_look_up_tables():
    def read(path):
        return read_any_cube(path, wavelengths_nm=NM[:5]).bands

    path = tiff("a.ome.tif", SMALL[::-1], metadata={"axes": "CYX"})
    listed = "".join(f'<TiffData IFD="{at}" FirstC="{4 - at}"/>' for at in range(5))
    text = tifffile.tiffcomment(path).replace('<TiffData IFD="0" PlaneCount="5"/>', listed)
    tifffile.tiffcomment(path, text)
    np.testing.assert_array_equal(read(path), SMALL)
    np.testing.assert_array_equal(read_frames(path), SMALL)
    np.testing.assert_array_equal(read(tiff("a.tif", ~SMALL, photometric="miniswhite")), SMALL)
    for code, stored in [
        (4, SMALL[:, ::-1]),
        (6, np.rot90(SMALL, 1, (1, 2))),
        (8, np.rot90(SMALL, -1, (1, 2))),
    ]:
        np.testing.assert_array_equal(
            read(tiff("a.tif", stored, extratags=[(274, "H", 1, code)])), SMALL
        )
    signed = tiff("a.tif", SMALL + 32768, imagej=True, metadata={"cf": 0, "c0": -32768, "c1": 1})
    np.testing.assert_array_equal(read(signed), SMALL)
    np.testing.assert_array_equal(read_frames(signed), SMALL)
    curve = (np.linspace([0] * 3, 1, 256).T ** 2 * 65535).astype("u2")
    path = tiff("a.tif", SMALL.astype("u1"), photometric="palette", colormap=curve)
    for reader in (read, read_frames):
        with pytest.raises(InputError, match="look-up table"):
            reader(path)


def test_stack_with_one_directory_is_whole_or_called_cut():
    path = tiff("a.tif", SMALL[:2], imagej=True, truncate=True)
    np.testing.assert_array_equal(read_frames(path), SMALL[:2])
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="truncated"):
        read_frames(path)


@pytest.mark.parametrize("name", ["b.hdr", "b.mat", "b.npz", "bands"])
def test_bad_bands_stay_marked_and_out_of_spectra(odis, name):
    export_cube(LabelledCube(SMALL[::-1], "test", NM[4::-1], bad_bands=(1,)), "a.hdr")
    odis("export", "a.hdr", name)
    means = odis("spectrum", name, "--point", "0,0", "--json").json["areas"][0]["mean"]
    assert means == [0, 42, 84, None, 168]
    assert read_any_cube(name).without_bad_bands().wavelengths_nm.tolist() == [450, 460, 470, 490]


def test_integer_coded_frame_needs_its_black_level():
    rng = np.random.default_rng(0)
    scipy.io.savemat("frame.mat", {"frame": np.full((16, 18), 300, "u2")})
    np.save("mask.npy", rng.random((16, 16)))
    files = CodedFiles(Path("frame.mat"), Path("mask.npy"), 1, "500:600:50")
    with pytest.raises(InputError, match="black_level_dn="):
        read_coded(files)
    assert (read_coded(replace(files, black_level_dn=200)).frame == 100).all()


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_no_old_companion_stays_beside_an_export():
    _, data = export_cube(small_cube(), "a.hdr")
    data.rename("a")
    Path("a.img.aux.xml").touch()
    export_cube(small_cube(), "bands")
    Path("bands/notes.txt").touch()
    new = LabelledCube(SMALL, "test", NM[:5] + 1)
    with pytest.raises(OutputError, match="already exists"):
        export_cube(new, "bands")
    written = [
        *export_cube(new, "a.hdr", overwrite=True),
        *export_cube(new, "bands", overwrite=True),
    ]
    assert set(contents()) == {*written, Path("bands/notes.txt")}
    Path("b.raw").write_bytes(b"someone's data")
    with pytest.raises(OutputError, match=r"b\.raw would be taken for"):
        export_cube(new, "b.hdr", overwrite=True)


@pytest.mark.parametrize("name", ["a.hdr", "bands"])
def test_export_interrupted_at_any_rename_leaves_the_old_one(monkeypatch, name):
    count = len(export_cube(LabelledCube(SMALL, "test", NM[:5]), name))
    before = contents()
    renames = {name: getattr(atomic, name) for name in ("_replace", "_rename_unless_taken")}
    for stop in range(2 * count):
        calls = iter(range(1000))

        def interrupted(rename, source, target, calls=calls, stop=stop):
            rename(source, target)
            if next(calls) == stop:
                raise KeyboardInterrupt

        for function, rename in renames.items():
            monkeypatch.setattr(atomic, function, partial(interrupted, rename))
        with pytest.raises(KeyboardInterrupt):
            export_cube(LabelledCube(2 * SMALL, "test", NM[:5]), name, overwrite=True)
        assert contents() == before
