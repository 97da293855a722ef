import numpy as np
import pytest
import torch
from scipy import ndimage

from odis_rig.analysis.metrics import psnr_db
from odis_rig.guided.fringes import with_fringes
from odis_rig.guided.start import warm_start
from odis_rig.optics.grid import doubled_colour
from tests.optics.curves import patches, prism, render, with_frame

PLACES = np.linspace(-1, 1, 21)


def gain_db(measurement, truth):
    start = warm_start(measurement)
    colour = doubled_colour(start.estimate.colour, start.estimate.grid.pan)
    fringed = with_fringes(start.unbinned_grid(), colour)
    inside = (..., slice(start.layout.left_px + 8, start.layout.left_px + 240))
    torch.testing.assert_close(fringed.sum(1)[inside], colour.sum(1)[inside], atol=0.02, rtol=0)
    return psnr_db(start.bands(fringed), truth) - psnr_db(start.bands(colour), truth)


def textured():
    scene = patches(96, 256)
    grain = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=scene.shape[1:]), 0.8)
    return scene * np.exp(0.7 * grain)


@pytest.mark.parametrize(
    "lens",
    [
        lambda band, place: ndimage.gaussian_filter(band, 0.6 * (1 + place)),
        lambda band, place: ndimage.shift(band, (0.6 * place, 0), order=2),
    ],
    ids=["focus", "aim"],
)
def test_a_lenss_fringes_are_found(lens):
    scene = np.stack(list(map(lens, textured(), PLACES))).clip(0)
    assert gain_db(*render(scene, prism())) > 0.3


@pytest.mark.parametrize("fault", ["none", "blur", "curve"])
def test_the_prisms_faults_are_not_taken_for_fringes(fault):
    measurement, truth = render(textured(), prism())
    if fault == "blur":
        blurred = ndimage.gaussian_filter(measurement.frames[0].pixels, 0.6)
        measurement = with_frame(measurement, pixels=blurred)
    if fault == "curve":
        measurement = with_frame(measurement, dispersion=prism(1.01, 0.3))
    assert gain_db(measurement, truth) > -0.05
