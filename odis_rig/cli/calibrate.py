"""odis calibrate: the routines, on a rig or on recorded frames."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from odis_rig.cli.calibrate_show import describe, show, show_calibrated, values_of
from odis_rig.cli.options import Axis, Json, Overwrite
from odis_rig.cli.output import note, show_result, stderr, stdout
from odis_rig.cli.simulation import RigChoice, with_rig_options
from odis_rig.core.bands import parse_bands
from odis_rig.core.calibration_record import KINDS
from odis_rig.core.errors import InputError
from odis_rig.core.heap import keep_freed_memory
from odis_rig.core.optics import Optics, parse_optics
from odis_rig.core.units import check_lux, parse_duration_s, parse_length_mm

if TYPE_CHECKING:
    from odis_rig.calibrate.geometry.sources import Source
    from odis_rig.rig.calibration import Calibrator


def _source(name: str, metavar: str, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text, rich_help_panel="Light source")


def _recorded(name: str, metavar: str, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text, rich_help_panel="Recorded frames")


Lamp = Annotated[str | None, _source("--lamp", "NAME", "fluorescent (tri-phosphor), the default.")]
Lines = Annotated[
    str | None,
    _source("--lines", "NM,NM,...|FILE", "Lasers or other lines that shine together: 450,532,635."),
]
Filters = Annotated[
    str | None, _source("--filters", "NM,NM,...|FILE", "Band-pass filters, used one by one.")
]
FilterWidth = Annotated[float, _source("--filter-width", "NM", "Their full width at half maximum.")]
SourceSpectrum = Annotated[
    Path | None, _source("--spectrum", "FILE", "The measured spectrum of a lamp that has lines.")
]
Exposure = Annotated[
    str | None,
    typer.Option("--exposure", metavar="TIME", help="Such as 200ms. Found by trial unless given."),
]
DarkExposure = Annotated[
    str,
    typer.Option(
        "--exposure", metavar="TIME", help="Your usual exposure. The dark serves all others too."
    ),
]
Tile = Annotated[
    str | None,
    typer.Option(
        "--tile",
        metavar="R|FILE|paper",
        help="The white tile's reflectance: 0.99, 99% or a spectrum. Unless given, plain paper.",
    ),
]
LampSpectrum = Annotated[
    Path | None,
    typer.Option(
        "--lamp-spectrum",
        metavar="FILE",
        help="The lamp's measured spectrum. Cubes then hold relative radiance, not reflectance.",
    ),
]
Pan = Annotated[Path | None, _recorded("--pan", "FILE", "The frame at the conjugate plane.")]
Dispersed = Annotated[Path | None, _recorded("--dispersed", "FILE", "The dispersed frame.")]
BlackLevel = Annotated[
    float | None, _recorded("--black-level", "DN", "A dark pixel's value, for integer frames.")
]

RecordedBands = Annotated[
    str | None, _recorded("--wavelengths", "FIRST:LAST:STEP", "Their bands, if not 450:650:10.")
]
RecordedGlasses = Annotated[str | None, _recorded("--glasses", "CROWN,FLINT", "Of their prism.")]

routines = typer.Typer(invoke_without_command=True)
commands = typer.Typer()
commands.add_typer(routines, name="calibrate")


@routines.callback()
@with_rig_options
def calibrate(
    context: typer.Context,
    choice: RigChoice,
    first: Annotated[
        str, typer.Option("--from", metavar="ROUTINE", help="Start at this routine.")
    ] = "dark",
    exposure: DarkExposure = "500ms",
    lamp: Lamp = None,
    lines: Lines = None,
    spectrum: SourceSpectrum = None,
    tile: Tile = None,
    lamp_spectrum: LampSpectrum = None,
    as_json: Json = False,
) -> None:
    """Measure the rig. Alone, it runs dark, noise, conjugate, dispersion, flat and response.

    odis calibrate

    odis calibrate --from dispersion --lines 450,532,635
    """
    if routine := context.invoked_subcommand:
        sources = map(context.get_parameter_source, context.params)
        if any(source and source.name == "COMMANDLINE" for source in sources):
            raise InputError(f"Write the options after the routine: odis calibrate {routine} ...")
        return
    from odis_rig.calibrate.radiometry.response import read_white_reference

    start = next((kind for kind in KINDS if kind == first.lower()), None)
    if start is None:
        raise InputError(f"--from takes one of {', '.join(KINDS)}, not {first!r}.")
    source = given_source(choice.optics(), lamp=lamp, lines=lines, spectrum=spectrum)
    exposure_s = parse_duration_s(exposure)
    results: dict[str, object] = {}
    bad: list[str] = []
    with _calibrator(choice) as calibrator:
        reference = read_white_reference(
            tile or calibrator.usual_tile, lamp_spectrum, optics=calibrator.rig.optics
        )
        unpinned = replace(calibrator, sim_scene=None, sim_lamp=None)
        for calibrated in unpinned.everything(source, reference, exposure_s, start):
            results[calibrated.result.kind] = values_of(calibrated)
            bad += [] if calibrated.good else [calibrated.result.kind]
            (stderr if as_json else stdout).print(describe(calibrated))
            for sentence in calibrated.notes:
                note(sentence)
    advice = f" Follow the remedies above, and repeat: {', '.join(bad)}." if bad else ""
    show_result(f"The rig is calibrated.{advice}", results, as_json=as_json)


@routines.command()
@with_rig_options
def dark(
    choice: RigChoice,
    exposure: DarkExposure = "500ms",
    frames: Annotated[
        list[Path] | None, _recorded("--frames", "FILE", "A stack of darks; may be repeated.")
    ] = None,
    export: Annotated[
        Path | None, _recorded("--export", "FILE", "Write their mean as a TIFF, for --dark.")
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """The black level, each pixel's offset and dark current, and hot and dead pixels.

    odis calibrate dark

    odis calibrate dark --frames darks.tif --export dark.tif
    """
    from odis_rig.calibrate.sensor.dark import dark_from_files

    if frames:
        calibrated = dark_from_files(frames, export, overwrite=overwrite)
    elif export:
        raise InputError(
            "--export goes with --frames. A rig's dark is stored, and applied for you."
        )
    else:
        exposure_s = parse_duration_s(exposure)
        with _calibrator(choice) as calibrator:
            calibrated = calibrator.dark(exposure_s)
    show_calibrated(calibrated, as_json=as_json)


@routines.command()
@with_rig_options
def noise(
    choice: RigChoice,
    lux: Annotated[
        float | None,
        typer.Option(
            "--lux", help="A meter's reading on the white field, to map lux to electrons."
        ),
    ] = None,
    emva: Annotated[
        Path | None, _recorded("--emva", "DESCRIPTOR", "An EMVA 1288 descriptor file.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Gain, read noise, offset, full well, linearity and dark current, by photon transfer.

    odis calibrate noise --lux 774

    odis calibrate noise --emva EMVA1288_Data.txt
    """
    from odis_rig.calibrate.sensor.emva import noise_from_files

    check_lux(lux)
    if emva:
        calibrated = noise_from_files(emva, lux)
    else:
        with _calibrator(choice) as calibrator:
            calibrated = calibrator.noise(lux)
    show_calibrated(calibrated, as_json=as_json)


@routines.command()
@with_rig_options
def conjugate(
    choice: RigChoice,
    lamp: Lamp = None,
    lines: Lines = None,
    spectrum: SourceSpectrum = None,
    frame: Annotated[
        list[str] | None,
        _recorded("--frame", "POSITION=FILE", "Such as 12mm=a.tif; four times or more."),
    ] = None,
    wavelengths: RecordedBands = None,
    glasses: RecordedGlasses = None,
    as_json: Json = False,
) -> None:
    """The plane of zero dispersion, with the stage's backlash and repeatability.

    odis calibrate conjugate --lines 450,532,635
    """
    from odis_rig.calibrate.geometry.conjugate import conjugate_from_files
    from odis_rig.calibrate.geometry.sources import choose_source

    optics = _optics(choice, wavelengths, glasses, is_recorded=bool(frame))
    source = given_source(optics, lamp=lamp, lines=lines, spectrum=spectrum)
    if frame:
        parts = [text.partition("=") for text in frame]
        paths = {parse_length_mm(position): Path(name) for position, _, name in parts if name}
        if len(paths) < len(frame):
            raise InputError("Give each --frame its own position and its file: 12mm=a.tif.")
        calibrated = conjugate_from_files(source or choose_source(optics=optics), paths)
    else:
        with _calibrator(choice) as calibrator:
            calibrated = calibrator.conjugate(source)
    show_calibrated(calibrated, as_json=as_json)


@routines.command()
@with_rig_options
def dispersion(
    choice: RigChoice,
    lamp: Lamp = None,
    lines: Lines = None,
    filters: Filters = None,
    filter_width: FilterWidth = 10.0,
    spectrum: SourceSpectrum = None,
    exposure: Exposure = None,
    pan: Annotated[
        list[Path] | None, _recorded("--pan", "FILE", "The PAN frame; one for each filter.")
    ] = None,
    dispersed: Annotated[
        list[Path] | None, _recorded("--dispersed", "FILE", "The dispersed frame; likewise.")
    ] = None,
    white_pan: Annotated[
        Path | None,
        _recorded("--white-pan", "FILE", "The same grid in white light, to check the wavelengths."),
    ] = None,
    white_dispersed: Annotated[
        Path | None, _recorded("--white-dispersed", "FILE", "Its dispersed frame.")
    ] = None,
    wavelengths: RecordedBands = None,
    glasses: RecordedGlasses = None,
    export: Annotated[
        Path | None,
        typer.Option(
            "--export", metavar="FILE", help="Write the geometry as .json, or its curve as .csv."
        ),
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """The prism's geometry over the field, from pinholes or slits under a known source.

    odis calibrate dispersion --lines 450,532,635

    odis calibrate dispersion --pan A.tif --dispersed B.tif --export optics.json
    """
    from odis_rig.calibrate.geometry.dispersion import dispersion_from_files
    from odis_rig.calibrate.geometry.export import dispersion_export
    from odis_rig.calibrate.geometry.sources import choose_source

    exposure_s = _duration_s(exposure)
    frames = [
        path for path in (*(pan or []), *(dispersed or []), white_pan, white_dispersed) if path
    ]
    optics = _optics(choice, wavelengths, glasses, is_recorded=bool(frames))
    source = given_source(
        optics, filter_width, lamp=lamp, lines=lines, filters=filters, spectrum=spectrum
    )
    inputs = [*frames, *(Path(listed) for listed in (lines, filters, spectrum) if listed)]
    exporter = dispersion_export(export, overwrite=overwrite, inputs=inputs) if export else None
    if frames:
        calibrated = dispersion_from_files(
            source or choose_source(optics=optics),
            pan or [],
            dispersed or [],
            exporter,
            white_pan=white_pan,
            white_dispersed=white_dispersed,
        )
    else:
        with _calibrator(choice) as calibrator:
            calibrated = calibrator.dispersion(source, exposure_s, exporter)
    show_calibrated(calibrated, as_json=as_json)


@routines.command()
@with_rig_options
def flat(
    choice: RigChoice,
    exposure: Exposure = None,
    pan: Pan = None,
    dispersed: Dispersed = None,
    black_level: BlackLevel = None,
    as_json: Json = False,
) -> None:
    """Pixel gain, shading and the two planes' throughput ratio, from an even white field.

    odis calibrate flat

    odis calibrate flat --pan A.tif --dispersed B.tif --black-level 1310
    """
    from odis_rig.calibrate.radiometry.flat import flat_from_files

    exposure_s = _duration_s(exposure)
    if pan and dispersed:
        calibrated = flat_from_files(pan, dispersed, black_level)
    elif pan or dispersed or black_level is not None:
        raise InputError("For recorded frames, give both --pan and --dispersed.")
    else:
        with _calibrator(choice) as calibrator:
            calibrated = calibrator.flat(exposure_s)
    show_calibrated(calibrated, as_json=as_json)


@routines.command()
@with_rig_options
def response(
    choice: RigChoice,
    tile: Tile = None,
    lamp_spectrum: LampSpectrum = None,
    lux: Annotated[
        float | None,
        typer.Option("--lux", help="A meter's reading at the tile, to check captures' light by."),
    ] = None,
    exposure: Exposure = None,
    pan: Pan = None,
    dispersed: Dispersed = None,
    table: Annotated[
        Path | None, _recorded("--dispersion", "FILE", "Their curve or geometry.")
    ] = None,
    axis: Annotated[
        Axis | None, _recorded("--axis", "columns|rows", "A table's axis. Default: columns.")
    ] = None,
    black_level: BlackLevel = None,
    wavelengths: RecordedBands = None,
    as_json: Json = False,
) -> None:
    """The white reference that turns cubes into reflectance or relative radiance.

    odis calibrate response --tile 99%

    odis calibrate response --tile tile.csv --lamp-spectrum lamp.csv
    """
    from odis_rig.calibrate.radiometry.response import read_white_reference, response_from_files
    from odis_rig.files.geometry_file import read_optics

    check_lux(lux)
    exposure_s = _duration_s(exposure)
    if pan and dispersed and table and exposure_s:
        stated = parse_bands(wavelengths) if wavelengths else None
        optics = Optics(wavelengths=read_optics(table, bands=stated).bands)
        calibrated = response_from_files(
            read_white_reference(tile or "paper", lamp_spectrum, optics=optics),
            *(pan, dispersed, table),
            axis=axis.value if axis else None,
            black_level_dn=black_level,
            exposure_s=exposure_s,
            lux=lux,
        )
    elif pan or dispersed or table or wavelengths or black_level is not None:
        raise InputError(
            "For recorded frames, give --pan, --dispersed, --dispersion and their --exposure."
        )
    else:
        with _calibrator(choice) as calibrator:
            reference = read_white_reference(
                tile or calibrator.usual_tile, lamp_spectrum, optics=calibrator.rig.optics
            )
            calibrated = calibrator.response(reference, exposure_s, lux)
    show_calibrated(calibrated, as_json=as_json)


routines.command()(show)


def given_source(optics: Optics, filter_width_nm: float = 10.0, **given: Any) -> "Source | None":
    """None where no option names one."""
    from odis_rig.calibrate.geometry.sources import choose_source

    if all(one is None for one in given.values()):
        return None
    return choose_source(**given, filter_width_nm=filter_width_nm, optics=optics)


def _optics(
    choice: RigChoice, wavelengths: str | None, glasses: str | None, *, is_recorded: bool
) -> Optics:
    if is_recorded:
        return parse_optics(wavelengths, glasses)
    if wavelengths or glasses:
        raise InputError(
            "--wavelengths and --glasses describe recorded frames. A rig has them in its profile, "
            "under [optics]."
        )
    return choice.optics()


@contextmanager
def _calibrator(choice: RigChoice) -> Iterator["Calibrator"]:
    from odis_rig.rig.calibration import Calibrator

    given = choice.simulation.model_dump(exclude_unset=True)
    keep_freed_memory()
    with choice.open() as rig:
        yield Calibrator(rig, _ask, given.get("scene"), given.get("lamp"))


def _ask(instruction: str) -> None:
    """With no terminal it does not wait: each routine refuses a set-up that is wrong."""
    note(instruction)
    if sys.stdin is not None and sys.stdin.isatty():
        try:
            stderr.input("Press Enter when that is done. ")
        except EOFError:
            raise InputError("The input ended, so nothing was calibrated.") from None


def _duration_s(text: str | None) -> float | None:
    if text is not None and not parse_duration_s(text):
        raise InputError("An exposure must be longer than zero.")
    return None if text is None else parse_duration_s(text)
