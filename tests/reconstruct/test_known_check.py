import numpy as np
import pytest

from odis_rig.core.areas import Rectangle
from odis_rig.core.errors import InputError
from odis_rig.core.geometry import cropped
from odis_rig.core.method import Solver
from odis_rig.files.references import read_reference
from odis_rig.reconstruct.pipeline import reconstruct_pair
from odis_rig.reconstruct.stated import Stated
from odis_rig.simulation.scenes.samples import bead_places, chip_places
from tests.simulation.benches import small_bench
from tools.stale_reference_rates import take

SHAPE = (256, 256)


def inside(place):
    return Rectangle(place.x + 2, place.y + 2, place.width - 4, place.height - 4)


def solve_with(folder, scene, area, spectrum=None, **options):
    """The area is stated to have `spectrum`, or else its true one."""
    bench = small_bench(SHAPE, scene=scene, **options)
    pair = take(bench, 0.3)
    if spectrum is None:
        spectrum = bench.true_cube(1).bands[(slice(None), *area.index(SHAPE))].mean(axis=(1, 2))
        spectrum[[0, -1]] *= 2  # The filter halves the end bands.
    table = np.c_[np.arange(445, 656), np.repeat(spectrum, 10)[np.r_[0:210, 209]]]
    np.savetxt(folder / "known.csv", table, delimiter=",", header="nm,counts", comments="")
    known = {area: read_reference(folder / "known.csv")}
    return reconstruct_pair(pair, Solver(preview=True), stated=Stated(known=known))


@pytest.mark.parametrize(
    ("scene", "area", "options"),
    [
        ("chips", inside(chip_places(SHAPE)[7]), {}),
        ("chips", inside(chip_places(SHAPE)[7]), {"rig_seed": 1, "lamp": "led"}),
        ("beads", inside(bead_places(SHAPE)[5][0]), {}),
        ("plain", Rectangle(100, 0, 30, 256), {"cards": True, "rig_seed": 2}),
    ],
)
def test_a_colour_stated_as_flat_is_refused_and_its_own_spectrum_is_not(
    tmp_path, scene, area, options
):
    assert solve_with(tmp_path, scene, area, **options).metadata.known
    with pytest.raises(InputError, match=f"contradict.*{area.name}"):
        solve_with(tmp_path, scene, area, np.ones(21), **options)


def test_a_true_spectrum_far_from_the_solvers_guess_is_kept(tmp_path):
    cube = solve_with(tmp_path, "plain", Rectangle(100, 0, 30, 256))
    assert cube.bands[18].mean() > 3 * cube.bands[2].mean()


def test_cropped_optics_put_light_where_the_whole_ones_do():
    whole = small_bench((600, 800), rig_seed=0).true_calibration(1).values.dispersion
    part = cropped(whole, (slice(500, 564), slice(100, 800)))
    expected = np.array(whole.offset_px(460, 750, 510))
    assert np.array(part.offset_px(460, 650, 10)) == pytest.approx(expected)
    assert np.array(whole.offset_px(460, 650, 10)) != pytest.approx(expected, abs=0.1)
