"""`odis calibrate`: the routines, on a rig or on recorded frames."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from odis_rig.cli import calibrate_options as option
from odis_rig.cli.calibrate_show import describe, show, show_calibrated, values_of
from odis_rig.cli.help import Commands, examples
from odis_rig.cli.options import Overwrite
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


routines = Commands(invoke_without_command=True, subcommand_metavar="[COMMAND] [ARGS]...")
commands = Commands()
commands.add_typer(routines, name="calibrate")


@routines.callback(
    epilog=examples(
        "odis calibrate",
        "odis calibrate --from dispersion --lines 450,532,635",
        "odis calibrate --simulate --sim-rig 3",
    )
)
@with_rig_options
def calibrate(
    context: typer.Context,
    choice: RigChoice,
    first: option.First = "dark",
    exposure: option.DarkExposure = "500ms",
    lamp: option.Lamp = None,
    lines: option.Lines = None,
    spectrum: option.SourceSpectrum = None,
    tile: option.Tile = None,
    lamp_spectrum: option.LampSpectrum = None,
    as_json: option.AllJson = False,
) -> None:
    """Calibrate the rig, with all six routines or with one.

    With no routine, it runs `dark`, `noise`, `conjugate`, `dispersion`, `flat` and `response` in
    turn. Each says what to put in front of the lens, and stores its result with a plot. Later
    captures use these results. A real rig needs at least `dark` and `dispersion` before it gives a
    cube.

    A routine refuses a result that cannot be used, and stores nothing. Otherwise it marks its
    values as good or bad, and gives a remedy for each bad one. A bad value does not change the exit
    status. Uncertainties are one standard deviation. Results from recorded frames are printed and
    kept, but never applied to a capture.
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
        with_own_targets = replace(calibrator, sim_scene=None, sim_lamp=None)
        for calibrated in with_own_targets.everything(source, reference, exposure_s, start):
            results[calibrated.result.kind] = values_of(calibrated)
            bad += [] if calibrated.good else [calibrated.result.kind]
            (stderr if as_json else stdout).print(describe(calibrated))
            for sentence in calibrated.notes:
                note(sentence)
    advice = (
        f" Some values are bad. Follow the remedies above, and repeat: {', '.join(bad)}."
        if bad
        else ""
    )
    show_result(f"The rig is calibrated.{advice}", results, as_json=as_json)


@routines.command(
    epilog=examples(
        "odis calibrate dark", "odis calibrate dark --frames darks.tif --export dark.tif"
    )
)
@with_rig_options
def dark(
    choice: RigChoice,
    exposure: option.DarkExposure = "500ms",
    frames: option.DarkFrames = None,
    export: option.DarkExport = None,
    overwrite: Overwrite = False,
    as_json: option.Json = False,
) -> None:
    """Measure the black level, the dark current and bad pixels.

    It needs the lens cap, and takes about 45 s. It finds each pixel's offset and dark current, and
    the hot and stuck pixels. Run it again after you change the gain, the binning or the black
    level, or if the sensor's temperature changes by more than 3 °C.
    """
    from odis_rig.calibrate.sensor.dark import dark_from_files

    if frames:
        calibrated = dark_from_files(frames, export, overwrite=overwrite)
    elif export:
        raise InputError(
            "--export needs --frames. A rig's dark calibration is stored and applied automatically."
        )
    else:
        exposure_s = parse_duration_s(exposure)
        with _calibrator(choice) as calibrator:
            calibrated = calibrator.dark(exposure_s)
    show_calibrated(calibrated, as_json=as_json)


@routines.command(
    epilog=examples(
        "odis calibrate noise --lux 774", "odis calibrate noise --emva EMVA1288_Data.txt"
    )
)
@with_rig_options
def noise(
    choice: RigChoice,
    lux: option.NoiseLux = None,
    emva: option.Emva = None,
    as_json: option.Json = False,
) -> None:
    """Measure the sensor's gain, read noise and full well.

    It needs an evenly lit white field, and then the lens cap. It uses photon transfer, as in EMVA
    1288, on the central 256 × 256 pixels. It also gives the offset, the linearity and the dark
    current.
    """
    from odis_rig.calibrate.sensor.emva import noise_from_files

    check_lux(lux)
    if emva:
        calibrated = noise_from_files(emva, lux)
    else:
        with _calibrator(choice) as calibrator:
            calibrated = calibrator.noise(lux)
    show_calibrated(calibrated, as_json=as_json)


@routines.command(
    epilog=examples("odis calibrate conjugate", "odis calibrate conjugate --lines 450,532,635")
)
@with_rig_options
def conjugate(
    choice: RigChoice,
    lamp: option.Lamp = None,
    lines: option.Lines = None,
    spectrum: option.SourceSpectrum = None,
    frame: option.PositionFrames = None,
    wavelengths: option.RecordedBands = None,
    glasses: option.RecordedGlasses = None,
    as_json: option.Json = False,
) -> None:
    """Find the conjugate plane, where the image has no dispersion.

    It needs a grid of pinholes or slits under a line source. It searches 1.8 mm to each side of the
    profile's `conjugate_mm`, and also measures the stage's backlash and repeatability. After a new
    conjugate plane, run `dispersion` and `flat` again.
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


@routines.command(
    epilog=examples(
        "odis calibrate dispersion",
        "odis calibrate dispersion --lines 450,532,635",
        "odis calibrate dispersion --pan A.tif --dispersed B.tif --export optics.json",
    )
)
@with_rig_options
def dispersion(
    choice: RigChoice,
    lamp: option.Lamp = None,
    lines: option.Lines = None,
    filters: option.Filters = None,
    filter_width: option.FilterWidth = 10.0,
    spectrum: option.SourceSpectrum = None,
    exposure: option.Exposure = None,
    pan: option.Pans = None,
    dispersed: option.DispersedFrames = None,
    white_pan: option.WhitePan = None,
    white_dispersed: option.WhiteDispersed = None,
    wavelengths: option.RecordedBands = None,
    glasses: option.RecordedGlasses = None,
    export: option.GeometryExport = None,
    overwrite: Overwrite = False,
    as_json: option.Json = False,
) -> None:
    """Measure the shift of each wavelength, over the whole frame.

    It needs a grid of pinholes or slits that fills the frame, first under a line source and then in
    white light. For 450 to 650 nm, the source needs three lines at least 20 nm apart, one of them
    below 505 nm. The stage moves to both sides of the conjugate plane. The white light shows the
    filter's edges, which are later used to check each capture.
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


@routines.command(
    epilog=examples(
        "odis calibrate flat",
        "odis calibrate flat --pan A.tif --dispersed B.tif --black-level 1310",
    )
)
@with_rig_options
def flat(
    choice: RigChoice,
    exposure: option.Exposure = None,
    pan: option.Pan = None,
    dispersed: option.Dispersed = None,
    black_level: option.BlackLevel = None,
    as_json: option.Json = False,
) -> None:
    """Measure the shading and each pixel's gain.

    It needs a white surface that fills the frame. Light it evenly, because uneven light is taken
    for shading. It also finds dead pixels, and the ratio of the light at the two planes. Run
    `dispersion` first.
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


@routines.command(
    epilog=examples(
        "odis calibrate response --tile 99%",
        "odis calibrate response --tile tile.csv --lamp-spectrum lamp.csv",
    )
)
@with_rig_options
def response(
    choice: RigChoice,
    tile: option.Tile = None,
    lamp_spectrum: option.LampSpectrum = None,
    lux: option.TileLux = None,
    exposure: option.Exposure = None,
    pan: option.Pan = None,
    dispersed: option.Dispersed = None,
    table: option.Curve = None,
    axis: option.CurveAxis = None,
    black_level: option.BlackLevel = None,
    wavelengths: option.RecordedBands = None,
    as_json: option.Json = False,
) -> None:
    """Measure the white reference, so that cubes hold reflectance.

    It needs a white tile about 30 px wide on a black background, lit as your samples will be. Leave
    the tile in the frame afterwards, so that each capture can measure its own light on it. Bands
    with too little light are marked as weak.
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


routines.command(
    epilog=examples(
        "odis calibrate show",
        "odis calibrate show dispersion_004 dispersion_009",
        "odis calibrate show --restore dispersion_004",
    )
)(show)


def given_source(optics: Optics, filter_width_nm: float = 10.0, **given: Any) -> "Source | None":
    """Return the line source that the options describe, or None if none is given."""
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
    """Print an instruction. With no terminal, do not wait: a routine refuses a wrong set-up."""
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
