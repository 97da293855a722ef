"""What the frames cannot show is marked, and what they can show is resolved."""

from dataclasses import replace

import numpy as np
import pytest
from harness import simulated_rig
from scipy import ndimage

from odis_rig import Plan, capture_pair
from odis_rig.core.measurement import KnownArea
from odis_rig.guided.start import warm_start
from odis_rig.pdaun.inference import solve_pdaun
from odis_rig.reconstruct.corrections import correct
from odis_rig.rig.demo import perfectly_calibrated
from odis_rig.uncertainty.solution import solution_of
from tests.optics.curves import BANDS_NM, MARGIN_PX, prism, render

ROWS, COLUMNS = 96, 320
Y, X = np.mgrid[-MARGIN_PX : ROWS + MARGIN_PX, -MARGIN_PX : COLUMNS + MARGIN_PX]
BLACK, PAPER = np.full(21, 0.03), np.linspace(0.65, 1, 21)
RED = 0.06 + 0.7 / (1 + np.exp((595 - BANDS_NM) / 12))
CHIPS = (abs(X % 90 - 70) < 16) & (abs(Y - 48) < 22) & (X > 40) & (X < 280)
SWEEP = [prism(travel) for travel in (1, 0.5, -0.5, -1)]


def guided(measurement):
    start = warm_start(measurement)
    return solution_of(start, start.refined_colour())


METHODS = pytest.mark.parametrize("solve", [guided, solve_pdaun])


def line(centre_nm, sigma_nm=5):
    return np.exp(-(((BANDS_NM - centre_nm) / sigma_nm) ** 2) / 2)


def painted(background, *shapes, curve=None):
    scene = np.broadcast_to(background[:, None, None], (21, *X.shape)).copy()
    for mask, spectrum in shapes:
        scene[:, mask] = spectrum[:, None]
    return render(ndimage.gaussian_filter(scene, (0, 0.6, 0.6)), curve or prism())


def inside(mask):
    return ndimage.binary_erosion(mask, iterations=3)[MARGIN_PX:-MARGIN_PX, MARGIN_PX:-MARGIN_PX]


def angle_deg(solution, truth, mask):
    found, true = solution.bands[:, inside(mask)], truth[:, inside(mask)]
    cosine = (found * true).sum(0) / np.linalg.norm(found, axis=0) / np.linalg.norm(true, axis=0)
    return np.degrees(np.arccos(cosine.clip(-1, 1))).mean()


def assert_inferred(solution, truth, mask):
    where = inside(mask)
    expected = (solution.relative_error * solution.bands.mean(0))[where]
    assert angle_deg(solution, truth, mask) > 15
    assert not solution.measured[where].any()
    assert (abs(solution.bands - truth)[:, where] <= 1.645 * expected).mean() > 0.7


def assert_measured(solution, truth, mask, most_deg=5):
    assert angle_deg(solution, truth, mask) < most_deg
    assert solution.measured[inside(mask)].all()
    shape = np.sqrt(np.square(truth / truth.mean(0).clip(1e-9)).mean(0))
    # Where the spectrum is inferred, this is 0.8.
    assert np.median((solution.relative_error / shape.clip(1))[inside(mask)]) < 0.4


@METHODS
@pytest.mark.parametrize("curve", [prism(), prism(-0.7), SWEEP], ids=["pair", "mirrored", "sweep"])
def test_a_stripe_is_inferred_and_a_square_of_its_material_is_measured(solve, curve):
    stripe, square = abs(Y - 20) < 14, (abs(X - 160) < 25) & (abs(Y - 68) < 16)
    measurement, truth = painted(BLACK, (stripe | square, RED), curve=curve)
    solution = solve(measurement)
    assert_inferred(solution, truth, stripe)
    assert_measured(solution, truth, square)


@METHODS
def test_black_cards_turn_a_plain_sample_into_a_measurement(solve):
    between = (X > 40) & (X < COLUMNS - 40)
    bare, covered = painted(RED), painted(BLACK, (between, RED))
    assert_inferred(solve(bare[0]), bare[1], between)
    assert_measured(solve(covered[0]), covered[1], between)


@METHODS
def test_a_known_area_settles_the_rows_that_it_crosses(solve):
    measurement, truth = painted(PAPER, (CHIPS, RED * PAPER))
    assert_inferred(solve(measurement), truth, CHIPS)
    strip = np.zeros((ROWS, COLUMNS), bool)
    strip[:, :16] = True
    known = replace(measurement, known=(KnownArea(strip, tuple(7 * PAPER)),))
    assert_measured(solve(known), truth, CHIPS)


@METHODS
def test_each_bead_keeps_its_own_line_and_lends_it_to_nothing(solve):
    beads = {nm: np.hypot(X - x, Y - 25) < 12 for nm, x in ((490, 70), (540, 160), (610, 250))}
    tile = (abs(X - 160) < 30) & (abs(Y - 72) < 14)
    shapes = [(mask, line(nm)) for nm, mask in beads.items()]
    measurement, truth = painted(0 * BLACK, (tile, 0.05 * PAPER), *shapes)
    solution = solve(measurement)
    for nm, mask in beads.items():
        assert_measured(solution, truth, mask)
        mean = solution.bands[:, inside(mask)].mean(1)
        assert mean[abs(BANDS_NM - nm) > 18].max() < 0.05 * mean.max()
    assert angle_deg(solution, truth, tile) < 5


def test_two_dips_are_parted_and_a_smooth_neighbour_stays_smooth():
    first, second = ((abs(X - x) < 30) & (abs(Y - 48) < 30) for x in (90, 230))
    dips = 0.7 - 0.35 * (line(520, 8) + line(560, 8))
    measurement, truth = painted(BLACK, (first, dips), (second, RED))
    solution = guided(measurement)
    left, middle, right = solution.bands[:, inside(first)].mean(1)[[7, 9, 11]]
    assert middle > 1.5 * max(left, right)
    assert_measured(solution, truth, second)


def test_the_resolution_is_that_which_the_frames_support():
    sharp, _ = painted(BLACK, (CHIPS, RED))
    little_dispersed, _ = painted(BLACK, (CHIPS, RED), curve=prism(0.2))
    plain, _ = painted(RED)
    reached_nm = [guided(one).resolution.reached_nm for one in (sharp, little_dispersed, plain)]
    assert 20 <= reached_nm[0] < 60
    assert 1.2 * reached_nm[0] < reached_nm[1] < reached_nm[2]


@METHODS
def test_a_stated_band_leaves_no_light_outside_it(solve):
    passed = (BANDS_NM > 485) & (BANDS_NM < 615)
    measurement, truth = painted(BLACK * passed, (CHIPS, RED * passed))
    solution = solve(replace(measurement, band_nm=(485, 615)))
    assert solution.bands[~passed].max() < 1e-3 * solution.bands.max()
    assert_measured(solution, truth, CHIPS)


def test_clipped_pixels_are_not_measured():
    measurement, _ = painted(BLACK, (CHIPS, RED))
    valid = ~inside(CHIPS & (X < 100))
    solution = guided(replace(measurement, pan=replace(measurement.pan, valid=valid)))
    assert not solution.measured[~valid].any()
    assert solution.measured[inside(CHIPS & (X > 200))].all()


def test_a_lamps_own_lines_are_not_taken_for_the_objects():
    with simulated_rig((160, 400), scene="chart", lamp="fluorescent") as rig:
        pair = perfectly_calibrated(capture_pair(rig, Plan(scene="x", exposure_s=0.5)), rig.bench)
    start = warm_start(correct(pair))
    lamp, bands = start.lamp[0].numpy(), start.bands().reshape(21, -1)
    assert lamp[9:11].mean() > 3 * lamp[6:8].mean()
    bright = bands[:, bands.sum(0) > np.median(bands.sum(0))]
    as_light, as_surfaces = (
        np.linalg.norm(np.diff(one, 2, 0)) / np.linalg.norm(one)
        for one in (bright, bright / lamp[:, None])
    )
    assert as_surfaces < 0.4 * as_light


def test_black_cards_serve_at_the_sensors_full_width():
    columns = np.arange(-MARGIN_PX, 2016 + MARGIN_PX)
    row = np.where((columns > 40) & (columns < 1976), RED[:, None], BLACK[:, None])
    scene = ndimage.gaussian_filter1d(row, 0.6)[:, None].repeat(32 + 2 * MARGIN_PX, 1)
    assert guided(render(scene, prism())[0]).measured[:, 50:-50].mean() > 0.95


def test_white_paper_is_not_measured_against_like_chips_that_tint_it():
    chips = (abs(X % 64 - 32) < 20) & (abs(Y % 48 - 24) < 18)
    measurement, truth = painted(0.9 * PAPER[::-1], (chips, 0.25 + 0.7 * RED))
    solution = solve_pdaun(measurement)
    assert angle_deg(solution, truth, ~chips) > 8
    assert solution.measured[inside(~chips)].mean() < 0.1
