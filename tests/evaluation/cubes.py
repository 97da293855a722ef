import numpy as np
from scipy.io import savemat

from odis_rig.core.bands import BENCHMARK_BANDS_NM
from odis_rig.simulation.scenes.cubes import simulated_scene


def save_scene(path, rows=48, columns=128, wavelengths_nm=range(440, 661, 10)):
    cube = simulated_scene("chart", rows, columns).sampled(wavelengths_nm)
    np.savez(path, cube=cube, wavelengths_nm=wavelengths_nm)
    return cube


def save_kaist_form(path, peak=0.5):
    cube = simulated_scene("chart", 256, 256).sampled(BENCHMARK_BANDS_NM)
    cube *= peak / cube.max()
    savemat(path, {"img": cube.transpose(1, 2, 0)})
    return cube
