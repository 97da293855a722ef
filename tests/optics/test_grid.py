import pytest
import torch
from torch.nn import functional

from odis_rig.guided.estimate import ColourEstimate
from odis_rig.optics import grid as grids
from odis_rig.optics.grid import Grid, by_blocks


def test_a_coarser_estimate_keeps_its_misfit():
    torch.manual_seed(0)
    pan, taps, basis = map(torch.rand, ((2, 1, 6, 30), (2, 3, 5, 9), (2, 5, 3)))
    dispersed, variance = torch.rand(2, 2, 3, 6, 22)
    fine = Grid(pan, pan.round(), dispersed, (dispersed > 0.2).float(), variance, taps)
    estimate = ColourEstimate(fine, torch.rand(2, 3, 6, 30), basis)
    coarser = estimate.coarsened()
    coarse, misfit = coarser.grid, functional.avg_pool2d(estimate.misfit(), 2)
    torch.testing.assert_close(coarser.misfit(), misfit)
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
