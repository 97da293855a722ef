"""The spectra come from the capture, at any width and on any bands."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from odis_rig.analysis.metrics import psnr_db
from odis_rig.core.bands import Bands
from odis_rig.core.measurement import Material
from odis_rig.core.non_negative import amounts_in
from odis_rig.guided.settings import DEFAULT
from odis_rig.guided.start import warm_start
from odis_rig.pdaun.inference import solve_pdaun
from tests.optics.curves import BANDS_NM, MARGIN_PX, patches, prism, render


def bump(centre_nm, width_nm):
    return 0.5 ** (2 * (BANDS_NM - centre_nm) / width_nm) ** 2


def guided(measurement, **changes):
    settings = DEFAULT._replace(**changes)
    start = warm_start(measurement, settings=settings)
    return start.bands(start.refined_colour())


def with_network(measurement):
    return solve_pdaun(measurement).bands


def tray(spectra):
    """Squares on a dark background, and the inner part of each."""
    scene = np.full((21, 96 + 2 * MARGIN_PX, 288 + 2 * MARGIN_PX), 0.002)
    corners = [(8 + 48 * (n // 3), 50 + 72 * (n % 3)) for n in range(len(spectra))]
    for spectrum, (top, left) in zip(spectra, corners, strict=True):
        scene[:, MARGIN_PX + top :, MARGIN_PX + left :][:, :32, :40] += spectrum[:, None, None]
    return scene, [np.s_[:, top + 4 : top + 28, left + 4 : left + 36] for top, left in corners]


def angles_deg(bands, truth, areas):
    found, true = (np.array([one[area].mean((1, 2)) for area in areas]) for one in (bands, truth))
    cosines = (found * true).sum(1) / np.linalg.norm(found, axis=1) / np.linalg.norm(true, axis=1)
    return np.degrees(np.arccos(cosines))


@pytest.mark.parametrize("solve", [guided, with_network])
@pytest.mark.parametrize("travels", [(1,), (1, -1)])
def test_narrow_emissions_keep_their_shape(solve, travels):
    scene, areas = tray([bump(nm, 25) for nm in (482, 604, 531, 566, 628, 509)])
    measurement, truth = render(scene, [prism(travel) for travel in travels])
    assert angles_deg(solve(measurement), truth, areas).mean() < 4


@pytest.mark.parametrize("solve", [guided, with_network])
def test_two_absorption_bands_are_told_from_one(solve):
    two, one = bump(540, 22) + bump(580, 18), bump(558, 60)
    scene, areas = tray([10 ** -(0.6 * absorbance) for absorbance in (two, one) * 3])
    bands = solve(render(scene, prism())[0])
    means = np.array([bands[area].mean((1, 2)) for area in areas])
    between = means[:, 11] / means[:, [9, 13]].mean(1)  # truly 3.2 for two bands, and 0.7 for one
    assert between[::2].min() > 2
    assert between[1::2].max() < 1


def test_a_frame_as_wide_as_the_sensor_is_as_good_as_its_parts():
    parts = [patches(48, 504, seed=seed)[..., MARGIN_PX:-MARGIN_PX] for seed in range(4)]
    for part in parts:
        part[..., :64] = part[..., -64:] = 0

    def solved(light):
        measurement, truth = render(np.pad(light, ((0, 0), (0, 0), (MARGIN_PX,) * 2)), prism())
        return with_network(measurement), truth

    alone_db = np.mean([psnr_db(*solved(part)) for part in parts])
    bands, truth = (np.split(one, 4, 2) for one in solved(np.concatenate(parts, 2)))
    assert np.mean(list(map(psnr_db, bands, truth))) > max(alone_db - 0.6, 25)


def test_more_iterations_do_no_harm():
    gains_db = []
    for seed in range(3):
        measurement, truth = render(patches(64, 256, seed), prism())
        longer = guided(measurement, tolerance=1e-4, least_change=0.01, most_rounds=16)
        gains_db.append(psnr_db(longer, truth) - psnr_db(guided(measurement), truth))
    assert np.mean(gains_db) > -0.1
    assert min(gains_db) > -1


@pytest.mark.parametrize("count", [9, 33])
def test_the_bands_are_an_argument(count):
    measurement, truth = render(patches(64, 256), prism())

    def centroids_nm(cube):
        return np.tensordot(np.linspace(450, 650, len(cube)), cube, 1) / cube.sum(0)

    grid = Bands(first_nm=450, last_nm=650, step_nm=200 / (count - 1))
    (frame,) = measurement.frames
    frame = replace(frame, dispersion=frame.dispersion.model_copy(update={"bands": grid}))
    bands = guided(replace(measurement, frames=(frame,)))
    assert bands.shape == (count, 64, 256)
    found_nm, usual_nm, grey_nm = (
        np.average(abs(centroids_nm(cube) - centroids_nm(truth)), weights=truth.sum(0))
        for cube in (bands, guided(measurement), np.ones_like(truth))
    )
    assert found_nm < min(usual_nm + 1.5, 0.3 * grey_nm)


def test_known_materials_give_better_amounts_than_learnt_ones():
    rng, shape = np.random.default_rng(0), (96 + 2 * MARGIN_PX, 256 + 2 * MARGIN_PX)
    dyes = np.array([bump(nm, 30) + 0.3 * bump(nm + 30, 50) for nm in (510, 535, 575)])
    dyes /= dyes.sum(1, keepdims=True)
    fields = np.array([ndimage.gaussian_filter(rng.normal(size=shape), px) for px in (3, 4, 6)])
    scene = np.tensordot(dyes.T, (fields / fields.std((1, 2), keepdims=True) - 0.5).clip(0), 1)
    measurement, truth = render(scene, [prism(travel) for travel in (1, 0.5, -0.5, -1)])
    materials = tuple(Material("dye", tuple(np.repeat(dye, 2) / 2)) for dye in dyes)
    true = amounts_in(truth, dyes)
    learnt, given = (
        np.linalg.norm(amounts_in(guided(one), dyes) - true) / np.linalg.norm(true)
        for one in (measurement, replace(measurement, materials=materials))
    )
    assert given < min(0.8 * learnt, 0.15)
