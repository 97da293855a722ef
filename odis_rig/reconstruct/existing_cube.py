"""Checks whether a stored cube is the one that a reconstruction would write."""

import hashlib
from importlib.resources import files as package_files
from pathlib import Path

from odis_rig.core.calibration import Part
from odis_rig.core.cube import CubeMetadata
from odis_rig.core.errors import CalibrationError, InputError
from odis_rig.core.method import Solver
from odis_rig.core.pair import Pair
from odis_rig.files.cube_file import (
    has_picture,
    stored_metadata,
)
from odis_rig.files.inputs import open_input
from odis_rig.files.ome import stored_kind
from odis_rig.reconstruct.sources import (
    Source,
    read_source,
)
from odis_rig.reconstruct.stated import Stated, without_response


def is_reconstructed(
    source: Source,
    cube_path: Path,
    solver: Solver,
    calibration: str | None = None,
    stated: Stated | None = None,
) -> bool:
    """Tell whether a complete cube and its picture exist, made from the same inputs and options."""
    made = stored_metadata(cube_path)
    if made is None or not has_picture(cube_path, made):
        return False
    try:
        return not difference_from(
            made, read_source(source, calibration)[0], solver, stated or Stated()
        )
    except (InputError, CalibrationError):  # the reconstruction will report these
        return False


def difference_from(made: CubeMetadata, pair: Pair, solver: Solver, stated: Stated) -> str | None:
    """Say how a stored cube differs from the requested one. The text follows the file's name."""
    fit = made.fit
    is_preview = made.binning > 1
    method = solver.for_bands(pair.calibration.values.bands).name
    if made.acquisition != pair.acquisition:
        return "is the cube of another capture"
    if (made.method, is_preview) != (method, solver.preview):
        return f"was made with another method ({'a preview' if is_preview else made.method})"
    if made.model and not _is_model(made.model, solver):
        return f"was made with another model ({made.model})"
    if fit and (fit.preset, fit.seed) != (solver.preset, solver.seed):
        return f"was made with other settings (preset {fit.preset}, seed {fit.seed})"
    in_same_time = solver.time_limit_s is not None and solver.time_limit_s == made.time_limit_s
    if made.unfinished and not in_same_time:
        return f"is unfinished ({made.unfinished})"
    if difference := _stated_difference(made, pair, stated):
        return difference
    if made.pixels_sha256 is None:
        return None if made.acquisition else "does not record which frames it was made from"
    if made.pixels_sha256 != pixels_sha256(pair):
        return "was made from other frames, or with other corrections to them"
    return None


def _stated_difference(made: CubeMetadata, pair: Pair, stated: Stated) -> str | None:
    asked = stated.applied_to(pair).calibration.values
    if made.known != stated.known_records(pair):
        return f"was made with {'other' if made.known else 'no'} known areas"
    if made.white != stated.white_record(pair):
        return f"was made with {'another' if made.white else 'no'} white area"
    if made.materials_sha256 != stated.materials_sha256():
        return f"was made with {'other' if made.materials else 'no'} materials"
    values = made.calibration
    if made.light and asked.response:  # The light's drift has changed the cube's own response.
        if made.light.reference != asked.sources.get(Part.RESPONSE):
            return "was made with another white reference"
        if made.light.evidence == ("none" if stated.same_light else "stated"):
            return f"was made with{'out' * stated.same_light} `same_light=True`"
        asked = without_response(asked)
    elif made.light:
        return f"was made with a white reference, and holds {made.unit}"
    if values and (made.white or made.light):
        values = without_response(values)
    if values and values.band_nm != asked.band_nm:
        return "was made for another range of wavelengths"
    if values and bool(values.response) != bool(asked.response):
        return f"was made with another calibration, and holds {made.unit}"
    return None if values == asked else "was made with another calibration"


def _is_model(recorded: str, solver: Solver) -> bool:
    """Compare checksums, which needs no torch. The shipped model's card lists its checksum."""
    checksum = recorded.rpartition(":")[2]
    if solver.model is None:
        card = package_files("odis_rig.pdaun") / "model" / "card.json"
        return checksum in card.read_text(encoding="utf-8")
    with open_input(Path(solver.model)) as stream:
        return checksum == hashlib.sha256(stream.read()).hexdigest()


def pixels_sha256(pair: Pair) -> str:
    brackets = (frame for bracket in pair.brackets for frame in bracket)
    planes = vars(pair.calibration.planes).values()
    checksum = hashlib.sha256()
    for pixels in (pair.pan, *pair.frames, *brackets, pair.following_pan, *planes):
        if pixels is not None:
            checksum.update(pixels.tobytes())
    return checksum.hexdigest()


def is_cut_short(cube_path: Path) -> bool:
    try:
        stored_kind(cube_path)
    except InputError:
        return cube_path.is_file()
    return False
