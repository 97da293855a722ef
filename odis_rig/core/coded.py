"""One frame of a single-disperser coded-aperture camera (CASSI)."""

from dataclasses import dataclass

import numpy as np

from odis_rig.core.errors import InputError
from odis_rig.core.values import Floats, check_fields

_LEAST_SIDE_PX = 16
_MOST_VOXELS = 64_000_000


@dataclass(frozen=True, eq=False)
class CodedCapture:
    """One frame from a single-disperser coded-aperture camera (CASSI), with its mask.

    The frame is longer than the mask by ``step_px * (bands - 1)`` pixels along one axis. That axis
    is the direction of the dispersion.

    Parameters
    ----------
    frame : ndarray of shape (rows, columns)
        The coded frame, with its black level subtracted.
    mask : ndarray of shape (rows, columns)
        The mask's transmission at each pixel of the scene, on any scale. Each side has at least
        16 px.
    step_px : int
        The shift from one band to the next, in whole pixels.
    wavelengths_nm : sequence of float
        The band centres in nm, starting with the band that lands at the left or the top. They can
        rise or fall.

    Raises
    ------
    OdisError
        If the sizes do not agree, a value is not finite, the mask has no pattern or the frame has
        no light. Also if the cube would have more than 64 million values.

    Examples
    --------
    >>> mask = np.random.default_rng(0).integers(0, 2, (32, 32)).astype(float)
    >>> capture = odis.CodedCapture(np.ones((32, 36)), mask, 2, (500, 550, 600))
    >>> capture.is_along_rows
    False
    """

    frame: Floats
    mask: Floats
    step_px: int
    wavelengths_nm: tuple[float, ...]

    def __post_init__(self) -> None:
        check_fields(self)
        if not self.frame.ndim == self.mask.ndim == 2:
            raise InputError("Give the coded frame and its mask as arrays of rows and columns.")
        self._check_sizes()
        if not np.isfinite(self.wavelengths_nm).all():
            raise InputError("`wavelengths_nm=` holds NaN or infinity. Give each band's centre.")
        changes_nm = np.diff(self.wavelengths_nm)
        if not (all(changes_nm > 0) or all(changes_nm < 0)):
            raise InputError("The wavelengths must rise or fall throughout. List each band once.")
        if not (np.isfinite(self.frame).all() and np.isfinite(self.mask).all()):
            raise InputError(
                "The coded frame or its mask holds NaN or infinity. Fill those pixels."
            )
        if not np.median(self.mask) >= 0 < self.mask.max() or np.ptp(self.mask) == 0:
            raise InputError("The mask has no pattern of passed light. Give the measured mask.")
        if not self.frame.mean() > 0:
            raise InputError(
                "The coded frame holds no light. Check the file and `black_level_dn=`."
            )

    @property
    def is_along_rows(self) -> bool:
        """Whether the dispersion is vertical, so that the frame has more rows than the mask."""
        return bool(self.frame.shape[0] != self.mask.shape[0])

    def _check_sizes(self) -> None:
        bands, (rows, columns) = len(self.wavelengths_nm), self.mask.shape
        if self.step_px < 1 or bands < 2:
            raise InputError(
                "A coded frame needs a `step_px=` of 1 px or more, and 2 bands or more."
            )
        if min(rows, columns) < _LEAST_SIDE_PX or bands * rows * columns > _MOST_VOXELS:
            raise InputError(
                f"The cube would have {bands} bands of {columns} × {rows} px. Give a mask of at "
                f"least {_LEAST_SIDE_PX} px each way, for at most {_MOST_VOXELS:,} values in all."
            )
        spread_px = self.step_px * (bands - 1)
        if self.frame.shape not in ((rows, columns + spread_px), (rows + spread_px, columns)):
            raise InputError(
                f"A mask of {columns} × {rows} px, with {bands} bands and a step of {self.step_px} "
                f"px, gives a frame of {columns + spread_px} × {rows} px. This one is "
                f"{self.frame.shape[1]} × {self.frame.shape[0]}. {self._what_would_fit()}"
            )

    def _what_would_fit(self) -> str:
        least_px, excess_px = sorted(np.subtract(self.frame.shape, self.mask.shape).tolist())
        if least_px or excess_px <= 0:
            return "Give this frame's own mask, and check that the two are not swapped."
        steps_px = [step_px for step_px in range(1, 9) if excess_px % step_px == 0]
        fits = (f"{excess_px // step_px + 1} bands at `step_px={step_px}`" for step_px in steps_px)
        return f"It fits {', or '.join(fits)}."
