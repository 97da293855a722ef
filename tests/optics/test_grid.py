import pytest
import torch
from torch.nn import functional

from odis_rig.optics import grid as grids
from odis_rig.optics.grid import Grid, binned, by_blocks, lamp_frames


def test_binning_is_exact_for_the_colour_of_the_lamp():
    torch.manual_seed(0)
    pan, taps, lamp = (
        torch.rand(shape, dtype=torch.float64) for shape in ((2, 1, 6, 30), (2, 3, 5, 9), (2, 5))
    )
    misfit, variance = torch.rand(2, 2, 3, 6, 22, dtype=torch.float64)
    fine = Grid(pan, pan.round(), misfit, (misfit > 0.2).double(), variance, taps)
    coarse = binned(fine._replace(dispersed=lamp_frames(fine, lamp) + misfit), lamp)
    left = coarse.dispersed - lamp_frames(coarse, lamp)
    torch.testing.assert_close(left, functional.avg_pool2d(misfit, 2))
    torch.testing.assert_close(coarse.pan, functional.avg_pool2d(pan, 2))
    torch.testing.assert_close(coarse.variance, functional.avg_pool2d(variance, 2) / 4)
    torch.testing.assert_close(coarse.valid, functional.avg_pool2d(fine.valid, 2).floor())


@pytest.mark.parametrize("block_pixels", [1, 20, 1000])
def test_work_by_blocks_gives_the_whole(monkeypatch, block_pixels):
    def work(wide, narrow):
        return wide.cumsum(3)[:, :2, :, ::2] * narrow

    monkeypatch.setattr(grids, "_BLOCK_PIXELS", block_pixels)
    images = torch.rand(2, 3, 7, 10), torch.rand(2, 1, 7, 5)
    assert torch.equal(by_blocks(work, *images), work(*images))
