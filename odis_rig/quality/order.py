"""The `identical` and `swap` checks: whether one frame is dispersed, and which one it is.

`identical` refuses frames that differ only by noise, although the scene has edges. Narrowband light
at the undeviated wavelength (550 nm) gives such frames too, and is refused.

`swap` refuses if the dispersed frame is the sharper one along the dispersion, and smearing it gives
the PAN frame. It only warns if the edges are stronger in all directions, because narrowband
emitters on a lit background have that effect. Under one laser line, the dispersed frame is a
shifted copy of the PAN frame, so a swap looks like another wavelength.
"""

import numpy as np
from scipy import ndimage

from odis_rig.core.verdict import Finding
from odis_rig.quality.aligned import Aligned
from odis_rig.quality.streak import StreakFit
from odis_rig.quality.strips import Strips

_ERRORS = 3.5
_LEAST_CONTRAST = 0.1
"""Edges need this contrast. Dust and fixed patterns are fainter, and equal in both frames."""
_SAME_SHARE = 0.01
_SHARPER = 1.3
_SWAP = "Exchange `pan=` and `dispersed=`. On a rig, run `odis calibrate conjugate`."


def check_identical(aligned: Aligned) -> Finding:
    """Compare the frames' difference with what a third of the dispersion would cause."""
    pan, dispersed = aligned.pan_strips, aligned.dispersed_strips
    width_px = 2 * round(aligned.spread_px / 6) + 3
    smearing = Strips(pan.both - ndimage.uniform_filter1d(pan.both, width_px))
    expected, expected_error = smearing.slopes(aligned.bin_px).energy()
    plain = abs(smearing.mean).max() < _LEAST_CONTRAST * pan.mean.max()
    level = dispersed.mean.sum() / pan.mean.sum() if pan.mean.sum() > 0 else 1.0
    difference = Strips(dispersed.both - pan.both * np.clip(level, 0.5, 2))
    found, error = difference.slopes(aligned.bin_px).energy()
    if not plain and found > _SAME_SHARE * expected + _ERRORS * error:
        return Finding(check="identical", outcome="sound")
    if plain or expected - _ERRORS * expected_error <= 3 * max(found + _ERRORS * error, 0):
        return Finding(
            check="identical",
            outcome="cannot tell",
            message="The scene has too few clear edges to show the dispersion.",
        )
    message = (
        "The two frames are identical except for their noise, so they hold no spectra. Check that "
        "the prism really moves, and that the frames come from different planes. Light of only "
        "the one wavelength that the prism does not shift has the same effect."
    )
    return Finding(check="identical", outcome="refused", message=message)


def check_swap(aligned: Aligned, *, order_known: bool = False) -> Finding:
    """Check the order of the frames. `order_known` says that the `sweep` check has confirmed it.

    Dispersion can move an emitter off an equally bright background, which strengthens its edges on
    all sides. So a swap is proven only if the edges that cross the dispersion gain most.
    """
    pan, dispersed, shifts_px = aligned.pan_strips, aligned.dispersed_strips, aligned.shifts_px
    either_px = np.outer([1, -1], shifts_px)
    forward = StreakFit.of(pan, dispersed, either_px, aligned.bin_px)
    backward = StreakFit.of(dispersed, pan, either_px, aligned.bin_px)
    if forward and backward:
        (pan_low, pan_high), (dispersed_low, dispersed_high) = (
            _sharpness(strips, aligned) for strips in (pan, dispersed)
        )
        if dispersed_low > _SHARPER * max(pan_high, 0):
            smears, sharpens = backward.free(either_px), forward.free(either_px)
            clear = smears.explained > 30 * backward.noise_variance
            if clear and backward.share(smears) > max(0.25, forward.share(sharpens)):
                if dispersed_low > _SHARPER * pan_high * _gain_across(aligned):
                    message = f"The frames are swapped: the PAN frame is the smeared one. {_SWAP}"
                    return Finding(check="swap", outcome="refused", message=message)
                if not order_known:
                    message = (
                        "The dispersed frame has stronger edges than the PAN frame. The frames "
                        "are probably swapped, unless the scene contains narrowband emitters. "
                        f"{_SWAP}"
                    )
                    return Finding(check="swap", outcome="warning", message=message)
        if pan_low > _SHARPER * max(dispersed_high, 0):
            return Finding(check="swap", outcome="sound")
    return Finding(
        check="swap",
        outcome="cannot tell",
        message="The PAN frame is not clearly sharper than the dispersed frame.",
    )


def _sharpness(strips: Strips, aligned: Aligned) -> tuple[float, float]:
    """Return lower and upper bounds on the energy of a frame's edges."""
    energy, error = Strips(strips.both[..., aligned.inside]).slopes(aligned.bin_px).energy()
    return energy - 2 * error, energy + 2 * error


def _gain_across(aligned: Aligned) -> float:
    """Return the ratio of dispersed to PAN energy, for edges that run along the dispersion."""
    pan, dispersed = (
        max(Strips.of(frame[:, aligned.inside].T).slopes(aligned.bin_px).energy())
        for frame in (aligned.pan, aligned.dispersed)
    )
    return dispersed / max(pan, 1e-300)
