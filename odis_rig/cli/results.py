"""`odis info`, `spectrum`, `report` and `export`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.cells import cell_len

from odis_rig.cli import area_options
from odis_rig.cli import result_options as option
from odis_rig.cli.help import Commands, common, examples
from odis_rig.cli.options import Json, Overwrite, json_option
from odis_rig.cli.output import note, show_result

if TYPE_CHECKING:
    from odis_rig.analysis.series_spectra import SeriesSpectra
    from odis_rig.analysis.spectra import Spectra
    from odis_rig.analysis.tables import Rows

commands = Commands()
_LONGEST_LINE = 100

AnyFile = Annotated[
    Path, typer.Argument(metavar="CAPTURE|CUBE", help="This is the file to describe.")
]
AnyFiles = Annotated[
    list[Path],
    typer.Argument(
        metavar="CAPTURE|CUBE...",
        help="This is the cube, or a capture with its cube beside it. Several cubes, or a folder "
        "of cubes, are read as a series.",
    ),
]
SpectraFiles = Annotated[
    list[Path] | None,
    common(
        "--output -o",
        "FILE",
        "Write a table (.csv) or a figure (.png, .pdf or .svg). Repeat it for several files. By "
        "default, the result is only printed.",
    ),
]
SpectraJson = Annotated[
    bool,
    json_option(
        "Each of its `areas` has the error of each band in `band_errors`, their root mean square "
        "in `expected_error`, and its `quantities`. A missing value is `null`."
    ),
]
ReportFile = Annotated[
    Path | None,
    common(
        "--output -o",
        "FILE",
        "Write a page (.html) or a figure (.png, .pdf or .svg). The default is a page beside the "
        "cube.",
    ),
]
PairFile = Annotated[
    Path | None,
    common(
        "--pair",
        "FILE",
        "Read the raw frames from this capture. By default, it is looked for beside the cube.",
    ),
]
ExportFile = Annotated[
    Path,
    typer.Argument(
        metavar="OUT",
        help="This is the file to write. Its suffix chooses the format: .hdr (ENVI), .mat "
        "(MATLAB), .npz (NumPy), .nc or .h5 (netCDF-4, which is also HDF5), .png (the colour "
        "picture), or .tif (a folder with one TIFF for each band).",
    ),
]


@commands.command(epilog=examples("odis info pair.tiff", "odis info pair.cube.ome.tiff --json"))
def info(path: AnyFile, as_json: Json = False, variable: option.Variable = None) -> None:
    """Describe a capture or a cube, and say how it was made.

    It prints the size, the planes, the calibration and the verdict with its reasons. For a cube, it
    adds the unit, the method, the resolution and how much was measured. It also reads cubes from
    other software. `--json` gives all the metadata.
    """
    from odis_rig.analysis.facts import describe_file

    found = describe_file(path, variable)
    rows = [[f"{name}:", text] for name, text in found.facts.items()]
    show_result(aligned(rows), found.values, as_json=as_json)


@commands.command(
    epilog=examples(
        "odis spectrum pair.cube.ome.tiff --rect leaf=200,40,16,16 -o spectra.csv",
        "odis spectrum pair.cube.ome.tiff --rect 200,40,16,16 --quantity 560/580",
        "odis spectrum pair.cube.ome.tiff --mask leaf.png --reference leaf.txt",
        "odis spectrum drying --rect 200,40,16,16 --track 620/540 -o time.pdf",
    )
)
def spectrum(
    cubes: option.CubeFiles,
    outputs: SpectraFiles = None,
    quantities: option.Quantities = None,
    compare: option.Compare = False,
    track: option.Track = None,
    normalise: option.Normalise = None,
    inferred: option.Inferred = False,
    overwrite: Overwrite = False,
    as_json: SpectraJson = False,
    rectangles: option.Rectangles = None,
    points: option.Points = None,
    masks: option.Masks = None,
    others: area_options.Areas = None,
    region_files: area_options.RegionFiles = None,
    references: option.References = None,
    reference_unit: option.ReferenceUnit = None,
    columns: option.Columns = None,
    width: option.Width = None,
    panels: option.Panels = None,
    wavelengths: option.Wavelengths = None,
    variable: option.Variable = None,
    unit: option.CubeUnit = None,
) -> None:
    """Measure the spectra or quantities of areas in a cube.

    It prints the mean spectrum of each area, over its measured pixels, with an error of one
    standard deviation. An area in which less than half of the pixels are measured gets no values,
    unless you add `--inferred`. With no area, it uses the whole picture. It can also compare areas
    with each other or with a spectrometer, and follow them through a series.
    """
    from odis_rig.analysis.export import SPECTRA_SUFFIXES, check_outputs, save_spectra
    from odis_rig.analysis.inquiry import CubeSource, Inquiry
    from odis_rig.analysis.quantities.request import Quantity
    from odis_rig.analysis.series_spectra import measure_series
    from odis_rig.analysis.series_tables import series_values, track_rows
    from odis_rig.analysis.spectra import measure_spectra
    from odis_rig.analysis.tables import (
        spectra_tables,
        spectra_values,
    )
    from odis_rig.analysis.tracks import track_series
    from odis_rig.core.errors import InputError
    from odis_rig.files.atomic import all_or_nothing
    from odis_rig.files.regions.typed import read_region_files

    inquiry = Inquiry(
        points or (),
        rectangles or (),
        masks or (),
        references or (),
        option.measure(reference_unit),
        columns or (),
        others=others or (),
        region_files=region_files or (),
    )
    outputs = list(dict.fromkeys(outputs or []))
    texts = [*(quantities or ()), *filter(None, [track])]
    regions = read_region_files(inquiry.region_files) if texts else ()
    asked = [Quantity(text, (), regions, inquiry.reference_unit) for text in texts]
    inputs = [*cubes, *inquiry.files, *(path for one in asked for path in one.files)]
    check_outputs(outputs, SPECTRA_SUFFIXES, overwrite=overwrite, inputs=inputs)
    if (width or panels) and all(path.suffix.lower() == ".csv" for path in outputs):
        raise InputError("`width=` and `panels=` are for a figure. Add `output=figure.pdf`.")
    source = CubeSource(cubes[0], wavelengths, variable, option.quantity(unit), cubes[1:])
    width_mm = option.width_mm(width)
    spectra: Spectra | SeriesSpectra
    tracked, notes = None, []
    if source.is_series:
        if len(asked) > 1:
            raise InputError("A series follows one quantity. Give one, and run again for another.")
        series, tracked = source.open_series(), next(iter(asked), None)
        areas = inquiry.areas(series.first)
        spectra = measure_series(series, areas, inferred=inferred, normalise=normalise)
        followed = track_series(spectra, tracked)
        tables, notes = {followed.label: track_rows(spectra, followed)}, [*followed.notes]
        values = series_values(spectra, followed) if as_json else {}
    elif track:
        raise InputError("`track=` follows a quantity through time. Give a folder of cubes.")
    else:
        cube = source.open()
        spectra = measure_spectra(
            cube, inquiry.areas(cube), inferred=inferred, normalise=normalise, quantities=asked
        )
        tables = spectra_tables(spectra, compare=compare or len(spectra.areas) == 2)
        values = spectra_values(spectra)

    @all_or_nothing
    def save() -> None:
        for path in outputs:
            save_spectra(
                spectra, path, overwrite=overwrite, width_mm=width_mm, panels=panels, track=tracked
            )

    save()
    text = "\n\n".join(f"{aligned([[name]])}\n{folded(rows)}" for name, rows in tables.items())
    show_result(text, {**values, "files": outputs}, as_json=as_json)
    _note_all([*spectra.notes, *notes, *(f"Wrote {path}" for path in outputs)])


@commands.command(
    epilog=examples(
        "odis report pair.cube.ome.tiff",
        "odis report pair.cube.ome.tiff --rect leaf=200,40,16,16 -o figure.pdf",
        "odis report drying --track delta-e",
    )
)
def report(
    paths: AnyFiles,
    output: ReportFile = None,
    pair: PairFile = None,
    track: option.Track = None,
    normalise: option.Normalise = None,
    inferred: option.Inferred = False,
    overwrite: Overwrite = False,
    as_json: Json = False,
    rectangles: option.Rectangles = None,
    points: option.Points = None,
    masks: option.Masks = None,
    others: area_options.Areas = None,
    region_files: area_options.RegionFiles = None,
    references: option.References = None,
    reference_unit: option.ReferenceUnit = None,
    columns: option.Columns = None,
    width: option.Width = None,
    panels: option.Panels = None,
    wavelengths: option.Wavelengths = None,
    variable: option.Variable = None,
    unit: option.CubeUnit = None,
) -> None:
    """Show a capture and its cube on one page or in one figure.

    The report shows the raw frames, the colour picture, the spectra, every band, the verdict and
    the calibration. If you give no areas, it chooses up to four measured areas of different
    colours. The page is a single file that needs no network.
    """
    from odis_rig.analysis.inquiry import CubeSource, Inquiry
    from odis_rig.analysis.report import report_file
    from odis_rig.analysis.series_spectra import SeriesSpectra
    from odis_rig.analysis.series_tables import series_values
    from odis_rig.analysis.tables import spectra_values
    from odis_rig.analysis.tracks import track_series

    source = CubeSource(paths[0], wavelengths, variable, option.quantity(unit), paths[1:])
    inquiry = Inquiry(
        points or (),
        rectangles or (),
        masks or (),
        references or (),
        option.measure(reference_unit),
        columns or (),
        others=others or (),
        region_files=region_files or (),
    )
    done = report_file(
        source,
        inquiry,
        output,
        pair=pair,
        overwrite=overwrite,
        inferred=inferred,
        normalise=normalise,
        width_mm=option.width_mm(width),
        panels=panels,
        track=track,
    )
    _note_all((spectra := done.spectra).notes)
    if isinstance(spectra, SeriesSpectra):
        found = series_values(spectra, track_series(spectra, track))
    else:
        found = spectra_values(spectra)
        if not (done.with_frames or width or panels):
            note(
                "The raw frames are left out, because the capture is not beside the cube. Name it "
                "with --pair."
            )
    values = {"report": done.path, "with_frames": done.with_frames, **found}
    show_result(str(done.path), values, as_json=as_json)


@commands.command(
    epilog=examples(
        "odis export pair.cube.ome.tiff lab1.hdr",
        "odis export pair.cube.ome.tiff lab1.mat",
        "odis export drying drying.nc",
    )
)
def export(
    cubes: option.CubeFiles,
    output: ExportFile,
    overwrite: Overwrite = False,
    as_json: Json = False,
    wavelengths: option.Wavelengths = None,
    variable: option.Variable = None,
    unit: option.CubeUnit = None,
) -> None:
    """Write a cube or a series in a format for other software.

    The export holds the band centres, the unit and the verdict. Arrays are 32-bit floats, and are
    not rescaled. They include inferred spectra, so the maps `measured` and `expected_error` are
    exported too. The error draws and the abundances are not. A series becomes one file in .nc or
    .h5, and a folder in any other format.
    """
    from odis_rig.analysis.export import export_cube, export_series
    from odis_rig.analysis.inquiry import CubeSource
    from odis_rig.analysis.notes import ABUNDANCES_NOT_EXPORTED, INFERRED_EXPORTED, export_notes
    from odis_rig.core.errors import OutputError
    from odis_rig.files.ome import stored_kind

    source = CubeSource(cubes[0], wavelengths, variable, option.quantity(unit), cubes[1:])
    if output.is_file() and (kind := stored_kind(output)):  # as after `odis export *.tiff`
        held = "raw frames" if kind == "pair" else f"a {kind}"
        raise OutputError(f"{output} holds {held}. End the command with the export's name.")
    if source.is_series:
        series = source.open_series()
        files = export_series(series, output, overwrite=overwrite)
        has_maps = any("measured" in member.maps for member in series.members)
        notes, simulated = [*series.notes, *[INFERRED_EXPORTED] * has_maps], series.simulated
        if any("materials" in member.labels for member in series.members):
            notes.append(ABUNDANCES_NOT_EXPORTED)
    else:
        cube = source.open()
        files = export_cube(cube, output, overwrite=overwrite)
        notes, simulated = export_notes(cube), cube.simulated
    _note_all(notes)
    names = files if len(files) <= 4 else [f"{files[0]} and {len(files) - 1} more"]
    values = {"files": files, "simulated": simulated, "notes": notes}
    show_result("\n".join(map(str, names)), values, as_json=as_json)


def _note_all(messages: list[str]) -> None:
    from odis_rig.analysis.tables import printable

    for message in messages:
        note(printable(message))


def folded(rows: "Rows") -> str:
    """Split a wide table into parts, each of which starts with the first column."""
    first, *columns = zip(*rows, strict=True)
    parts = [[first]]
    for column in columns:
        width = sum(max(map(cell_len, one)) + 2 for one in (*parts[-1], column))
        if width > _LONGEST_LINE and len(parts[-1]) > 1:
            parts.append([first])
        parts[-1].append(column)
    return "\n\n".join(aligned([list(row) for row in zip(*part, strict=True)]) for part in parts)


def aligned(rows: "Rows") -> str:
    from odis_rig.analysis.tables import printable

    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) + 2 for column in zip(*rows, strict=True)]
    lines = (
        "".join(
            cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)
        )
        for row in rows
    )
    return "\n".join(line.rstrip() for line in lines)
