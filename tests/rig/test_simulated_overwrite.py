from dataclasses import replace

import pytest

from odis_rig.core.errors import OutputError
from odis_rig.core.plan import Plan
from odis_rig.files.results import load_pair, save
from odis_rig.rig.capture import Saving, record
from tests.acquire.rigs import small_rig, spy


@pytest.mark.parametrize(("output", "count"), [("pair.tiff", 1), ("night", 2)])
def test_simulated_frames_replace_only_simulated_ones(tmp_path, output, count):
    plan, saving = Plan(scene="s", exposure_s=0.5, count=count), Saving(output=tmp_path / output)
    with small_rig() as rig:
        record(rig, plan, saving)
        last = record(rig, plan, replace(saving, overwrite=True)).pairs[-1]
        pair = load_pair(last)
        real = pair.acquisition.model_copy(update={"simulated": False})
        measured = replace(pair, acquisition=real)
        save(measured, last, overwrite=True)
        before = {path: path.read_bytes() for path in tmp_path.rglob("*.tiff")}
        exposures = spy(rig.instrument.camera, "expose")
        with pytest.raises(OutputError, match="not known to be simulated"):
            record(rig, plan, replace(saving, overwrite=True))
    with pytest.raises(OutputError, match="not known to be simulated"):
        save(pair, last, overwrite=True)
    assert not exposures
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*.tiff")}
    save(measured, last, overwrite=True)
