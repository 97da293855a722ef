import warnings
from dataclasses import replace

import numpy as np
import pytest
import spectral
from scipy.optimize import nnls

import odis_rig as odis
from odis_rig.core.errors import OdisError
from tests.analysis.cubes import small_cube, with_draws, write_spectrum

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    import colour

NM = np.arange(450, 651, 10)
PURE = np.array([0.1 + 0.6 * np.exp(-(((NM - nm) / 40) ** 2)) for nm in (480, 550, 620)])
ROWS, COLUMNS = 100, 150  # more than one batch
CORNERS = [odis.Point(x, 0, name) for x, name in enumerate(("blue", "green", "red"))]


def mixed_cube(noise=0.0, **changes):
    """Mixtures of PURE, whose first three pixels are pure; and the amounts."""
    rng = np.random.default_rng(1)
    amounts = rng.dirichlet([0.5] * 3, (ROWS, COLUMNS)) * rng.uniform(0.3, 1.2, (ROWS, COLUMNS, 1))
    amounts[0, :3] = np.eye(3)
    bands = abs(amounts @ PURE + noise * rng.standard_normal((ROWS, COLUMNS, 21)))
    bands[0, :3] = PURE
    cube = replace(
        small_cube(unit="reflectance"),
        bands=np.ascontiguousarray(bands.transpose(2, 0, 1), "f4"),
        expected_error=np.full((ROWS, COLUMNS), 0.002, "f4"),
    )
    return replace(cube, **changes), amounts


def image(cube):
    return cube.bands.transpose(1, 2, 0).astype(float)


def last(values):
    return np.moveaxis(values, 0, -1)


MAPS = {
    "angle": lambda cube, **how: odis.angle_map(cube, CORNERS[0], **how),
    "classes": lambda cube, **how: odis.class_map(cube, CORNERS, **how),
    "clusters": lambda cube, **how: odis.cluster_map(cube, 3, **how),
    "unmixing": lambda cube, **how: odis.unmixing_map(cube, CORNERS, **how),
    "ratio": lambda cube, **how: odis.ratio_map(cube, 620, (500, 540), **how),
    "components": lambda cube, **how: odis.component_map(cube, 2, **how),
    "lab": lambda cube, **how: odis.lab_map(cube, **how),
    "difference": lambda cube, **how: odis.colour_difference_map(cube, CORNERS[0], **how),
}


def test_angles_and_classes_agree_with_spectral_python():
    cube, _ = mixed_cube(0.02)
    theirs = np.degrees(spectral.spectral_angles(image(cube), image(cube)[0, :3]))
    np.testing.assert_allclose(last(odis.angle_map(cube, CORNERS).values), theirs, atol=1e-4)
    made = odis.class_map(cube, CORNERS, max_angle_deg=15)
    assert made.classes == ("no class", "blue", "green", "red")
    expected = np.where(theirs.min(axis=-1) <= 15, theirs.argmin(axis=-1) + 1, 0)
    assert set(expected.ravel()) == {0, 1, 2, 3}
    np.testing.assert_array_equal(made.values, expected)
    margins = np.diff(np.sort(theirs))[..., 0]
    np.testing.assert_allclose(made.checks[1].values, margins, atol=1e-4)


def test_a_black_ground_has_no_class_though_its_shape_is_a_references():
    cube, _ = mixed_cube()
    cube.bands[:, 1, :3] = PURE[1, :, None] * [0.3, 0.06, 0]
    assert odis.class_map(cube, CORNERS).values[1, :3].tolist() == [2, 0, 0]


def test_unmixing_agrees_with_spectral_python_where_that_is_not_negative():
    cube, _ = mixed_cube(0.02)
    theirs = spectral.unmix(image(cube), image(cube)[0, :3])
    ours, is_allowed = last(odis.unmixing_map(cube, CORNERS).values), (theirs >= 0).all(axis=-1)
    assert 0.5 < is_allowed.mean() < 0.95
    np.testing.assert_allclose(ours[is_allowed], theirs[is_allowed], atol=1e-6)


@pytest.mark.parametrize("count", [1, 2, 5, 12])
def test_unmixing_agrees_with_scipy_everywhere(count):
    cube, _ = mixed_cube(0.03)
    cube = replace(cube, bands=cube.bands[:, :3], expected_error=None)
    made = odis.unmixing_map(cube, [odis.Point(x, 1) for x in range(count)])
    solved = [nnls(image(cube)[1, :count].T, one) for one in image(cube).reshape(-1, 21)]
    amounts, norms = map(np.array, zip(*solved, strict=True))
    np.testing.assert_allclose(made.values.reshape(count, -1).T, amounts, atol=1e-5)
    np.testing.assert_allclose(made.checks[0].values.ravel(), norms / 21**0.5, atol=1e-5)


def test_components_agree_with_spectral_python():
    cube, _ = mixed_cube(0.02)
    theirs, made = spectral.principal_components(image(cube)), odis.component_map(cube, 3)
    scores = theirs.reduce(num=3).transform(image(cube))
    scores *= np.sign((scores * last(made.values)).sum(axis=(0, 1)))
    np.testing.assert_allclose(last(made.values), scores, atol=1e-5)
    shares = theirs.eigenvalues[:3] / theirs.eigenvalues.sum()
    np.testing.assert_allclose(list(made.figures.values()), shares, 1e-6)


def test_colour_agrees_with_colour_science():
    cube, _ = mixed_cube()
    cube = replace(cube, bands=cube.bands[:, :2], expected_error=None)
    grid = colour.SpectralShape(380, 780, 1)
    observer = colour.MSDS_CMFS["CIE 1931 2 Degree Standard Observer"].copy().align(grid)
    daylight = colour.SDS_ILLUMINANTS["D65"].copy().align(grid)
    # A band's value holds over its width, and an end band's beyond it.
    steps = [np.floor((grid.wavelengths + side - 445) / 10).clip(0, 20) for side in (-0.1, 0.1)]
    spectra = np.mean([image(cube)[..., step.astype(int)] for step in steps], axis=0)
    white, xyz = (
        colour.msds_to_XYZ(one, observer, daylight, method="Integration", shape=grid) / 100
        for one in (np.ones((1, len(grid))), spectra)
    )
    lab = colour.XYZ_to_Lab(xyz, colour.XYZ_to_xy(white[0]))
    ours = last(odis.lab_map(cube).values)
    np.testing.assert_allclose(ours, lab, atol=0.15)
    difference = odis.colour_difference_map(cube, CORNERS[0]).values
    np.testing.assert_allclose(difference, colour.delta_E(lab[0, 0], lab), atol=0.1)
    np.testing.assert_allclose(difference, colour.delta_E(ours[0, 0], ours), atol=1e-3)


def test_a_ratio_is_of_band_means():
    cube, _ = mixed_cube()
    cube.bands[5:10, 1, 1] = 0
    made = MAPS["ratio"](cube)
    with np.errstate(divide="ignore"):
        expected = cube.bands[17] / cube.bands[5:10].mean(axis=0)
    expected[1, 1] = np.nan
    np.testing.assert_allclose(made.values, expected, 1e-5)
    assert made.layers[0].name == "620 nm / 500 to 540 nm"


def test_clusters_ignore_brightness_and_find_a_rare_material():
    rng, cube = np.random.default_rng(0), mixed_cube()[0]
    truth = np.ones((ROWS, COLUMNS), int)
    truth[:, 70:], truth[:8, :8], truth[90:] = 3, 2, 0
    levels = rng.uniform(0.3, 1, truth.shape) * np.where(truth, 1, 0.01)
    cube.bands[:] = PURE.T[:, truth - 1] * levels + 0.01 * rng.random(cube.bands.shape)
    np.testing.assert_array_equal(odis.cluster_map(cube, 3).values, truth)


@pytest.mark.parametrize("make", MAPS.values(), ids=MAPS)
def test_what_was_not_measured_is_left_out_and_changes_nothing(make):
    measured = np.ones((ROWS, COLUMNS), bool)
    measured[40:70, 20:] = False
    cube = with_draws(mixed_cube(0.01, measured=measured)[0])
    made = make(cube)
    cube.bands[:10, ~measured] = 7
    np.testing.assert_array_equal(make(cube).values, made.values)
    for layer in (*made.layers, *made.checks):
        assert layer.values.dtype == np.float32
        np.testing.assert_array_equal(np.isfinite(layer.values), measured)
        if layer.expected_error is not None:
            np.testing.assert_array_equal(np.isfinite(layer.expected_error), measured)
    for words in ("Simulated", "verdict was", "The pixels that were not measured are left out"):
        assert words in " ".join(made.caveats)
    assert " ".join(made.caveats).count("%") == 1
    guessed = make(cube, inferred=True)
    assert np.isfinite(guessed.values).all()
    assert any("includes the inferred values" in note for note in guessed.notes)
    half, most = odis.Rectangle(0, 30, 40, 20), odis.Rectangle(10, 40, 40, 20)
    kept, empty = odis.measure_map(made, [half, most])
    assert (kept.pixels, kept.measured_pixels) == (800, 600)
    assert np.isfinite([one.mean for one in kept.readings]).all()
    assert np.isnan([one.mean for one in empty.readings]).all()
    assert "only 25% of it was measured" in empty.note


@pytest.mark.parametrize("name", ["angle", "unmixing", "ratio", "components", "lab", "difference"])
def test_each_pixels_error_is_what_the_draws_do_to_it(name):
    cube, rng = mixed_cube()[0], np.random.default_rng(2)
    # The spectrum is the same in each block, and the light and the expected error are not.
    blocks = cube.bands[:, 6::6, 6::6][:, :2, :4].repeat(6, 1).repeat(6, 2)
    bands = np.concatenate([cube.bands[:, :12, :24], blocks * rng.uniform(0.5, 1, (12, 24))], 1)
    error = np.r_[np.zeros((12, 24)), rng.uniform(1e-4, 3e-4, (12, 24))]  # the references stay
    cube = with_draws(replace(cube, bands=bands.astype("f4"), expected_error=error.astype("f4")))
    made = MAPS[name](cube)
    draws = cube.draws.values().repeat(12, 0).repeat(12, 1) * error[..., None, None]
    compute, spectra = made.formula.compute(), image(cube)[12:].reshape(-1, 21)
    moved = [compute((spectra + draws[12:, :, k].reshape(-1, 21)).T) for k in range(32)]
    expected = np.sqrt(np.mean(np.square(moved - compute(spectra.T)), axis=0))
    for layer, its in zip(made.layers, expected, strict=False):
        # ΔE00 does not follow the light by a simple power.
        np.testing.assert_allclose(
            layer.expected_error[12:].ravel(), its, 0.25 if name == "difference" else 0.02
        )


def test_a_notebook_shows_a_short_text_and_a_picture():
    made = odis.angle_map(small_cube(), CORNERS[0])
    assert repr(made).startswith("Spectral angle, 9 × 6 px: angle to blue [deg]\nSimulated")
    assert made._repr_png_().startswith(b"\x89PNG")


def test_a_foreign_cubes_holes_are_left_out():
    cube, amounts = mixed_cube()
    cube.bands[3, 5, 5], cube.bands[7], cube.bands[9] = np.nan, np.nan, 50
    foreign = odis.LabelledCube(cube.bands, "ENVI", NM.astype(float), bad_bands=(9,))
    made = odis.unmixing_map(foreign, CORNERS)
    amounts[5, 5] = np.nan
    np.testing.assert_allclose(last(made.values), amounts, atol=1e-5)
    assert "no data in 1 of its pixels" in " ".join(made.notes)


def write_library(path, form):
    fine_nm = np.arange(400, 701, 2)
    spectra = {
        name: 0.1 + 0.6 * np.exp(-(((fine_nm - nm) / 40) ** 2))
        for name, nm in (("Blue", 480), ("Green", 550), ("Red", 620))
    }
    if form == "folder":
        path.mkdir()
        for name, values in spectra.items():
            write_spectrum(path / f"{name}.csv", "value", fine_nm, values)
    elif form == "columns":
        write_spectrum(path, "Blue,Green,Red,SD", fine_nm, np.c_[(*spectra.values(), fine_nm)])
    else:
        rows = [
            f"{name};{nm};{value:f}".replace(".", ",")
            for name, values in spectra.items()
            for nm, value in zip(fine_nm, values, strict=True)
        ]
        path.write_text("\n".join(["Sample;Wavelength;Value", *rows]))
    return path


@pytest.mark.parametrize("form", ["folder", "columns", "long"])
def test_a_library_in_any_form_unmixes(tmp_path, form):
    cube, amounts = mixed_cube()
    library = odis.read_library(write_library(tmp_path / "library", form), "reflectance")
    assert [one.name for one in library] == ["Blue", "Green", "Red"]
    np.testing.assert_allclose(last(odis.unmixing_map(cube, library).values), amounts, atol=0.02)


def test_saved_spectra_are_a_library_as_they_are(tmp_path):
    cube = small_cube()
    areas = [odis.Point(1, 1, "Leaf"), odis.Point(2, 2, "=soil")]
    odis.save_spectra(odis.measure_spectra(cube, areas), tmp_path / "saved.csv")
    library = odis.read_library(tmp_path / "saved.csv")
    assert [one.name for one in library] == ["Leaf", "=soil"]
    expected = odis.angle_map(cube, areas).values
    np.testing.assert_allclose(odis.angle_map(cube, library).values, expected, atol=1e-3)
    with pytest.raises(OdisError, match="holds sensor signal and the cube holds reflectance"):
        odis.angle_map(mixed_cube()[0], library)


@pytest.mark.parametrize("span_nm", [(800, 1000), (590, 1000)])
def test_a_library_that_misses_the_wavelengths_is_refused(tmp_path, span_nm):
    library = odis.read_library(write_spectrum(tmp_path / "ir.csv", "counts", span_nm, [1, 2]))
    with pytest.raises(OdisError, match=r"ir (covers 800|misses too many of the cube's)"):
        odis.angle_map(small_cube(), library)


def test_a_library_that_misses_one_band_says_so(tmp_path):
    library = odis.read_library(write_spectrum(tmp_path / "a.csv", "counts", [400, 642], [1, 1]))
    made = odis.angle_map(small_cube([1] + [2] * 19 + [99]), library)
    assert made.values.max() < 1e-3
    assert "a does not reach 1 of the bands" in " ".join(made.notes)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda cube: odis.unmixing_map(cube, [*CORNERS, odis.Point(9, 9)]), "9,9 is only 0.00°"),
        (
            lambda cube: odis.unmixing_map(cube, [odis.Point(x, 1) for x in range(22)]),
            "22 materials are too many .* 21 bands",
        ),
        (lambda cube: odis.angle_map(cube, odis.Point(0, 99)), "be a reference: only .* measured"),
        (lambda cube: odis.angle_map(cube, odis.Point(0, 98)), "holds no light"),
        (lambda cube: odis.angle_map(cube, odis.Point(0, 100)), "not wholly inside"),
        (lambda cube: odis.angle_map(cube, "leaf.csv"), "A reference is an area"),
        (lambda cube: odis.class_map(cube, [CORNERS[0]] * 2), "Two references are named blue"),
        (lambda cube: odis.class_map(cube, CORNERS, max_angle_deg=np.nan), "an angle above 0"),
        (lambda cube: odis.component_map(cube, 22), "from 1 to 21 components"),
        (lambda cube: odis.component_map(small_cube(PURE[0])), "hold the same spectrum"),
        (lambda cube: odis.cluster_map(small_cube(PURE[0]), 2), "do not hold 2 different"),
        (lambda cube: odis.cluster_map(small_cube(0 * NM), 2), "do not hold 2 different"),
        (lambda cube: odis.cluster_map(replace(cube, measured=cube.bands[0] < 0), 2), "Too few"),
        (lambda cube: odis.ratio_map(cube, 800, 550), "no band at 800"),
        (lambda cube: odis.ratio_map(cube, 551, 549), "Both sides"),
        (lambda cube: odis.lab_map(small_cube()), "Colour needs reflectance"),
    ],
)
def test_bad_input_names_its_cause(make, message):
    cube, _ = mixed_cube(measured=np.ones((ROWS, COLUMNS), bool))
    cube.measured[99], cube.bands[:, 98] = False, 0
    with pytest.raises(OdisError, match=message):
        make(cube)
