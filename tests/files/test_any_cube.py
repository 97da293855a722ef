"""Other people's cubes."""

import random
import zipfile
from contextlib import suppress
from pathlib import Path

import h5py
import imagecodecs
import numpy as np
import pytest
import scipy.io
import tifffile

from odis_rig.core.errors import InputError
from odis_rig.files.cubes.any_format import open_as_stored, read_any_cube
from odis_rig.files.named_arrays import named_arrays
from odis_rig.files.tables.wavelengths import parse_wavelengths_nm

BANDS = np.random.default_rng(0).integers(0, 60000, (5, 6, 7), dtype="u2")
NM = [450.0, 500.0, 550.0, 600.0, 650.0]
HEADER = """ENVI
; a comment
description = {two
 lines}
sensor type =
samples = 7
lines = 6
bands = 5
data type = 12
interleave = bsq
wavelength units = nm
wavelength = {450, 500,
; another
 550, 600, 650}
"""


def read_stored_cube(path):
    return open_as_stored(path).read()


def assert_is_the_cube(path, **options):
    cube = read_any_cube(path, **options)
    np.testing.assert_array_equal(cube.bands, BANDS)
    np.testing.assert_allclose(cube.wavelengths_nm, NM)


@pytest.fixture
def envi(tmp_path):
    def write(header=HEADER, data=BANDS):
        (tmp_path / "cube.hdr").write_bytes(header.encode())
        (tmp_path / "cube.raw").write_bytes(bytes(data))
        return tmp_path / "cube.hdr"

    return write


def write_v73(path, **arrays):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in arrays.items():
            file[name] = np.transpose(array)
    with path.open("r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


@pytest.mark.parametrize("order", [0, 1])
@pytest.mark.parametrize(("name", "axes"), [("BSQ", "brc"), ("bil", "rbc"), ("bip", "rcb")])
def test_every_interleave_and_byte_order_gives_the_same_cube(envi, name, axes, order):
    data = np.einsum(f"brc->{axes}", BANDS).astype("<>"[order] + "u2").tobytes()
    header = HEADER.replace("bsq", name) + f"Byte Order = {order}\nheader offset = 3"
    path = envi("\ufeff" + header.replace("\n", "\r\n"), b"abc" + data)
    assert_is_the_cube(path)
    assert_is_the_cube(path.with_suffix(".raw"))


def test_envi_scales_and_blanks(envi):
    extra = f"reflectance scale factor = 1e4\ndata ignore value = {BANDS[0, 0, 0]}"
    cube = read_any_cube(envi(HEADER + extra))
    expected = np.where(BANDS[0, 0, 0] == BANDS, np.nan, BANDS / 1e4)
    np.testing.assert_allclose(cube.bands, expected, 1e-6)
    assert cube.unit == "reflectance"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("ENVI", "#?RADIANCE", "not an ENVI header"),
        ("= nm", "= Index", "no line `wavelength units = nm`"),
        ("lines = 6", "lines = 7", "has 420 bytes, but cube.hdr implies 490"),
        ("type = 12", "type = 1", "has 420 bytes, but cube.hdr implies 210"),
        ("type = 12", "type = 6", "not a type of real number"),
        ("lines = 6", "", "'lines' is missing"),
        ("lines = 6", "lines = 9000", "limit is 8192"),
        ("bands = 5", "bands = 5000", "limit is 4096"),
        ("bsq", "", "must be bsq, bil or bip"),
        (", 650}", "}", "has 4 values, where it needs 5"),
        ("650}", "650", "never closed"),
        ("450", "nan", "not wavelengths of light"),
        pytest.param("two", "x" * 2**22, "4 MiB", id="huge"),
    ],
)
def test_bad_envi_names_its_cause(envi, old, new, message):
    with pytest.raises(InputError, match=message):
        read_any_cube(envi(HEADER.replace(old, new)))


def test_both_matlab_versions_give_the_same_cube(tmp_path):
    arrays = {"rad": BANDS.transpose(1, 2, 0), "rgb": np.ones((6, 7, 3)), "bands": np.c_[NM]}
    scipy.io.savemat(tmp_path / "v7.mat", {**arrays, "info": {"a": 1}}, do_compression=True)
    write_v73(tmp_path / "v73.mat", **arrays)
    assert_is_the_cube(tmp_path / "v7.mat")
    assert_is_the_cube(tmp_path / "v73.mat")


def test_several_arrays_are_named_and_missing_wavelengths_are_asked_for(tmp_path):
    stored = BANDS.transpose(1, 2, 0)
    scipy.io.savemat(path := tmp_path / "a.mat", {"a": stored, "b": stored, "bands": range(1, 6)})
    with pytest.raises(InputError, match="`variable=` from: 'a', 'b'"):
        read_any_cube(path)
    with pytest.raises(InputError, match=r"5 bands.*wavelengths_nm="):
        read_any_cube(path, variable="b")
    with pytest.raises(InputError, match="5 bands, but there are 4 wavelengths"):
        read_any_cube(path, variable="b", wavelengths_nm=NM[1:])
    assert_is_the_cube(path, variable="b", wavelengths_nm=parse_wavelengths_nm("450:650:50"))


@pytest.mark.parametrize("axes", [(0, 1, 2), (1, 2, 0)])
def test_numpy_cube_with_the_band_at_either_end_and_red_first(tmp_path, axes):
    np.savez(tmp_path / "a.npz", data=BANDS[::-1].transpose(axes), Wavelength=NM[::-1])
    assert_is_the_cube(tmp_path / "a.npz")


def test_pickles_and_links_to_other_files_are_not_followed(tmp_path):
    np.savez(tmp_path / "a.npz", cube=BANDS.astype(object), wavelengths_nm=NM)
    write_v73(tmp_path / "other.mat", cube=BANDS)
    write_v73(tmp_path / "a.mat", wavelengths_nm=NM)
    with h5py.File(tmp_path / "a.mat", "a") as file:
        file["linked"] = h5py.ExternalLink(tmp_path / "other.mat", "cube")
        file.create_dataset(
            "raw", (5, 4, 5), "u1", external=[(str(tmp_path / "other.mat"), 0, 100)]
        )
    for name in ("a.npz", "a.mat"):
        with pytest.raises(InputError, match="holds no array of three dimensions"):
            read_any_cube(tmp_path / name)


def test_size_is_refused_from_the_header(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive, archive.open("cube.npy", "w") as npy:
        header = {"descr": "<f8", "fortran_order": False, "shape": (31, 8000, 8000)}
        np.lib.format.write_array_header_1_0(npy, header)
    write_v73(tmp_path / "a.mat")
    with h5py.File(tmp_path / "a.mat", "a") as file:
        file.create_dataset("cube", (31, 8000, 8000), "f8", chunks=True)
    for name in ("a.npz", "a.mat"):
        with pytest.raises(InputError, match=r"declares 14\.8 GiB"):
            read_any_cube(tmp_path / name)


def test_tiff_with_pages_or_samples(tmp_path):
    path, grey = tmp_path / "a.tif", {"photometric": "minisblack"}
    channels = {"EmissionWavelength": NM, "EmissionWavelengthUnit": ["nm"] * 5}
    tifffile.imwrite(path, BANDS, ome=True, metadata={"axes": "CYX", "Channel": channels}, **grey)
    assert_is_the_cube(path)
    for layout, data in (("separate", BANDS), ("contig", BANDS.transpose(1, 2, 0))):
        tifffile.imwrite(path, data, planarconfig=layout, byteorder=">", compression="lzw", **grey)
        assert_is_the_cube(path, wavelengths_nm=NM)


def test_cave_folder_and_its_gaps(tmp_path):
    (inner := tmp_path / "toys_ms" / "toys_ms").mkdir(parents=True)
    (inner / "toys_RGB.bmp").touch()
    (inner / "._toys_ms_01.png").touch()
    for number in range(1, 32):
        png = imagecodecs.png_encode(np.full((2, 3), 1000 * number, "u2"))
        (inner / f"toys_ms_{number:02}.png").write_bytes(png)
    cube = read_any_cube(inner.parent)
    assert (cube.wavelengths_nm[5], cube.bands[5, 0, 0], cube.unit) == (450, 6000, "reflectance")
    (inner / "toys_ms_07.png").unlink()
    with pytest.raises(InputError, match="missing or repeated after toys_ms_06"):
        read_any_cube(inner)


def test_folder_named_by_wavelength(tmp_path):
    for band, nm in zip(BANDS, NM, strict=True):
        tifffile.imwrite(tmp_path / f"{nm:g}nm.TIF", band)
    assert_is_the_cube(tmp_path)


@pytest.mark.parametrize(
    "text", ["400:700:0", "400:700:7", "a:b:c", "400:700:1e-9", "400:nan:1", "400:10:700"]
)
def test_bad_range_of_wavelengths(text):
    with pytest.raises(InputError, match="FIRST:LAST:STEP"):
        parse_wavelengths_nm(text)


@pytest.mark.parametrize(
    ("name", "shape", "total", "first_nm"),
    [
        ("corn_kernel_bil.hdr", (580, 31, 43), 465077677, [366.551]),
        ("corn_kernel_bil.raw", (580, 31, 43), 465077677, [366.551]),
        ("enmap_bsq.hdr", (177, 7, 10), 13176006, [460]),
        ("enmap_bsq", (177, 7, 10), 13176006, [460]),
        ("meris_big_endian.hdr", (1, 184, 221), 273845721 * 0.009329340420663357, [559.69403]),
        ("meris_big_endian.img", (1, 184, 221), 273845721 * 0.009329340420663357, [559.69403]),
    ],
)
def test_real_envi(shared_data, name, shape, total, first_nm):
    cube = read_stored_cube(shared_data / "files" / name)
    assert (cube.bands.shape, cube.bands.sum(dtype="f8")) == (shape, pytest.approx(total, 1e-8))
    assert cube.wavelengths_nm[:1].tolist() == pytest.approx(first_nm)


def test_real_tiffs(shared_data):
    for name in ("bioformats_multichannel.ome.tif", "micromanager_ndtiff.tif"):
        path = shared_data / "files" / name
        np.testing.assert_array_equal(
            read_stored_cube(path).bands.ravel(), tifffile.imread(path).ravel()
        )
    with pytest.raises(InputError, match="12 time points × 6 channels"):
        read_stored_cube(shared_data / "files" / "imagej_hyperstack.tif")


def test_mangled_header_gives_only_clean_errors(envi):
    rng, read = random.Random(0), 0
    pieces = [*"019{}=,;\n -.\0", "", "e999", "e307", "nan", "\nfwhm = 1 2 3 4 -5\n"]
    pieces += ["\ndata gain values = 1 2 3 4 1e300\n", "\nodis weak bands nm = 9\n"]
    for _ in range(400):
        text = list(HEADER)
        for _ in range(rng.randint(1, 3)):
            text[rng.randrange(len(text))] = rng.choice(pieces)
        with suppress(InputError):
            cube = read_any_cube(envi("".join(text)))
            assert len(cube.bands) == len(cube.widths_nm) == len(cube.weak)
            read += 1
    assert 20 < read < 380


WRITERS = {
    "a.npz": lambda path: np.savez_compressed(path, cube=BANDS, wl=NM, unit="reflectance"),
    "a.mat": lambda path: scipy.io.savemat(path, {"img": BANDS.T, "wl": NM, "unit": "counts"}),
    "b.mat": lambda path: write_v73(path, img=BANDS.T, wl=NM),
    "a.ome.tif": lambda path: tifffile.imwrite(path, BANDS, photometric="minisblack"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_damaged_bytes_give_only_clean_errors(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    whole, rng, refused = np.fromfile(path, "u1"), np.random.default_rng(0), 150
    for trial in range(150):
        data = whole[: rng.integers(1, len(whole))].copy() if trial % 5 == 0 else whole.copy()
        data[rng.integers(len(data), size=3)] = rng.integers(256, size=3)
        data.tofile(path)
        with suppress(InputError):
            assert read_stored_cube(path).bands.ndim == 3
            refused -= 1
    assert refused > 20


@pytest.mark.parametrize("compressed", [False, True])
def test_matlab_arrays_of_every_type(tmp_path, compressed):
    arrays = {
        kind: (BANDS % 100).astype(kind)
        for kind in ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8"]
    }
    arrays |= {"tiny": np.uint8([[1, 2]]), "large": np.random.default_rng(0).random((500, 600))}
    others = {"complex": BANDS * 1j, "cell": np.array([1, "a"], object), "text": "µ 样"}
    scipy.io.savemat(tmp_path / "a.mat", others | arrays, do_compression=compressed)
    _, variables = named_arrays(tmp_path / "a.mat")
    assert variables.pop("text")[()] == "µ 样"
    assert set(variables) == set(arrays)
    for name, array in arrays.items():
        np.testing.assert_array_equal(variables[name][()], array, strict=True)


def test_files_that_matlab_wrote_agree_with_scipy():
    """SciPy's own samples, of both byte orders and several releases."""
    paths = sorted(Path(scipy.io.matlab.__file__).parent.glob("tests/data/test3dmatrix_*.mat"))
    if not paths:
        pytest.skip("this SciPy comes without its samples")
    for path in paths:
        expected = scipy.io.loadmat(path)["test3dmatrix"].transpose(2, 0, 1)
        np.testing.assert_array_equal(read_stored_cube(path).bands, expected)
