"""Converts the spectra of known areas from the cube's unit to sensor signal, and checks them."""

import re
from dataclasses import replace

import numpy as np

from odis_rig.core.areas import pixels_of
from odis_rig.core.bands import passed_shares
from odis_rig.core.calibration import Response
from odis_rig.core.cube import CubeUnit, band_spans_nm
from odis_rig.core.errors import InputError, Remedy
from odis_rig.core.measurement import CorrectedFrame, KnownArea
from odis_rig.core.pair import Pair
from odis_rig.core.values import Floats, Mask
from odis_rig.files.cubes import AnyCube
from odis_rig.files.library import SavedSpectrum
from odis_rig.files.references import in_bands
from odis_rig.files.tables.spectra import ABSORBANCE, UNIT_OF, Reference, check_covers
from odis_rig.reconstruct.stated import KnownSpectrum, Stated

# A known area needs this share of the level of the scene's bright parts.
_DARKEST_KNOWN = 0.1
_BRIGHT_QUANTILE = 0.995
_MOST_CLIPPED = 0.02


def is_counts(spectrum: KnownSpectrum | SavedSpectrum) -> bool:
    if isinstance(spectrum, SavedSpectrum):
        return spectrum.unit.casefold() == UNIT_OF["counts"]
    return isinstance(spectrum, Reference) and spectrum.spectrum.quantity == "counts"


def response_for(
    spectrum: KnownSpectrum | SavedSpectrum, pair: Pair, stated: Stated, white: Response | None
) -> Response | None:
    """Return the response from sensor signal to a spectrum's unit. An unmeasured white is flat."""
    if stated.white and not is_counts(spectrum):
        return white or Response(
            unit="reflectance", factors=(1,) * pair.calibration.values.bands.count
        )
    return pair.calibration.values.response


def known_areas(pair: Pair, stated: Stated, white: Response | None = None) -> tuple[KnownArea, ...]:
    """With `stated.white`, only the areas in counts are returned until `white` is measured."""
    values = pair.calibration.values
    spans_nm = band_spans_nm(values, pair.acquisition)
    passed = passed_shares(values.band_nm, spans_nm)
    found: list[KnownArea] = []
    areas = []
    for area, spectrum in stated.known.items():
        response = response_for(spectrum, pair, stated, white)
        banded = _in_unit(
            spectrum, response.unit if response else "sensor signal", spans_nm, passed
        )
        signal = banded / response.factors if response else banded
        signal *= passed > 0 if response and stated.white else passed  # the white was filtered too
        if not signal.sum() > 0:
            raise InputError(
                f"The spectrum of {area.name} has no light in the cube's bands. Check it."
            )
        shares = tuple((signal / signal.sum()).tolist())
        known = KnownArea(pixels_of(area, pair.pan.shape), shares, area.name)
        for other in found:
            if not np.allclose(other.signal, known.signal) and (other.mask & known.mask).any():
                raise InputError(
                    f"The known areas {other.name} and {area.name} overlap, and their spectra "
                    "differ. Draw them apart."
                )
        found.append(known)
        if white or not stated.white or is_counts(spectrum):
            areas.append(known)
    return tuple(areas)


def check_known(stated: Stated, pan: CorrectedFrame, bad_pixels: Mask | None) -> None:
    for area in stated.known:
        named, mask = f"The known area {area.name}", pixels_of(area, pan.pixels.shape)
        check_unclipped(named, mask, pan, bad_pixels)
        if (share := share_of_brightest(mask, pan)) < _DARKEST_KNOWN:
            raise InputError(
                f"{named} is dark: it has {max(share, 0):.0%} of the light of the scene's bright "
                f"parts, and needs {_DARKEST_KNOWN:.0%}. Choose a brighter area (x is the column, "
                "and y is the row). A dark background does not need `known=`."
            )


def check_unclipped(named: str, mask: Mask, pan: CorrectedFrame, bad_pixels: Mask | None) -> None:
    clipped = ~pan.valid[mask] & (True if bad_pixels is None else ~bad_pixels[mask])
    if clipped.mean() > _MOST_CLIPPED:
        raise InputError(
            f"{named} is clipped in {clipped.mean():.0%} of its pixels. Choose another part of it, "
            "or capture again with a shorter exposure."
        )


def share_of_brightest(mask: Mask, pan: CorrectedFrame) -> float:
    brightest = float(np.quantile(pan.pixels[::2, ::2], _BRIGHT_QUANTILE))
    return float(np.median(pan.pixels[mask]) / max(brightest, 1e-30))


def _in_unit(
    known: KnownSpectrum, unit: CubeUnit, spans_nm: tuple[Floats, Floats], passed: Floats
) -> Floats:
    if not isinstance(known, Reference):
        if unit != "reflectance":
            raise InputError(
                f"`known=AREA=white` needs a cube of reflectance, and this one holds {unit}, in "
                "which white has the lamp's colour.",
                advice="Give the area's spectrum as a file in that unit, or run `odis calibrate "
                "response` under this lamp, or name a measured white with `white=`.",
                remedies=[Remedy.CALIBRATE_RESPONSE, Remedy.MARK_WHITE],
            )
        return np.ones(len(passed))
    check_covers_passed(known, spans_nm, passed)
    return in_spans(known, unit, spans_nm)


def check_covers_passed(known: Reference, spans_nm: tuple[Floats, Floats], passed: Floats) -> None:
    centres_nm = ((spans_nm[0] + spans_nm[1]) / 2)[passed > 0]
    check_covers(known.spectrum, known.name, (centres_nm[0], centres_nm[-1]))


def in_spans(known: Reference, unit: CubeUnit, spans_nm: tuple[Floats, Floats]) -> Floats:
    """Convert a spectrum to `unit` in these bands. One with no named quantity is already in it."""
    spectrum = known.spectrum
    if spectrum.quantity == "unknown":
        if re.search(ABSORBANCE, spectrum.remarks):
            raise InputError(
                f"{known.name} mentions absorbance above its table, but the column names no "
                "quantity. Give the column the heading absorbance, reflectance or counts."
            )
        like_cube = next(quantity for quantity, its in UNIT_OF.items() if its == unit)
        spectrum = replace(spectrum, quantity=like_cube)
    bands = empty_cube(unit, spans_nm)
    banded = in_bands(Reference(known.name, spectrum, is_fraction=True), bands).values
    return np.nan_to_num(banded).clip(min=0)


def empty_cube(unit: CubeUnit, spans_nm: tuple[Floats, Floats]) -> AnyCube:
    low_nm, high_nm = spans_nm
    bands = np.empty((len(low_nm), 0, 0))
    return AnyCube(bands, "", (low_nm + high_nm) / 2, high_nm - low_nm, {"unit": unit})
