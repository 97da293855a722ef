"""Measures the performance of a calibrated rig, real or simulated."""

from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from threading import Event as Flag
from typing import Literal

from odis_rig import __version__
from odis_rig.acquire.placement import calibration_for, planes_of
from odis_rig.acquire.station import StoppedError
from odis_rig.calibrate.geometry.sources import Source
from odis_rig.calibrate.recorder import Recorder, Request
from odis_rig.characterise.chart import measure_chart
from odis_rig.characterise.datasheet import TARGETS, Datasheet, Target, TargetResult, judged
from odis_rig.characterise.lines import measure_lines
from odis_rig.characterise.session import Session
from odis_rig.characterise.white_field import measure_white_field
from odis_rig.core.calibration import NOMINAL, CalibrationValues, Part
from odis_rig.core.calibration_record import KINDS
from odis_rig.core.errors import CalibrationError, InputError
from odis_rig.core.method import Solver
from odis_rig.core.pair import Pair
from odis_rig.core.plan import Plan
from odis_rig.core.progress import Advance, ignore
from odis_rig.core.values import check_kind
from odis_rig.rig.calibration import source_for
from odis_rig.rig.capture import capture_pair
from odis_rig.rig.opening import Rig
from odis_rig.store.calibrations import conditions_of

Ask = Callable[[Request], bool]
"""A function that shows a request, and returns True when it is done or False to skip it."""

_USUAL_EXPOSURE_S = 0.1
_WORK: dict[Target, float] = {"lines": 0.35, "white": 0.1, "chart": 0.55}
_NAMES: dict[Target, str] = {"lines": "line source", "white": "white field", "chart": "chart"}


class _SkippedError(Exception):
    pass


def characterise_rig(
    rig: Rig,
    source: Source | None = None,
    *,
    planes: int | None = None,
    solver: Solver | None = None,
    skip: Collection[str] = (),
    ask: Ask = lambda request: True,
    advance: Advance = ignore,
    stop: Flag | None = None,
    sim_scene: str | None = None,
) -> Datasheet:
    """Measure a calibrated rig on a line source, a white field and a ColorChecker.

    If a target is skipped or not found, its rows of the datasheet stay empty. Nothing is stored or
    written. Use `save_datasheet` to save the result.

    Parameters
    ----------
    rig
        An open rig, from `open_rig`.
    source
        The line source, from `choose_source`. The default is a fluorescent lamp. On a simulated rig
        with other optics than the default ones, it is lasers that span the bands.
    planes
        The number of frames in each capture. The default is the profile's.
    solver
        The method that makes the cubes. The default is ``Solver()``.
    skip
        A list of the targets to leave out, from ``"lines"``, ``"white"`` and ``"chart"``.
    ask
        A function that gets each `Request`, whose ``instruction`` says what to put in front of the
        lens. It returns True when that is done, or False to skip the target. The default does not
        wait, so give one for a real rig. It is not called for a simulated camera.
    advance
        A function that is called with each fraction of the work as it is done. The fractions add up
        to 1.
    stop
        A ``threading.Event``. Set it from another thread to stop the measurement.
    sim_scene
        A simulated scene that replaces every target. By default, the simulator shows the right
        ones.

    Returns
    -------
    Datasheet
        The measured values. Its ``passed`` is False if the rig is not calibrated, a line is over
        3 nm off, or the chart's mean spectral angle is over 6°.

    Raises
    ------
    OdisError
        If an argument cannot be used, the rig cannot take the planes, a device fails, or `stop` is
        set.

    Examples
    --------
    >>> def ask(request):
    ...     return input(f"{request.instruction} Type s to skip it. ") != "s"
    >>> with odis.open_rig("my-profile") as rig:  # doctest: +SKIP
    ...     sheet = odis.characterise_rig(rig, odis.choose_source(lines="450,532,635"), ask=ask)
    >>> odis.save_datasheet(sheet, "sheet.html")  # doctest: +SKIP
    """
    check_kind("solver", solver, Solver)
    if isinstance(skip, str) or not set(skip) <= set(TARGETS):
        raise InputError(f"`skip=` takes a list of {', '.join(TARGETS)}, not {skip!r}.")
    source, solver, instrument = source_for(rig, source), solver or Solver(), rig.instrument
    solver = solver.for_bands(rig.optics.wavelengths)
    solver.check_for_pairs()
    plan = Plan(scene="datasheet", exposure_s="auto", planes=planes)
    layout = planes_of(plan, instrument)
    values = calibration_for(layout, instrument, _USUAL_EXPOSURE_S).calibration.values
    measurements = [TargetResult(failures=_uncalibrated(values))]

    def capture(exposure_s: float | Literal["auto"]) -> Pair:
        return capture_pair(rig, plan.model_copy(update={"exposure_s": exposure_s}), stop=stop)

    routines: dict[Target, Callable[[Session], TargetResult]] = {
        "lines": partial(measure_lines, source=source),
        "white": measure_white_field,
        "chart": measure_chart,
    }
    for target in TARGETS:
        progress = _Progress(advance, _WORK[target], stop or Flag())
        if target in skip:
            measurements.append(TargetResult(notes=[f"The {_NAMES[target]} was skipped."]))
        elif not (values.unknown or values.dispersion.nominal):
            recorder = Recorder(rig.instrument, partial(_attend, rig, ask, sim_scene))
            session = Session(recorder, capture, solver, progress)
            measurements.append(_measured(rig, target, partial(routines[target], session)))
        progress.finish()
    characteristics, failures, warnings = judged(measurements)
    return Datasheet(
        created=instrument.clock.now(),
        odis_version=__version__,
        simulated=instrument.simulated,
        profile=instrument.profile.name,
        conditions=conditions_of(rig.instrument),
        calibrations=tuple(sorted(set(values.sources.values()) - {NOMINAL})),
        source=source.name,
        method=solver.name,
        planes=len(layout.stops),
        characteristics=characteristics,
        chart=next((one.chart for one in measurements if one.chart), None),
        failures=failures,
        warnings=warnings,
        notes=tuple(note for one in measurements for note in one.notes),
    )


def _uncalibrated(values: CalibrationValues) -> list[str]:
    measured = {part for part, name in values.sources.items() if name != NOMINAL}
    if values.nominal:
        measured -= {Part.DISPERSION}
    missing = [kind for kind in KINDS if Part(kind) not in measured]
    if not missing:
        return []
    command = "odis calibrate" + f" {missing[0]}" * (len(missing) == 1)
    return [f"The rig is not calibrated: it lacks {', '.join(missing)}. Run `{command}`."]


def _measured(rig: Rig, target: Target, measure: Callable[[], TargetResult]) -> TargetResult:
    before = dict(rig.bench.setup) if rig.bench else {}
    try:
        with suppress(_SkippedError):
            return measure()
        return TargetResult(notes=[f"The {_NAMES[target]} was skipped."])
    except CalibrationError as error:
        return TargetResult(notes=[f"The {_NAMES[target]} was not measured. {error}"])
    finally:
        if rig.bench:
            rig.bench.show(**before)


def _attend(rig: Rig, ask: Ask, sim_scene: str | None, request: Request) -> None:
    if rig.bench and rig.instrument.camera.info.simulated:
        scene, lamp = sim_scene or request.scene, request.lamp or rig.bench.setup.lamp
        rig.bench.show(scene=scene, lamp=lamp, capped=False, cards=False, tile_field=None)
    elif not ask(request):
        raise _SkippedError


class _Progress:
    """Reports one target's fraction of the work, in full even if the target ends early."""

    def __init__(self, advance: Advance, share: float, stop: Flag) -> None:
        self._advance, self._share, self._stop = advance, share, stop
        self._left = 1.0

    def __call__(self, done: float) -> None:
        if self._stop.is_set():
            raise StoppedError("The measurement was stopped.")
        done = min(done, self._left)
        self._left -= done
        self._advance(self._share * done)

    def finish(self) -> None:
        self(self._left)
