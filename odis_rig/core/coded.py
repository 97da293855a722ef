"""One frame of a single-disperser coded-aperture camera (CASSI)."""

from dataclasses import dataclass

import numpy as np

from odis_rig.core.errors import InputError
from odis_rig.core.values import Floats, check_fields

_LEAST_SIDE_PX = 16
_MOST_VOXELS = 64_000_000


@dataclass(frozen=True, eq=False)
class CodedCapture:
    """Each band lands `step_px` farther along the axis in which the frame outgrows the mask."""

    frame: Floats
    """Above its black level."""
    mask: Floats
    """What each pixel of the scene passes, in any unit."""
    step_px: int
    wavelengths_nm: tuple[float, ...]
    """From the band that lands first (left or top) to the last."""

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
