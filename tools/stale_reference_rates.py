"""How often a stale white reference is refused, and a good one, on simulated rigs.

`--cubes` names a folder of .npz cubes to show in place of the simulator's own scenes.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from harness import Side, Table, centred_profile, run
from scipy import ndimage

from odis_rig.acquire.planes import Planes, Positioner
from odis_rig.calibrate.radiometry.response import fit_response, read_white_reference
from odis_rig.core.calibration import Part, Response
from odis_rig.core.errors import CalibrationError, UnsoundPairError
from odis_rig.core.method import Solver
from odis_rig.core.pair import Pair
from odis_rig.reconstruct.corrections import correct
from odis_rig.reconstruct.pipeline import reconstruct_pair
from odis_rig.simulation.bench import SimulatedBench
from odis_rig.simulation.devices import EXPOSURE_RANGE_S
from odis_rig.simulation.options import SimulationOptions

LAMPS = ("daylight", "tungsten", "led", "fluorescent")
SCENES = ("still-life", "chart", "chips", "chips-on-paper", "changing")
LEVELS = {
    "1.5 times as bright": 1.5,
    "2.5 times as bright": 2.5,
    "half as bright": 0.5,
    "1/8 as bright": 1 / 8,
    "1/100 as bright": 0.01,
}
CHANGES = ("none", "a glint", "a fluorescent patch", *LEVELS, "lines for none", "another smooth")
_FULL_LUX_S = 300.0


def take(bench: SimulatedBench, exposure_s: float, response: Response | None = None) -> Pair:
    """With the true calibration, and a response that holds for 1 s."""
    positioner, frames = Positioner(bench.instrument(), Planes(bench.true_conjugate_mm, 7.0)), []
    for plane in ("conjugate", "defocused"):
        positioner.go_to(plane)
        frames.append(bench.camera.expose(exposure_s).pixels)
    calibration = bench.true_calibration(exposure_s)
    if response:
        factors = tuple(factor / exposure_s for factor in response.factors)
        scaled = response.model_copy(update={"factors": factors})
        calibration = calibration.with_part(Part.RESPONSE, "tile", response=scaled)
    return Pair(frames[0], frames[1], calibration)


def measured_response(bench: SimulatedBench, exposure_s: float) -> Response:
    bench.show(scene="white-tile")
    pairs = [take(bench, exposure_s) for _ in range(3)]
    frames = np.mean([[one.pixels for one in correct(pair).planes] for pair in pairs], axis=0)
    values, reference = pairs[0].calibration.values, read_white_reference("0.9")
    found = fit_response(
        frames[0], frames[1], values.dispersion, exposure_s, reference, values.filter_edges_nm
    )
    assert found.result.kind == "response"
    return found.result.response


def with_light(pair: Pair, image: np.ndarray, reflectance: np.ndarray) -> Pair:
    """Adds an object of this apparent reflectance in each band, shifted band by band."""
    values = pair.calibration.values
    assert values.response is not None
    signals, (rows, columns) = reflectance / values.response.factors, ndimage.center_of_mass(image)
    fine_nm = np.arange(446, 655, 2.0)
    along, across = values.dispersion.offset_px(fine_nm, columns, rows)
    shifts = np.c_[(along, across) if values.dispersion.axis == "rows" else (across, along)]
    dispersed = values.throughput_ratio * sum(
        signal / 5 * ndimage.shift(image, shift, order=1)
        for signal, shift in zip(signals.repeat(5), shifts, strict=True)
    )
    added = (pair.pan + image * signals.sum(), pair.dispersed + dispersed)
    pan, dispersed = (np.minimum(frame, 65532).round().astype(np.uint16) for frame in added)
    return replace(pair, pan=pan, dispersed=dispersed)


def changed_pair(seed: int, side_px: int, scenes: Sequence[str] = SCENES) -> tuple[str, str, Pair]:
    """The change, its setting, and the pair. The exposure follows the light, as a user's does."""
    rng, change = np.random.default_rng(seed), CHANGES[seed % len(CHANGES)]
    scene = scenes[seed // len(CHANGES) % len(scenes)]
    lamp = now = str(rng.choice(LAMPS))
    if change == "lines for none":
        lamp, now = rng.permutation(["fluorescent", rng.choice(LAMPS[:3])]).tolist()
    elif change == "another smooth":
        lamp, now = rng.permutation(LAMPS[:3])[:2].tolist()
    options = SimulationOptions(lamp=lamp, seed=seed, rig_seed=int(rng.integers(10_000)))
    bench = SimulatedBench(centred_profile((side_px, side_px)), options)
    response = measured_response(bench, _FULL_LUX_S / options.lux)
    lux = options.lux * LEVELS.get(change, 1)
    bench.show(scene=scene, lamp=now, lux=lux)
    filled = 0.03 ** rng.random() * (0.4 if change == "a fluorescent patch" else 1)
    pair = take(bench, min(filled * _FULL_LUX_S / lux, EXPOSURE_RANGE_S[1]), response)
    down, right = np.ogrid[:side_px, :side_px]
    row, column = rng.uniform(0.3, 0.7, 2) * side_px
    distance_px = np.hypot(down - row, right - column)
    if change == "a glint":
        glint = np.exp(-((distance_px / rng.uniform(2, 14)) ** 2))
        pair = with_light(pair, glint, np.full(21, 30 ** rng.random()))
    if change == "a fluorescent patch":
        offsets = (np.arange(450, 651, 10) - rng.uniform(500, 620)) / rng.uniform(40, 80)
        patch = (rng.uniform(12, 50) - distance_px).clip(0, 1)
        pair = with_light(pair, patch, rng.uniform(1, 2.2) * np.exp2(-4 * offsets**2))
    return change, f"{scene}, {lamp} to {now}, {filled:.2f} of a full exposure", pair


def outcome_of(pair: Pair, solver: Solver) -> str:
    try:
        verdict = reconstruct_pair(pair, solver).metadata.verdict
    except CalibrationError:
        return "refused"
    except UnsoundPairError:
        return "unsound"
    assert verdict is not None
    return next(one.outcome for one in verdict.findings if one.check == "white reference")


def main(
    pairs: int = 200, first_seed: int = 0, side: Side = 256, cubes: Path | None = None
) -> None:
    scenes = sorted(map(str, cubes.glob("*.npz"))) if cubes else SCENES
    counts: Counter[tuple[str, str]] = Counter()
    for seed in range(first_seed, first_seed + pairs):
        change, setting, pair = changed_pair(seed, side, scenes)
        counts[change, outcome := outcome_of(pair, Solver(preview=True))] += 1
        if (outcome == "refused") == (change in CHANGES[:3]):
            print(f"seed {seed}, {change}: {setting}: {outcome}")
    outcomes = ("refused", "warning", "cannot tell", "sound", "unsound")
    table = Table("Change", *outcomes)
    for change in CHANGES:
        table.row(change, *(counts[change, outcome] for outcome in outcomes))


if __name__ == "__main__":
    run(main)
