"""The names of cubes and their pictures, which derive from the capture's name."""

import re
from collections.abc import Iterator
from itertools import count, takewhile
from pathlib import Path

CUBE_SUFFIX = ".cube.ome.tiff"
PREVIEW_SUFFIX = ".preview.ome.tiff"
UNFINISHED_SUFFIX = ".unfinished.ome.tiff"
OUR_SUFFIXES = (CUBE_SUFFIX, PREVIEW_SUFFIX, UNFINISHED_SUFFIX)
TIFF_SUFFIX = re.compile(r"(\.ome)?\.tiff?$", re.IGNORECASE)


def renamed(tiff_path: Path, suffix: str) -> Path:
    """Return the path with `suffix` in place of .tiff or .ome.tiff."""
    return tiff_path.with_name(TIFF_SUFFIX.sub("", tiff_path.name) + suffix)


def picture_path(cube_path: Path) -> Path:
    return renamed(cube_path, ".png")


def unfinished_paths(cube_path: Path) -> Iterator[Path]:
    """Yield the numbered names for cubes whose reconstruction was stopped with Ctrl-C."""
    named = cube_path.with_name(cube_path.name.replace(CUBE_SUFFIX, ".tiff"))
    return (renamed(named, f"-{number}" * (number > 1) + UNFINISHED_SUFFIX) for number in count(1))


def derived_paths(pair_path: Path) -> list[Path]:
    """List all files that reconstruction may have written beside a capture."""
    cubes = [renamed(pair_path, suffix) for suffix in (CUBE_SUFFIX, PREVIEW_SUFFIX)]
    cubes += takewhile(Path.exists, unfinished_paths(pair_path))
    return [*cubes, *map(picture_path, cubes)]
