"""The napari reader for cubes. napari finds it through napari.yaml, and is not imported."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from odis_rig.core.errors import InputError
from odis_rig.core.values import Pixels
from odis_rig.files.cube_file import CUBE_FORMAT, read_cube
from odis_rig.files.cubes import labelled
from odis_rig.files.ome import stored_kind

Layer = tuple[Pixels, dict[str, Any], str]


def reader_for(path: str | list[str]) -> Callable[[str], list[Layer]] | None:
    """Return the reader for an ODIS cube, or None to leave the file to other readers."""
    with suppress(InputError):
        if isinstance(path, str) and stored_kind(Path(path)) == CUBE_FORMAT.kind:
            return read_layers
    return None


def read_layers(path: str) -> list[Layer]:
    """Return layers for the bands (first axis in nm), the expected error and the measured map."""
    cube = read_cube(Path(path))
    about, labels = cube.metadata, labelled(cube).labels
    name = Path(path).name.partition(".")[0] + " (simulated)" * about.simulated
    centres_nm, pixel = np.array(about.wavelengths_nm), (about.binning,) * 2
    steps_nm, placed = np.diff(centres_nm), {"scale": (1, *pixel)}
    if len(steps_nm) and np.allclose(steps_nm, steps_nm[0]):
        placed = {"scale": (steps_nm[0], *pixel), "translate": (centres_nm[0], 0, 0)}
    axis = "wavelength (nm)" if "translate" in placed else "band"
    facts = {**labels, "wavelengths_nm": about.wavelengths_nm}
    options: dict[str, Any] = {
        "name": f"{name}: {about.unit}",
        "axis_labels": (axis, "y", "x"),
        "metadata": facts,
    }
    layers: list[Layer] = [(cube.bands, options | placed, "image")]
    if cube.expected_error is not None:
        options = {"name": f"{name}: expected error", "colormap": "magma", "visible": False}
        layers.append((cube.expected_error, options | {"scale": pixel}, "image"))
    if cube.measured is not None:
        options = {"name": f"{name}: measured", "opacity": 0.25, "scale": pixel}
        layers.append((cube.measured.astype(np.uint8), options, "labels"))
    return layers
