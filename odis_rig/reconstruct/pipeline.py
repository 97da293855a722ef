"""Reconstructs a capture that is in memory."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timezone
from functools import partial
from pathlib import Path

import torch

from odis_rig import __version__
from odis_rig.compute.processor import on_device
from odis_rig.core.areas import pixels_of
from odis_rig.core.cube import Cube, CubeMetadata, Sources, source_names, unless_interrupted
from odis_rig.core.errors import InputError
from odis_rig.core.measurement import Measurement
from odis_rig.core.method import Method, Solver
from odis_rig.core.pair import Pair
from odis_rig.core.progress import Advance, ignore, part_of
from odis_rig.core.values import check_kind
from odis_rig.core.verdict import Verdict
from odis_rig.guided.settings import LIVE, PREVIEW
from odis_rig.guided.start import warm_start
from odis_rig.pdaun.inference import solve_pdaun
from odis_rig.pdaun.weights import check_serves
from odis_rig.reconstruct.abundances import unmixed, with_abundances
from odis_rig.reconstruct.admission import Admitted, admit
from odis_rig.reconstruct.errors import with_calibration_errors
from odis_rig.reconstruct.known import known_areas
from odis_rig.reconstruct.known_check import check_against_frames
from odis_rig.reconstruct.materials import check_takes_materials, material_signals
from odis_rig.reconstruct.materials_check import check_materials
from odis_rig.reconstruct.prepare import prepare
from odis_rig.reconstruct.preview import LivePreview, binned_measurement, with_binned_shading
from odis_rig.reconstruct.problem import solve_by_user
from odis_rig.reconstruct.radiometry import to_calibrated_unit
from odis_rig.reconstruct.stale_reference import check_reflectance
from odis_rig.reconstruct.stated import Stated
from odis_rig.reconstruct.white import against_white, white_response
from odis_rig.sdip.paired import solve_sdip
from odis_rig.uncertainty.solution import Solution, solution_of, with_guided_errors

_FIRST_SHARE = 0.4


def reconstruct_pair(
    pair: Pair,
    solver: Solver | None = None,
    *,
    stated: Stated | None = None,
    sources: Sources = (),
    advance: Advance = ignore,
) -> Cube:
    """Compute the cube of a capture, which is a pair or a sweep.

    The frames are corrected with their calibration, checked, and then solved.

    Parameters
    ----------
    pair : Pair
        The capture. Its frames must have at least 16 px on each side, and at most 32 megapixels.
    solver : Solver, optional
        The method and its settings. The default is the shipped network for bands between 400 and
        700 nm, and the guided solver for other bands.
    stated : Stated, optional
        What you know about the scene, such as its materials or a white in it.
    sources : str, Path or a sequence of them, optional
        The names of the capture's files, which are stored in the cube's metadata.
    advance : callable, optional
        A progress callback. It receives the share of the work that was done since its last call.
        The shares add up to 1.

    Returns
    -------
    Cube
        Its ``bands`` have the shape (bands, rows, columns). Their unit, ``metadata.unit``, is
        sensor signal unless a stored response or a white in the scene applies. Warnings are not
        printed: read them in ``metadata.verdict``.

    Raises
    ------
    OdisError
        If a check refuses the capture, the rig was not calibrated, or the frames contradict
        `stated` or the stored white reference. `Stated` gives those rules.
    KeyboardInterrupt
        After Ctrl-C. With ``"sdip"``, the exception's attribute ``cube`` is the unfinished cube.

    Notes
    -----
    In a series of pairs, each pair holds the PAN frames from before and after its dispersed frame.
    If the scene moved, optical flow interpolates between them at a constant speed, and the cube
    shows the time of the dispersed frame. The solver ignores pixels that cannot be matched, and the
    pair is refused if these are over half of the frame. If the dispersed frame clearly fits the
    first PAN frame better, no motion is corrected. Blur within one exposure and motion between
    brackets are never corrected.

    The same frames give the same cube on one computer. On another processor, different rounding can
    change the result slightly.

    Examples
    --------
    >>> preview = odis.reconstruct_pair(pair, odis.Solver(preview=True))
    >>> preview.bands.shape, preview.metadata.unit
    ((21, 64, 64), 'sensor signal')
    """
    check_kind("pair", pair, Pair)
    check_kind("solver", solver, Solver)
    check_kind("stated", stated, Stated)
    solver, stated, sources = solver or Solver(), stated or Stated(), source_names(sources)
    solver.check_for_pairs()
    return solve_admitted(admit(pair, stated), solver, sources, advance)


def live_cube(pair: Pair, stated: Stated, advance: Advance) -> Cube:
    """Return a coarse preview. To save time, the frames are not compared with each other."""
    solver = LivePreview(side_px=max(pair.pan.shape))
    return solve_admitted(admit(pair, stated, compares=False), solver, (), advance)


def solve_admitted(
    admitted: Admitted, solver: Solver, sources: Sequence[str], advance: Advance
) -> Cube:
    pair, stated, measurement, verdict, *_ = admitted
    white, shape, earlier = stated.white, pair.pan.shape, None
    solver, tile = solver.for_bands(measurement.bands), stated.tile_in(measurement.bands)
    if stated.materials:
        check_takes_materials(solver)
    if solver.model is not None:
        check_serves(Path(solver.model), measurement.bands)
    if stated.known and solver.is_users:
        raise InputError(f"The method {solver.name} cannot use `known=`. Leave out one of them.")
    if white and (stated.materials or len(measurement.known) < len(stated.known)):
        # Spectra that are given as reflectance need the lamp's colour, which a first cube measures.
        quick = solver if solver.preview else Solver(Method.guided, device=solver.device)
        first = _cube(pair, measurement, verdict, quick, sources, part_of(advance, _FIRST_SHARE))
        response, error = white_response(first, white, pixels_of(white, shape), tile)
        del first
        if stated.materials:
            # In the final cube the white is a sum of the materials, so it is not a measurement.
            earlier = response, error
            measurement = replace(measurement, materials=material_signals(pair, stated, response))
        else:
            measurement, verdict = prepare(pair, known_areas(pair, stated, response))
        advance = part_of(advance, 1 - _FIRST_SHARE)
    on_device(solver.device, partial(check_against_frames, measurement))
    on_device(solver.device, partial(check_materials, measurement))
    cube = _cube(pair, measurement, verdict, solver, sources, advance)
    if white:
        cube = against_white(cube, white, pixels_of(white, shape), tile, earlier)
    if (light := admitted.light) and light.evidence in ("recent", "stated"):
        verdict = Verdict.of((*verdict.findings, *check_reflectance(cube, pair, measurement)))
    records = {"known": admitted.known, "white": admitted.white, "light": light, "verdict": verdict}
    metadata = cube.metadata.model_copy(
        update=records | {"materials_sha256": stated.materials_sha256()}
    )
    return unless_interrupted(replace(cube, metadata=metadata))


def _cube(
    pair: Pair,
    measurement: Measurement,
    verdict: Verdict,
    solver: Solver,
    sources: Sequence[str],
    advance: Advance,
) -> Cube:
    calibration = pair.calibration
    if solver.preview:
        calibration = with_binned_shading(calibration, solver.binning)
    solution = on_device(
        solver.device, partial(_solve, pair, measurement, verdict, solver, advance)
    )
    abundances = unmixed(solution.bands, measurement.materials) if measurement.materials else None
    bands, unit = to_calibrated_unit(solution.bands, calibration, pair.acquisition)
    metadata = CubeMetadata(
        wavelengths_nm=measurement.bands_nm,
        wavelength_scale="nominal" if calibration.values.nominal else "calibrated",
        unit=unit,
        method=solver.name,
        model=solution.model,
        binning=solver.binning,
        sources=tuple(sources),
        simulated=pair.acquisition is not None and pair.acquisition.simulated,
        created=datetime.now(timezone.utc),
        odis_version=__version__,
        calibration=pair.calibration.values,
        acquisition=pair.acquisition,
        verdict=verdict,
        fit=solution.fit,
        resolution=solution.resolution,
    )
    error = solution.relative_error * bands.mean(0)
    cube = with_calibration_errors(
        Cube(bands, metadata, error, solution.measured, draws=solution.draws)
    )
    if abundances is None:
        return cube
    return with_abundances(cube, abundances, measurement.materials, calibration)


def _solve(
    pair: Pair,
    measurement: Measurement,
    verdict: Verdict,
    solver: Solver,
    advance: Advance,
    device: torch.device,
) -> Solution:
    if solver.is_users:
        bands = solve_by_user(solver, pair, measurement, verdict, device)
        return with_guided_errors(bands, warm_start(measurement, advance, device))
    if solver.preview:
        binned = binned_measurement(measurement, solver.binning)
        settings = LIVE if isinstance(solver, LivePreview) else PREVIEW
        return solution_of(warm_start(binned, advance, device, settings=settings))
    if solver.method == Method.guided:
        start = warm_start(measurement, advance, device)
        return solution_of(start, start.refined_colour())
    if solver.method == Method.sdip:
        return solve_sdip(measurement, advance, device, solver)
    return solve_pdaun(measurement, advance, device, solver.model)
