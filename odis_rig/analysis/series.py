"""A series of cubes, sorted by time. Only one cube is open at a time."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from odis_rig.analysis.name_order import sorted_by_numbers
from odis_rig.analysis.notes import cube_cautions, cube_notes, error_notes, listed
from odis_rig.core.cube import Cube
from odis_rig.core.errors import InputError
from odis_rig.core.shown import Shown
from odis_rig.core.values import Floats
from odis_rig.files.cubes import AnyCube, LabelledCube, export_labels, labelled
from odis_rig.files.cubes.any_format import open_cube
from odis_rig.files.cubes.band_folders import holds_bands
from odis_rig.files.cubes.data_sets import is_cube_file
from odis_rig.files.cubes.hdf5 import Coordinate
from odis_rig.files.export_list import refuse_unfinished_export
from odis_rig.files.names import CUBE_SUFFIX, OUR_SUFFIXES, TIFF_SUFFIX, renamed
from odis_rig.files.ome import stored_kind
from odis_rig.files.tables.spectra import Quantity

_SAME_NM = 0.01


@dataclass(frozen=True, eq=False)
class Member:
    """One cube of a series, which is read only when you open it.

    Attributes
    ----------
    name : str
        The path of the cube. A cube from memory is named by its place in the list, as "cube 2".
    open : callable
        Call it with no arguments to get the cube.
    labels : mapping of str to str
        The cube's labels, such as ``unit``, ``verdict`` and ``captured``.
    warnings : str
        The cube's most serious cautions in a few words. Empty if there are none.
    maps : tuple of str
        The names of the maps that the cube has, such as ``measured`` and ``expected_error``.
    read_from : tuple of Path
        The files that hold the cube.
    """

    name: str
    open: Callable[[], AnyCube]
    labels: Mapping[str, str]
    warnings: str
    maps: tuple[str, ...]
    read_from: tuple[Path, ...]

    @property
    def time(self) -> datetime | None:
        """The time of the capture, with its time zone, or None if the cube records none."""
        with suppress(KeyError, ValueError):
            time = datetime.fromisoformat(self.labels["captured"])
            return time if time.tzinfo else None
        return None


@dataclass(frozen=True, eq=False, repr=False)
class Series(Shown):
    """Cubes of the same size, unit and bands, in the order of their times of capture.

    `open_series` makes a series. ``len(series)`` is the number of cubes, and iteration opens one
    cube at a time.

    Attributes
    ----------
    members : tuple of Member
        One entry for each cube, in order.
    first : LabelledCube
        The first cube. Bands in a file are read only when they are indexed.
    notes : tuple of str
        What a reader has to know about these cubes.
    """

    members: tuple[Member, ...]
    first: AnyCube
    notes: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.members)

    def __iter__(self) -> Iterator[AnyCube]:
        return (member.open() for member in self.members)

    def __repr__(self) -> str:
        elapsed_s = self.elapsed_s
        span = "" if elapsed_s is None else f" over {elapsed_s[-1]:.4g} s"
        return f"<Series of {len(self)} cubes{span}, from {self.first!r}>"

    @property
    def elapsed_s(self) -> Floats | None:
        """The seconds since the first capture, of shape (cubes,). None if a cube has no time."""
        times = [time for member in self.members if (time := member.time)]
        if len(times) < len(self):
            return None
        return np.array([(time - times[0]).total_seconds() for time in times])

    @property
    def simulated(self) -> bool:
        """Whether any of the cubes is simulated."""
        return any(member.labels.get("simulated") == "yes" for member in self.members)

    @property
    def labels(self) -> dict[str, str]:
        """The labels that are the same in all the cubes."""
        shared = {
            name: text
            for name, text in self.members[0].labels.items()
            if all(member.labels.get(name) == text for member in self.members)
        }
        return shared | ({"simulated": "yes"} if self.simulated else {})

    @property
    def coordinates(self) -> dict[str, Coordinate]:
        """The coordinates of the time axis of an export, with units in the CF conventions."""
        found: dict[str, Coordinate] = {"time": (np.arange(1, len(self) + 1), {})}
        if (elapsed_s := self.elapsed_s) is not None and (start := self.members[0].time):
            since = f"milliseconds since {start.astimezone(timezone.utc):%Y-%m-%d %H:%M:%S.%f}"
            found["time"] = np.round(1000 * elapsed_s).astype(np.int64), {"units": since}
            found["elapsed_s"] = elapsed_s, {}
        found["source"] = [member.name for member in self.members], {}
        found["warnings"] = [member.warnings for member in self.members], {}
        return found

    @property
    def files(self) -> list[Path]:
        """All the files that hold the cubes."""
        return [path for member in self.members for path in member.read_from]


def is_series(paths: Sequence[Path]) -> bool:
    """Return whether the paths are several cubes, or a folder that is not the bands of one cube."""
    return len(paths) > 1 or (paths[0].is_dir() and not holds_bands(paths[0]))


def open_series(
    cubes: Path | str | Sequence[Path | str | Cube | LabelledCube],
    *,
    wavelengths_nm: ArrayLike | None = None,
    variable: str | None = None,
    unit: Quantity | None = None,
) -> Series:
    """Open several cubes as a series, without reading their bands.

    Parameters
    ----------
    cubes : Path, str or sequence
        A folder of cubes, or a list of folders, files, `Cube` objects and `LabelledCube` objects.
    wavelengths_nm : array_like, optional
        The band centres in nm, for files that do not state them.
    variable : str, optional
        The name of the array, for MATLAB, NumPy or HDF5 files that hold several.
    unit : {"counts", "energy", "photons", "reflectance"}, optional
        What the cubes hold, for files that do not state it.

    Returns
    -------
    Series
        The cubes, sorted by their times of capture.

    Raises
    ------
    OdisError
        If there is no cube, a file cannot be read, a folder holds an unfinished export, or the
        cubes differ in size, unit or bands.

    Notes
    -----
    If any cube records no time, all stay in the order given. A folder's files are then sorted by
    the numbers in their names. The numbers may have decimals, as in ``t0.25h``. The units ms, s,
    min, h and d count if every name has one.

    If a folder has ``*.cube.ome.tiff`` files, only those are used, and a note names the captures
    that have no cube yet. A folder that holds the bands of one cube counts as one cube.

    Examples
    --------
    >>> series = odis.open_series([cube, cube])  # or a folder: odis.open_series("drying")
    >>> len(series)
    2
    """
    opened = partial(open_cube, wavelengths_nm=wavelengths_nm, variable=variable, unit=unit)
    openers: dict[str, Callable[[], AnyCube]] = {}
    notes: list[str] = []
    for number, given in enumerate([cubes] if isinstance(cubes, Path | str) else cubes, start=1):
        if isinstance(given, Cube | LabelledCube):
            openers[f"cube {number}"] = partial(labelled, given)
        else:
            paths = _cubes_in(path, notes) if is_series([path := Path(given)]) else [path]
            openers |= {str(path): partial(opened, path) for path in paths}
    if not openers:
        raise InputError("A series needs at least one cube.")
    members, counts = _members(openers)
    if all(member.time for member in members):
        members.sort(key=lambda member: member.time or datetime.min)
    else:
        notes.append("Not every cube records its time of capture, so they are counted in order.")
    return Series(tuple(members), members[0].open(), (*counts, *notes))


def _members(openers: Mapping[str, Callable[[], AnyCube]]) -> tuple[list[Member], list[str]]:
    """Return the members, and the cubes' notes without repeats."""
    members: list[Member] = []
    counts: Counter[str] = Counter()
    exposures_s = set()
    for name, opener in openers.items():
        cube = opener()
        if not members:
            first = replace(cube, measured=None, expected_error=None, draws=None)
        elif difference := _mismatch(cube, first):
            raise InputError(
                f"{name} has {difference[0]}, but {members[0].name} has {difference[1]}. The "
                "cubes of a series must be alike. Give only those that belong together."
            )
        about = export_labels(cube), ", ".join(cube_cautions(cube)), tuple(cube.maps)
        members.append(Member(name, opener, *about, cube.read_from))
        counts.update([*cube_notes(cube), *error_notes(cube)])
        if taken := cube.metadata and cube.metadata.acquisition:
            exposures_s.add((f"{taken.pan.exposures[0].exposure_s:.3g}", taken.settings.gain_db))
    total = len(members)
    notes = [f"{n} of {total} cubes: " * (n < total) + note for note, n in counts.items()]
    if len(exposures_s) > 1 and first.unit == "sensor signal":
        notes.append("The cubes differ in exposure or gain, which changes their sensor signal.")
    if len(scenes := sorted({member.labels.get("scene", "") for member in members} - {""})) > 1:
        notes.append(f"The cubes are of several scenes: {listed(scenes)}.")
    return members, notes


def _mismatch(cube: AnyCube, first: AnyCube) -> tuple[str, str] | None:
    def both(describe: Callable[[AnyCube], str]) -> tuple[str, str]:
        return describe(cube), describe(first)

    if cube.bands.shape[1:] != first.bands.shape[1:]:
        return both(lambda one: f"a size of {one.bands.shape[2]} × {one.bands.shape[1]} px")
    if cube.full_unit != first.full_unit:
        return both(lambda one: f"the unit {one.full_unit}" if one.unit else "no stated unit")
    if len(cube.bands) != len(first.bands):
        return both(lambda one: f"{len(one.bands)} bands")
    if (apart := abs(cube.wavelengths_nm - first.wavelengths_nm) > _SAME_NM).any():
        return both(lambda one: f"band {apart.argmax() + 1} at {one.wavelengths_nm[apart][0]:g} nm")
    return None


def _cubes_in(folder: Path, notes: list[str]) -> list[Path]:
    """List the cubes in a folder. If `odis reconstruct` wrote any, other files are ignored."""
    refuse_unfinished_export(folder)
    paths = sorted(path for path in folder.glob("*") if not path.name.startswith("."))
    others = [path for path in paths if not path.name.endswith(OUR_SUFFIXES)]
    cubes = [path for path in paths if path.name.endswith(CUBE_SUFFIX)] or [
        path for path in others if (holds_bands if path.is_dir() else is_cube_file)(path)
    ]
    tiffs = (path for path in others if TIFF_SUFFIX.search(path.name) and path.is_file())
    waiting = [
        path.name for path in tiffs if not renamed(path, CUBE_SUFFIX).exists() and _is_pair(path)
    ]
    if not cubes:
        remedy = "Run `odis reconstruct` on it first." if waiting else "Name one file in it."
        raise InputError(
            f"{folder} holds no cubes, and is not a folder of bands with names such as "
            f"scene_450nm.tif or scene_01.png. {remedy}"
        )
    if waiting:
        notes.append(
            f"These captures are left out, because they have no cube yet: {listed(waiting)}."
        )
    return sorted_by_numbers(cubes)


def _is_pair(path: Path) -> bool:
    with suppress(InputError):
        return stored_kind(path) == "pair"
    return False
