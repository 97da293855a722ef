"""Reading frames from other software as a capture."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import TypeVar

import numpy as np

from odis_rig.core.bands import Bands, parse_bands
from odis_rig.core.calibration import (
    NOMINAL,
    Calibration,
    CalibrationPlanes,
    CalibrationValues,
    NoiseModel,
    Part,
)
from odis_rig.core.dispersion import Axis
from odis_rig.core.errors import InputError
from odis_rig.core.pair import Pair
from odis_rig.core.values import Floats, Pixels, check_fields
from odis_rig.files.frames import read_frame, read_frames
from odis_rig.files.frames.stated_optics import check_one_each, stated_optics
from odis_rig.files.geometry_file import read_filter_edges_nm
from odis_rig.files.inputs import check_frame_count
from odis_rig.files.ome import stored_kind
from odis_rig.files.pair_file import read_pair

_MAX_GAMMA = 4
_MAX_NOISE_FIGURE = 1e9
"""Above this value, the noise variance can overflow float32."""
_CONVERTER_BITS = (8, 10, 12, 14, 16)
T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class ForeignFrames:
    """The files and settings of frames that other software saved, for `read_foreign_pair`.

    Give either `pan` and `dispersed`, or `stack`. Also give either `dispersion` or `step_px`, once
    for each dispersed frame and in the same order. All parameters are keywords.

    Parameters
    ----------
    pan : Path or str, optional
        The file of the PAN frame.
    dispersed : Path or str, or a sequence of them, optional
        The file of the dispersed frame. For a sweep, give one file for each frame.
    stack : Path or str, optional
        One TIFF with a page for each frame, PAN first. It may be a capture that ``odis`` wrote.
    dispersion : Path or str, or a sequence of them, optional
        A table with the columns ``wavelength_nm,shift_px``, or a geometry that
        ``odis calibrate dispersion`` exported. The cube's wavelengths are marked as calibrated.
    step_px : float or sequence of float, optional
        A uniform shift from one band to the next, in pixels. A positive step moves red light to
        the right or down. The cube's wavelengths are marked as nominal.
    axis : {"columns", "rows"}, optional
        ``"columns"`` if the dispersion is horizontal, and ``"rows"`` if it is vertical. The
        default is the axis of the geometry or of the capture, and otherwise ``"columns"``.
    black_level_dn : float, optional
        The value of a pixel that gets no light, in DN. Integer frames need this or `dark`. Without
        either, float frames count as dark-subtracted, and may hold negative values.
    dark : Path or str, optional
        The file of one dark frame, or of a stack of dark frames that are averaged.
    gamma : float, optional
        The exponent that makes the values linear, from 1 to 4. Give 2.2 for frames that were
        saved with a gamma of 0.45. By default the frames are taken to be linear.
    clip_level_dn : float, optional
        Pixels at or above this value, in DN, count as clipped. By default, the highest value of
        integer frames is used if many pixels have it and it lies within 2% of the top of an 8,
        10, 12, 14 or 16 bit range.
    gain_dn_per_e : float, optional
        The camera's gain, in DN per electron. Give it together with `read_noise_e`. Without both,
        the noise is estimated from the frames.
    read_noise_e : float, optional
        The camera's read noise, in electrons.
    wavelengths : str, optional
        The bands, as ``"FIRST:LAST:STEP"`` in nm. The default is the bands of the geometry or of
        the capture, and otherwise ``"450:650:10"``.

    Raises
    ------
    OdisError
        If a value has the wrong type or is out of range. The files are not opened here.

    Notes
    -----
    Give `black_level_dn` and `clip_level_dn` as the files hold them, before `gamma` is applied.
    The gamma leaves the full-scale value unchanged. That value is `clip_level_dn`, or else the
    maximum of the integer type, or 1 for float frames.
    """

    pan: Path | None = None
    dispersed: Path | Sequence[Path] | None = None
    stack: Path | None = None
    dispersion: Path | Sequence[Path] | None = None
    step_px: float | Sequence[float] | None = None
    axis: Axis | None = None
    black_level_dn: float | None = None
    dark: Path | None = None
    gamma: float | None = None
    clip_level_dn: float | None = None
    gain_dn_per_e: float | None = None
    read_noise_e: float | None = None
    wavelengths: str | None = None

    def __post_init__(self) -> None:
        check_fields(self)
        _check_numbers(self)
        _ = self.bands  # It refuses text that names no bands.

    @property
    def bands(self) -> Bands | None:
        """The bands that `wavelengths` describes, or None if it is not given."""
        return None if self.wavelengths is None else parse_bands(self.wavelengths)

    @property
    def frame_files(self) -> tuple[Path, ...]:
        """The files that hold the frames, PAN first."""
        return *_each(self.pan), *_each(self.dispersed), *_each(self.stack)

    @property
    def dispersion_files(self) -> tuple[Path, ...]:
        """The files of `dispersion`, as a tuple that may be empty."""
        return _each(self.dispersion)

    @property
    def steps_px(self) -> tuple[float, ...]:
        """The values of `step_px` in pixels, as a tuple that may be empty."""
        return _each(self.step_px)

    @property
    def files(self) -> tuple[Path, ...]:
        """All input files: the frames, the dispersions and the dark frame."""
        return *self.frame_files, *self.dispersion_files, *_each(self.dark)

    def absolute(self) -> "ForeignFrames":
        """Return a copy in which every path is absolute.

        Returns
        -------
        ForeignFrames
            The same settings, which no longer depend on the current folder.
        """
        return replace(
            self,
            pan=self.pan and self.pan.absolute(),
            dispersed=[path.absolute() for path in _each(self.dispersed)],
            stack=self.stack and self.stack.absolute(),
            dispersion=[path.absolute() for path in self.dispersion_files],
            dark=self.dark and self.dark.absolute(),
        )


def _each(given: T | Sequence[T] | None) -> tuple[T, ...]:
    if given is None:
        return ()
    return tuple(given) if isinstance(given, Sequence) else (given,)


def read_foreign_pair(given: ForeignFrames) -> Pair:
    """Read frames that other software saved, as a capture for `reconstruct_pair`.

    Parameters
    ----------
    given : ForeignFrames
        The files of the frames, with their dispersion and the camera's settings.

    Returns
    -------
    Pair
        The pair or sweep, with linear values and a calibration that is built from `given`.

    Raises
    ------
    OdisError
        If a file cannot be read, if the dispersion or the black level is missing, or if the
        frames and the settings do not fit each other.

    Notes
    -----
    **Frames** are TIFF or PNG files of grey values, which may be stored as RGB. A TIFF may have
    either byte order, be compressed or tiled, and hold integers or floats. A frame has at most
    8192 rows and columns. Colour pictures, JPEG compression, non-linear look-up tables, a declared
    scale, NaN and no-data pixels are refused.

    **A dispersion table** gives each wavelength's shift from its place in the PAN frame. A
    positive shift is to the right, or down with ``axis="rows"``. The curve must be monotonic, and
    reach to within 5 nm of the first and the last band. The shifts of these two bands must differ
    by 4 to 400 px. `read_reference` describes the accepted layouts of a table. A geometry has its
    own axis, and is refused for frames of another size than it was measured for.

    **Frame sizes** must be equal, and with ``step_px`` the middle of the bands (550 nm by default)
    is then unshifted. There is one exception, the layout of the ODIS paper: a dispersed frame may
    be longer than the PAN frame by a positive ``step_px`` times one less than the number of bands.
    The first band is then unshifted, and the scene counts as dark outside the PAN frame.

    **A sweep** has up to 32 dispersed frames, of one size and all different. It is refused if all
    its dispersions lie within 0.5 px of each other.

    **A capture that odis wrote** can be given as ``stack``. Only the values that you give are
    replaced. A table or a step replaces the curve, and keeps the tilt and the variation over the
    frame, unless ``axis`` names the other axis. A geometry replaces all of them. The dispersions
    of a sweep are replaced all together. ``gamma`` and ``dark`` are refused.

    Examples
    --------
    >>> import tifffile
    >>> tifffile.imwrite("A.tif", pair.pan)
    >>> tifffile.imwrite("B.tif", pair.dispersed)
    >>> frames = odis.ForeignFrames(pan="A.tif", dispersed="B.tif", step_px=3, black_level_dn=80)
    >>> odis.read_foreign_pair(frames).pan.shape
    (128, 128)
    """
    if given.frame_files == (given.stack,) and given.stack and stored_kind(given.stack):
        return _overridden(read_pair(given.stack), given)
    noise = _noise(given)
    pan, *frames = _read_planes(given)
    first, *further = stated_optics(
        given.dispersion_files, given.steps_px, given.axis, pan, frames, given.bands
    )
    full_scale_dn = given.clip_level_dn or (np.iinfo(pan.dtype).max if _is_raw(pan) else 1.0)

    def linear(stored: Pixels | float) -> Pixels:
        if given.gamma in (None, 1):
            return np.asarray(stored)
        try:
            with np.errstate(all="raise", under="ignore"):
                fraction = np.asarray(stored, np.float32) / np.float32(full_scale_dn)
                magnitude = abs(fraction.astype(np.float64)) ** given.gamma * full_scale_dn
                return np.asarray(np.copysign(magnitude, fraction), np.float32)
        except FloatingPointError:
            raise InputError(
                f"Cannot undo the gamma: the values do not fit a full scale of {full_scale_dn:g}. "
                "Check `black_level_dn=` and `clip_level_dn=`."
            ) from None

    darks = _read_darks(given, pan, frames[0])
    dark_dn: Floats | None = None
    black_level_dn = float(linear(given.black_level_dn or 0.0))
    if darks:
        mean_dn = sum(linear(dark).astype(np.float64) for dark in darks) / len(darks)
        black_level_dn = float(np.median(mean_dn))
        dark_dn = np.asarray(mean_dn - black_level_dn, np.float32)
    clip_level_dn = given.clip_level_dn or infer_clip_level_dn(pan, *frames)
    values = CalibrationValues(
        dispersion=first,
        further_dispersions=tuple(further),
        filter_edges_nm=read_filter_edges_nm(given.dispersion_files, first.bands),
        black_level_dn=black_level_dn,
        clip_level_dn=float(linear(clip_level_dn)) if clip_level_dn else None,
        noise=noise,
        sources={Part.DISPERSION: _optics_source(given)}
        | ({Part.DARK: given.dark.name} if given.dark else {}),
    )
    calibration = Calibration(values, CalibrationPlanes(dark_dn))
    pair = Pair(linear(pan), linear(frames[0]), calibration, further=tuple(map(linear, frames[1:])))
    _check_levels(pair)
    return pair


def _overridden(pair: Pair, given: ForeignFrames) -> Pair:
    """Replace only the given parts of an ODIS capture's calibration."""
    if given.gamma is not None or given.dark:
        raise InputError(
            f"{given.stack} is an ODIS capture, which takes neither `gamma=` nor `dark=`. Its "
            "frames are linear, and `calibration=` applies another dark."
        )
    merged, bands = pair.calibration, pair.calibration.values.bands
    if given.bands not in (None, bands):
        raise InputError(
            f"{given.stack} is an ODIS capture, which has its rig's {bands.description}. Leave out "
            "`wavelengths=`."
        )
    if noise := _noise(given):
        merged = merged.with_part(Part.NOISE, "given", noise=noise)
    recorded = merged.values.dispersions
    if given.dispersion_files or given.steps_px or given.axis not in (None, recorded[0].axis):
        first, *further = stated_optics(
            given.dispersion_files,
            given.steps_px,
            given.axis,
            pair.pan,
            pair.frames,
            bands,
            recorded,
        )
        merged = merged.with_part(
            Part.DISPERSION,
            _optics_source(given),
            dispersion=first,
            further_dispersions=tuple(further),
            filter_edges_nm=read_filter_edges_nm(given.dispersion_files, bands),
        )
    if given.black_level_dn is not None:
        merged = merged.with_part(Part.BLACK_LEVEL, "given", black_level_dn=given.black_level_dn)
    if given.clip_level_dn is not None:
        values = merged.values.model_copy(update={"clip_level_dn": given.clip_level_dn})
        merged = replace(merged, values=values)
    pair = replace(pair, calibration=merged, verdict=None)
    _check_levels(pair)
    return pair


def infer_clip_level_dn(*frames: Pixels) -> float | None:
    """Return the highest value, if it is at the top of an ADC's range and many pixels have it."""
    if not all(map(_is_raw, frames)):
        return None
    top = max(int(frame.max()) for frame in frames)
    if not any(0.98 * 2**bits <= top < 2**bits for bits in _CONVERTER_BITS):
        return None
    bright = np.concatenate([frame[frame >= 0.95 * top] for frame in frames])
    *below, at_top = np.unique(bright, return_counts=True)[1]
    return float(top) if at_top > 2 * np.mean(below[-8:] or [1]) else None


def _is_raw(frame: Pixels) -> bool:
    return frame.dtype.kind != "f"


def _check_numbers(given: ForeignFrames) -> None:
    for option, value, least in (
        ("`black_level_dn=`", given.black_level_dn, -math.inf),
        ("`clip_level_dn=`", given.clip_level_dn, 0),
        ("`gain_dn_per_e=`", given.gain_dn_per_e, 0),
    ):
        if value is not None and not least < value < math.inf:
            wanted = "a number above 0" if least == 0 else "a finite number"
            raise InputError(f"{option} must be {wanted}, not {value:g}.")
    if given.read_noise_e is not None and not 0 <= given.read_noise_e < math.inf:
        raise InputError(
            f"`read_noise_e=` must be 0 or more electrons, not {given.read_noise_e:g}."
        )
    if given.gamma is not None and not 1 <= given.gamma <= _MAX_GAMMA:
        raise InputError(
            f"`gamma=` must be from 1 to {_MAX_GAMMA}, not {given.gamma:g}. It is the exponent "
            "that makes the frames linear: 2.2 for frames saved with 0.45, and 1.25 for 0.8."
        )


def _noise(given: ForeignFrames) -> NoiseModel | None:
    if given.gain_dn_per_e is None and given.read_noise_e is None:
        return None
    if given.gain_dn_per_e is None or given.read_noise_e is None:
        raise InputError(
            "Give both `gain_dn_per_e=` (DN per electron) and `read_noise_e=` (electrons), or "
            "neither: the noise is then estimated from the frames."
        )
    if max(given.gain_dn_per_e, given.read_noise_e) > _MAX_NOISE_FIGURE:
        raise InputError(
            f"`gain_dn_per_e=` and `read_noise_e=` must be at most {_MAX_NOISE_FIGURE:g}. Give "
            "them in DN per electron and in electrons."
        )
    return NoiseModel(gain_dn_per_e=given.gain_dn_per_e, read_noise_e=given.read_noise_e)


def _read_planes(given: ForeignFrames) -> list[Pixels]:
    """Read the PAN frame, then the dispersed frames."""
    files, stated = given.frame_files, len(given.dispersion_files or given.steps_px)
    if given.stack and len(files) == 1:
        check_frame_count(stated)
        planes = read_frames(given.stack, count=1 + (stated or 1))
        names = [f"page {number} of {given.stack}" for number in range(1, len(planes) + 1)]
    elif given.pan and len(files) > 1 and not given.stack:
        check_frame_count(len(files) - 1)
        check_one_each(len(files) - 1, given.dispersion_files, given.steps_px)
        planes, names = [read_frame(path) for path in files], [str(path) for path in files]
    else:
        raise InputError("Give both `pan=` and `dispersed=`, or else one stack of the frames.")
    pan = planes[0]
    for name, frame in zip(names[1:], planes[1:], strict=True):
        if pan.dtype != frame.dtype and (_is_raw(pan) or _is_raw(frame)):
            raise InputError(
                f"The PAN frame is {pan.dtype} and {name} is {frame.dtype}, so their values are "
                "not on one scale. Save all frames in the same way."
            )
    if len(planes) > 2:
        _check_sweep(planes, names)
    return planes


def _check_sweep(planes: Sequence[Pixels], names: Sequence[str]) -> None:
    for (name, frame), (other_name, other) in combinations(zip(names, planes, strict=True), 2):
        if frame.shape != other.shape:
            raise InputError(
                f"A sweep's frames must have one size, but {name} is {frame.shape[0]} × "
                f"{frame.shape[1]} while {other_name} is {other.shape[0]} × {other.shape[1]} "
                "(rows × columns). Record all with the same region and binning."
            )
        if np.array_equal(frame[0], other[0]) and np.array_equal(frame, other):
            fault = "is given twice" if name == other_name else f"is the same frame as {other_name}"
            raise InputError(f"Among the frames, {name} {fault}. Give one frame for each plane.")


def _optics_source(given: ForeignFrames) -> str:
    return ", ".join(path.name for path in given.dispersion_files) or NOMINAL


def _read_darks(given: ForeignFrames, pan: Pixels, dispersed: Pixels) -> list[Pixels]:
    if given.dark is None:
        if _is_raw(pan) and given.black_level_dn is None:
            raise InputError(
                f"The frames are integers ({pan.dtype}) with no known black level. Give "
                "`black_level_dn=N`, the value of a pixel in the dark (0 if it was subtracted), "
                "or `dark=FILE`, a frame taken with the lens capped."
            )
        return []
    if given.black_level_dn is not None:
        raise InputError(
            "Give `dark=` or `black_level_dn=`, not both: a dark frame includes the black level."
        )
    darks = read_frames(given.dark)
    for dark in darks:
        if not dark.shape == pan.shape == dispersed.shape:
            raise InputError(
                f"The dark frame {given.dark} is {dark.shape[0]} × {dark.shape[1]}, which is not "
                "the size of both frames. Give a `dark=` of their size, or `black_level_dn=N`."
            )
        if _is_raw(dark) and dark.dtype != pan.dtype:
            raise InputError(
                f"The dark frame {given.dark} is {dark.dtype} and the frames are {pan.dtype}. "
                "Give a `dark=` of the same type as the frames. Float frames need none."
            )
    return darks


def _check_levels(pair: Pair) -> None:
    values = pair.calibration.values
    if values.black_level_dn > max(float(pair.pan.max()), 0):
        raise InputError(
            f"The black level, {values.black_level_dn:g}, is above every pixel of the PAN frame. "
            "Check `black_level_dn=` or `dark=`."
        )
    if values.clip_level_dn is not None and values.clip_level_dn <= values.black_level_dn:
        raise InputError(
            f"The clip level, {values.clip_level_dn:g}, is not above the black level, "
            f"{values.black_level_dn:g}. Check `clip_level_dn=`, and `black_level_dn=` or `dark=`."
        )
