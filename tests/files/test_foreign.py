from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile

from odis_rig.core.calibration import Part
from odis_rig.core.dispersion import FieldVariation
from odis_rig.core.errors import InputError
from odis_rig.files.bundled import bundled_folder
from odis_rig.files.frames.foreign import ForeignFrames, infer_clip_level_dn, read_foreign_pair
from odis_rig.files.geometry_file import write_geometry
from odis_rig.files.pair_file import read_pair, write_pair
from odis_rig.files.tables.dispersion import write_dispersion
from tests.optics.curves import prism

TABLE = bundled_folder("calibration") / "nominal_dispersion.csv"
FLOATS = np.random.default_rng(0).normal(1, 1, (9, 12)).astype("f4")
RAW = np.random.default_rng(0).integers(100, 3000, (9, 12), dtype="u2")
WIDER = np.ones((9, 72), "f4")


@pytest.fixture
def read(tmp_path):
    """Arrays among the options are saved as files first."""

    def read(**options):
        options = {"pan": FLOATS, "dispersed": FLOATS, "step_px": 3} | options
        for name, value in options.items():
            if isinstance(value, np.ndarray):
                options[name] = tmp_path / f"{name}.tif"
                tifffile.imwrite(options[name], value)
        return read_foreign_pair(ForeignFrames(**options))

    return read


@pytest.mark.parametrize(
    ("options", "shifts_px", "nominal"),
    [
        ({}, [-30, 0, 30], True),
        ({"step_px": -2}, [20, 0, -20], True),
        ({"dispersed": WIDER}, [0, 30, 60], True),
        ({"pan": FLOATS.T, "dispersed": WIDER.T, "axis": "rows"}, [0, 30, 60], True),
        ({"step_px": None, "dispersion": TABLE, "axis": "rows"}, [-40.9, 0, 18.8], False),
    ],
)
def test_dispersion_follows_the_layout(read, options, shifts_px, nominal):
    dispersion = read(**options).calibration.values.dispersion
    assert dispersion.shift_px([450, 550, 650]) == pytest.approx(shifts_px, abs=0.1)
    assert (dispersion.nominal, dispersion.axis) == (nominal, options.get("axis", "columns"))


def test_float_stack_is_taken_as_it_is(read):
    pair = read(pan=None, dispersed=None, stack=np.stack([FLOATS, -FLOATS]))
    np.testing.assert_array_equal([pair.pan, pair.dispersed], [FLOATS, -FLOATS])
    values = pair.calibration.values
    assert (values.black_level_dn, values.clip_level_dn, values.noise) == (0, None, None)


def test_dark_stack_is_averaged(read):
    dark = RAW // 30
    calibration = read(pan=RAW, dispersed=RAW, dark=np.stack([dark, dark + 1])).calibration
    total_dn = calibration.values.black_level_dn + calibration.planes.dark_dn
    np.testing.assert_allclose(total_dn, dark + 0.5)


def test_gamma_is_undone_in_frames_and_levels(read):
    stored = np.array([[51, 102, 255, 255]], "u1")
    pair = read(pan=stored, dispersed=stored, gamma=2, black_level_dn=51)
    np.testing.assert_allclose(pair.pan, [[10.2, 40.8, 255, 255]], rtol=1e-6)
    values = pair.calibration.values
    assert (values.black_level_dn, values.clip_level_dn) == (pair.pan[0, 0], 255)


@pytest.mark.parametrize(("top", "step"), [(65532, 4), (65520, 16), (4095, 1), (255, 1)])
def test_clip_level_needs_a_pile_at_a_converters_top(top, step):
    light = np.random.default_rng(0).integers(0, 1.05 * top / step, (300, 300)) * step
    assert infer_clip_level_dn(light.clip(0, top).astype("u2")) == top
    assert infer_clip_level_dn(light[light <= top].astype("u2")) is None
    assert infer_clip_level_dn(light.clip(0, 0.8 * top).astype("u2")) is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"step_px": None}, "dispersion=FILE.*step_px="),
        ({"dispersion": TABLE}, "one dispersion"),
        ({"step_px": 0}, "`step_px=` is 0 px"),
        ({"step_px": np.nan}, "`step_px=` is nan"),
        ({"dispersed": None}, "both `pan=` and `dispersed=`"),
        ({"dispersed": WIDER, "step_px": 2}, "`step_px=3` `axis=columns`"),
        ({"dispersed": WIDER, "step_px": -3}, "differ in size"),
        ({"dispersed": WIDER, "step_px": None, "dispersion": TABLE}, "must have one size"),
        ({"pan": WIDER}, "swapped"),
        ({"pan": FLOATS.T}, "9 × 12.*same region"),
        ({"pan": np.where(FLOATS > 2, np.nan, FLOATS)}, "pan.tif has NaN"),
        ({"pan": RAW}, "not on one scale"),
        ({"pan": RAW, "dispersed": RAW}, "black_level_dn=N.*dark=FILE"),
        ({"dark": FLOATS, "black_level_dn": 1}, "not both"),
        ({"dark": WIDER}, "not the size of both"),
        ({"dark": RAW}, "Float frames need none"),
        ({"black_level_dn": 99}, "above every pixel"),
        ({"black_level_dn": np.nan}, "`black_level_dn=` must"),
        ({"black_level_dn": 2, "clip_level_dn": 1}, "not above the black level"),
        ({"gamma": 0.45}, "2.2 for frames saved with 0.45"),
        ({"gamma": 2.2, "black_level_dn": 1e30}, "Cannot undo the gamma"),
        ({"gamma": 2.2, "clip_level_dn": 1e-60}, "Cannot undo the gamma"),
        ({"gain_dn_per_e": 1e30, "read_noise_e": 1}, "at most"),
        ({"gain_dn_per_e": 2}, "both `gain_dn_per_e=`"),
        ({"gain_dn_per_e": 0, "read_noise_e": 1}, "`gain_dn_per_e=` must"),
        ({"gain_dn_per_e": 1, "read_noise_e": -1}, "`read_noise_e=` must"),
    ],
)
def test_bad_input_names_its_cause(read, options, message):
    with pytest.raises(InputError, match=message):
        read(**options)


@pytest.mark.parametrize("stated", [{"dispersion": "shifts.csv"}, {"step_px": 3}])
def test_a_curve_keeps_the_rest_of_a_captures_optics(tmp_path, monkeypatch, stated):
    monkeypatch.chdir(tmp_path)
    own = read_pair(Path(__file__).parent / "released" / "1" / "pair.tiff")
    field = FieldVariation(shape=own.pan.shape, along_px=((0.0,), (0.7,)))
    rest = {"axis": "rows", "tilt_deg": 0.4, "cross_shift_px": 0.3, "field": field}
    calibration = own.calibration.with_part(Part.DISPERSION, "rig", dispersion=prism(0.5, **rest))
    write_pair(replace(own, calibration=calibration), Path("pair.tiff"), overwrite=False)
    write_dispersion(prism(), Path("shifts.csv"), overwrite=False)
    write_geometry(prism(), Path("optics.json"), overwrite=False)

    def optics(**options):
        pair = read_foreign_pair(ForeignFrames(stack="pair.tiff", **options))
        return pair.calibration.values.dispersion

    for kept in (optics(**stated), optics(**stated, axis="rows")):
        assert kept.mean_step_px == pytest.approx(3, abs=0.1)
        assert {name: getattr(kept, name) for name in rest} == rest
    turned = optics(**stated, axis="columns")
    assert (turned.axis, turned.tilt_deg, turned.field) == ("columns", 0, None)
    assert (optics(dispersion="optics.json"), optics(axis="rows")) == (prism(), prism(0.5, **rest))
    with pytest.raises(InputError, match="whose axis is"):
        optics(dispersion="optics.json", axis="rows")


def test_options_on_a_pair_of_ours_replace_only_what_they_state():
    path = Path(__file__).parent / "released" / "1" / "pair.tiff"
    own = read_pair(path)
    pair = read_foreign_pair(ForeignFrames(stack=path, step_px=-2, axis="rows"))
    values = pair.calibration.values
    assert (values.dispersion.mean_step_px, values.dispersion.nominal) == (pytest.approx(-2), True)
    assert (pair.acquisition, len(pair.brackets)) == (own.acquisition, 1)
    assert values.black_level_dn == own.calibration.values.black_level_dn  # though it is float
    assert values.response == own.calibration.values.response

    darker = read_foreign_pair(ForeignFrames(stack=path, black_level_dn=0)).calibration
    assert (darker.values.black_level_dn, darker.planes.dark_dn) == (0, None)
    assert darker.values.dispersion == own.calibration.values.dispersion
    with pytest.raises(InputError, match="neither `gamma=`"):
        read_foreign_pair(ForeignFrames(stack=path, gamma=2.2))
