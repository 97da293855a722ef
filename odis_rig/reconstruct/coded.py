"""Reconstructs the frame of a coded-aperture camera."""

import time
from collections.abc import Sequence
from datetime import datetime, timezone
from functools import partial

import numpy as np
import torch
from torch import Tensor

from odis_rig import __version__
from odis_rig.compute.processor import on_device
from odis_rig.core.coded import CodedCapture
from odis_rig.core.cube import Cube, CubeMetadata, Fit, Sources, source_names, unless_interrupted
from odis_rig.core.errors import InputError
from odis_rig.core.images import peak_level
from odis_rig.core.method import Method, SdipPreset, Solver
from odis_rig.core.progress import Advance, ignore
from odis_rig.core.values import Floats
from odis_rig.optics.coded import Cassi
from odis_rig.sdip import coded, gap_tv
from odis_rig.sdip.bregman import BregmanSettings, residual_share, run_sdip

# The peak of the mean over the bands, in a cube whose own peak is near 1.
_BRIGHTEST_GREY = 0.6


@torch.no_grad()
def reconstruct_coded(
    capture: CodedCapture,
    solver: Solver | None = None,
    *,
    sources: Sources = (),
    advance: Advance = ignore,
) -> Cube:
    """Compute the cube of a frame from a coded-aperture camera (CASSI).

    Parameters
    ----------
    capture : CodedCapture
        The frame, its mask and its bands.
    solver : Solver, optional
        Its method must be ``"sdip"`` or ``"gap-tv"``. The default is ``Solver("sdip")``.
    sources : str, Path or a sequence of them, optional
        The names of the input files, which are stored in the cube's metadata.
    advance : callable, optional
        A progress callback. It receives the share of the work that was done since its last call.

    Returns
    -------
    Cube
        The cube on the mask's pixels, with rising wavelengths. It is in the frame's unit, for a
        mask whose highest transmission is 1. It has no expected error and no ``measured`` map.

    Raises
    ------
    OdisError
        If the solver has another method or asks for a preview, or its device is not available.
    KeyboardInterrupt
        After Ctrl-C. With ``"sdip"``, the exception's attribute ``cube`` is the unfinished cube.

    Examples
    --------
    >>> capture = odis.CodedCapture(frame, mask, 2, wavelengths_nm)  # doctest: +SKIP
    >>> solver = odis.Solver("sdip", time_limit_s=600)
    >>> result = odis.reconstruct_coded(capture, solver)  # doctest: +SKIP
    """
    solver = solver or Solver(Method.sdip)
    if solver.preview or solver.method not in (Method.sdip, Method.gap_tv):
        raise InputError("A coded frame has no PAN frame. Choose `method='sdip'` or gap-tv.")

    def solve(device: torch.device) -> tuple[Floats, Fit]:
        camera, frame, unit = scaled_camera(capture, device)
        cube, fit = _solved(camera, frame, capture.wavelengths_nm, solver, advance)
        return (cube.mT if capture.is_along_rows else cube).cpu().numpy() * unit, fit

    bands, fit = on_device(solver.device, solve)
    metadata = CubeMetadata(
        wavelengths_nm=tuple(sorted(capture.wavelengths_nm)),
        wavelength_scale="nominal",
        unit="sensor signal",
        method=solver.name,
        sources=source_names(sources),
        simulated=False,
        created=datetime.now(timezone.utc),
        odis_version=__version__,
        fit=fit,
    )
    return unless_interrupted(Cube(bands[np.argsort(capture.wavelengths_nm)], metadata))


def scaled_camera(capture: CodedCapture, device: torch.device) -> tuple[Cassi, Tensor, float]:
    """Return the operator, the frame scaled for a cube with a peak near 1, and the scale."""
    highest = float(capture.frame.max())
    frame, mask = (
        torch.tensor(np.ascontiguousarray(plane.T if capture.is_along_rows else plane))
        .float()
        .to(device)
        for plane in (capture.frame / highest, capture.mask.clip(0) / capture.mask.max())
    )
    camera = Cassi(mask, capture.step_px, len(capture.wavelengths_nm))
    grey = coded.grey_scene(camera, frame).mean(0).cpu().numpy()
    unit = peak_level(grey) / _BRIGHTEST_GREY
    return camera, frame / unit, unit * highest


def _solved(
    camera: Cassi, frame: Tensor, wavelengths_nm: Sequence[float], solver: Solver, advance: Advance
) -> tuple[Tensor, Fit]:
    if solver.method == Method.gap_tv:
        start = coded.grey_scene(camera, frame)
        cube = gap_tv.solve_gap_tv(camera, frame, start, advance).clamp_(min=0)
        residual = residual_share(camera, cube, frame)
        return cube, Fit(rounds=gap_tv.ROUNDS, ending="all rounds", residual=residual)
    started_s = time.monotonic()
    if solver.preset == SdipPreset.paper:
        published = partial(coded.published_problem, camera, frame)
        return run_sdip(published, BregmanSettings(), solver, advance, started_s)
    return run_sdip(*coded.tuned_problem(camera, frame, wavelengths_nm), solver, advance, started_s)
