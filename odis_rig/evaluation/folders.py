"""The cubes in a data set's folder."""

from collections.abc import Sequence
from pathlib import Path

from odis_rig.core.errors import InputError
from odis_rig.files.inputs import open_input
from odis_rig.files.named_arrays import ARRAY_SUFFIXES
from odis_rig.files.names import TIFF_SUFFIX
from odis_rig.files.ome import stored_kind
from odis_rig.files.tiff_pages import tiff_pages

_DEEPEST = 2


def cube_paths(paths: Sequence[Path]) -> list[Path]:
    """The files named, and the cubes in the folders named. A folder of bands is one cube."""
    found: list[Path] = []
    for path in paths:
        cubes = _cubes_in(path, _DEEPEST) if path.is_dir() else [path]
        if not cubes:
            raise InputError(
                f"{path} holds no cube. Give .mat, .npz, ENVI or TIFF cubes, folders of bands, "
                "or a folder of those."
            )
        found += cubes
    return list(dict.fromkeys(found))


def _cubes_in(folder: Path, depth: int) -> list[Path]:
    entries = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    cubes = []
    for path in entries:
        if path.is_dir():
            cubes += _cubes_in(path, depth - 1) if depth else []
        elif path.suffix.lower() in (*ARRAY_SUFFIXES, ".hdr") or _is_tiff_cube(path):
            cubes.append(path)
    pictures = [path for path in entries if path.suffix.lower() in (".png", ".tif", ".tiff")]
    return cubes or [folder] * (len(pictures) > 3)


def _is_tiff_cube(path: Path) -> bool:
    if not TIFF_SUFFIX.search(path.name) or stored_kind(path) == "pair":
        return False
    with open_input(path) as stream, tiff_pages(stream, path) as pages:
        return len(pages) * pages[0].samplesperpixel * pages[0].imagedepth > 4
