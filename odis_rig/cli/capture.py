"""`odis capture`."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from rich.filesize import decimal
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from odis_rig.acquire.events import Event, Notice, PairSaved, Report, Started
from odis_rig.cli.options import Json, MethodName, Overwrite
from odis_rig.cli.output import note, show_result, stderr, warn
from odis_rig.cli.simulation import RigChoice, SimTruth, with_rig_options
from odis_rig.core.errors import InputError, OutputError
from odis_rig.core.units import format_duration, parse_band_nm, parse_duration_s, parse_length_mm

if TYPE_CHECKING:
    from odis_rig.core.plan import Plan
    from odis_rig.rig.capture import Recording, Saving

commands = typer.Typer()


def _option(panel: str, metavar: str | None, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel=panel)


Scene = Annotated[str, typer.Option(metavar="LABEL", help="The label that names the files.")]
ExposureTime = Annotated[str, typer.Option(metavar="TIME|auto", help="Such as 500ms, or auto.")]
Destination = Annotated[
    Path | None, typer.Option("--output", "-o", help="A pair's file, or a series' folder.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only state the time and the disk space.")]
Reconstruct = Annotated[
    bool, typer.Option("--reconstruct", help="Also make each pair's cube, in the background.")
]
Planes = Annotated[
    str | None,
    typer.Option(
        metavar="N|auto",
        help="Sweep N planes, PAN among them. The default is a pair; auto chooses for the light.",
    ),
]
Count = Annotated[int | None, _option("Series", "N", "Record N pairs or sweeps.")]
Duration = Annotated[str | None, _option("Series", "TIME", "Record for this long, such as 8h.")]
Interval = Annotated[str | None, _option("Series", "TIME", "Start a pair this often.")]
Resume = Annotated[bool, _option("Series", None, "Carry on an interrupted series.", "--resume")]
Average = Annotated[int, _option("Frames", "N", "Average N frames at each plane.")]
Brackets = Annotated[
    int, _option("Frames", "N", "Take N exposure times, each a quarter of the one before.")
]
Mains = Annotated[
    int | None, _option("Frames", "50|60", "The mains frequency, for auto and brackets.")
]
Travel = Annotated[
    str | None, _option("Frames", "LENGTH", "The prism's travel, in place of the profile's.")
]
Band = Annotated[
    str | None, _option("Frames", "NM:NM", "A filter or the source limits the light to this range.")
]
Notes = Annotated[str, _option("For the record", "TEXT", "Kept in each pair.")]
Operator = Annotated[str, _option("For the record", "NAME", "Who took the pairs.")]
Lux = Annotated[float | None, _option("For the record", "N", "A light meter's reading.")]


@commands.command()
@with_rig_options
def capture(
    choice: RigChoice,
    scene: Scene,
    exposure: ExposureTime,
    output: Destination = None,
    overwrite: Overwrite = False,
    dry_run: DryRun = False,
    reconstruct: Reconstruct = False,
    method: MethodName = "auto",
    as_json: Json = False,
    planes: Planes = None,
    count: Count = None,
    duration: Duration = None,
    interval: Interval = None,
    resume: Resume = False,
    average: Average = 1,
    brackets: Brackets = 1,
    mains: Mains = None,
    travel: Travel = None,
    band: Band = None,
    notes: Notes = "",
    operator: Operator = "",
    lux: Lux = None,
    sim_truth: SimTruth = None,
) -> None:
    """Record a pair of frames or a sweep, or a series of them.

    odis capture --scene lab1 --exposure 500ms

    odis capture --scene lab1 --exposure 500ms --planes 9

    odis capture --scene leaf --exposure auto --duration 8h --interval 1min --output night
    """
    from odis_rig.core.plan import Plan
    from odis_rig.rig.capture import Saving

    plan = Plan(
        scene=scene,
        exposure_s="auto" if exposure.strip().lower() == "auto" else parse_duration_s(exposure),
        count=count,
        duration_s=None if duration is None else parse_duration_s(duration),
        interval_s=None if interval is None else parse_duration_s(interval),
        average=average,
        brackets=brackets,
        travel_mm=None if travel is None else parse_length_mm(travel),
        planes=_plane_count(planes),
        band_nm=None if band is None else parse_band_nm(band),
        mains_hz=mains,  # type: ignore[arg-type]  # the plan refuses other values
        notes=notes,
        operator=operator,
        lux=lux,
    )
    saving = Saving(
        output=output,
        overwrite=overwrite,
        resume=resume,
        reconstruct=method if reconstruct else None,
    )
    if dry_run:
        _show_forecast(choice, plan, saving, as_json)
    else:
        _record(choice, plan, saving, sim_truth, as_json)


def _plane_count(text: str | None) -> int | Literal["auto"] | None:
    if text is None:
        return None
    if text.strip().lower() == "auto":
        return "auto"
    try:
        return int(text)
    except ValueError:
        raise typer.BadParameter(
            f"{text!r} is neither a whole number nor auto.", param_hint="--planes"
        ) from None


def _record(
    choice: RigChoice, plan: "Plan", saving: "Saving", truth: Path | None, as_json: bool
) -> None:
    from odis_rig.acquire.placement import planes_of
    from odis_rig.core.profile import SIMULATED
    from odis_rig.files.atomic import discard, refuse_existing
    from odis_rig.files.cube_file import write_cube
    from odis_rig.files.pair_file import read_pair
    from odis_rig.rig.capture import record
    from odis_rig.rig.opening import open_rig
    from odis_rig.rig.true_cube import true_cube_of
    from odis_rig.store.profiles import choose_profile

    destination = saving.destination(plan)  # before homing moves the stage
    if truth:
        if destination.holds(truth):
            raise OutputError(f"The raw frames go to {truth}. Give --sim-truth another name.")
        refuse_existing(truth, saving.overwrite, inputs=[Path(choice.simulation.scene)])
        profile = choose_profile(choice.profile, simulate=choice.simulate)
        if SIMULATED not in (profile.camera.driver, profile.stage.driver):
            raise InputError("A real rig has no true cube. Drop --sim-truth, or add --simulate.")
    with open_rig(
        choice.profile,
        simulate=choice.simulate,
        simulation=choice.simulation,
        home=choice.home,
        check=lambda instrument: planes_of(plan, instrument),
    ) as rig:
        if simulated := rig.instrument.simulated:
            note("Simulated rig: these frames are not measurements.")
        with _shown_events(with_bar=plan.is_series) as show:

            def report(event: Event) -> None:
                if truth and saving.overwrite and isinstance(event, PairSaved):
                    discard(truth)  # If the capture is stopped, it would pass for the new pair's.
                show(event)

            recording = record(rig, plan, saving, report=report)
        if truth and rig.bench and recording.pairs:
            true_cube = true_cube_of(read_pair(recording.pairs[-1]), rig.bench)
            write_cube(true_cube, truth, overwrite=saving.overwrite)
        elif truth:
            warn(f"Nothing was captured, so {truth} was not written.")
    values = {
        "output": recording.output,
        "pairs": recording.pairs,
        "verdicts": recording.outcomes,
        "cubes": recording.cubes,
        "exposure_s": recording.exposure_s,
        "planes": len(recording.planes.stops),
        "positions_mm": [stop.position_mm for stop in recording.planes.stops],
        "simulated": simulated,
    }
    show_result(_summary(plan, recording), values, as_json=as_json)
    if missing := recording.without_cube:
        raise OutputError(
            f"The {recording.planes.noun}s are saved, but no cube was made for {len(missing)} of "
            f"them, starting with {missing[0]}. The reasons are above."
        )


@contextmanager
def _shown_events(*, with_bar: bool) -> Iterator[Report]:
    columns = "Saved", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    hidden = not (with_bar and stderr.is_terminal)
    with Progress(*columns, console=stderr, transient=True, disable=hidden) as progress:
        task = progress.add_task("", total=None)

        def show(event: Event) -> None:
            match event:
                case Started():
                    progress.update(task, total=event.expected_count)
                case PairSaved():
                    progress.advance(task)
                    (warn if event.verdict.outcome in ("warning", "refused") else note)(
                        event.message
                    )
                case Notice(warning=True):
                    warn(event.message)
                case _:
                    note(event.message)

        yield show


def _summary(plan: "Plan", recording: "Recording") -> str:
    if not plan.is_series:
        return "\n".join(map(str, recording.pairs + recording.cubes))
    if not recording.pairs:
        return f"The series in {recording.output} was already complete."
    words = {"cannot tell": "with no fault found", "warning": "with a warning"}
    counts = Counter(recording.outcomes)
    tally = ", ".join(f"{count} {words.get(name, name)}" for name, count in counts.most_common())
    return f"{recording.planes.noun.title()}s saved in {recording.output}: {tally}."


def _show_forecast(choice: RigChoice, plan: "Plan", saving: "Saving", as_json: bool) -> None:
    from odis_rig.rig.capture import dry_run
    from odis_rig.rig.opening import open_rig
    from odis_rig.store.profiles import choose_profile

    profile = choose_profile(choice.profile, simulate=choice.simulate)
    unhomed = profile.stage.model_copy(update={"safe_to_home": False})
    with open_rig(
        profile.model_copy(update={"stage": unhomed}), simulation=choice.simulation
    ) as rig:
        ahead = dry_run(rig, plan, saving)
    ahead.refuse_full_disk()
    if plan.planes == "auto":
        note("This forecast is for the most planes that auto may choose.")
    exposures = ", plus the exposures that auto chooses" if plan.exposure_s == "auto" else ""
    text = (
        f"{ahead.noun.title()}s: {ahead.pair_count}, into {ahead.folder.resolve()}\n"
        f"Stage: {ahead.layout}\n"
        f"Time:  {format_duration(ahead.total_s)}; a cycle takes "
        f"{format_duration(ahead.cycle_s)}{exposures}\n"
        f"Disk:  {decimal(ahead.total_bytes)} of {decimal(ahead.free_bytes)} free"
    )
    show_result(text, {**vars(ahead), "simulated": rig.instrument.simulated}, as_json=as_json)
