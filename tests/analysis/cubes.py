"""Small cubes and spectra, for any test."""

from dataclasses import replace
from datetime import datetime, timezone

import numpy as np

from odis_rig.core.calibration import CalibrationValues, Response
from odis_rig.core.cube import Cube, CubeMetadata, Resolution
from odis_rig.core.dispersion import Dispersion
from odis_rig.core.draws import CELL_PX, DRAW_COUNT, ErrorDraws, on_pixels, sizes_of
from odis_rig.core.verdict import Finding, Verdict

EFFECTIVE_NM = [452.5, *range(460, 641, 10), 647.5]
AWKWARD = '5 µm é 样 <b>&"}\nbands = 1 {$x^ 100%'


def small_cube(spectrum=None, *, unit="sensor signal", simulated=True, **response):
    """Random, or with one spectrum everywhere. `response` gives fields of its calibration."""
    rng = np.random.default_rng(0)
    bands = rng.random((21, 6, 9), dtype="f4")
    if spectrum is not None:
        bands[:] = np.asarray(spectrum)[:, None, None]
    calibration = CalibrationValues(
        dispersion=Dispersion.uniform(3, unshifted_nm=550),
        black_level_dn=0,
        response=Response(unit=unit, factors=[1] * 21, **response) if response else None,
    )
    metadata = CubeMetadata(
        wavelength_scale="calibrated",
        unit=unit,
        method="pdaun",
        sources=[AWKWARD],
        simulated=simulated,
        created=datetime(2025, 1, 2, tzinfo=timezone.utc),
        odis_version="0",
        calibration=calibration,
        verdict=Verdict(findings=[Finding(check="clipping", outcome="warning", message=AWKWARD)]),
    )
    return Cube(bands, metadata, rng.random((6, 9), dtype="f4"))


def partly_measured_cube(*arguments, **options):
    """Its four left columns are measured."""
    cube = small_cube(*arguments, **options)
    reached = Resolution(reached_nm=35)
    metadata = cube.metadata.model_copy(update={"resolution": reached})
    return replace(cube, metadata=metadata, measured=np.indices((6, 9))[1] < 4)


def write_spectrum(path, heading, wavelengths_nm, values):
    np.savetxt(
        path, np.c_[wavelengths_nm, values], delimiter=",", header=f"nm,{heading}", comments=""
    )
    return path


def with_draws(cube, errors=None):
    """`errors` are (draw, band) for all pixels alike, or (cell row, cell column, draw, band).

    By default they are random, and of the size of the cube's expected error.
    """
    shape = cube.bands.shape
    cells = [-(-side // CELL_PX) for side in shape[1:]]
    if is_random := errors is None:
        errors = np.random.default_rng(3).standard_normal((*cells, DRAW_COUNT, shape[0]))
    errors = np.broadcast_to(errors, (*cells, *errors.shape[-2:])).astype("f4")
    sizes = sizes_of(errors)
    expected_error = cube.expected_error if is_random else on_pixels(sizes, shape[1:])
    return replace(cube, expected_error=expected_error, draws=ErrorDraws.of(errors, sizes))
