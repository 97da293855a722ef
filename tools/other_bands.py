"""The whole job on drawn rigs with other bands: the curve's error, the chart's, and the operator's.

python tools/other_bands.py
python tools/other_bands.py --wavelengths 400:1000:20 --glasses N-BK7,F2 --rigs 3
"""

from typing import Annotated

import numpy as np
import torch
import typer
from harness import Rigs, Table, centred_profile, run, scratch_home

import odis_rig as odis
from odis_rig.analysis.metrics import spectral_angle_deg
from odis_rig.core.optics import Optics, parse_optics
from odis_rig.rig.true_cube import true_cube_of
from odis_rig.simulation.scenes.targets import chart_patches

GRIDS = ["450:650:10", "400:700:10", "700:900:10", "500:600:5"]


def whole_job(optics: Optics, seed: int, side: int) -> tuple[float, float, float]:
    """The curve's worst error in px, the chart's mean angle, and the misfit in noises."""
    profile = centred_profile((side, side)).model_copy(update={"optics": optics})
    simulation = odis.SimulationOptions(rig_seed=seed, seed=seed, scene="chart", cards=True)
    with scratch_home(), odis.open_rig(profile, simulation=simulation, home=True) as rig:
        assert rig.bench
        list(odis.Calibrator(rig).everything())
        sweep = odis.capture_pair(rig, odis.Plan(scene="chart", exposure_s="auto", planes=3))
        truth = true_cube_of(sweep, rig.bench)
        curve = odis.capture_pair(
            rig, odis.Plan(scene="a", exposure_s=0.1)
        ).calibration.values.dispersion
        true_curve = rig.bench.true_calibration(0.1).values.dispersion
    centres_nm = optics.wavelengths.centres_nm
    off_px = abs(curve.shift_px(centres_nm) - true_curve.shift_px(centres_nm)).max()
    cube = odis.reconstruct_pair(sweep)
    patches = [(slice(None), *patch) for patch in chart_patches((side, side))]
    found, true = (
        np.transpose([one.bands[patch][:, 4:-4, 4:-4].mean((1, 2)) for patch in patches])
        for one in (cube, truth)
    )
    problem = odis.inverse_problem(sweep)
    misfit = (problem.operator.A(problem.signal_of(truth)) - problem.frames) ** 2
    noises = (
        torch.where(problem.valid, misfit / problem.variances, torch.nan).nanmean((2, 3)).sqrt()
    )
    return off_px, spectral_angle_deg(found, true).mean(), float(noises.max())


def main(
    wavelengths: Annotated[list[str] | None, typer.Option(help="Repeat it for several.")] = None,
    glasses: str | None = None,
    rigs: Rigs = 6,
    first_rig: int = 0,
    side: int = 384,
) -> None:
    table = Table("Bands", "Rig", "Curve (px)", "Chart (°)", "Operator (noises)")
    for text in wavelengths or GRIDS:
        for seed in range(first_rig, first_rig + rigs):
            try:
                table.row(text, seed, *whole_job(parse_optics(text, glasses), seed, side))
            except odis.OdisError as refusal:
                table.row(text, seed, f"refused: {refusal}", "", "")


if __name__ == "__main__":
    run(main)
