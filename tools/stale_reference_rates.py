"""What becomes of a capture whose light has changed since the white reference, on simulated rigs.

Each capture is taken twice: with the white tile in the frame, and without it but with a reference
that still counts. `--cubes` names a folder of .npz cubes to show in place of the
simulator's own scenes.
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
from odis_rig.core.bands import PAPER_BANDS
from odis_rig.core.calibration import Part, Response
from odis_rig.core.errors import CalibrationError, UnsoundPairError
from odis_rig.core.method import Solver
from odis_rig.core.pair import Pair
from odis_rig.reconstruct.admission import admit
from odis_rig.reconstruct.corrections import correct
from odis_rig.reconstruct.pipeline import reconstruct_pair
from odis_rig.reconstruct.stated import Stated
from odis_rig.simulation.bench import SimulatedBench
from odis_rig.simulation.devices import EXPOSURE_RANGE_S
from odis_rig.simulation.lamps import lamp_power
from odis_rig.simulation.options import SimulationOptions
from odis_rig.simulation.spectra import WAVELENGTHS_NM
from odis_rig.store.home import odis_home

LAMPS = ("daylight", "tungsten", "led", "fluorescent")
SCENES = ("still-life", "chart", "chips", "chips-on-paper", "changing")
LEVELS = {
    "1.5 times as bright": 1.5,
    "2.5 times as bright": 2.5,
    "half as bright": 0.5,
    "1/8 as bright": 1 / 8,
    "1/100 as bright": 0.01,
}
SWAPS = {
    "a tube for another lamp, or the reverse": (["fluorescent"], LAMPS[:3]),
    "an LED for a smooth lamp, or the reverse": (["led"], LAMPS[:2]),
    "daylight for tungsten, or the reverse": (["daylight"], ["tungsten"]),
}
COOLING = "tungsten, 200 K cooler"
NO_CHANGES = ("none", "a glint", "a fluorescent patch")
CHANGES = (*NO_CHANGES, *LEVELS, COOLING, *SWAPS)
_MOST_ERROR = 0.03
"""Of the light in a capture that counts as corrected: the root mean square over the bands."""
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
    bench.show(scene="edge-tile")
    pairs = [take(bench, exposure_s) for _ in range(3)]
    frames = np.mean([[one.pixels for one in correct(pair).planes] for pair in pairs], axis=0)
    values, reference = pairs[0].calibration.values, read_white_reference("0.9")
    found = fit_response(
        frames[0], frames[1], values.dispersion, exposure_s, reference, values.filter_edges_nm
    )
    assert found.result.kind == "response"
    shading = pairs[0].calibration.planes.shading
    assert shading is not None
    factors = np.multiply(found.result.response.factors, shading[found.result.tile_px])
    return found.result.response.model_copy(update={"factors": tuple(factors)})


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


def cooled_tungsten(folder: Path, kelvin: float) -> str:
    """The file of a lamp that is this much cooler than the simulator's, by Wien's law."""
    tint = np.exp(1.4388e7 / WAVELENGTHS_NM * (1 / 2856 - 1 / (2856 - kelvin)))
    table = np.c_[WAVELENGTHS_NM, lamp_power("tungsten") * tint / tint.max()]
    np.savetxt(path := folder / "cooled.csv", table, header="wavelength_nm irradiance")
    return str(path)


def changed_pairs(
    seed: int, side_px: int, scenes: Sequence[str] = SCENES
) -> tuple[str, str, list[Pair], np.ndarray]:
    """The change, its setting, the pairs with and without the tile, and the light's true gains.

    The exposure follows the light, as a user's does.
    """
    rng, change = np.random.default_rng(seed), CHANGES[seed % len(CHANGES)]
    scene = scenes[seed // len(CHANGES) % len(scenes)]
    lamp = now = str(rng.choice(LAMPS))
    if change in SWAPS:
        lamp, now = rng.permutation([rng.choice(lamps) for lamps in SWAPS[change]]).tolist()
    elif change == COOLING:
        lamp, now = "tungsten", cooled_tungsten(odis_home(), 200)
    options = SimulationOptions(lamp=lamp, seed=seed, rig_seed=int(rng.integers(10_000)))
    bench = SimulatedBench(centred_profile((side_px, side_px)), options)
    response = measured_response(bench, _FULL_LUX_S / options.lux)
    lux, before = options.lux * LEVELS.get(change, 1), bench.true_cube(1).bands.sum(axis=(1, 2))
    bench.show(lamp=now, lux=lux)
    gains = bench.true_cube(1).bands.sum(axis=(1, 2)) / before
    filled = 0.03 ** rng.random() * (0.4 if change == "a fluorescent patch" else 1)
    pairs = []
    for tile_field in (bench.camera.settings.region, None):
        bench.show(scene=scene, tile_field=tile_field)
        pairs.append(take(bench, min(filled * _FULL_LUX_S / lux, EXPOSURE_RANGE_S[1]), response))
    down, right = np.ogrid[:side_px, :side_px]
    row, column = rng.uniform(0.3, 0.65, 2) * side_px
    distance_px = np.hypot(down - row, right - column)
    if change == "a glint":
        glint, level = np.exp(-((distance_px / rng.uniform(2, 14)) ** 2)), 30 ** rng.random()
        pairs = [with_light(pair, glint, np.full(21, level)) for pair in pairs]
    if change == "a fluorescent patch":
        offsets = (np.arange(450, 651, 10) - rng.uniform(500, 620)) / rng.uniform(40, 80)
        patch = (rng.uniform(12, 50) - distance_px).clip(0, 1)
        emission = rng.uniform(1, 2.2) * np.exp2(-4 * offsets**2)
        pairs = [with_light(pair, patch, emission) for pair in pairs]
    return change, f"{scene}, {lamp} to {now}, {filled:.2f} of a full exposure", pairs, gains


def with_tile(pair: Pair, gains: np.ndarray) -> str:
    """The pair has no date, so that only the tile can speak for the reference."""
    try:
        used = admit(pair, Stated()).pair.calibration.values.response
    except CalibrationError:
        return "refused"
    stored = pair.calibration.values.response
    if not (used and stored):
        return "sensor signal"
    errors = (gains * used.factors / stored.factors - 1)[
        ~np.isin(PAPER_BANDS.centres_nm, stored.weak_bands_nm)
    ]
    return "corrected" if np.sqrt(np.mean(errors**2)) <= _MOST_ERROR else "wrong"


def without_tile(pair: Pair) -> str:
    try:
        cube = reconstruct_pair(pair, Solver(preview=True), stated=Stated(same_light=True))
    except CalibrationError:
        return "refused"
    assert cube.metadata.light_finding is not None
    return cube.metadata.light_finding.outcome


def main(
    pairs: int = 240, first_seed: int = 0, side: Side = 512, cubes: Path | None = None
) -> None:
    scenes = sorted(map(str, cubes.glob("*.npz"))) if cubes else SCENES
    counts: Counter[tuple[str, str]] = Counter()
    for seed in range(first_seed, first_seed + pairs):
        change, setting, (tiled, bare), gains = changed_pairs(seed, side, scenes)
        try:
            outcomes = f"tile: {with_tile(tiled, gains)}", f"no tile: {without_tile(bare)}"
        except UnsoundPairError as error:
            print(f"seed {seed}, {change}: {setting}: {error}")
            continue
        counts.update((change, outcome) for outcome in outcomes)
        is_refused = outcomes[1].endswith("refused")
        if outcomes[0].endswith(("wrong", "signal")) or is_refused == (change in NO_CHANGES):
            print(f"seed {seed}, {change}: {setting}: {', '.join(outcomes)}")
    columns = (
        *(f"tile: {one}" for one in ("corrected", "refused", "sensor signal", "wrong")),
        *(f"no tile: {one}" for one in ("refused", "warning", "cannot tell", "sound")),
    )
    table = Table("Change", *columns)
    for change in CHANGES:
        table.row(change, *(counts[change, column] for column in columns))


if __name__ == "__main__":
    run(main)
