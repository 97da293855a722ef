"""Carries out a plan, stroke by stroke, with a frame at the end of every move."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from typing import TypeVar

from odis_rig import __version__
from odis_rig.acquire.events import Notice
from odis_rig.acquire.exposure import FIRST_TRIAL_S, exposure_times_s, meter_s
from odis_rig.acquire.placement import calibration_for, planes_needed
from odis_rig.acquire.station import Shot, Station
from odis_rig.core.calibration import Calibration
from odis_rig.core.errors import DeviceError, TravelError
from odis_rig.core.pair import Acquisition, BracketRecord, Pair, SeriesPlace
from odis_rig.core.plan import Plan
from odis_rig.core.units import format_duration

FIRST_PLACE = SeriesPlace(number=1, elapsed_s=0)
_TRIES_PER_PAIR = 3
_TEMPERATURE_STEP_C = 1.0
_FRESH_S = 0.05
"""A pair's following PAN frame is reused for the next pair if that starts within this time."""

T = TypeVar("T")


class Sequencer:
    def __init__(self, station: Station, plan: Plan, *, exposure_s: float | None = None) -> None:
        """Choose the exposure. For an automatic plan, a given `exposure_s` replaces metering."""
        self._station = station
        self._plan = plan
        self._conjugate = station.planes.stops[0]
        self._noted: set[str] = set()
        self._looked_up_c: float | None = None
        self._range_s = station.instrument.camera.exposure_range_s()
        if plan.exposure_s != "auto":
            exposure_s = plan.exposure_s
        elif exposure_s is None:
            exposure_s = self._with_retries(self._meter_s)
            station.report(Notice(f"Chose an exposure of {format_duration(exposure_s)}."))
        self.exposures_s = exposure_times_s(plan, exposure_s, self._range_s)
        self._calibration = self._look_up(exposure_s, None)
        self._pan: list[Shot] | None = None
        self._began: datetime | None = None

    def run(self, deliver: Callable[[Pair], None], place: SeriesPlace = FIRST_PLACE) -> None:
        """Hand each pair to `deliver`, which should return at once."""
        self._began = place.began
        start, *_ = self._station.planes.stroke(place.number).values()
        self._with_retries(lambda: self._station.arrive(start))
        clock, interval_s = self._station.instrument.clock, self._plan.interval_s or 0.0
        origin_s = clock.monotonic_s() - place.elapsed_s
        while self._plan.includes(place.number, place.elapsed_s):
            self._station.wait(origin_s + place.elapsed_s - clock.monotonic_s())
            next_due_s = place.elapsed_s + interval_s
            self._take(place, origin_s + next_due_s, deliver)
            # A late pair moves the later ones too, so that they never come in a burst.
            elapsed_s = round(max(next_due_s, clock.monotonic_s() - origin_s), 6)
            place = SeriesPlace(number=place.number + 1, elapsed_s=elapsed_s)

    def at_its_temperature(self, pair: Pair) -> Pair:
        """Give a capture the calibration for the camera's temperature, on which the dark depends.

        This may read files, so the caller runs it outside the timed loop.
        """
        celsius = pair.acquisition.pan.exposures[0].temperature_c if pair.acquisition else None
        if celsius is not None and (
            self._looked_up_c is None or abs(celsius - self._looked_up_c) >= _TEMPERATURE_STEP_C
        ):
            self._calibration = self._look_up(self.exposures_s[0], celsius)
            self._looked_up_c = celsius
        return replace(pair, calibration=self._calibration)

    def _take(self, place: SeriesPlace, next_due_s: float, deliver: Callable[[Pair], None]) -> None:
        planes = self._with_retries(lambda: self._stroke(place.number))
        following = failure = None
        try:
            if self._plan.is_series and not self._station.planes.is_sweep:
                following = self._return_stroke(place, next_due_s)
        except DeviceError as error:
            failure = error
        finally:  # after Ctrl-C too: the pair is usable without its following frame
            deliver(self._pair(planes, following, place))
        if failure:
            self._station.reconnect(failure)

    def _stroke(self, number: int) -> list[list[Shot]]:
        """Take one shot per exposure time, for the PAN frame and each dispersed frame."""
        shots = {0: self._pan} if self._pan else {}
        self._pan = None
        for index, stop in self._station.planes.stroke(number).items():
            if index not in shots:
                shots[index] = self._station.visit(stop, self.exposures_s, self._plan.average)
        return [shots[index] for index in sorted(shots)]

    def _return_stroke(self, place: SeriesPlace, next_due_s: float) -> Shot:
        goes_on = self._plan.includes(place.number + 1, place.elapsed_s)
        exposures_s = self.exposures_s if goes_on else self.exposures_s[:1]
        shots = self._station.visit(self._conjugate, exposures_s, self._plan.average)
        if next_due_s - self._station.instrument.clock.monotonic_s() < _FRESH_S:
            self._pan = shots
        return shots[0]

    def _with_retries(self, step: Callable[[], T]) -> T:
        """Run a step. If a device disconnects, reconnect it and repeat the whole step."""
        for _ in range(_TRIES_PER_PAIR - 1):
            try:
                return step()
            except TravelError:
                raise
            except DeviceError as error:
                self._station.reconnect(error)
        return step()

    def _meter_s(self) -> float:
        planes, instrument = self._station.planes, self._station.instrument
        return meter_s(
            self._plan,
            lambda trial_s: self._station.visit(self._conjugate, [trial_s], 1)[0].pixels,
            self._range_s,
            calibration_for(planes, instrument, FIRST_TRIAL_S).calibration.values,
        )

    def _look_up(self, exposure_s: float, temperature_c: float | None) -> Calibration:
        station = self._station
        in_force = calibration_for(station.planes, station.instrument, exposure_s, temperature_c)
        for note in in_force.notes:
            if note not in self._noted:
                self._noted.add(note)
                station.report(Notice(note))
        values = in_force.calibration.values.model_copy(update={"band_nm": self._plan.band_nm})
        return Calibration(values, planes_needed(in_force.calibration.planes, self._plan))

    def _pair(self, planes: list[list[Shot]], following: Shot | None, place: SeriesPlace) -> Pair:
        instrument = self._station.instrument
        longest, *brackets = zip(*planes, strict=True)
        self._began = self._began or longest[0].record.instant
        place = place.model_copy(update={"began": self._began})
        acquisition = Acquisition(
            scene=self._plan.scene,
            profile=instrument.profile.name,
            camera=instrument.camera.info,
            stage=instrument.stage.info,
            settings=instrument.camera.settings,
            **dict(_records(longest)),
            simulated=instrument.simulated,
            odis_version=__version__,
            plan=self._plan,
            series=place if self._plan.is_series else None,
            brackets=tuple(map(_records, brackets)),
            following_pan=following.record if following else None,
        )
        pan, dispersed, *further = (shot.pixels for shot in longest)
        return Pair(
            pan,
            dispersed,
            self._calibration,
            acquisition,
            brackets=tuple(tuple(shot.pixels for shot in shots) for shots in brackets),
            further=tuple(further),
            following_pan=following.pixels if following else None,
        )


def _records(shots: Sequence[Shot]) -> BracketRecord:
    pan, dispersed, *further = (shot.record for shot in shots)
    return BracketRecord(pan=pan, dispersed=dispersed, further=tuple(further))
