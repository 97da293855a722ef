"""What each part of the shipped network is worth: PSNR with it switched off, and no retraining.

python tools/network_ablation.py SCENE ...
"""

import sys
from contextlib import nullcontext
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

from odis_rig import Solver, reconstruct_pair
from odis_rig.analysis.metrics import psnr_db
from odis_rig.evaluation.pairs import as_pair, rig_light
from odis_rig.evaluation.scenes import Scenes
from odis_rig.pdaun import network
from odis_rig.pdaun.archive import MODEL_FOLDER, WEIGHTS_NAME
from odis_rig.pdaun.transformer import AttnPH, Dadc
from odis_rig.reconstruct import learned
from odis_rig.store.calibrations import nominal_dispersion

EAGER = Solver(model=MODEL_FOLDER / WEIGHTS_NAME)
VARIANTS = {
    "guided": (Solver("guided"), nullcontext()),
    "no stages": (EAGER, patch.object(learned, "_SHARE_OF_CHANGE", 0)),
    "no Attn-PH": (EAGER, patch.object(AttnPH, "forward", lambda *_: 0)),
    "no DADC": (EAGER, patch.object(Dadc, "forward", lambda _, features, guide: features)),
    "no closing solves": (EAGER, patch.object(network, "spread", lambda *_: 0)),
    "whole": (EAGER, nullcontext()),
}


def main() -> None:
    curve = nominal_dispersion()
    lights = [rig_light(scene, curve) for scene in Scenes([Path(name) for name in sys.argv[1:]])]
    for name, (solver, change) in VARIANTS.items():
        with change:
            for lux in (774, 9):
                cubes = (
                    reconstruct_pair(as_pair(*one.frames(lux, 0), curve), solver) for one in lights
                )
                scores_db = (
                    psnr_db(cube.bands, one.bands) for cube, one in zip(cubes, lights, strict=True)
                )
                print(f"{name}, {lux} lux: {fmean(scores_db):.2f} dB", flush=True)


if __name__ == "__main__":
    main()
