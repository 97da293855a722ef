"""The expected error against the true one, and what strips, units and directions change."""

from pathlib import Path
from unittest.mock import patch

import numpy as np
from harness import run
from scipy.stats import spearmanr

from odis_rig import SceneChoice, reconstruct_pair
from odis_rig.analysis.coverage import coverage, interval_ratios
from odis_rig.analysis.metrics import psnr_db
from odis_rig.core.dispersion import Dispersion
from odis_rig.evaluation.protocols import as_pair
from odis_rig.optics.render import NoiselessFrames, rig_light
from odis_rig.pdaun import inference
from odis_rig.store.calibrations import nominal_dispersion

NOMINAL = nominal_dispersion()
STRIP_PIXELS = 168 * 512
"""It cuts a frame of 512 px into four strips."""


def curve(sign: int = 1, axis: str = "columns") -> Dispersion:
    shifts_px = tuple(sign * shift_px for shift_px in NOMINAL.shifts_px)
    return Dispersion(wavelengths_nm=NOMINAL.wavelengths_nm, shifts_px=shifts_px, axis=axis)


def confidence(light: NoiselessFrames, lux: float) -> str:
    cube = reconstruct_pair(as_pair(*light.frames(lux, 0), curve()))
    error, expected = cube.bands - light.bands, cube.expected_error
    true, brightness = np.sqrt(np.square(error).mean(0)), light.pan + 1e-9
    plain, relative = (
        spearmanr((expected / unit).ravel(), (true / unit).ravel()).statistic
        for unit in (1, brightness)
    )
    covered = coverage(interval_ratios(cube.bands, expected, light.bands))
    return f"rank correlation {plain:.2f}, over brightness {relative:.2f}; covers {covered:.0%}"


def invariance(light: NoiselessFrames) -> str:
    def bands(change=lambda frame: frame, dispersion=None):
        frames = (np.ascontiguousarray(change(frame)) for frame in light.frames(774, 0))
        return reconstruct_pair(as_pair(*frames, dispersion or curve())).bands

    whole = bands()
    with patch.object(inference, "PAN_STRIP_PIXELS", STRIP_PIXELS):
        tiled = bands()
    others = {
        "tiled": tiled,
        "× 1000": bands(lambda frame: 1000 * frame) / 1000,
        "mirrored": bands(np.fliplr, curve(-1))[..., ::-1],
        "transposed": bands(np.transpose, curve(axis="rows")).swapaxes(1, 2),
    }
    whole_db = psnr_db(whole, light.bands)
    changes = (
        f"{name} {psnr_db(one, light.bands) - whole_db:+.3f}" for name, one in others.items()
    )
    seam = max(
        np.abs(np.diff(tiled - whole, axis=axis)).mean((0, 3 - axis)).max() for axis in (1, 2)
    )
    return (
        f"{whole_db:.2f} dB; {', '.join(changes)}; worst seam {seam / whole.max():.2%} of the peak"
    )


def main(scenes: list[Path]) -> None:
    for scene in SceneChoice(scenes).read():
        light = rig_light(scene.sampled, curve())
        for lux in (774, 141, 9):
            print(f"{scene.name}, {lux} lux: {confidence(light, lux)}", flush=True)
        print(f"{scene.name}, 774 lux: {invariance(light)}", flush=True)


if __name__ == "__main__":
    run(main)
