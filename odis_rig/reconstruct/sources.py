"""The input files of a reconstruction, and the name of the cube that they give."""

from collections.abc import Sequence
from pathlib import Path

from odis_rig.core.pair import Pair
from odis_rig.files.frames.coded import CodedFiles
from odis_rig.files.frames.foreign import ForeignFrames, read_foreign_pair
from odis_rig.files.names import (
    CUBE_SUFFIX,
    PREVIEW_SUFFIX,
    renamed,
)
from odis_rig.files.pair_file import read_pair
from odis_rig.reconstruct.recalibration import with_later_calibration

Source = Path | ForeignFrames


def source_files(source: Source) -> tuple[Path, ...]:
    return (source,) if isinstance(source, Path) else source.frame_files


def cube_path_for(source: Source, folder: Path | None = None, *, preview: bool = False) -> Path:
    """A cube is named after its capture, and lies beside it unless `folder` is given."""
    first = source_files(source)[0]
    suffix = PREVIEW_SUFFIX if preview else CUBE_SUFFIX
    return renamed((folder or first.parent) / first.name, suffix)


def read_source(source: Source, calibration: str | None) -> tuple[Pair, Sequence[str]]:
    pair = read_pair(source) if isinstance(source, Path) else read_foreign_pair(source)
    if calibration is None:
        return pair, ()
    later = with_later_calibration(pair, calibration)
    return later.pair, later.notes


def files_among(source: Source | CodedFiles, *others: Path | str | None) -> list[Path]:
    given = vars(source).values() if isinstance(source, CodedFiles) else [source]
    if isinstance(source, ForeignFrames):
        given = list(source.files)
    return [Path(one) for one in (*given, *others) if isinstance(one, Path | str)]
