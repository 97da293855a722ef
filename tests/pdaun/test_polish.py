from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from odis_rig.analysis.metrics import psnr_db
from odis_rig.core.measurement import KnownArea
from odis_rig.guided import refinement
from odis_rig.guided.estimate import banded
from odis_rig.guided.start import warm_start
from odis_rig.optics.basis import colour_of
from odis_rig.optics.grid import doubled_colour, halved
from odis_rig.pdaun.inference import refine, run_stages
from odis_rig.pdaun.polish import Polisher
from odis_rig.pdaun.stage_inputs import StageInputs
from odis_rig.pdaun.stages import unrolled
from odis_rig.pdaun.weights import MODEL_FOLDER, WEIGHTS_NAME, load_weights
from tests.optics.curves import MARGIN_PX, patches, prism, render, with_frame


@pytest.fixture
def network():
    return load_weights(MODEL_FOLDER / WEIGHTS_NAME).network.requires_grad_(False)


def refined_db(network, start, truth):
    start, colour, _ = refine(network, start)
    return psnr_db(start.bands(colour), truth)


def test_refitting_gives_blurred_colours_their_edges_again():
    measurement, truth = render(patches(96, 256), prism())
    start = warm_start(measurement)
    pan = start.estimate.grid.pan
    coarse = halved(halved(pan * start.estimate.coefficients)) / halved(halved(pan))
    blurred = start.estimate._replace(
        coefficients=doubled_colour(doubled_colour(coarse, halved(halved(pan))), halved(pan))
    )
    change = refinement.refined(blurred, 2, start.constraints.areas)
    before_db, after_db = (
        psnr_db(start.bands(colour_of(one, banded(blurred.basis))), truth)
        for one in (blurred.coefficients, blurred.coefficients + change)
    )
    assert after_db > before_db + 0.5


def test_the_polish_helps_untrained_and_more_so_trained(network):
    blurs_px = np.linspace(0, 1.2, 21)
    scene = np.stack(list(map(ndimage.gaussian_filter, patches(96, 256), blurs_px)))
    trained, untrained, gains_db = network.polisher, Polisher().requires_grad_(False), []
    for travels in (1,), (-1,), (1, -1):
        measurement, truth = render(scene, [prism(travel) for travel in travels])
        start = warm_start(measurement)
        stages_db = psnr_db(
            start._replace(estimate=run_stages(network, start).estimate).bands(), truth
        )
        network.polisher = trained
        trained_db = refined_db(network, start, truth)
        network.polisher = untrained
        gains_db.append(refined_db(network, start, truth) - stages_db)
        assert 0 < gains_db[-1] < trained_db - stages_db - 0.02
    assert np.mean(gains_db) > 0.02


def test_the_unbinned_frames_have_the_level_that_the_solver_found():
    measurement, _ = render(patches(64, 256), prism())
    brighter = with_frame(measurement, pixels=1.02 * measurement.frames[0].pixels)
    plain, changed = (warm_start(one).unbinned_grid().dispersed for one in (measurement, brighter))
    assert float(changed.mean() / plain.mean()) == pytest.approx(1, abs=0.004)


def test_strips_give_the_whole_frames_answer(network, monkeypatch):
    start = warm_start(render(patches(128, 160), prism())[0])
    whole = start.bands(refine(network, start)[1])
    monkeypatch.setattr(refinement, "_STRIP_ROWS", 32)
    assert psnr_db(start.bands(refine(network, start)[1]), whole) > 50


def test_the_stages_hold_a_known_area(network):
    scene, strip = patches(48, 256), np.zeros((48, 256), bool)
    paper = np.linspace(0.3, 0.9, 21)
    scene[:, :, MARGIN_PX + 40 : MARGIN_PX + 200], strip[:, 96:144] = paper[:, None, None], True
    measurement, _ = render(scene, prism())
    start = warm_start(measurement)  # It does not know the area, so the stages have work to do.
    told = warm_start(replace(measurement, known=(KnownArea(strip, tuple(paper)),)))
    stage_inputs, inside = (
        StageInputs.of(start.estimate, start.lamp),
        (start.layout.left_px + 120) // 4,
    )
    held, free = (
        np.abs(
            unrolled(network, stage_inputs, *given)[0][0][0, :, :, inside].T.numpy()
            - paper / paper.sum()
        )
        for given in ([told.constraints.areas], [])
    )
    assert held.mean() < 0.5 * free.mean()
