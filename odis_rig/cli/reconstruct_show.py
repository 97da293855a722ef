"""The messages and the summary that `odis reconstruct` prints for a cube."""

from typing import TYPE_CHECKING

from odis_rig.cli.output import note, warn
from odis_rig.core.shown import of_lit_scene

if TYPE_CHECKING:
    from odis_rig.core.cube import CubeMetadata, Fit
    from odis_rig.reconstruct.saving import Reconstruction

_IN_JSON = {
    "unit",
    "wavelengths_nm",
    "wavelength_scale",
    "method",
    "model",
    "binning",
    "simulated",
    "verdict",
    "fit",
    "resolution",
    "known",
    "white",
    "light",
    "materials",
}


def show_caveats(done: "Reconstruction", prefix: str = "") -> None:
    metadata = done.metadata
    for message in (*done.notes, *_known_notes(metadata)):
        note(prefix + message)
    if (light := metadata.light_finding) and light.outcome == "cannot tell":
        note(prefix + light.message)
    findings = metadata.verdict.findings if metadata.verdict else ()
    for found in findings:
        # The cube's measured map replaces the estimate that was made at the capture.
        if found.outcome == "warning" and not (found.check == "measurable" and done.coverage):
            warn(prefix + found.message)
    if done.coverage and done.coverage.remedies:
        warn(prefix + done.coverage.remedies)


def describe(done: "Reconstruction") -> str:
    from odis_rig.colour import picture_kind

    bands, rows, columns = done.shape
    colours = picture_kind(done.metadata.wavelengths_nm)
    metadata, coverage, light = done.metadata, done.coverage, done.metadata.light_finding
    response = metadata.calibration.response if metadata.calibration else None
    relative = f" relative to {response.relative_to}" if response and response.relative_to else ""
    weak_nm = ", ".join(f"{band_nm:g}" for band_nm in metadata.weak_bands_nm)
    names = "; ".join(one.name for one in metadata.materials)
    lines = {
        "Cube:": done.cube,
        "": f"{bands} bands of {columns} × {rows} px; {metadata.unit}{relative}; "
        f"{metadata.wavelength_scale} wavelengths; {metadata.method_label}",
        "Fit:": metadata.fit and _fit(metadata.fit),
        "Measured:": coverage and of_lit_scene(coverage.measured_share),
        "Resolution:": metadata.resolution and metadata.resolution.summary,
        "Light:": light and light.outcome == "sound" and light.message,
        "Known:": "; ".join(f"{one.area} as {one.spectrum}" for one in metadata.known),
        "Materials:": names and f"{names} (the cube stores their amounts as abundances)",
        "Weak bands:": weak_nm and f"{weak_nm} nm had too little light, and are not measured",
        "Picture:": f"{done.picture}" + f" (in {colours})" * (colours != "sRGB"),
    }
    return "\n".join(f"{label:<12}{text}" for label, text in lines.items() if text)


def values_of(done: "Reconstruction") -> dict[str, object]:
    return {
        "cube": done.cube,
        "picture": done.picture,
        "shape": done.shape,
        **done.metadata.model_dump(mode="json", include=_IN_JSON),
        "measured_share": done.coverage and done.coverage.measured_share,
        "weak_bands_nm": done.metadata.weak_bands_nm,
    }


def _fit(fit: "Fit") -> str:
    return f"{fit.rounds} rounds ({fit.ending}); data residual {fit.residual:.2%}"


def _known_notes(metadata: "CubeMetadata") -> list[str]:
    in_counts = metadata.known and (
        metadata.unit == "sensor signal" or any(one.quantity == "counts" for one in metadata.known)
    )
    message = (
        "A known spectrum was taken as this camera's own counts. If another instrument measured "
        "it, the difference between their responses changes the spectra in the rows through that "
        "area."
    )
    return [message] if in_counts else []
