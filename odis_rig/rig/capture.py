"""Capturing: one pair or sweep into memory, or a plan onto disk."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Event as Flag

from odis_rig import __version__
from odis_rig.acquire.background import Background
from odis_rig.acquire.destination import Destination, Resumption, choose_destination, resume_after
from odis_rig.acquire.events import Log, Notice, PairSaved, Report, Started, ignore
from odis_rig.acquire.exposure import exposure_times_s
from odis_rig.acquire.forecast import RunForecast, forecast
from odis_rig.acquire.placement import backlash_note, calibration_for, planes_of, where_planes_lie
from odis_rig.acquire.plane_choice import PlaneChoice, choice_for_light, most_planes
from odis_rig.acquire.planes import Planes
from odis_rig.acquire.sequencer import FIRST_PLACE, Sequencer
from odis_rig.acquire.station import Station, StoppedError
from odis_rig.core.errors import InputError, OdisError
from odis_rig.core.method import Solver
from odis_rig.core.pair import Pair
from odis_rig.core.plan import PAIR_PLANES, Plan
from odis_rig.core.units import format_duration
from odis_rig.core.values import check_fields, check_kind
from odis_rig.core.verdict import Outcome
from odis_rig.devices.interrupts import uninterrupted
from odis_rig.files.atomic import make_folder
from odis_rig.files.pair_file import spare_measured
from odis_rig.reconstruct.prepare import judge
from odis_rig.rig.cube_worker import CubeWorker
from odis_rig.rig.opening import Rig

_BACKLOG_PLANES = 16


@dataclass(frozen=True, kw_only=True)
class Saving:
    output: Path | str | None = None
    """A pair's file or a series' folder. By default, a numbered name in the working folder."""
    overwrite: bool = False
    resume: bool = False
    reconstruct: str | None = None
    """The method with which a worker process makes each pair's cube."""

    def __post_init__(self) -> None:
        check_fields(self)
        if self.reconstruct is not None:
            Solver(self.reconstruct).check_for_pairs()

    def destination(self, plan: Plan) -> Destination:
        """Raises now what writing would raise later."""
        output = None if self.output is None else Path(self.output)
        return choose_destination(plan, output, overwrite=self.overwrite, resume=self.resume)


@dataclass
class Recording:
    """What one run saved. A resumed run lists only its own pairs."""

    output: Path
    exposure_s: float
    planes: Planes
    pairs: list[Path] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)
    cubes: list[Path] = field(default_factory=list)
    without_cube: list[Path] = field(default_factory=list)
    """Pairs whose reconstruction was asked for, and failed or was refused."""


def capture_pair(
    rig: Rig, plan: Plan, *, report: Report = ignore, stop: Flag | None = None
) -> Pair:
    """One pair or sweep with its verdict, not saved. Raises StoppedError once `stop` is set."""
    if plan.is_series:
        raise InputError("This plan is a series, which `record` captures.")
    pairs: list[Pair] = []
    plan, exposure_s = _settled(rig, plan, Resumption(FIRST_PLACE), report, stop)
    station = _station(rig, plan, planes_of(plan, rig.instrument), report, (stop or Flag()).is_set)
    sequencer = Sequencer(station, plan, exposure_s=exposure_s)
    sequencer.run(pairs.append)
    pair = sequencer.at_its_temperature(pairs[0])
    return replace(pair, verdict=judge(pair))


def choose_planes(
    rig: Rig, plan: Plan, *, report: Report = ignore, stop: Flag | None = None
) -> PlaneChoice:
    """Choose the number of planes for the light in front of the lens.

    This is what `Plan(planes="auto")` does. The prism moves to the conjugate plane, and the camera
    takes three frames there, after those that an automatic exposure needs.

    Parameters
    ----------
    rig
        An open rig.
    plan
        Gives the exposure and the travel. Its own `planes` are ignored.
    report
        Is told of the chosen exposure, and of frames that had to be taken again.
    stop
        Set this event to end the work with StoppedError.

    Returns
    -------
    PlaneChoice
        Its `count` is 5 in bright light and 3 in dim light, or fewer where the rig cannot take
        them. Its `reason` says why, and its `exposure_s` is each frame's.
    """
    check_kind("plan", plan, Plan)
    pair = plan.with_planes(PAIR_PLANES)
    station = _station(rig, pair, planes_of(pair, rig.instrument), report, (stop or Flag()).is_set)
    return choice_for_light(station, plan, Sequencer(station, pair).exposures_s[0])


def record(
    rig: Rig,
    plan: Plan,
    saving: Saving | None = None,
    *,
    report: Report = ignore,
    stop: Flag | None = None,
) -> Recording:
    """Carry out a plan, and save each pair with its verdict.

    Setting `stop` ends the run after the frame in progress. However the run ends, the pairs that
    were complete are saved first.
    """
    check_kind("saving", saving, Saving)
    saving, stop = saving or Saving(), stop or Flag()
    destination, start = _starting_point(rig, plan, saving)
    log = Log(destination.log_path, report)

    def save(pair: Pair) -> None:
        nonlocal destination
        number = start.place.number + len(recording.pairs)
        try:
            pair = sequencer.at_its_temperature(pair)
            verdict = judge(pair)
            pair = replace(pair, verdict=verdict)
        finally:  # whatever became of the checks, the frames are kept
            meant, destination = destination, destination.save(pair, number)
        if (path := destination.pair_path(number)) != meant.pair_path(number):
            recording.output, log.path = destination.output, destination.log_path
            taken = f"{meant.pair_path(number)} is in use, perhaps by another capture"
            log(Notice(f"{taken}, so this one goes to {destination.output}.", warning=True))
        recording.pairs.append(path)
        recording.outcomes.append(verdict.outcome)
        log(PairSaved(number, path, verdict))
        if worker:
            worker.put(path)

    if "auto" in (plan.exposure_s, plan.planes):  # metering moves the stage
        dry_run(rig, plan, saving).refuse_full_disk()
    plan, exposure_s = _settled(rig, plan, start, log, stop)
    planes = planes_of(plan, rig.instrument)
    saver = Background(save, backlog=max(_BACKLOG_PLANES // len(planes.stops), 1))
    station = _station(rig, plan, planes, log, lambda: stop.is_set() or saver.failure is not None)
    sequencer = Sequencer(station, plan, exposure_s=exposure_s)
    ahead = _forecast(rig, plan, saving, destination, start, sequencer.exposures_s[0])
    ahead.refuse_full_disk()
    if plan.interval_s and plan.interval_s < ahead.cycle_s:
        cycle = format_duration(ahead.cycle_s)
        late = f"A {planes.noun} takes {cycle}, over the interval, so there is no pause."
        log(Notice(late, warning=True))
    recording = Recording(destination.output, sequencer.exposures_s[0], planes)
    make_folder(destination.folder)
    worker = None
    with _logged_ending(log, plan, recording), ExitStack() as helpers:
        log.write(f"odis {__version__}, rig {rig.instrument.profile.name}: {plan!r}")
        log(Started(start.place.number, ahead.pair_count, recording.exposure_s, planes.noun))
        if saving.reconstruct:
            worker = helpers.enter_context(CubeWorker(saving.reconstruct, saving.overwrite, log))
            recording.cubes, recording.without_cube = worker.cubes, worker.failed
            worker.catch_up(destination.saved_pairs() if saving.resume else ())
        with uninterrupted(), saver, suppress(StoppedError):
            sequencer.run(saver.put, start.place)
    return recording


def dry_run(rig: Rig, plan: Plan, saving: Saving | None = None) -> RunForecast:
    """Check a plan and foresee its cost, with no move, frame or file.

    An automatic exposure is taken to be the shortest, so the time is a lower bound. Automatic
    planes are taken to be the most that can be chosen.
    """
    saving = saving or Saving()
    destination, start = _starting_point(rig, plan, saving)
    if plan.planes == "auto":
        plan = plan.with_planes(start.planes or most_planes(plan, rig.instrument)[0])
    if plan.exposure_s != "auto":
        exposure_s = plan.exposure_s
    else:
        shortest_s = rig.instrument.camera.exposure_range_s()[0]
        exposure_s = start.exposure_s or shortest_s * plan.bracket_span
    return _forecast(rig, plan, saving, destination, start, exposure_s)


def _settled(
    rig: Rig, plan: Plan, start: Resumption, report: Report, stop: Flag | None
) -> tuple[Plan, float | None]:
    """The plan with its number of planes, and the exposure where that is already known."""
    if plan.planes != "auto":
        return plan, start.exposure_s
    if start.planes:
        return plan.with_planes(start.planes), start.exposure_s
    choice = choose_planes(rig, plan, report=report, stop=stop)
    report(Notice(choice.reason))
    return plan.with_planes(choice.count), choice.exposure_s


def _station(
    rig: Rig, plan: Plan, planes: Planes, report: Report, stopped: Callable[[], bool]
) -> Station:
    if planes.is_sweep:
        report(Notice(where_planes_lie(planes, plan, rig.instrument)))
        if plan.is_series and (note := backlash_note(planes, rig.instrument)):
            report(Notice(note))
    return Station(rig.instrument, planes, rig.reopen, report, stopped)


def _starting_point(rig: Rig, plan: Plan, saving: Saving) -> tuple[Destination, Resumption]:
    destination = saving.destination(plan)
    if rig.instrument.simulated:
        for path in destination.replaced:
            spare_measured(path)
    if saving.resume and (saved := destination.saved_pairs()):
        return destination, resume_after(saved[-1], plan, rig.instrument)
    return destination, Resumption(FIRST_PLACE)


def _forecast(
    rig: Rig,
    plan: Plan,
    saving: Saving,
    destination: Destination,
    start: Resumption,
    exposure_s: float,
) -> RunForecast:
    instrument = rig.instrument
    exposures_s = exposure_times_s(plan, exposure_s, instrument.camera.exposure_range_s())
    planes = planes_of(plan, instrument)
    return forecast(
        plan,
        instrument,
        planes,
        exposures_s,
        calibration_for(planes, instrument, exposure_s).calibration,
        destination.folder,
        first=start.place,
        with_cubes=saving.reconstruct is not None,
    )


@contextmanager
def _logged_ending(log: Log, plan: Plan, recording: Recording) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        cause = error if isinstance(error, OdisError) else repr(error)
        log.write("Interrupted." if isinstance(error, KeyboardInterrupt) else f"Failed: {cause}")
        if plan.is_series:
            log(
                Notice(
                    f"The series in {recording.output} is unfinished. What it saved is whole, "
                    "and the same command with `resume=True` carries on.",
                    warning=True,
                )
            )
        raise
    log.write(f"Ended, with {len(recording.pairs)} {recording.planes.noun}s saved in this run.")
