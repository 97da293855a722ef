"""What each part of the shipped network is worth: PSNR with it switched off, and no retraining."""

from contextlib import nullcontext
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

from harness import Table, run

from odis_rig import SceneChoice, Solver, reconstruct_pair
from odis_rig.analysis.metrics import psnr_db
from odis_rig.evaluation.protocols import as_pair
from odis_rig.optics.render import rig_light
from odis_rig.pdaun import inference, stages
from odis_rig.pdaun.transformer import AttnPH, Dadc
from odis_rig.pdaun.weights import MODEL_FOLDER, WEIGHTS_NAME
from odis_rig.store.calibrations import nominal_dispersion


def without_stages(network, start, share):
    return start, start.refined_colour(), None


def no_change(estimate, *_):
    return 0 * estimate.coefficients


def no_polish(polisher, draft, *_):
    return no_change(draft.estimate), 0 * draft.estimate.grid.pan


EAGER = Solver(model=MODEL_FOLDER / WEIGHTS_NAME)
VARIANTS = {
    "guided": (Solver("guided"), nullcontext()),
    "PAN denoiser alone": (EAGER, patch.object(inference, "refine", without_stages)),
    "no solve at bin 2": (EAGER, patch.object(inference, "refined", no_change)),
    "no polish": (EAGER, patch.object(inference, "polish", no_polish)),
    "no Attn-PH": (EAGER, patch.object(AttnPH, "forward", lambda *_: 0)),
    "no DADC": (EAGER, patch.object(Dadc, "forward", lambda _, features, guide: features)),
    "no closing solves": (EAGER, patch.object(stages, "spread", lambda one, *_: 0 * one.grid.pan)),
    "whole": (EAGER, nullcontext()),
}


def main(scenes: list[Path]) -> None:
    curve, table = nominal_dispersion(), Table("PSNR, dB", "774 lux", "9 lux")
    lights = [rig_light(scene.sampled, curve) for scene in SceneChoice(scenes).read()]

    def mean_db(solver: Solver, lux: float) -> float:
        return fmean(
            psnr_db(reconstruct_pair(as_pair(*one.frames(lux, 0), curve), solver).bands, one.bands)
            for one in lights
        )

    for name, (solver, change) in VARIANTS.items():
        with change:
            table.row(name, mean_db(solver, 774), mean_db(solver, 9))


if __name__ == "__main__":
    run(main)
