"""Exports a measured geometry for frames from other software, as JSON or as a table."""

from collections.abc import Sequence
from pathlib import Path

from odis_rig.calibrate.findings import Findings
from odis_rig.calibrate.keeping import Export
from odis_rig.core.calibration_record import DispersionResult
from odis_rig.core.dispersion import Dispersion
from odis_rig.core.errors import CalibrationError
from odis_rig.files.atomic import refuse_existing
from odis_rig.files.geometry_file import write_geometry
from odis_rig.files.tables.dispersion import write_dispersion

_NOTED_PX = 0.25
_MAX_LEFT_OUT_PX = 2.0
_WHOLE = 'Use `export="optics.json"` to keep the whole geometry.'


def dispersion_export(path: Path, *, overwrite: bool, inputs: Sequence[Path] = ()) -> Export:
    """Return a writer of JSON (for a .json name) or of a table. A bad `path` is refused at once."""
    refuse_existing(path, overwrite, inputs=inputs)

    def export(findings: Findings) -> list[str]:
        assert isinstance(findings.result, DispersionResult)
        curve, edges_nm = findings.result.dispersion, findings.result.filter_edges_nm
        if path.suffix.lower() == ".json":
            write_geometry(curve, path, overwrite=overwrite, filter_edges_nm=edges_nm)
            return []
        return _export_table(curve, path, overwrite, has_edges=bool(edges_nm))

    return export


def _export_table(curve: Dispersion, path: Path, overwrite: bool, *, has_edges: bool) -> list[str]:
    """Write the curve alone, and return notes on what that leaves out."""
    field_px, across_px = curve.greatest_departure_px, curve.greatest_cross_shift_px
    variation = f"how the optics vary over the field, by up to {field_px:.1f} px"
    if field_px > _MAX_LEFT_OUT_PX:
        raise CalibrationError(f"A table leaves out {variation}. {_WHOLE}")
    write_dispersion(curve, path, overwrite=overwrite)
    notes = [f'Reconstruct with `dispersion="{path}"` `axis="rows"`.'] * (curve.axis == "rows")
    left_out = [variation] * (field_px > _NOTED_PX)
    if across_px > _NOTED_PX:
        left_out.append(f"the tilt and the shift across, which reach {across_px:.1f} px")
    if has_edges:
        left_out.append("the filter's edges")
    if left_out:
        notes.append(f"A table leaves out {'; and '.join(left_out)}. {_WHOLE}")
    return notes
