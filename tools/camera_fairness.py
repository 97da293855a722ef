"""Whether `odis evaluate --systems` is fair: what other settings would give each camera.

Each column after the first is a change of PSNR, in dB.
"""

from pathlib import Path

from harness import Side, Table, run

from odis_rig.evaluation.camera_trials import camera_trial
from odis_rig.evaluation.cameras import CAMERAS, ODIS_IN_EQUAL_TIME
from odis_rig.evaluation.common_solver import CommonSolverSettings
from odis_rig.evaluation.scenes import SceneChoice

USUAL = CommonSolverSettings()


def stronger(factor: float) -> CommonSolverSettings:
    return USUAL._replace(
        brightness_prior=factor * USUAL.brightness_prior, colour_prior=factor * USUAL.colour_prior
    )


VARIANTS = {
    "prior / 2": {"settings": stronger(0.5)},
    "prior × 2": {"settings": stronger(2)},
    "longer": {"settings": USUAL._replace(iterations=40, most_rounds=36, tolerance=1e-4)},
    "seed 1": {"seed": 1},
}


def main(cube: Path, side: Side = 256) -> None:
    (scene,) = SceneChoice([cube], size_px=side).read()
    table = Table("Lux", "Camera", "PSNR, dB", *VARIANTS)
    for lux in (141, 4):
        for camera in (one for one in CAMERAS if one != ODIS_IN_EQUAL_TIME):
            usual_db, *others_db = (
                camera_trial(camera, scene, lux, **options).scores.psnr_db
                for options in ({}, *VARIANTS.values())
            )
            table.row(lux, camera.name, usual_db, *(one - usual_db for one in others_db))


if __name__ == "__main__":
    run(main)
