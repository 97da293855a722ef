import sys

import pytest

from odis_rig.acquire.events import PairSaved
from odis_rig.core.errors import OutputError
from odis_rig.core.method import Solver
from odis_rig.core.plan import Plan
from odis_rig.files.names import derived_paths
from odis_rig.live.album import Album
from odis_rig.reconstruct.batch import plan_jobs
from odis_rig.reconstruct.from_files import reconstruct_file
from odis_rig.rig.capture import Saving, record
from tests.acquire.rigs import small_rig


def test_the_cube_of_a_replaced_pair_does_not_pass_for_the_new_ones(tmp_path):
    path, plan = tmp_path / "pair.tiff", Plan(scene="s", exposure_s=0.5)

    def is_done():
        with Album(tmp_path, "guided") as album:
            jobs = plan_jobs([path], None, preview=False, overwrite=False)
            assert album.capture(0).has_cube == (not jobs)
        return not jobs

    with small_rig() as rig:
        record(rig, plan, Saving(output=path))
        reconstruct_file(path, solver=Solver("guided"))
        assert is_done()
        record(rig, plan, Saving(output=path, overwrite=True))
    assert not is_done()
    with pytest.raises(OutputError, match="cube of another capture"):
        reconstruct_file(path, solver=Solver("guided"))


def test_replacing_a_series_leaves_nothing_that_was_made_from_it(tmp_path):
    plan = Plan(scene="s", exposure_s=0.5, count=2)
    with small_rig() as rig:
        pairs = record(rig, plan, Saving(output=tmp_path)).pairs
        for preview in (False, True):
            reconstruct_file(pairs[1], solver=Solver("guided", preview=preview))
        assert sum(path.exists() for path in derived_paths(pairs[1])) == 4
        record(rig, plan, Saving(output=tmp_path, overwrite=True))
    assert sorted(tmp_path.iterdir()) == [tmp_path / "s.log", *pairs]


def test_a_report_that_exits_ends_the_series_as_a_failure(tmp_path):
    def report(event):
        if isinstance(event, PairSaved):
            sys.exit(3)

    with small_rig() as rig, pytest.raises(SystemExit):
        record(
            rig, Plan(scene="s", exposure_s=0.5, count=4), Saving(output=tmp_path), report=report
        )
    assert "Failed: SystemExit(3)" in (tmp_path / "s.log").read_text(encoding="utf-8")
