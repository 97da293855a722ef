import numpy as np
import pytest

from odis_rig import open_series


@pytest.mark.parametrize(
    "names",
    [
        "leaf2 Leaf10 leaf11",
        "0.125h 0.5h 1h 1.25h 1.5h 12h",
        "t0,75 t0,8 t1 t10",
        "t0p75 t0p8 t1 t10",
        "45s 20min 0.5h 1h 1h30min 2d",
        "3a 3d 4a",
        "run1.1 run1.2 run1.10 run2.1",
        "2025.1.9 2025.1.10 2025.2.1 2025.10.1",
    ],
)
def test_cubes_with_no_time_follow_the_numbers_in_their_names(tmp_path, names):
    paths = [tmp_path / f"{name}.npz" for name in names.split()]
    for path in paths:
        np.savez(path, cube=np.ones((4, 5, 6)), wavelengths_nm=[450, 500, 550, 600])
    (tmp_path / "notes.txt").touch()
    assert open_series(tmp_path).files == paths
