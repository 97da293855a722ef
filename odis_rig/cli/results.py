"""`odis info`, `spectrum`, `report` and `export`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.cells import cell_len

from odis_rig.cli import result_options as option
from odis_rig.cli.options import Json, Overwrite
from odis_rig.cli.output import note, show_result

if TYPE_CHECKING:
    from odis_rig.analysis.tables import Rows

commands = typer.Typer()

AnyFile = Annotated[Path, typer.Argument(metavar="PAIR|CUBE", help="What to look into.")]
SpectraFiles = Annotated[
    list[Path] | None,
    typer.Option("--output", "-o", help="A .csv table, or a .png, .pdf or .svg plot; or several."),
]
ReportFile = Annotated[
    Path | None,
    typer.Option("--output", "-o", help="A .html page (the default), or a .png, .pdf or .svg."),
]
PairFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The cube's pair, where it is not beside it.")
]
ExportFile = Annotated[
    Path,
    typer.Argument(metavar="OUT", help=".hdr (ENVI), .mat, .npz, .png, or .tif for each band."),
]


@commands.command()
def info(path: AnyFile, as_json: Json = False, variable: option.Variable = None) -> None:
    """Say what a pair or a cube is, and where it came from.

    odis info pair.tiff
    """
    from odis_rig.analysis.facts import describe_file

    found = describe_file(path, variable)
    rows = [[f"{name}:", text] for name, text in found.facts.items()]
    show_result(aligned(rows), found.values, as_json=as_json)


@commands.command()
def spectrum(
    cube: option.CubeFile,
    outputs: SpectraFiles = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
    inferred: option.Inferred = False,
    points: option.Points = None,
    rectangles: option.Rectangles = None,
    masks: option.Masks = None,
    references: option.References = None,
    reference_unit: option.ReferenceUnit = None,
    columns: option.Columns = None,
    wavelengths: option.Wavelengths = None,
    variable: option.Variable = None,
    unit: option.CubeUnit = None,
) -> None:
    """Measure the spectra of points, rectangles and masks, and compare them with a spectrometer.

    odis spectrum pair.cube.ome.tiff --point 120,80 --rect leaf=200,40,16,16 -o spectra.csv

    odis spectrum pair.cube.ome.tiff --mask leaf.png --reference leaf.txt -o overlay.pdf
    """
    from odis_rig.analysis.export import SPECTRA_SUFFIXES, check_outputs, save_spectra
    from odis_rig.analysis.inquiry import CubeSource, Inquiry
    from odis_rig.analysis.spectra import measure_spectra
    from odis_rig.analysis.tables import (
        area_rows,
        band_rows,
        comparison_rows,
        difference_rows,
        heading,
        spectra_values,
    )

    inquiry = Inquiry(
        points or (),
        rectangles or (),
        masks or (),
        references or (),
        option.measure(reference_unit),
        columns or (),
    )
    outputs = list(dict.fromkeys(outputs or []))
    check_outputs(outputs, SPECTRA_SUFFIXES, overwrite=overwrite, inputs=[cube, *inquiry.files])
    bands = CubeSource(cube, wavelengths, variable, option.quantity(unit)).open()
    spectra = measure_spectra(bands, inquiry.areas(bands), inferred=inferred)
    for path in outputs:
        save_spectra(spectra, path, overwrite=overwrite)
    parts = band_rows, area_rows, comparison_rows, difference_rows
    tables = [[[heading(spectra)]], *(rows(spectra) for rows in parts)]
    text = "\n\n".join(aligned(rows) for rows in tables if rows)
    show_result(text, {**spectra_values(spectra), "files": outputs}, as_json=as_json)
    _note_all([*spectra.notes, *(f"Wrote {path}" for path in outputs)])


@commands.command()
def report(
    path: AnyFile,
    output: ReportFile = None,
    pair: PairFile = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
    inferred: option.Inferred = False,
    points: option.Points = None,
    rectangles: option.Rectangles = None,
    masks: option.Masks = None,
    references: option.References = None,
    reference_unit: option.ReferenceUnit = None,
    columns: option.Columns = None,
    wavelengths: option.Wavelengths = None,
    variable: option.Variable = None,
    unit: option.CubeUnit = None,
) -> None:
    """Put a capture on one page: raw frames, bands, picture, spectra, verdict and calibration.

    odis report pair.cube.ome.tiff

    odis report pair.cube.ome.tiff --rect leaf=200,40,16,16 --reference leaf.txt -o figure.pdf
    """
    from odis_rig.analysis.inquiry import CubeSource, Inquiry
    from odis_rig.analysis.report import report_file
    from odis_rig.analysis.tables import spectra_values

    source = CubeSource(path, wavelengths, variable, option.quantity(unit))
    inquiry = Inquiry(
        points or (),
        rectangles or (),
        masks or (),
        references or (),
        option.measure(reference_unit),
        columns or (),
    )
    done = report_file(source, inquiry, output, pair=pair, inferred=inferred, overwrite=overwrite)
    _note_all(done.spectra.notes)
    if not done.with_frames:
        note("The raw frames are left out, as they are not beside the cube. Name them with --pair.")
    values = {"report": done.path, "with_frames": done.with_frames, **spectra_values(done.spectra)}
    show_result(str(done.path), values, as_json=as_json)


@commands.command()
def export(
    cube: option.CubeFile,
    output: ExportFile,
    overwrite: Overwrite = False,
    as_json: Json = False,
    wavelengths: option.Wavelengths = None,
    variable: option.Variable = None,
    unit: option.CubeUnit = None,
) -> None:
    """Write a cube for other software, with its band centres, unit and verdict.

    odis export pair.cube.ome.tiff lab1.hdr

    odis export pair.cube.ome.tiff lab1.mat
    """
    from odis_rig.analysis.export import export_cube
    from odis_rig.analysis.inquiry import CubeSource

    bands = CubeSource(cube, wavelengths, variable, option.quantity(unit)).open().read()
    files = export_cube(bands, output, overwrite=overwrite)
    if bands.simulated:
        note("Simulated: this cube is not a measurement.")
    names = files if len(files) <= 2 else [f"{files[0]} and {len(files) - 1} more"]
    values = {"files": files, "simulated": bands.simulated}
    show_result("\n".join(map(str, names)), values, as_json=as_json)


def _note_all(messages: list[str]) -> None:
    from odis_rig.analysis.tables import printable

    for message in messages:
        note(printable(message))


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
