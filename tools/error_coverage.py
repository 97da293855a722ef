"""How often the 90% intervals of published quantities hold, on rigs that odis has calibrated."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import Rigs, Table, run, scratch_home, simulated_rig

import odis_rig as odis
from odis_rig.analysis.differences import COVERAGE_FACTOR
from odis_rig.core.values import Floats
from odis_rig.files.tables.spectra import Spectrum
from odis_rig.rig.true_cube import true_cube_of

SHAPE, SIDE_PX, RIM_PX = (288, 512), 40, 6
NM = np.arange(440.0, 661, 2)
CORNERS = [(76 + 64 * column, 56 + 62 * row) for row in range(3) for column in range(6)]
AREAS = [odis.Rectangle(x + RIM_PX, y + RIM_PX, *[SIDE_PX - 2 * RIM_PX] * 2) for x, y in CORNERS]
PAINTS, PEAKS, BLOOD = AREAS[:6], AREAS[6:12], AREAS[12:]
PLANES = {"Pair": 2, "Sweep of 3": 3, "Sweep of 9": 9}
MEDIAN_OF_NORMAL = 0.674


def bump(centre_nm: float, fwhm_nm: float) -> Floats:
    return np.asarray(np.exp(-4 * np.log(2) * ((NM - centre_nm) / fwhm_nm) ** 2))


def write_tray(path: Path, random: np.random.Generator) -> list[odis.Reference]:
    """Rows of paints, of single peaks, and of mixtures of two absorbers, which it returns."""
    centre_nm, blue = random.uniform(535, 570), 1.6 * bump(425, 70)
    absorbers = {
        "two bands": bump(centre_nm - 18, 28) + bump(centre_nm + 17, 18) + blue,
        "one band": 1.05 * bump(centre_nm - 4, 62) + blue,
    }
    edges = random.uniform((470, 8, 0.05, 0.05), (630, 30, 0.8, 0.8), (6, 4))
    spectra = [low + (high - low) / (1 + np.exp((nm - NM) / soft)) for nm, soft, low, high in edges]
    spectra += [0.08 + 0.7 * bump(*one) for one in random.uniform((490, 40), (610, 90), (6, 2))]
    for share, depth in random.uniform((0, 0.3), (1, 0.8), (6, 2)):
        absorbance = depth * np.dot([share, 1 - share], [*absorbers.values()])
        spectra.append(0.8 * 10**-absorbance)
    cube = np.full((len(NM), *SHAPE), 0.02, np.float32)
    for (x, y), spectrum in zip(CORNERS, spectra, strict=True):
        cube[:, y : y + SIDE_PX, x : x + SIDE_PX] = spectrum[:, None, None]
    np.savez(path, cube=cube, wavelengths_nm=NM)
    return [
        odis.Reference(name, Spectrum(NM, one, "absorbance")) for name, one in absorbers.items()
    ]


def misses(
    cube: odis.Cube, truth: odis.Cube, absorbers: list[odis.Reference]
) -> Iterator[tuple[str, float]]:
    """Each quantity's true error over its stated one. NaN where the cube gives no number."""
    asked = {
        "Ratio": [("540/560", AREAS), ("480/620", AREAS)],
        "Peak wavelength": [("peak", PEAKS)],
        "ΔE00": [(odis.Quantity("delta-e", PAINTS[0]), AREAS[1:])],
        "Saturation": [(odis.Quantity("beer-lambert@share of two bands", absorbers), BLOOD)],
    }
    for name, cases in asked.items():
        for quantity, areas in cases:
            found, true = (
                odis.measure_spectra(one, areas, inferred=True, quantities=[quantity]).areas
                for one in (cube, truth)
            )
            for ours, its in zip(found, true, strict=True):
                (value,), (right,) = ours.quantities, its.quantities
                numbers = np.array([value.value, right.value, value.error], float)
                yield name, abs(numbers[0] - numbers[1]) / numbers[2]


def main(rigs: Rigs = 20, first_rig: int = 0) -> None:
    found = defaultdict(list)
    for seed in range(first_rig, first_rig + rigs):
        with scratch_home() as home:
            absorbers = write_tray(scene := home / "tray.npz", np.random.default_rng(seed))
            with simulated_rig(SHAPE, rig_seed=seed, seed=seed, scene=scene) as rig:
                assert rig.bench
                list(odis.Calibrator(rig).everything())
                for frames, planes in PLANES.items():
                    pair = odis.capture_pair(
                        rig, odis.Plan(scene="tray", exposure_s="auto", planes=planes)
                    )
                    cubes = odis.reconstruct_pair(pair), true_cube_of(pair, rig.bench)
                    for name, miss in misses(*cubes, absorbers):
                        found[name, frames].append(miss)
    table = Table("Quantity", "Frames", "Values", "Coverage", "Width over the needed width")
    for key, shares in sorted(found.items()):
        given = np.array(shares)[np.isfinite(shares)]
        covered = f"{np.mean(given <= COVERAGE_FACTOR):.0%}"
        table.row(
            *key, f"{len(given)} of {len(shares)}", covered, MEDIAN_OF_NORMAL / np.median(given)
        )


if __name__ == "__main__":
    run(main)
