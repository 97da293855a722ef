"""Public functions that save and load captures and cubes."""

from pathlib import Path

from odis_rig.core.cube import Cube
from odis_rig.core.errors import OutputError
from odis_rig.core.pair import Pair
from odis_rig.core.values import check_kind
from odis_rig.files.cube_file import read_cube, write_cube
from odis_rig.files.names import TIFF_SUFFIX
from odis_rig.files.pair_file import read_pair, write_pair


def load_pair(path: Path | str) -> Pair:
    """Read a capture that ``odis capture`` or `save` wrote.

    Parameters
    ----------
    path : Path or str
        The OME-TIFF file of a pair or a sweep.

    Returns
    -------
    Pair
        The raw frames, with the calibration and the verdict that were saved with them.

    Raises
    ------
    OdisError
        If the file is missing, damaged, not a capture, or written by a newer version of ``odis``.

    See Also
    --------
    read_foreign_pair : Read frames that other software saved.

    Examples
    --------
    >>> odis.save(pair, "lab1.tiff")
    >>> odis.load_pair("lab1.tiff").pan.shape
    (128, 128)
    """
    return read_pair(Path(path))


def load_cube(path: Path | str) -> Cube:
    """Read a cube that ``odis reconstruct`` or `save` wrote.

    Parameters
    ----------
    path : Path or str
        The OME-TIFF file of the cube.

    Returns
    -------
    Cube
        The bands and the metadata. The expected error, the error draws, the map of measured
        pixels and the abundances are included if the file has them.

    Raises
    ------
    OdisError
        If the file is missing, damaged, not a cube, or written by a newer version of ``odis``.

    See Also
    --------
    read_any_cube : Read an export, or a cube from other software.

    Examples
    --------
    >>> odis.save(cube, "lab1.cube.ome.tiff")
    >>> odis.load_cube("lab1.cube.ome.tiff").bands.shape
    (21, 128, 128)
    """
    return read_cube(Path(path))


def save(result: Pair | Cube, path: Path | str, *, overwrite: bool = False) -> None:
    """Write a capture or a cube as OME-TIFF, with all its metadata.

    Parameters
    ----------
    result : Pair or Cube
        The capture or the cube to write.
    path : Path or str
        The file to write. Its name must end in ``.tiff`` or ``.tif``, and its folder must exist.
    overwrite : bool, default False
        Whether to replace an existing file.

    Raises
    ------
    OdisError
        If the file exists and `overwrite` is false, if it cannot be written, or if the cube has
        values that are negative or not finite.

    See Also
    --------
    export_cube : Write a cube in a format for other software.

    Notes
    -----
    The file is written completely or not at all. Even with `overwrite`, a cube never replaces
    raw frames, and a simulated capture never replaces a real one. When a cube is replaced, the
    picture that ``odis`` wrote beside the old cube is deleted.

    Two kinds of capture from `read_foreign_pair` cannot be saved: a sweep that has no stage
    positions, and a pair whose frames differ in size.

    Examples
    --------
    >>> odis.save(pair, "lab1.tiff")
    >>> odis.save(cube, "lab1.cube.ome.tiff")
    """
    path = Path(path)
    if not TIFF_SUFFIX.search(path.name):
        raise OutputError(f"Cannot write {path}. End the name in one of .tiff, .tif.")
    if isinstance(result, Pair):
        write_pair(result, path, overwrite=overwrite)
    else:
        check_kind("result", result, Cube)
        write_cube(result, path, overwrite=overwrite)
