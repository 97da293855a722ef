"""The simulator's scenes as known cubes, for scoring methods and models."""

import numpy as np

from odis_rig.core.bands import PAPER_BANDS, Bands
from odis_rig.core.camera import Region
from odis_rig.files.cubes.data_sets import Scene, resampled
from odis_rig.simulation.scenes.catalogue import load_scene
from odis_rig.simulation.scenes.surface import MARGIN_PX
from odis_rig.simulation.spectra import WAVELENGTHS_NM


def simulated_scene(name: str, rows: int, columns: int, grid: Bands = PAPER_BANDS) -> Scene:
    """Return a scene's reflectance, sampled in steps of half a band."""
    surface = load_scene(name, Region(rows=rows, columns=columns), "columns", grid)
    wavelengths_nm = grid.first_nm + grid.step_nm * np.arange(-1, 2 * grid.count) / 2
    spectra = resampled(surface.spectra.T, grid.stretched(WAVELENGTHS_NM), wavelengths_nm).astype(
        np.float32
    )
    bands = np.tensordot(spectra, surface.maps[:, MARGIN_PX:-MARGIN_PX, MARGIN_PX:-MARGIN_PX], 1)
    return Scene(name, bands.clip(min=0), wavelengths_nm, simulated=True)
