from dataclasses import replace

import numpy as np
import pytest

from odis_rig.core.calibration import Part, Response
from odis_rig.core.plan import Plan
from odis_rig.rig.capture import capture_pair
from odis_rig.rig.opening import open_rig
from odis_rig.rig.true_cube import true_cube_of
from odis_rig.simulation.options import SimulationOptions
from tests.simulation.benches import small_bench


def truth_under(response):
    """Of a white in the sensor's corner, where the shading is deep."""
    profile = small_bench(camera={"region": {"rows": 64, "columns": 64}}).profile
    with open_rig(profile, simulation=SimulationOptions(scene="flat")) as rig:
        pair = capture_pair(rig, Plan(scene="white", exposure_s=0.5))
        calibration = rig.bench.true_calibration(0.5)
        if response:
            calibration = calibration.with_part(Part.RESPONSE, "test", response=response)
        return true_cube_of(replace(pair, calibration=calibration), rig.bench)


def test_a_flat_takes_the_shading_out_and_a_response_scales_the_bands():
    signal = truth_under(None)
    assert signal.metadata.unit == "sensor signal"
    assert signal.bands.sum(axis=0) == pytest.approx(774 * 14.5 * 3.6, rel=1e-3)
    factors = np.arange(1.0, 22)
    radiance = truth_under(Response(unit="relative radiance (energy)", factors=tuple(factors)))
    assert radiance.metadata.unit == "relative radiance (energy)"
    assert radiance.bands[:, 5, 5] == pytest.approx(signal.bands[:, 5, 5] * factors, rel=1e-4)


@pytest.mark.parametrize(("relative_to", "white"), [(None, 0.9), ("this paper", 1)])
def test_a_reflectance_is_the_scenes_own_however_wrong_the_response(relative_to, white):
    truth = truth_under(Response(unit="reflectance", factors=(7.0,) * 21, relative_to=relative_to))
    assert truth.metadata.unit == "reflectance"
    assert truth.bands[:, 5, 5] == pytest.approx(white, abs=1e-3)
