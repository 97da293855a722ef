from odis_rig.calibrate import marks
from odis_rig.calibrate.marks import marks_of, remedies_of
from odis_rig.core.calibration_record import Estimate
from odis_rig.simulation.truth import RigTruth
from tests.calibrate.rigs import calibrator_of, grid_bench


def test_a_sound_rig_is_good_and_every_limit_meets_a_value():
    for calibrated in calibrator_of(grid_bench(rig_seed=1)).everything():
        assert calibrated.good, calibrated.marks
        for limit in marks._LIMITS[calibrated.result.kind]:
            assert any(key.startswith(limit.key_start) for key in calibrated.marks), limit


def test_a_loose_stage_is_marked_bad_with_its_remedy():
    calibrated = calibrator_of(grid_bench(truth=RigTruth(backlash_mm=0.18))).conjugate()
    assert not calibrated.good
    assert [key for key, mark in calibrated.marks.items() if not mark.good] == ["backlash_um"]
    assert calibrated.marks["backlash_um"].limit == "at most 150 µm"
    assert "approach_mm" in calibrated.marks["backlash_um"].remedy


def test_limits_apply_to_sizes_uncertainties_and_lists():
    found = marks_of(
        "dispersion",
        [
            Estimate("axis", "", "rows"),
            Estimate("tilt_deg", "", -2.5),
            Estimate("shift_450_nm_px", "", -40.0, 1.4, "px"),
            Estimate("shift_500_nm_px", "", -16.0, 0.3, "px"),
            Estimate("shift_650_nm_px", "", 19.0, 1.1, "px"),
        ],
    )
    assert [mark.good for mark in found.values()] == [False, False, True, False]
    assert len(remedies_of(found.values())) == 2
    for listed, good in (("none", True), ("450, 650", True), ("450, 520, 650", False)):
        (mark,) = marks_of("response", [Estimate("weak_bands_nm", "", listed)]).values()
        assert mark.good is good
