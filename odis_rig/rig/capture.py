"""Captures one pair or sweep into memory, or records a whole plan to disk."""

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
    """Where and how `record` saves its captures.

    Parameters
    ----------
    output
        For one capture, a ``.tiff`` file or a folder. For a series, a folder. The default is a
        numbered name in the working folder, made from the plan's scene: ``lab1_001.tiff``, or
        ``lab1_series_001`` for a series.
    overwrite
        Whether to replace an existing capture, or an existing series of the same scene.
    resume
        Whether to continue the series in `output` after its last saved capture. Without `output`,
        this is the scene's numbered folder with the highest number.
    reconstruct
        The name of a method, such as ``"auto"`` or ``"guided"``. A second process, with low
        priority, then saves each capture's cube beside it. By default no cubes are made.

    Raises
    ------
    OdisError
        If a value has the wrong type, or the method is unknown or cannot be used for captures.

    Notes
    -----
    A folder that already holds a series of the same scene is refused, unless `resume` or
    `overwrite` is True. They cannot both be True.

    A resumed series keeps its exposure and its number of planes. With `reconstruct`, its missing
    cubes are made too. The plan may change ``count``, ``duration_s``, ``notes``, ``operator`` and
    ``lux``. Any other change is refused, and so are another rig and other camera settings. The
    pause does not count towards ``duration_s``. In an empty folder, `resume` starts a new series.

    `overwrite` deletes the old files only when the first new capture is complete. The cubes,
    previews and pictures of a replaced capture are deleted with it. Only files that existed when
    the run began are replaced, and simulated frames never replace real ones.

    Examples
    --------
    >>> saving = odis.Saving(output="night", resume=True, reconstruct="guided")
    """

    output: Path | str | None = None
    overwrite: bool = False
    resume: bool = False
    reconstruct: str | None = None

    def __post_init__(self) -> None:
        check_fields(self)
        if self.reconstruct is not None:
            Solver(self.reconstruct).check_for_pairs()

    def destination(self, plan: Plan) -> Destination:
        """Find where a plan's captures would be saved, without creating anything.

        Parameters
        ----------
        plan
            The plan to be recorded.

        Returns
        -------
        Destination
            Its ``output`` is the capture's file, or the folder of the series.

        Raises
        ------
        OdisError
            If the output exists or cannot be written, or these options do not suit the plan.
        """
        output = None if self.output is None else Path(self.output)
        return choose_destination(plan, output, overwrite=self.overwrite, resume=self.resume)


@dataclass
class Recording:
    """The files that one call of `record` saved.

    A resumed series lists only the captures of this call.

    Attributes
    ----------
    output
        The capture's file, or the folder of the series.
    exposure_s
        Each frame's exposure in seconds. With brackets, it is the longest one.
    planes
        The planes that were used. Its ``conjugate_mm`` is the stage position of the PAN frame, and
        its ``travels_mm`` holds the travel of each dispersed frame.
    pairs
        The files of the captures, in order. They may be pairs or sweeps.
    outcomes
        The verdict on each capture: ``"sound"``, ``"cannot tell"``, ``"warning"`` or ``"refused"``.
    cubes
        The files of the cubes, if `Saving` asked for them.
    without_cube
        The captures whose reconstruction was asked for, but failed or was refused.
    """

    output: Path
    exposure_s: float
    planes: Planes
    pairs: list[Path] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)
    cubes: list[Path] = field(default_factory=list)
    without_cube: list[Path] = field(default_factory=list)


def capture_pair(
    rig: Rig, plan: Plan, *, report: Report = ignore, stop: Flag | None = None
) -> Pair:
    """Capture one pair or sweep, and return it without saving it.

    At each plane, the prism moves, settles, and the camera takes a frame. Save the result with
    `save`, or use `record` to capture directly into files.

    Parameters
    ----------
    rig
        An open rig, from `open_rig`.
    plan
        What to capture. It must not be a series.
    report
        A function that is called with each `Notice`, such as the chosen exposure or a lost frame.
        By default, notices are ignored.
    stop
        A ``threading.Event``. Set it from another thread to stop after the frame in progress.

    Returns
    -------
    Pair
        The frames, with their calibration, settings and verdict. A capture is returned even if its
        verdict is ``"refused"``.

    Raises
    ------
    OdisError
        If the plan is a series, the rig cannot take its planes or its exposure, a device fails, or
        `stop` is set.

    Notes
    -----
    **Automatic exposure.** The light is metered at the conjugate plane. The highlights fill up to
    75% of the range above black, and 0.01% of the pixels may clip. The exposure is at most 10 s.
    Until the noise is calibrated, the range is taken as 60% of the converter's range.

    **Sweeps.** The frames are taken in one pass, from one side of the conjugate plane to the other,
    with the PAN frame on the way. Each side ends at the travel or at its soft limit, whichever is
    nearer. The steps on one side are equal. The frames are divided between the sides so that the
    closest two planes are as far apart as possible.

    A sweep is refused before the stage moves in these cases:

    - Two planes would be closer than the profile's ``approach_mm`` plus the backlash, or closer
      than twice its ``tolerance_mm``. The message gives the number of planes that fit.
    - One side has no room for a plane.
    - The dispersion of a real rig was calibrated on one side only. A rig with no dispersion
      calibration at all can capture sweeps, and their cubes can be made after calibrating.

    **Failures.** Lost frames and disconnected devices are handled as in `record`.

    Examples
    --------
    >>> with odis.open_rig(simulate=True) as rig:
    ...     pair = odis.capture_pair(rig, odis.Plan(scene="lab1", exposure_s=0.5))
    >>> pair.pan.shape
    (512, 512)
    """
    if plan.is_series:
        raise InputError("This plan is a series. Capture it with `record`.")
    pairs: list[Pair] = []
    plan, exposure_s = _with_fixed_planes(rig, plan, Resumption(FIRST_PLACE), report, stop)
    station = _station(rig, plan, planes_of(plan, rig.instrument), report, (stop or Flag()).is_set)
    sequencer = Sequencer(station, plan, exposure_s=exposure_s)
    sequencer.run(pairs.append)
    pair = sequencer.at_its_temperature(pairs[0])
    return replace(pair, verdict=judge(pair))


def choose_planes(
    rig: Rig, plan: Plan, *, report: Report = ignore, stop: Flag | None = None
) -> PlaneChoice:
    """Choose the number of planes that suits the light in front of the lens.

    ``Plan(planes="auto")`` makes the same choice. The prism moves to the conjugate plane, and the
    camera takes three frames there. An automatic exposure needs a few more.

    Parameters
    ----------
    rig
        An open rig, from `open_rig`.
    plan
        The plan that gives the exposure and the travel. Its own ``planes`` is ignored.
    report
        A function that is called with each `Notice`, such as the chosen exposure or a lost frame.
        By default, notices are ignored.
    stop
        A ``threading.Event``. Set it from another thread to stop after the frame in progress.

    Returns
    -------
    PlaneChoice
        The number of planes, the reason for it, and the exposure.

    Raises
    ------
    OdisError
        If the rig cannot take even a pair with this plan, a device fails, or `stop` is set.

    Notes
    -----
    The signal of the median lit pixel is compared with the camera's read noise. This needs no
    calibration. If the signal is at least 30 times the read noise, the choice is 5 planes, because
    more frames then add little noise. Otherwise it is 3 planes, because a longer exposure helps
    more than more planes. A rig that has no room for these planes, or is calibrated on one side
    only, gets as many as it can take.

    The rule is a compromise, and some scenes are as good with 3 planes in bright light. It assumes
    a still scene. For a scene that moves, record a series of pairs.

    Examples
    --------
    >>> with odis.open_rig(simulate=True) as rig:
    ...     choice = odis.choose_planes(rig, odis.Plan(scene="lab1", exposure_s=0.5))
    >>> choice.count
    5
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
    """Record one capture or a series, and save each capture with its verdict.

    A capture is saved even if its verdict is ``"refused"``. However the run ends, the complete
    captures are saved first. See `capture_pair` for automatic exposures and for the planes of a
    sweep.

    Parameters
    ----------
    rig
        An open rig, from `open_rig`.
    plan
        What to capture. Its ``count`` or ``duration_s`` makes it a series.
    saving
        Where to save, and whether to resume, overwrite or reconstruct. The default is a new
        numbered name in the working folder, with no cubes.
    report
        A function that is called with each `Notice`, `Started`, `PairSaved` and `CubeSaved`. It is
        called from several threads, but with one event at a time. By default, events are ignored.
    stop
        A ``threading.Event``. Set it from another thread to end the run after the frame in
        progress. The function then returns what was saved.

    Returns
    -------
    Recording
        The saved files and their verdicts. If cubes were asked for, the function returns when the
        last one is made.

    Raises
    ------
    OdisError
        If the output cannot be used, the disk has too little space, the rig cannot take the plan,
        or a device fails and does not recover. It is also raised if `stop` is set while an
        automatic exposure or number of planes is still being chosen.

    Notes
    -----
    **Series.** The folder holds ``lab1_00001.tiff`` onwards, for the scene ``lab1``. The file
    ``lab1.log`` lists every setting, verdict, retry and failure. An automatic exposure or number of
    planes is chosen once for the whole series. A late capture delays the later ones, so that they
    never come in a burst. Checking and saving run in the background, and the stage waits for them
    only if captures with 16 planes in all are queued.

    In a series of pairs, each pair also holds the PAN frame that follows it, which lets the solver
    follow motion. That frame is also the next pair's PAN frame, unless ``interval_s`` leaves a
    pause.

    In a series of sweeps, every second sweep runs backwards, and no frame belongs to two sweeps.
    The stage positions are corrected for the calibrated backlash, so the prism stops in the same
    places. Until the backlash is calibrated, a real rig runs every sweep in the same direction.

    **Failures.**

    - A lost frame is taken again, with up to three tries in all.
    - If a device disconnects, the camera is reopened, and so is the stage if it no longer answers.
      This is tried for one minute, and the capture then starts again. A third failure in one
      capture ends the run. A stage that is no longer homed is homed only if the profile has
      ``safe_to_home = true``.
    - If the stage stalls or reaches a limit switch, the run ends, because something may be in its
      way.
    - If another program takes or locks the file name, the capture is saved under the next free
      number, and a `Notice` says so.
    - If the disk is too small for the plan, the run is refused before its first capture. If the
      disk fills later, the run ends.
    - After Ctrl-C, the stage stops, and the complete captures are saved.
    - If the process is killed, the captures that were reported as saved are complete. A hidden
      ``.odis-*.partial`` file may be left, which you can delete.

    To continue an unfinished series, pass ``Saving(resume=True)`` with the same output.

    Examples
    --------
    >>> plan = odis.Plan(scene="drying", exposure_s=0.2, count=2, interval_s=60)
    >>> with odis.open_rig(simulate=True) as rig:
    ...     recording = odis.record(rig, plan, odis.Saving(output="drying"))
    >>> [path.name for path in recording.pairs]
    ['drying_00001.tiff', 'drying_00002.tiff']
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
        finally:  # save the frames even if the checks fail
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
    plan, exposure_s = _with_fixed_planes(rig, plan, start, log, stop)
    planes = planes_of(plan, rig.instrument)
    saver = Background(save, backlog=max(_BACKLOG_PLANES // len(planes.stops), 1))
    station = _station(rig, plan, planes, log, lambda: stop.is_set() or saver.failure is not None)
    sequencer = Sequencer(station, plan, exposure_s=exposure_s)
    ahead = _forecast(rig, plan, saving, destination, start, sequencer.exposures_s[0])
    ahead.refuse_full_disk()
    if plan.interval_s and plan.interval_s < ahead.cycle_s:
        cycle = format_duration(ahead.cycle_s)
        late = f"A {planes.noun} takes {cycle}, longer than the interval, so there is no pause."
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
    """Check a plan, and estimate its time and disk space. Nothing moves, and nothing is written.

    An automatic exposure counts as the shortest one, so the time is a lower bound. Automatic planes
    count as the most that can be chosen.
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


def _with_fixed_planes(
    rig: Rig, plan: Plan, start: Resumption, report: Report, stop: Flag | None
) -> tuple[Plan, float | None]:
    """Return the plan with a fixed number of planes, and the exposure if it is already known."""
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
                    f"The series in {recording.output} is unfinished. Its saved captures are "
                    "complete. To continue it, repeat the same command with `resume=True`.",
                    warning=True,
                )
            )
        raise
    log.write(f"Ended, with {len(recording.pairs)} {recording.planes.noun}s saved in this run.")
