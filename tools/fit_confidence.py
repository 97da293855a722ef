"""Fits the weights of the expected error's terms, on scenes that score no model.

FOLDER holds .npz scenes with `cube` and `wavelengths_nm`. Mosaics of them and synthetic
scenes add what they lack: lit grounds, fine colour, clutter, narrow lines and plain objects on
dark and light grounds.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import torch
from harness import Table, run
from scipy import interpolate, ndimage, optimize

from odis_rig.core.measurement import DispersedFrame, Frame, Measurement
from odis_rig.guided import confidence
from odis_rig.guided.blindness import blindness
from odis_rig.guided.start import warm_start
from odis_rig.optics.grid import halved
from odis_rig.optics.processor import CPU, layer_dtype
from odis_rig.optics.render import brightest, rig_light
from odis_rig.pdaun.archive import load_model
from odis_rig.pdaun.inference import denoise_pan, refine
from odis_rig.pdaun.weights import placed
from odis_rig.store.calibrations import nominal_dispersion

WAVELENGTHS_NM = np.arange(440, 661, 10)
SIDE_PX = 496
CASES = {
    "pair": [(774, [1], 1), (9, [1], 1), (774, [1], 3)],
    "sweep": [(520, [1, -1], 1), (170, [1, 0.75, 0.5, 0.25, -0.25, -0.5, -0.75, -1], 1)],
}
"""Each frame's lux, the travels, and the enlargement."""
COVERAGE = {"untrained": 0.92, "network": 0.93}
"""Above the 90% that is claimed, since a user's scenes will be less familiar than these. The
network has even seen pieces of most."""
LEAST_MISFIT_WEIGHT = 2
"""On familiar scenes the network's estimate holds the misfit, but not on all others."""


def main(folder: Path) -> None:
    torch.set_grad_enabled(False)
    network, samples = placed(load_model().network, CPU, layer_dtype(CPU)), defaultdict(list)
    for number, scene in enumerate(scenes(folder)):
        for kind, cases in CASES.items():
            # Each real scene takes one case of each kind. The fewer, harder others take all.
            for case in cases if number < 9 else [cases[number % len(cases)]]:
                with torch.jit.optimized_execution(False):
                    for method, sample in sampled(network, scene, *case):
                        samples[method, kind].append(sample)
    table = Table("Method", "Frames", *confidence.Weights._fields, "Lowest coverage")
    for key, found in sorted(samples.items()):
        table.row(*key, *fitted(found, COVERAGE[key[0]]))


def scenes(folder: Path) -> Iterator[np.ndarray]:
    real = []
    for path in sorted(folder.glob("*.npz")):
        with np.load(path) as file:
            cube = interpolate.interp1d(file["wavelengths_nm"], file["cube"], axis=0)(
                WAVELENGTHS_NM
            )
        real.append((cube / brightest(cube.sum(0)))[:, :SIDE_PX, :SIDE_PX].astype(np.float32))
    rng, half = np.random.default_rng(0), SIDE_PX // 2
    real.sort(key=lambda cube: -np.median(cube[:, half // 2 : -half // 2, half // 2 : -half // 2]))
    shrunk = [cube.reshape(-1, half, 2, half, 2).mean((2, 4)) for cube in real]
    middles = [cube[:, half // 2 : -half // 2, half // 2 : -half // 2] for cube in real]
    for parts in (shrunk[:4], middles[:4], middles[4:8]):
        yield np.block([parts[:2], parts[2:]])
    paints = 0.5 + 0.47 * np.tanh(3 * ndimage.gaussian_filter1d(rng.normal(size=(14, 23)), 3))
    lines = 0.02 + np.exp(-(((WAVELENGTHS_NM - rng.uniform(460, 640, (14, 1))) / 10) ** 2))
    yield woven(paints, rng)
    yield scattered(paints, rng)
    yield scattered(np.r_[paints[:10], 4 * lines[:4]], rng)
    yield tiled(paints, 0.03, rng)
    yield tiled(paints[::-1], 0.01, rng)
    yield tiled(0.6 * paints[:2], 0.9, rng)
    yield from real


def woven(spectra: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    def field(sigma_px: float) -> np.ndarray:
        return sigma_px * ndimage.gaussian_filter(rng.normal(size=(SIDE_PX, SIDE_PX)), sigma_px)

    threads = np.argmax([field(sigma_px) for sigma_px in (3, 5, 6, 8, 8, 10, 14)], 0)
    return through_a_lens(spectra.T[:, threads] * np.exp(field(1)))


def scattered(spectra: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    cube, (y, x) = np.full((23, SIDE_PX, SIDE_PX), 0.02), np.mgrid[:SIDE_PX, :SIDE_PX]
    for row, column in rng.uniform(40, SIDE_PX - 40, (330, 2)):
        off_centre = ((y - row) ** 2 + (x - column) ** 2) / rng.uniform(8, 15) ** 2
        inside = off_centre[off_centre < 1]
        shading, glint = 0.25 + np.sqrt(1 - inside), 0.8 * np.exp(-40 * inside)
        cube[:, off_centre < 1] = np.outer(rng.choice(spectra), shading) + glint
    return through_a_lens(cube)


def tiled(spectra: np.ndarray, ground: float, rng: np.random.Generator) -> np.ndarray:
    cube = np.full((23, SIDE_PX, SIDE_PX), ground)
    for top, left in product(range(10, 420, 95), range(60, 400, 100)):
        rows, columns = rng.integers(30, 85, 2)
        cube[:, top : top + rows, left : left + columns] = rng.choice(spectra)[:, None, None]
    return through_a_lens(cube)


def through_a_lens(cube: np.ndarray) -> np.ndarray:
    blurs_px = 0.6 + abs(WAVELENGTHS_NM - 560) / 200
    return np.stack(list(map(ndimage.gaussian_filter, cube.astype(np.float32), blurs_px)))


def sampled(network, scene, lux, travels, zoom):
    """For each method: the squared terms and the bands' relative errors, at some lit pixels."""
    if zoom > 1:
        scene = ndimage.zoom(scene[:, 200:280], (1, zoom, zoom), order=1)
    curves = [nominal_dispersion().scaled(travel) for travel in travels]
    light = rig_light(interpolate.interp1d(WAVELENGTHS_NM, scene, axis=0), curves)
    pan, frames = light.frames(lux, seed=0)
    valid = np.ones(pan.shape, bool)
    dispersed = (
        DispersedFrame(f, valid, dispersion=c) for f, c in zip(frames, curves, strict=True)
    )
    start = warm_start(
        Measurement(Frame(pan, valid), tuple(dispersed)),
        denoise=partial(denoise_pan, network.pan_denoiser),
    )
    estimate = start.estimate.in_bands()
    blind = blindness(estimate, start.knowledge)
    lit = np.flatnonzero(light.pan > 0.05 * brightest(light.pan))
    pixels = np.unravel_index(np.random.default_rng(0).choice(lit, 2000), pan.shape)
    results = {
        "untrained": (start, start.refined_colour(), None),
        "network": refine(network, start),
    }
    for method, (start, finest, error) in results.items():
        colour = halved(finest)
        on_grid = confidence.grid_terms(estimate, colour, blind, error)
        on_grid["fixed"] = confidence.blind_term(blind, colour, start.lamp)
        terms = {name: start.layout.on_pan_pixels(term) for name, term in on_grid.items()}
        terms |= confidence.pan_terms(start)
        bands = start.bands(finest)[(..., *pixels)]
        errors = (bands - light.bands[(..., *pixels)]) / (bands.mean(0) + 1e-9)
        yield (
            method,
            (
                np.stack([terms[name][pixels] for name in (*confidence.Weights._fields, "fixed")]),
                errors,
            ),
        )


def fitted(samples, coverage: float) -> list[float]:
    """The likeliest weights for errors of an exponential distribution, scaled to the coverage."""
    terms, errors = (np.concatenate(parts, 1).astype(float) for parts in zip(*samples, strict=True))
    terms, fixed = terms[:-1], terms[-1]
    typical, true = terms.mean(1) + 1e-12, np.sqrt(np.square(errors).mean(0)).clip(max=3)

    def cost(shares: np.ndarray) -> tuple[float, np.ndarray]:
        expected = np.sqrt(shares**2 / typical @ terms + 1e-6)
        slope = shares / typical * (terms @ ((1 - true / expected) / expected**2)) / len(true)
        return np.mean(np.log(expected) + true / expected), slope

    squares = optimize.minimize(cost, np.full(len(terms), 0.05), jac=True).x ** 2 / typical
    least = (np.array(confidence.Weights._fields) == "misfit") * LEAST_MISFIT_WEIGHT

    def weights(scale: float) -> np.ndarray:
        return np.maximum(scale * np.sqrt(squares), least) * terms.any(1)

    def covered(scale: float) -> np.ndarray:
        return abs(errors) <= 1.645 * np.sqrt(weights(scale) ** 2 @ terms + fixed)

    scale = optimize.bisect(lambda scale: covered(scale).mean() - coverage, 0.3, 3, xtol=1e-3)
    return [*weights(scale), min(map(np.mean, np.split(covered(scale), len(samples), 1)))]


if __name__ == "__main__":
    run(main)
