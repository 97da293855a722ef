"""`odis reconstruct`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.progress import Progress

from odis_rig.cli.flags import with_flags
from odis_rig.cli.options import Axis, Device, Json, MethodName, Overwrite
from odis_rig.cli.output import note, show_error, show_result, stderr
from odis_rig.cli.reconstruct_show import describe, show_caveats, values_of
from odis_rig.core.errors import InputError, OdisError
from odis_rig.core.heap import keep_freed_memory
from odis_rig.core.method import Method, SdipPreset, Solver
from odis_rig.core.progress import Advance
from odis_rig.core.shown import percent
from odis_rig.core.units import parse_duration_s

if TYPE_CHECKING:
    from odis_rig.reconstruct.batch import Job, Outcome
    from odis_rig.reconstruct.saving import Reconstruction
    from odis_rig.reconstruct.sources import Source

commands = typer.Typer()


def _foreign(metavar: str | None, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Frames from other software")


def _scene(name: str, metavar: str | None, text: str) -> Any:
    panel = "The scene and its light; an AREA is X,Y,W,H, a mask's file or a region's name"
    return typer.Option(name, metavar=metavar, help=text, rich_help_panel=panel)


def _coded(metavar: str, text: str) -> Any:
    panel = "A coded-aperture frame; it also takes --step, --wavelengths and --black-level"
    return typer.Option(metavar=metavar, help=text, rich_help_panel=panel)


def _sdip(metavar: str | None, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="With --method sdip")


Pairs = Annotated[
    list[Path] | None, typer.Argument(metavar="PAIR|FOLDER", help="What to reconstruct.")
]
Destination = Annotated[
    Path | None, typer.Option("--output", "-o", help="The cube's file, or a folder for cubes.")
]
Preview = Annotated[
    bool, typer.Option("--preview", help="A quick cube of half the resolution, with no network.")
]
Weights = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Weights from `odis train`, not the shipped ones."),
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A Dask cluster to send the pairs to.")
]
LaterCalibration = Annotated[
    str | None,
    typer.Option(metavar="latest|NAMES", help="Stored calibrations to use for an older pair."),
]


@contextmanager
def progress_bar(label: str, total: float = 1) -> Iterator[Advance]:
    """It shows the time left, and after Ctrl-C where a cube so far has gone."""
    from odis_rig.reconstruct.saving import UnfinishedSaved

    try:
        with Progress(console=stderr, transient=True, disable=not stderr.is_terminal) as progress:
            yield partial(progress.advance, progress.add_task(label, total=total))
    except UnfinishedSaved as stopped:
        note("Stopped. The cube so far is kept, and marked as unfinished.")
        note(describe(stopped.saved))
        raise


@commands.command()
def reconstruct(
    pairs: Pairs = None,
    method: MethodName = "auto",
    preview: Preview = False,
    model: Weights = None,
    device: Device = "auto",
    scheduler: Scheduler = None,
    calibration: LaterCalibration = None,
    output: Destination = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
    band: Annotated[
        str | None, _scene("--band", "NM:NM", "A filter or the source limits the light to this.")
    ] = None,
    known: Annotated[
        list[str] | None,
        _scene("--known", "AREA=FILE|white", "Its spectrum is known, up to its level. Repeatable."),
    ] = None,
    column: Annotated[
        list[str] | None, _scene("--column", "NAME|N", "Which spectrum, where FILE holds several.")
    ] = None,
    materials: Annotated[
        Path | None,
        _scene("--materials", "FILE", "The scene is a sum of these spectra. Fit their amounts."),
    ] = None,
    white: Annotated[
        str | None, _scene("--white", "AREA", "Give reflectance against this white, in any light.")
    ] = None,
    tile: Annotated[
        str | None, _scene("--tile", "99%|FILE", "That white's reflectance, else taken as 1.")
    ] = None,
    regions: Annotated[
        list[Path] | None, _scene("--regions", "FILE", "Named areas, for --known and --white.")
    ] = None,
    sensor_signal: Annotated[
        bool, _scene("--sensor-signal", None, "Leave the stored response out.")
    ] = False,
    same_light: Annotated[
        bool, _scene("--same-light", None, "The light is that of the stored white reference.")
    ] = False,
    pan: Annotated[Path | None, _foreign("FILE", "The sharp frame.")] = None,
    dispersed: Annotated[
        list[Path] | None, _foreign("FILE", "The dispersed frame. Repeat it for a sweep.")
    ] = None,
    dispersion: Annotated[
        list[Path] | None,
        _foreign("FILE", "A wavelength_nm,shift_px table or a geometry for each frame, in order."),
    ] = None,
    step: Annotated[list[float] | None, _foreign("PX", "A uniform shift per band instead.")] = None,
    axis: Annotated[
        Axis | None, _foreign(None, "What the shifts count: a capture's own axis, or columns.")
    ] = None,
    wavelengths: Annotated[
        str | None, _foreign("FIRST:LAST:STEP", "The bands in nm. The default is 450:650:10.")
    ] = None,
    black_level: Annotated[float | None, _foreign("DN", "The value of no light.")] = None,
    dark: Annotated[Path | None, _foreign("FILE", "A frame with the lens capped instead.")] = None,
    gamma: Annotated[float | None, _foreign("N", "The exponent that makes them linear.")] = None,
    clip_level: Annotated[float | None, _foreign("DN", "Where they saturate.")] = None,
    gain: Annotated[float | None, _foreign("DN/e", "Estimated unless given.")] = None,
    read_noise: Annotated[float | None, _foreign("e", "Estimated unless given.")] = None,
    time_limit: Annotated[str | None, _sdip("TIME", "For each cube, such as 25min.")] = None,
    seed: Annotated[int, _sdip("N", "Of the network's first weights.")] = 0,
    preset: Annotated[SdipPreset, _sdip(None, "paper is for --coded.")] = SdipPreset.tuned,
    coded: Annotated[Path | None, _coded("FILE", "The frame: .mat, .npz, TIFF or PNG.")] = None,
    mask: Annotated[Path | None, _coded("FILE", "Its mask.")] = None,
    variable: Annotated[str | None, _coded("NAME", "The frame's array, of several.")] = None,
    mask_variable: Annotated[str | None, _coded("NAME", "The mask's array.")] = None,
) -> None:
    """Compute the cube of each pair or of a coded frame, and a colour picture of it.

    odis reconstruct pair.tiff

    odis reconstruct pair.tiff --white 40,300,30,30

    odis reconstruct pair.tiff --materials dyes.csv

    odis reconstruct --pan A.tif --dispersed B.tif --dispersion shifts.csv --dark dark.tif

    odis reconstruct --pan A.tif --dispersed B.tif --step 3 --dispersed C.tif --step -3

    odis reconstruct --coded Y.mat --mask M.mat --step 2 --wavelengths 450:650:10
    """
    from odis_rig.files.frames.coded import CodedFiles
    from odis_rig.files.frames.foreign import ForeignFrames
    from odis_rig.reconstruct.batch import pair_files, plan_jobs
    from odis_rig.reconstruct.from_files import reconstruct_coded_file, reconstruct_file
    from odis_rig.reconstruct.stated import read_stated

    keep_freed_memory()
    foreign = ForeignFrames(
        pan=pan,
        dispersed=dispersed or None,
        dispersion=dispersion or None,
        step_px=step or None,
        axis=axis.value if axis else None,
        black_level_dn=black_level,
        dark=dark,
        gamma=gamma,
        clip_level_dn=clip_level,
        gain_dn_per_e=gain,
        read_noise_e=read_noise,
        wavelengths=None if coded or mask else wavelengths,
    )
    solver = Solver(
        Method.sdip if coded and method == Method.auto else method,
        preview,
        model and model.absolute(),
        device,
        preset,
        seed,
        None if time_limit is None else parse_duration_s(time_limit),
    )
    if coded or mask or variable or mask_variable:
        if not (coded and mask and wavelengths) or not step or len(step) > 1:
            raise InputError(
                "A coded frame needs all of --coded, --mask, --step and --wavelengths, once each."
            )
        has_others = replace(foreign, step_px=None, black_level_dn=None) != ForeignFrames()
        of_scene = band, known, column, materials, white, tile, regions, sensor_signal, same_light
        if has_others or pairs or scheduler or calibration or any(of_scene):
            raise InputError("--coded takes no pair, and none of a pair's options. Leave them out.")
        named = CodedFiles(coded, mask, step[0], wavelengths, variable, mask_variable, black_level)
        with progress_bar("Reconstructing") as advance:
            done = reconstruct_coded_file(
                named, output, solver=solver, overwrite=overwrite, advance=advance
            )
        _show(done, as_json=as_json)
        return
    files = pair_files(pairs or [])
    if not (files or foreign.frame_files):
        raise InputError("Name a pair file or a folder, or give --pan and --dispersed.")
    stated = read_stated(
        band=band,
        known=known or (),
        columns=column or (),
        materials=materials,
        white=white,
        tile=tile,
        sensor_signal=sensor_signal,
        same_light=same_light,
        region_files=regions or (),
    )
    sources: list[Source] = list(files)
    if foreign != ForeignFrames():
        sources = [replace(foreign, stack=path) for path in files] or [foreign]
    if scheduler or len(sources) > 1 or any(path.is_dir() for path in pairs or []):
        jobs = plan_jobs(
            sources, output, solver, calibration=calibration, stated=stated, overwrite=overwrite
        )
        _run_batch(jobs, scheduler, skipped=len(sources) - len(jobs), as_json=as_json)
        return
    with progress_bar("Reconstructing") as advance:
        done = reconstruct_file(
            sources[0],
            output,
            solver=solver,
            calibration=calibration,
            stated=stated,
            overwrite=overwrite,
            advance=advance,
        )
    _show(done, as_json=as_json)


def _show(done: "Reconstruction", *, as_json: bool) -> None:
    if done.metadata.simulated:
        note("Simulated pair: this cube is not a measurement.")
    show_caveats(done)
    show_result(describe(done), values_of(done), as_json=as_json)


def _run_batch(jobs: "list[Job]", scheduler: str | None, *, skipped: int, as_json: bool) -> None:
    from odis_rig.reconstruct.batch import run_jobs

    cubes, failures = [], []

    def finished(job: "Job", outcome: "Outcome") -> None:
        if isinstance(outcome, OdisError):
            show_error(str(outcome))
            failures.append({"pair": job.pair, "error": with_flags(str(outcome))})
            return
        simulated, found = " (simulated)" * outcome.metadata.simulated, outcome.coverage
        share = f": {percent(found.measured_share)} measured" if found else ""
        note(f"Wrote {outcome.cube}{simulated}{share}")
        show_caveats(outcome, prefix=f"{outcome.cube.name}: ")
        cubes.append(values_of(outcome))

    with progress_bar("Reconstructing", len(jobs)) as advance:
        run_jobs(jobs, finished, scheduler, advance)
    text = f"Cubes: {len(cubes)} written, {skipped} already there, {len(failures)} failed."
    show_result(text, {"cubes": cubes, "skipped": skipped, "failed": failures}, as_json=as_json)
    if failures:
        raise typer.Exit(1)
