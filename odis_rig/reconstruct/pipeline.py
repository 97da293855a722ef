"""From a pair to its cube."""

from collections.abc import Sequence
from datetime import datetime, timezone
from functools import partial

import torch

from odis_rig import __version__
from odis_rig.core.cube import Cube, CubeMetadata, unless_interrupted
from odis_rig.core.errors import InputError
from odis_rig.core.measurement import Measurement
from odis_rig.core.method import Method, Solver
from odis_rig.core.pair import Pair
from odis_rig.core.progress import Advance, ignore
from odis_rig.guided.solver import PREVIEW
from odis_rig.guided.start import Solution, warm_start
from odis_rig.optics.processor import on_device
from odis_rig.pdaun.inference import solve_pdaun
from odis_rig.reconstruct.prepare import prepare
from odis_rig.reconstruct.preview import PREVIEW_BINNING, binned_measurement, with_binned_shading
from odis_rig.reconstruct.radiometry import to_calibrated_unit
from odis_rig.sdip.paired import solve_sdip

_LEAST_SIDE_PX = 16
_MOST_MEGAPIXELS = 32


def reconstruct_pair(
    pair: Pair,
    solver: Solver | None = None,
    *,
    sources: Sequence[str] = (),
    advance: Advance = ignore,
) -> Cube:
    """Correct, judge and solve a pair. `sources` names its files in the cube's metadata."""
    solver = solver or Solver()
    solver.check_for_pairs()
    method = solver.method
    if min(pair.pan.shape) < _LEAST_SIDE_PX or pair.pan.size > _MOST_MEGAPIXELS * 1e6:
        raise InputError(
            f"The frames are {pair.pan.shape[1]} × {pair.pan.shape[0]} px. Give frames of at "
            f"least {_LEAST_SIDE_PX} px each way, and at most {_MOST_MEGAPIXELS} megapixels."
        )
    measurement, verdict = prepare(pair)
    calibration = pair.calibration
    if solver.preview:
        method, calibration = Method.guided, with_binned_shading(calibration)
    solution = on_device(solver.device, partial(_solve, measurement, solver, advance))
    bands, unit = to_calibrated_unit(solution.bands, calibration, pair.acquisition)
    metadata = CubeMetadata(
        wavelength_scale="nominal" if calibration.values.nominal else "calibrated",
        unit=unit,
        method=Method(method).value,
        model=solution.model,
        binning=PREVIEW_BINNING if solver.preview else 1,
        sources=tuple(sources),
        simulated=pair.acquisition is not None and pair.acquisition.simulated,
        created=datetime.now(timezone.utc),
        odis_version=__version__,
        calibration=pair.calibration.values,
        acquisition=pair.acquisition,
        verdict=verdict,
        fit=solution.fit,
    )
    if solution.relative_error is None:
        return unless_interrupted(Cube(bands, metadata))
    return Cube(bands, metadata, solution.relative_error * bands.mean(0))


def _solve(
    measurement: Measurement, solver: Solver, advance: Advance, device: torch.device
) -> Solution:
    if solver.preview:
        start = warm_start(binned_measurement(measurement), advance, device, rounds=PREVIEW)
        return Solution(start.bands())
    if solver.method == Method.guided:
        return Solution(warm_start(measurement, advance, device).bands())
    if solver.method == Method.sdip:
        return solve_sdip(measurement, advance, device, solver)
    return solve_pdaun(measurement, advance, device, solver.model)
