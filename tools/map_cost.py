"""Time of the whole `odis map` command on a full frame, against a yardstick in the same run.

The cube is the simulator's still life with noise, and all of it is measured. Needs Linux or macOS.
"""

import os
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import torch
from harness import Side, Table, run, scratch_home, simulated_rig
from reconstruction_cost import yardstick_s

from odis_rig import save
from odis_rig.analysis.suggested_areas import suggest_areas
from odis_rig.core.draws import CELL_PX, DRAW_COUNT, ErrorDraws, sizes_of
from odis_rig.files.cubes import labelled


def main(side_px: Side = 2016) -> None:
    with scratch_home() as folder:
        with simulated_rig((side_px, side_px)) as rig:
            truth = rig.bench.true_cube(0.5)
        bands = truth.bands / truth.bands.max()
        bands += 0.01 * np.random.default_rng(0).random(bands.shape, np.float32)
        metadata = truth.metadata.model_copy(update={"unit": "reflectance"})
        error, measured = np.full_like(bands[0], 0.01), np.ones(bands.shape[1:], bool)
        cube = replace(
            truth, bands=bands, metadata=metadata, expected_error=error, measured=measured
        )
        cells = -(-side_px // CELL_PX)
        draws = np.random.default_rng(1).standard_normal(
            (cells, cells, DRAW_COUNT, len(bands)), "f4"
        )
        cube = replace(cube, draws=ErrorDraws.of(draws, sizes_of(draws)))
        save(cube, path := folder / "full.cube.ome.tiff")
        areas = [area.name for area in suggest_areas(labelled(cube))]
        maps = {
            "angle": [f"--angle-to={areas[0]}"],
            f"{len(areas)} classes": [f"--classes={area}" for area in areas],
            "6 clusters": ["--clusters=6"],
            f"{len(areas)} materials unmixed": [f"--unmix={area}" for area in areas],
            "ratio": ["--ratio=620/520"],
            "3 components": ["--components=3"],
            "peak": ["--quantity=peak"],
            "CIELAB": ["--lab"],
            "ΔE00": [f"--delta-e-to={areas[0]}"],
        }
        unit_s = yardstick_s()
        print(f"yardstick: {unit_s:.2f} s on {torch.get_num_threads()} threads")
        table = Table("Map", "Seconds", "Yardsticks", "Processor seconds")
        for name, options in maps.items():
            command = [sys.executable, "-m", "odis_rig", "map", path, *options]
            started_s, before = time.perf_counter(), os.times()
            subprocess.run(command, check=True, capture_output=True)
            time_s, after = time.perf_counter() - started_s, os.times()
            table.row(name, time_s, time_s / unit_s, sum(after[2:4]) - sum(before[2:4]))


if __name__ == "__main__":
    run(main)
