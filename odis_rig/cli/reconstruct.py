"""`odis reconstruct`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import typer
from rich.progress import Progress

from odis_rig.cli import reconstruct_options as option
from odis_rig.cli.flags import with_flags
from odis_rig.cli.help import Commands, examples
from odis_rig.cli.options import Device, MethodName, Overwrite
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

commands = Commands()


@contextmanager
def progress_bar(label: str, total: float = 1) -> Iterator[Advance]:
    """Show the time left. After Ctrl-C, say where the unfinished cube was saved."""
    from odis_rig.reconstruct.saving import UnfinishedSaved

    try:
        with Progress(console=stderr, transient=True, disable=not stderr.is_terminal) as progress:
            yield partial(progress.advance, progress.add_task(label, total=total))
    except UnfinishedSaved as stopped:
        note("Stopped. The cube was saved, and is marked as unfinished.")
        note(describe(stopped.saved))
        raise


@commands.command(
    epilog=examples(
        "odis reconstruct pair.tiff",
        "odis reconstruct pair.tiff --white 40,300,30,30 --tile 99%",
        "odis reconstruct pair.tiff --materials dyes.csv",
        "odis reconstruct night1 --output cubes",
        "odis reconstruct --pan A.tif --dispersed B.tif --step 3 --dark dark.tif",
        "odis reconstruct --coded Y.mat --mask M.mat --step 2 --wavelengths 450:650:10",
    )
)
def reconstruct(
    pairs: option.Captures = None,
    output: option.Destination = None,
    method: MethodName = "auto",
    preview: option.Preview = False,
    device: Device = "auto",
    overwrite: Overwrite = False,
    as_json: option.Json = False,
    white: option.White = None,
    tile: option.Tile = None,
    known: option.Known = None,
    column: option.Columns = None,
    regions: option.Regions = None,
    materials: option.Materials = None,
    band: option.Band = None,
    sensor_signal: option.SensorSignal = False,
    same_light: option.SameLight = False,
    model: option.Weights = None,
    calibration: option.LaterCalibration = None,
    scheduler: option.Scheduler = None,
    pan: option.Pan = None,
    dispersed: option.Dispersed = None,
    dispersion: option.Curves = None,
    step: option.Steps = None,
    axis: option.CurveAxis = None,
    wavelengths: option.Bands = None,
    black_level: option.BlackLevel = None,
    dark: option.Dark = None,
    gamma: option.Gamma = None,
    clip_level: option.ClipLevel = None,
    gain: option.Gain = None,
    read_noise: option.ReadNoise = None,
    time_limit: option.TimeLimit = None,
    seed: option.Seed = 0,
    preset: option.Preset = SdipPreset.tuned,
    coded: option.Coded = None,
    mask: option.Mask = None,
    variable: option.Variable = None,
    mask_variable: option.MaskVariable = None,
) -> None:
    """Compute the cube of a capture, and a colour picture of it.

    For `NAME.tiff`, it writes `NAME.cube.ome.tiff` and `NAME.cube.png`, and prints how much of the
    scene was measured. It needs no rig, because each capture holds its calibration. A capture that
    would give a wrong cube is refused.

    Several captures or a folder form a batch, which you can run again at any time. A batch skips
    each cube that was already made with the same settings. If one capture fails, the others
    continue, and the exit status is 1.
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
            raise InputError(
                "--coded takes no capture, and no options for captures. Leave them out."
            )
        named = CodedFiles(coded, mask, step[0], wavelengths, variable, mask_variable, black_level)
        with progress_bar("Reconstructing") as advance:
            done = reconstruct_coded_file(
                named, output, solver=solver, overwrite=overwrite, advance=advance
            )
        _show(done, as_json=as_json)
        return
    files = pair_files(pairs or [])
    if not (files or foreign.frame_files):
        raise InputError("Name a capture or a folder, or give --pan and --dispersed.")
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
        note("Simulated capture: this cube is not a measurement.")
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
