"""Sweeps, and optics that vary over the field, rendered by moving each sample's light."""

import numpy as np
import pytest
from scipy import ndimage

from odis_rig.analysis.metrics import psnr_db
from odis_rig.core.dispersion import FieldVariation
from odis_rig.guided.start import warm_start
from odis_rig.optics.resampling import Rectification
from odis_rig.pdaun.inference import solve_pdaun
from tests.optics.curves import BANDS_NM, MARGIN_PX, measurement_of, patches, prism, render

SHAPE = (96, 360)


def lens(travel, shape=SHAPE, axis="columns"):
    """A stretch of 2%, a spread that changes by 4%, curved rows and a blur."""
    terms = {
        "along_px": np.array([[0, 0, 0.4], [3.6, 0, 0]]) * travel,
        "across_px": np.array([[0, 0.3], [0, 0.5]]) * travel,
        "spread": np.array([[0, 0.01], [0.04, 0]]),
        "slope": np.array([[0, 0.01], [0.01, 0]]),
        "blur_px2": np.array([[1.0]]) * travel**2,
    }
    terms = {name: (term.T if axis == "rows" else term).tolist() for name, term in terms.items()}
    field = FieldVariation(shape=shape[::-1] if axis == "rows" else shape, **terms)
    return prism(travel, field=field, tilt_deg=0.5, cross_shift_px=0.6 * travel, axis=axis)


def through(scene, curve):
    rows, columns = np.mgrid[: SHAPE[0], : SHAPE[1]].astype(float)
    frame = 0
    for band, wavelength_nm in zip(scene, BANDS_NM, strict=True):
        for sample_nm in wavelength_nm + np.array([-2.5, 2.5]):
            x, y = columns, rows
            for _ in range(3):
                along, across = curve.offset_px(sample_nm, x, y)
                x, y = columns - along, rows - across
            density = np.gradient(x, axis=1) * np.gradient(y, axis=0)
            frame += density * ndimage.map_coordinates(
                band, [y + MARGIN_PX, x + MARGIN_PX], order=1
            )
    return ndimage.gaussian_filter(frame / 2, float(curve.blur_px2(0, 0)) ** 0.5).astype("f4")


@pytest.mark.parametrize("axis", ["columns", "rows"])
def test_on_the_grid_every_wavelength_lands_where_one_curve_says(axis):
    shape = (300, 2000)
    curves = [lens(travel, shape, axis) for travel in (1, 0.3, -1)]
    rectification = Rectification(curves, shape)
    y, x = np.mgrid[: shape[0], : shape[1]].astype("f4")
    places = np.ix_(np.arange(40, 280, 30), np.arange(120, 1950, 90))
    pan_x, pan_y = (rectification.from_pan().image(ramp, 1)[places] for ramp in (x, y))
    for index, curve in enumerate(curves):
        frame_x, frame_y = (rectification.from_frame(index).image(ramp, 1) for ramp in (x, y))
        for nm in (450, 550, 650):
            shifted = np.broadcast_arrays(
                places[0], places[1] + rectification.curve(index).shift_px(nm)
            )
            along, across = curve.offset_px(nm, *(pan_x, pan_y)[:: -1 if axis == "rows" else 1])
            for ramp, landed in ((frame_x, pan_x + along), (frame_y, pan_y + across)):
                assert abs(ndimage.map_coordinates(ramp, shifted, order=1) - landed).max() < 0.15
    back = rectification.to_pan().image(rectification.from_pan().image(x, 1), 1)
    assert abs(back - x)[2:-2, 2:-2].max() < 0.06


@pytest.mark.parametrize("travels", [[1], [-1], [1, -1]])
def test_the_solver_undoes_a_real_prism(travels):
    scene = patches(*SHAPE)
    truth = scene[:, MARGIN_PX:-MARGIN_PX, MARGIN_PX:-MARGIN_PX]
    ideal, real = ([make(travel) for travel in travels] for make in (prism, lens))

    def score_db(true_curves, given_curves):
        frames = [through(scene, curve) for curve in true_curves]
        measurement = measurement_of(truth.sum(0).astype("f4"), frames, given_curves)
        return psnr_db(warm_start(measurement).bands(), truth)

    undone_db = score_db(real, real)
    assert undone_db > score_db(ideal, ideal) - 2.5
    assert undone_db > score_db(real, ideal) + 4


@pytest.mark.parametrize(
    "solve", [lambda one: warm_start(one).bands(), lambda one: solve_pdaun(one).bands]
)
def test_a_sweep_beats_a_pair_of_the_same_light_in_any_order(solve):
    scene, travels = patches(*SHAPE, seed=1), (1, 0.5, -0.5, -1)
    pair, truth = render(scene, prism(), peak_e=10_000)
    scores_db = []
    for order in (travels, travels[::-1]):
        sweep, dimmer = render(scene, [prism(travel) for travel in order], peak_e=4000)
        scores_db.append(psnr_db(solve(sweep), dimmer))
    assert min(scores_db) > psnr_db(solve(pair), truth) + 2
    assert np.ptp(scores_db) < 1
