"""The cube that a simulated capture should give."""

from odis_rig.core.cube import Cube
from odis_rig.core.pair import Pair
from odis_rig.reconstruct.radiometry import to_calibrated_unit
from odis_rig.simulation.bench import SimulatedBench
from odis_rig.simulation.spectra import WHITE_REFLECTANCE


def true_cube_of(pair: Pair, bench: SimulatedBench) -> Cube:
    """At the time of its PAN frame, and in the unit that its calibration gives.

    A reflectance is the scene's own. The other units have no scale but the calibration's.
    """
    assert pair.acquisition
    exposure = pair.acquisition.pan.exposures[0]
    start_s = bench.clock.monotonic_s() - (bench.clock.now() - exposure.started).total_seconds()
    response = pair.calibration.values.response
    if response and response.unit == "reflectance":
        cube = bench.true_reflectance(at_s=start_s + exposure.exposure_s / 2)
        return Cube(cube.bands / (WHITE_REFLECTANCE if response.relative_to else 1), cube.metadata)
    cube = bench.true_cube(exposure.exposure_s, start_s=start_s)
    bands, unit = to_calibrated_unit(cube.bands, pair.calibration, pair.acquisition)
    return Cube(bands, cube.metadata.model_copy(update={"unit": unit}))
