import json

import numpy as np
import pytest
import tifffile

from odis_rig.calibrate.geometry.dispersion import fit_dispersion
from odis_rig.calibrate.geometry.sources import choose_source
from odis_rig.calibrate.geometry.surface import fit_surface
from odis_rig.core.dispersion import FieldVariation
from odis_rig.core.errors import CalibrationError, InputError
from odis_rig.files.geometry_file import is_geometry_file, read_geometry, write_geometry
from odis_rig.rig.calibration import Calibrator
from odis_rig.rig.opening import Rig
from odis_rig.simulation.lamps import lamp_power
from odis_rig.simulation.spectra import WAVELENGTHS_NM
from odis_rig.simulation.truth import RigTruth
from odis_rig.store.calibrations import calibration_in_force, nominal_dispersion
from tests.calibrate.rigs import (
    BANDS_NM,
    LASERS,
    calibrator_of,
    grid_bench,
    raw_pair,
    scan_of,
)

DOUBLET = RigTruth(
    prism="doublet",
    chief_ray_deg=3.5,
    tilt_deg=0.7,
    backlash_mm=0.08,
    conjugate_error_mm=0.04,  # Half the backlash, which puts the profile's PAN on the plane.
    defocus_blur_px=0.9,
    throughput_ratio=0.96,
    filter_edges_nm=(453, 647),
)
STRIP = (128, 2016)


def errors_px(found, true):
    place = BANDS_NM[:, None], *true.field.lattice[::-1]
    return np.hypot(*np.subtract(found.offset_px(*place), true.offset_px(*place)))


def test_a_doublet_is_measured_on_both_sides_with_its_filter_and_its_throughput():
    bench = grid_bench(STRIP, truth=DOUBLET)
    calibrator = calibrator_of(bench)
    calibrator.dispersion(choose_source(lines=LASERS))
    calibrator.flat()
    travels_mm = 7, 2, -3, -7
    found = calibration_in_force(
        bench.instrument(),
        exposure_s=0.5,
        travel_mm=7,
        further_travels_mm=travels_mm[1:],
        headings=[-1] * 5,
    ).calibration.values
    true = bench.true_calibration(0.5, travels_mm).values
    assert true.dispersion.greatest_departure_px > 15
    for one, other in zip(found.dispersions, true.dispersions, strict=True):
        assert errors_px(one, other).max() < 0.3
        assert one.blur_px2(1000, 64) == pytest.approx(other.blur_px2(1000, 64), abs=0.15)
    assert found.filter_edges_nm == pytest.approx((453, 647), abs=1.5)
    assert found.throughput_ratios == pytest.approx(true.throughput_ratios, abs=0.004)


@pytest.mark.parametrize(("red_towards", "scene"), [("up", "pinholes"), ("left", "slits")])
def test_recorded_frames_give_a_geometry_that_no_table_holds(odis, tmp_path, red_towards, scene):
    shape = (1024, 160) if red_towards == "up" else (256, 1024)
    truth = DOUBLET.model_copy(update={"red_towards": red_towards})
    bench = grid_bench(shape, scene, truth=truth, lamp=f"lasers:{LASERS}")
    for name, frame in zip(("a.tif", "b.tif"), raw_pair(bench), strict=True):
        tifffile.imwrite(name, frame)
    command = f"calibrate dispersion --pan a.tif --dispersed b.tif --lines {LASERS} --export"
    assert "--export optics.json" in odis(*command.split(), "shifts.csv").err
    assert not (tmp_path / "shifts.csv").exists()
    assert odis(*command.split(), "optics.json").code == 0
    found = read_geometry(tmp_path / "optics.json", shape)
    assert errors_px(found, bench.true_calibration(0.5).values.dispersion).max() < 0.3


def test_a_grid_that_leaves_a_stretched_field_bare_is_refused():
    pair = raw_pair(grid_bench(STRIP, truth=DOUBLET, lamp=f"lasers:{LASERS}"))
    for frame in pair:
        frame[:, 1300:] = np.median(frame)
    with pytest.raises(CalibrationError, match="Fill the frame"):
        fit_dispersion(choose_source(lines=LASERS), scan_of(pair))


@pytest.mark.parametrize(
    ("columns", "rows"), [(1, 1), (2, 1), (2, 2), (3, 1), (4, 2), (20, 2), (20, 20)]
)
def test_a_surface_takes_no_order_that_its_openings_cannot_support(columns, rows):
    rng, shape = np.random.default_rng(columns), (100 * rows + 40, 100 * columns + 40)
    places_px = 70 + 100 * np.indices((rows, columns)).reshape(2, -1)
    places_px = places_px + rng.uniform(-3, 3, places_px.shape)
    field = FieldVariation(shape=shape)

    def true_px(row, column):
        return (
            (columns > 1) * 0.017 * column + (columns > 4) * 1e-9 * (column - 1000) ** 3 + 0 * row
        )

    values = true_px(*places_px) + rng.normal(0, 0.02, columns * rows)
    found = fit_surface(places_px, shape, values, np.full(len(values), 0.02), negligible=0.005)
    everywhere = field.at(found.coefficients, *field.lattice[::-1])
    assert everywhere == pytest.approx(true_px(*field.lattice), abs=0.07)


def test_a_tube_whose_lines_are_all_off_is_shown_up_by_the_filter(tmp_path, odis_home):
    np.savetxt(tmp_path / "tube.txt", np.c_[WAVELENGTHS_NM - 10, lamp_power("fluorescent")])
    calibrator = calibrator_of(grid_bench((160, 160)), sim_lamp=str(tmp_path / "tube.txt"))
    with pytest.raises(CalibrationError, match=r"edges at 4[56]\d and 6[56]\d nm"):
        calibrator.dispersion()
    assert not list(odis_home.rglob("*.json"))


def test_with_no_change_to_white_light_only_listed_lines_are_stored():
    bench = grid_bench((160, 160), lamp="fluorescent")
    unattended = Calibrator(Rig(bench.instrument(), None))
    with pytest.raises(CalibrationError, match="needs white light"):
        unattended.dispersion()
    bench.show(lamp=f"lasers:{LASERS}")
    done = unattended.dispersion(choose_source(lines=LASERS))
    assert done.result.filter_edges_nm is None
    assert "the curve is not checked" in done.notes[-1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda whole: whole.update(version=3), "Upgrade odis"),
        (lambda whole: whole.pop("format"), "not a geometry"),
        (lambda whole: whole["dispersion"].update(tilt=1), "dispersion.tilt"),
        (lambda whole: whole["dispersion"]["shifts_px"].__setitem__(9, 99), "turns back"),
        (lambda whole: whole["dispersion"]["field"].update(shape=[9, 9]), "frames of 9 × 9"),
        (lambda whole: whole["dispersion"]["field"].update(spread=[[1e308]]), "more than a prism"),
        (lambda whole: whole["dispersion"]["field"].update(along_px=[[1e9]]), "more than a prism"),
    ],
)
def test_a_geometry_file_comes_back_whole_or_is_refused(tmp_path, change, message):
    field = FieldVariation(shape=(40, 90), along_px=((0.0,), (0.7,)))
    curve, path = nominal_dispersion().model_copy(update={"field": field}), tmp_path / "optics.txt"
    write_geometry(curve, path, overwrite=False)
    path.write_text(path.read_text("utf-8"), "utf-16")
    assert is_geometry_file(path)
    assert read_geometry(path, (40, 90)) == curve
    change(whole := json.loads(path.read_bytes()))
    path.write_text(json.dumps(whole), "utf-8")
    with pytest.raises(InputError, match=message):
        read_geometry(path, (40, 90))
