"""The notes and cautions that accompany the numbers from a cube."""

import re
from collections.abc import Sequence

from odis_rig.analysis.regions import AreaSpectrum
from odis_rig.core.shown import of_lit_scene, percent
from odis_rig.core.verdict import describe_summary
from odis_rig.files.cubes import AnyCube

REMEDIES = (
    "The frames show a spectrum only where its row has edges against something dark or known. "
    "Put the sample on a dark background, or cover both ends of the rows with black cards. You "
    "can also turn the sample, so that its edges cross the dispersion, or reconstruct with a "
    "known area (`known=`). To get the inferred values, use `inferred=True`."
)
INFERRED_EXPORTED = (
    "Pixels that were not measured are exported with their inferred values. The exported map of "
    "what was measured, or the hatching in a picture, shows where they are."
)
ABUNDANCES_NOT_EXPORTED = (
    "An export holds the bands, and not the materials' abundances. Read those from the series "
    "abundances of the cube's own file."
)
WITHHELD = "These areas have no values, because under half of their pixels were measured"
INFERRED = "The values of these areas include inferred pixels"
PARTLY_MEASURED = "The values of these areas are from their measured pixels only"
_ADVICE = re.compile(r"(?<=\.) [^.]*`[^`]*`[^.`]*\.")
_MOST_NAMED = 8
_FAULTY, _UNFINISHED = ("warning", "refused"), "(unfinished"


def cube_notes(cube: AnyCube) -> list[str]:
    labels, notes = cube.labels, []
    if cube.simulated:
        notes.append("Simulated: these spectra are not measurements.")
    if labels.get("verdict", "").startswith(_FAULTY):
        notes.append(
            f"The capture's verdict was {describe_summary(labels['verdict'])}. "
            "`odis info` gives the details."
        )
    if _UNFINISHED in labels.get("method", ""):
        notes.append(f"The solver was stopped before it finished: {labels['method']}.")
    if labels.get("wavelength_scale") == "nominal":
        notes.append("The wavelengths are nominal, because the dispersion curve was not measured.")
    if "light_nm" in labels:
        notes.append(f"The solver was told that all the light lies from {labels['light_nm']} nm.")
    notes += given_notes(cube)
    if cube.weak.any():
        notes.append(
            f"The bands at {labels['weak_bands_nm']} nm are weak: they have too little light to "
            "be reliable. Comparisons and maps leave them out."
        )
    if cube.bad.any():
        notes.append(f"The file marks {cube.bad.sum()} of the bands as bad, so they are left out.")
    if cube.measured is None:
        notes.append("The cube has no map of what was measured, so all its pixels are used.")
    return notes


def error_notes(cube: AnyCube) -> list[str]:
    """Say which errors the cube cannot give."""
    if cube.expected_error is None:
        return [
            (
                "The cube has no expected error, so its spectra and quantities are given without "
                "errors."
            )
        ]
    if cube.draws is None:
        return [
            "The cube has one expected error for all bands, and no error draws. It cannot give the "
            "errors of single bands, of quantities or of differences between areas. To get them, "
            "reconstruct the capture again, and use the cube's own file and not an export."
        ]
    return []


def given_notes(cube: AnyCube) -> list[str]:
    notes = []
    if areas := _given(cube):
        notes.append(f"The cube depends on spectra that were given, and not measured: {areas}.")
    if names := cube.labels.get("materials"):
        notes.append(f"Every spectrum is a fitted sum of these given materials: {names}.")
    return notes


def export_notes(cube: AnyCube) -> list[str]:
    notes = cube_notes(cube) + [ABUNDANCES_NOT_EXPORTED] * ("materials" in cube.labels)
    if not cube.holds_guesses:
        return notes
    share = of_lit_scene(cube.measured_share or 0)
    return [*notes, f"The frames confirm the spectra of {share}. {INFERRED_EXPORTED}"]


def cube_cautions(cube: AnyCube) -> list[str]:
    """Return the most serious notes in a few words each, for a table cell or a footnote."""
    verdict, method = (cube.labels.get(name, "") for name in ("verdict", "method"))
    cautions = {
        verdict: verdict.startswith(_FAULTY),
        method: _UNFINISHED in method,
        "nominal wavelengths": cube.labels.get("wavelength_scale") == "nominal",
        f"too little light at {cube.labels.get('weak_bands_nm')} nm": cube.weak.any(),
        f"given, not measured: {_given(cube)}": _given(cube),
        "a sum of given materials": "materials" in cube.labels,
    }
    return [text for text, applies in cautions.items() if applies]


def area_notes(areas: Sequence[AreaSpectrum]) -> list[str]:
    notes = [
        f"{one.area.name} has no data in {one.blank_pixels} of its pixels. Such pixels are left "
        "out."
        for one in areas
        if one.blank_pixels
    ]
    if withheld := [one for one in areas if one.withheld]:
        notes += [f"{WITHHELD}: {_shares(withheld)}.", REMEDIES]
    if inferred := [one for one in areas if one.inferred]:
        notes.append(f"{INFERRED}: {_shares(inferred)}.")
    parts = [one for one in areas if one.measured_share not in (None, 1)]
    if parts := [one for one in parts if not (one.withheld or one.inferred)]:
        notes.append(f"{PARTLY_MEASURED}: {_shares(parts)}.")
    return notes


def for_readers(notes: Sequence[str]) -> list[str]:
    """Remove the advice about options from notes that go into files and figures."""
    worded = (note.replace(" (`known=`)", "").replace("`known=`", "a known area") for note in notes)
    return [_ADVICE.sub("", note) for note in worded]


def listed(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return "; ".join(names[:_MOST_NAMED]) + (f"; and {more} more" if more > 0 else "")


def _given(cube: AnyCube) -> str:
    return "; ".join(filter(None, map(cube.labels.get, ("known_areas", "white_area"))))


def _shares(areas: Sequence[AreaSpectrum]) -> str:
    return listed(
        [f"{one.area.name} ({percent(one.measured_share or 0)} measured)" for one in areas]
    )
