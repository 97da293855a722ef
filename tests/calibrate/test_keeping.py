"""However a routine ends early, the store and the user's export stay as they were."""

import errno
import itertools
import os
import stat
from dataclasses import replace
from functools import partial

import pytest
import tifffile

from odis_rig.calibrate.findings import Findings
from odis_rig.calibrate.geometry.export import dispersion_export
from odis_rig.calibrate.keeping import keep
from odis_rig.calibrate.sensor.dark import dark_from_files, measure_dark
from odis_rig.core.calibration_record import DispersionResult
from odis_rig.core.errors import OutputError
from odis_rig.store.calibration_files import add_files, histories, restore
from odis_rig.store.calibrations import nominal_dispersion
from tests.calibrate.rigs import calibrator_of, recorder_of
from tests.simulation.benches import small_bench

FAULTS = [(OSError(errno.ENOSPC, "full"), OutputError), (KeyboardInterrupt(), KeyboardInterrupt)]


def contents(*folders):
    paths = (path for folder in folders for path in folder.rglob("*"))
    return {path: path.is_file() and path.read_bytes() for path in paths}


def failures_survived(job, fault, raised, *folders):
    """Fail the job's first write to disk, then its second, and so on until it gets through."""
    before, fsync = contents(*folders), os.fsync
    for failing in range(10):
        writes = itertools.count()

        def faulty(descriptor, failing=failing, writes=writes):
            if stat.S_ISREG(os.fstat(descriptor).st_mode) and next(writes) == failing:
                raise fault
            fsync(descriptor)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(os, "fsync", faulty)
            try:
                job()
            except raised:
                assert contents(*folders) == before
            else:
                return failing
    raise AssertionError("the job never got through")


@pytest.mark.parametrize(("fault", "raised"), FAULTS)
def test_a_rigs_planes_plot_record_and_export(fault, raised, odis_home, tmp_path):
    bench = small_bench((32, 32))
    recorder = recorder_of(bench)
    curve = DispersionResult(dispersion=bench.true_calibration(0.5).values.dispersion)
    findings = replace(measure_dark(recorder, 0.5), result=curve)
    (table := tmp_path / "shifts.csv").write_bytes(b"the old table")
    export = dispersion_export(table, overwrite=True)
    job = partial(keep, findings, recorder.conditions, bench.clock.now(), export)
    assert failures_survived(job, fault, raised, odis_home, tmp_path) == 4
    assert [one.name for one in histories()[0].stored] == ["dispersion_001"]
    assert table.read_bytes() != b"the old table"


@pytest.mark.parametrize(("fault", "raised"), FAULTS)
def test_recorded_frames_and_a_restoration(fault, raised, odis_home, tmp_path):
    bench = small_bench((32, 32), scene="dark")
    calibrator_of(bench).dark()
    darks = tmp_path / "darks.tif"
    tifffile.imwrite(darks, [bench.camera.expose(0.3).pixels for _ in range(6)])
    job = partial(dark_from_files, [darks], tmp_path / "mean.tif")
    assert failures_survived(job, fault, raised, odis_home, tmp_path) == 3
    job = partial(restore, histories()[0].stored[0])
    assert failures_survived(job, fault, raised, odis_home) == 1


def test_an_interrupt_just_after_the_record_is_written(odis_home, monkeypatch):
    def interrupt_once_named(folder):
        if any(folder.glob("*.json")):
            raise KeyboardInterrupt

    monkeypatch.setattr("odis_rig.files.atomic._sync_folder", interrupt_once_named)
    with pytest.raises(KeyboardInterrupt):
        calibrator_of(small_bench((32, 32))).dark()
    assert contents(odis_home) == {}


def test_a_name_that_another_process_took_keeps_its_files(odis_home):
    calibrator_of(small_bench((32, 32))).dark()
    (one,), before = histories()[0].stored, contents(odis_home)
    with pytest.raises(OutputError):
        add_files(one.path, one.record, one.planes(), b"plot")
    assert contents(odis_home) == before


def test_one_note_lists_all_that_a_table_leaves_out(tmp_path):
    curve = nominal_dispersion().model_copy(update={"cross_shift_px": 1.0})
    result = DispersionResult(dispersion=curve, filter_edges_nm=(450, 650))
    (note,) = dispersion_export(tmp_path / "shifts.csv", overwrite=False)(Findings(result, (), ()))
    assert "shift across, which reach 1.0 px; and the filter's edges" in note
    assert note.count("optics.json") == 1
