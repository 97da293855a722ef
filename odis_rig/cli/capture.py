"""`odis capture`."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from rich.filesize import decimal
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from odis_rig.acquire.events import Event, Notice, PairSaved, Report, Started
from odis_rig.cli.help import Commands, common, examples, panel
from odis_rig.cli.options import json_option
from odis_rig.cli.output import note, show_result, stderr, stdout, warn
from odis_rig.cli.simulation import RigChoice, SimTruth, with_rig_options
from odis_rig.core.errors import InputError, OutputError
from odis_rig.core.units import format_duration, parse_band_nm, parse_duration_s, parse_length_mm

if TYPE_CHECKING:
    from odis_rig.core.plan import Plan
    from odis_rig.rig.capture import Recording, Saving

commands = Commands()


_series = panel("Series")
_frames = panel("Frames and light")
_cubes = panel("Cubes")
_notes = panel("Notes to store in each capture")

Scene = Annotated[
    str,
    common(
        "--scene", "LABEL", "Label the scene with any text. Its letters and digits name the files."
    ),
]
ExposureTime = Annotated[
    str,
    common(
        "--exposure",
        "TIME|auto",
        "Expose each frame for this time, such as `500ms`. `auto` brings the highlights to at "
        "most 75% of the sensor's range, with at most 10 s. A series chooses its exposure once.",
    ),
]
Planes = Annotated[
    str | None,
    common(
        "--planes",
        "N|auto",
        "Take N frames, including the PAN frame. 2 gives a pair, and 3 to 33 give a sweep. `auto` "
        "chooses 5 in bright light and 3 in dim light, for a still scene. The default is the "
        "profile's number, usually 2.",
    ),
]
Destination = Annotated[
    Path | None,
    common(
        "--output -o",
        "FILE|FOLDER",
        "Write to this .tiff file or folder. The default is a new file such as `lab1_001.tiff`, "
        "or for a series a new folder such as `lab1_series_001`.",
    ),
]
Overwrite = Annotated[
    bool,
    common(
        "--overwrite",
        None,
        "Replace an existing capture or series, and delete its cubes and pictures. Simulated "
        "frames never replace real ones.",
    ),
]
DryRun = Annotated[
    bool,
    common(
        "--dry-run",
        None,
        "Only print the planes, the time and the disk space. The devices are opened, but nothing "
        "moves and nothing is written.",
    ),
]
Json = Annotated[
    bool,
    json_option(
        "Its keys are `output`, `pairs`, `verdicts`, `cubes`, `exposure_s`, `planes`, "
        "`positions_mm` (PAN first) and `simulated`."
    ),
]
Count = Annotated[int | None, _series("--count", "N", "Record a series of N captures.")]
Duration = Annotated[
    str | None,
    _series(
        "--duration",
        "TIME",
        "Record a series for this time, such as `8h`. With `--count` too, the first limit ends it.",
    ),
]
Interval = Annotated[
    str | None,
    _series(
        "--interval",
        "TIME",
        "Start a capture at this interval, such as `1min`. A late capture delays the later ones. "
        "By default there is no pause.",
    ),
]
Resume = Annotated[
    bool,
    _series(
        "--resume",
        None,
        "Continue an interrupted series after its last saved capture. Only `--count`, "
        "`--duration`, `--notes`, `--operator` and `--lux` may change.",
    ),
]
Average = Annotated[int, _frames("--average", "N", "Store the mean of N frames at each plane.")]
Brackets = Annotated[
    int,
    _frames(
        "--brackets",
        "N",
        "Take N exposures at each plane, up to 5, for a high dynamic range. `--exposure` is the "
        "longest, and each further one is a quarter of the one before.",
    ),
]
Mains = Annotated[
    int | None,
    _frames(
        "--mains",
        "50|60",
        "Give the mains frequency in Hz. Automatic and bracketed exposures are then rounded down "
        "to whole periods of the lamp's flicker. The default is multiples of 50 ms, which suit "
        "both, and below that multiples of 10 ms.",
    ),
]
Travel = Annotated[
    str | None,
    _frames(
        "--travel",
        "LENGTH",
        "Move the prism this far from the conjugate plane, such as `5mm`. The default is the "
        "profile's travel.",
    ),
]
Band = Annotated[
    str | None,
    _frames(
        "--band",
        "NM:NM",
        "State that an extra filter or the lamp limits the light to this range in nm, such as "
        "`480:620`. The checks and the solver use it.",
    ),
]
Reconstruct = Annotated[
    bool,
    _cubes(
        "--reconstruct",
        None,
        "Also compute each cube in the background, and save it beside its capture. The command "
        "ends after the last cube.",
    ),
]
CubeMethod = Annotated[
    str,
    _cubes(
        "--method",
        "NAME",
        "Use this method for `--reconstruct`. `odis reconstruct --help` lists the methods.",
    ),
]
Notes = Annotated[str, _notes("--notes", "TEXT", "Store any text.")]
Operator = Annotated[str, _notes("--operator", "NAME", "Store who took the capture.")]
Lux = Annotated[
    float | None,
    _notes(
        "--lux",
        "LUX",
        "Store a light meter's reading, in lux. It is compared with the reading of the white "
        "reference, if that has one.",
    ),
]


@commands.command(
    epilog=examples(
        "odis capture --scene lab1 --exposure 500ms",
        "odis capture --simulate --scene lab1 --exposure auto --planes 9",
        "odis capture --scene leaf --exposure auto --duration 8h --interval 1min",
    )
)
@with_rig_options
def capture(
    choice: RigChoice,
    scene: Scene,
    exposure: ExposureTime,
    planes: Planes = None,
    output: Destination = None,
    overwrite: Overwrite = False,
    dry_run: DryRun = False,
    as_json: Json = False,
    count: Count = None,
    duration: Duration = None,
    interval: Interval = None,
    resume: Resume = False,
    average: Average = 1,
    brackets: Brackets = 1,
    mains: Mains = None,
    travel: Travel = None,
    band: Band = None,
    reconstruct: Reconstruct = False,
    method: CubeMethod = "auto",
    notes: Notes = "",
    operator: Operator = "",
    lux: Lux = None,
    sim_truth: SimTruth = None,
) -> None:
    """Record a pair, a sweep or a series of them.

    It moves the prism, takes the frames and checks them. Each capture is saved as one .tiff file
    with its settings, its calibration and its verdict, even if the checks refuse it. A series gets
    a folder and a log. Afterwards, `odis reconstruct` computes the cubes.

    It needs a profile from `odis init`, or `--simulate`. The exit status is 0 if every capture is
    saved, whatever its verdict. It is 1 if a cube of `--reconstruct` is missing.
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
            raise InputError(
                "A real rig has no true cube. Leave out --sim-truth, or add --simulate."
            )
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
                    discard(truth)  # An old true cube must not stay beside a new capture.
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
    if as_json or plan.is_series or not stdout.is_terminal:  # A terminal has shown the names.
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
                    _show_saved(event)
                case Notice(warning=True):
                    warn(event.message)
                case _:
                    note(event.message)

        yield show


def _show_saved(event: PairSaved) -> None:
    verdict = event.verdict
    if verdict.outcome == "refused":
        warn(f"Saved {event.path}, but the checks refused it, so it gives no cube.")
    else:
        note(f"Saved {event.path}." + " No fault was found." * (not verdict.faults))
    for fault in verdict.faults:
        warn(fault.message)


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
        note("This estimate is for the largest number of planes that auto may choose.")
    exposures = ", plus the exposures that auto chooses" if plan.exposure_s == "auto" else ""
    text = (
        f"{ahead.noun.title()}s: {ahead.pair_count}, into {ahead.folder.resolve()}\n"
        f"Stage: {ahead.layout}\n"
        f"Time:  {format_duration(ahead.total_s)}; a cycle takes "
        f"{format_duration(ahead.cycle_s)}{exposures}\n"
        f"Disk:  {decimal(ahead.total_bytes)} of {decimal(ahead.free_bytes)} free"
    )
    show_result(text, {**vars(ahead), "simulated": rig.instrument.simulated}, as_json=as_json)
