import pytest

import odis_rig as odis
from odis_rig.simulation.lamps import LampLevel


@pytest.mark.parametrize(
    ("kind", "options", "words"),
    [
        (odis.Plan, {"scene": "x", "exposure_s": -1}, "`exposure_s=` should be greater than 0"),
        (odis.Plan, {"scene": " ", "exposure_s": 1}, "`scene=` should not be blank"),
        (odis.Plan, {"scene": "x"}, "`exposure_s=` is needed"),
        (odis.Plan, {"scene": "x", "exposure_s": 1, "cuont": 2}, "`cuont=` is unknown.*count"),
        (odis.SimulationOptions, {"lux": float("nan")}, "`lux=` should be a finite"),
        (LampLevel, {"mains_hz": "fast"}, "`mains_hz=` should be"),
    ],
)
def test_a_constructor_refuses_with_an_odis_error(kind, options, words):
    with pytest.raises(odis.OdisError, match=words):
        kind(**options)
