"""Keeping pairs and cubes, for scripts."""

from pathlib import Path

from odis_rig.core.cube import Cube
from odis_rig.core.errors import OutputError
from odis_rig.core.pair import Pair
from odis_rig.core.values import check_kind
from odis_rig.files.cube_file import read_cube, write_cube
from odis_rig.files.names import TIFF_SUFFIX
from odis_rig.files.pair_file import read_pair, write_pair


def load_pair(path: Path | str) -> Pair:
    """A file that `odis capture` or `save` wrote."""
    return read_pair(Path(path))


def load_cube(path: Path | str) -> Cube:
    """A file that `odis reconstruct` or `save` wrote."""
    return read_cube(Path(path))


def save(result: Pair | Cube, path: Path | str, *, overwrite: bool = False) -> None:
    """Write a pair or a cube as OME-TIFF, with all that is known of it."""
    path = Path(path)
    if not TIFF_SUFFIX.search(path.name):
        raise OutputError(f"Cannot write {path}. End the name in one of .tiff, .tif.")
    if isinstance(result, Pair):
        write_pair(result, path, overwrite=overwrite)
    else:
        check_kind("result", result, Cube)
        write_cube(result, path, overwrite=overwrite)
