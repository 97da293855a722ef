import io

import numpy as np
import pytest
from PIL import Image

import odis_rig as odis
from odis_rig.core.calibration import Calibration
from odis_rig.files.cubes import labelled
from tests.analysis.cubes import partly_measured_cube

CUBE, AREAS = partly_measured_cube(), [odis.Point(8, 0, "guess")]
FRAME = np.arange(54, dtype="u2").reshape(6, 9)


@pytest.mark.parametrize(
    ("result", "words"),
    [
        (CUBE, "21 bands, 9 × 6 px, sensor signal, 45% of the lit scene measured, simulated"),
        (labelled(CUBE), "verdict: warning"),
        (odis.Pair(FRAME, FRAME, Calibration(CUBE.metadata.calibration)), "1 dispersed, 9 × 6 px"),
        (odis.measure_spectra(CUBE, AREAS), "guess (not measured)"),
        (odis.open_series([CUBE] * 3), "3 cubes"),
        (odis.measure_series([CUBE] * 3, AREAS), "3 cubes"),
    ],
    ids=lambda one: type(one).__name__,
)
def test_a_short_text_and_a_picture(result, words):
    assert words in repr(result)
    assert len(repr(result)) < 220
    with Image.open(io.BytesIO(result._repr_png_())) as picture:
        assert np.std(picture.convert("L")) > 10
