"""The cube that a simulated capture should give."""

from odis_rig.core.cube import Cube
from odis_rig.core.pair import Pair
from odis_rig.reconstruct.radiometry import to_calibrated_unit
from odis_rig.simulation.bench import SimulatedBench
from odis_rig.simulation.spectra import WHITE_REFLECTANCE


def true_cube_of(pair: Pair, bench: SimulatedBench) -> Cube:
    """Return the true cube at the time of the PAN frame, in the calibration's unit.

    Reflectance comes straight from the scene. The other units take their scale from the
    calibration.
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
