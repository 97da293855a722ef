"""What the page asks of the rig."""

from dataclasses import asdict
from pathlib import Path

from pydantic import NonNegativeInt, PositiveFloat

from odis_rig.acquire.events import Event, Notice, PairSaved
from odis_rig.acquire.placement import calibration_for, planes_of, where_planes_lie
from odis_rig.analysis.alignment import histogram, meters
from odis_rig.core.errors import InputError
from odis_rig.core.plan import MAX_PLANES, PAIR_PLANES, Plan
from odis_rig.core.units import format_duration, parse_band_nm, parse_duration_s
from odis_rig.core.values import Pixels
from odis_rig.live.album import Album
from odis_rig.live.album_routes import album_values
from odis_rig.live.pictures import frame_png
from odis_rig.live.server import Picture, Routes
from odis_rig.live.wording import in_page_words
from odis_rig.quality.blind import forecast
from odis_rig.rig.hand_control import HandControl

# Loading torch stalls every thread, so it must not wait for the first capture and its moves.
import odis_rig.reconstruct.pipeline  # noqa: F401  # isort: skip

METER_SIDE_PX = 512
"""The meters read no more than this of the view's middle, so that a full frame stays quick."""


class BenchRoutes:
    def __init__(self, control: HandControl, album: Album, folder: Path) -> None:
        self._control, self._album, self._folder = control, album, folder
        instrument = control.rig.instrument
        in_force = calibration_for(control.planes, instrument, control.exposure_s)
        self._dispersion = in_force.calibration.values.dispersion
        self._bench = control.rig.bench if instrument.profile.wholly_simulated else None

    def table(self) -> Routes:
        control = self._control
        return {
            "GET /api/state": self.state,
            "GET /api/frame": self.frame,
            "POST /api/exposure": self.set_exposure,
            "POST /api/exposure/scale": self.scale_exposure,
            "GET /api/planes": self.planes,
            "POST /api/cards": self.set_cards,
            "POST /api/capture": self.capture,
            "POST /api/jog": control.jog,
            "POST /api/plane": control.go_to,
            "POST /api/home": control.home,
            "POST /api/reconnect": control.reconnect,
            "POST /api/stop": control.stop,
        }

    def state(self) -> dict[str, object]:
        control, instrument = self._control, self._control.rig.instrument
        rig = {
            "name": instrument.profile.name,
            "simulated": instrument.simulated,
            "activity": control.activity,
            "exposure": format_duration(control.exposure_s),
            "stage": asdict(control.stage_state()),
            "limits_mm": instrument.stage.limits_mm,
            "conjugate_mm": control.planes.position_mm("conjugate"),
            "defocused_mm": control.planes.position_mm("defocused"),
            "folder": str(self._folder.resolve()),
            "planes": instrument.profile.planes.count or PAIR_PLANES,
            "most_planes": MAX_PLANES,
            "simulated_cards": self._bench and self._bench.setup.cards,
        }
        return {"rig": rig, **album_values(self._album)}

    def frame(
        self,
        stretch: bool = False,
        x: NonNegativeInt = 0,
        y: NonNegativeInt = 0,
        width: NonNegativeInt | None = None,
        height: NonNegativeInt | None = None,
        cards: bool = False,
    ) -> Picture | None:
        """Expose now. Frames are only taken when asked for, so none can pile up."""
        control = self._control
        is_pan = cards and self._rests_at_conjugate()
        if (frame := control.frame()) is None:
            return None
        pixels, black_dn, clip_dn = frame.pixels, control.black_dn, control.clip_dn
        rows, columns = _middle(y, height, pixels.shape[0]), _middle(x, width, pixels.shape[1])
        levels, found = histogram(pixels, clip_dn), meters(pixels[rows, columns], control.axis)
        readings = {
            "exposure": format_duration(frame.exposure.exposure_s),
            "counts": levels.counts.tolist(),
            "clip_dn": clip_dn,
            "clipped_fraction": levels.clipped_fraction,
            "highlight_share": (levels.highlight_dn - black_dn) / (clip_dn - black_dn),
            "meters": asdict(found) if found else None,
            "forecast": self._forecast(pixels) if is_pan and not control.activity else None,
            "metered": {
                "x": columns.start,
                "y": rows.start,
                "width": columns.stop - columns.start,
                "height": rows.stop - rows.start,
            },
        }
        white_dn = min(levels.highlight_dn, clip_dn) if stretch else clip_dn
        return Picture(frame_png(pixels, black_dn, white_dn, clip_dn), readings)

    def set_exposure(self, exposure: str) -> None:
        if exposure.strip().lower() == "auto":
            self._control.meter_exposure()
        else:
            self._control.set_exposure(parse_duration_s(exposure))

    def scale_exposure(self, factor: PositiveFloat) -> None:
        shortest_s, longest_s = self._control.exposure_range_s
        scaled_s = self._control.exposure_s * factor
        self._control.set_exposure(min(max(scaled_s, shortest_s), longest_s))

    def set_cards(self, cards: bool) -> None:
        if not self._bench:
            raise InputError("Only the simulator sets its own cards. Put them there by hand.")
        self._bench.show(cards=cards)

    def planes(self, planes: int) -> dict[str, object]:
        """Where a capture would stop. Nothing moves."""
        instrument = self._control.rig.instrument
        plan = Plan(scene="preview", exposure_s=self._control.exposure_s, planes=planes)
        placed = planes_of(plan, instrument)
        return {
            "noun": placed.noun,
            "positions_mm": [stop.position_mm for stop in placed.stops],
            "where": where_planes_lie(placed, plan, instrument),
        }

    def capture(
        self,
        scene: str,
        average: int = 1,
        planes: int | None = None,
        band: str = "",
        notes: str = "",
    ) -> dict[str, object]:
        notices = []

        def report(event: Event) -> None:
            if isinstance(event, PairSaved):
                self._album.add(event.path, is_new=True)
            elif isinstance(event, Notice):
                notices.append(in_page_words(event.message))

        plan = Plan(
            scene=scene,
            exposure_s=self._control.exposure_s,
            average=average,
            planes=planes,
            band_nm=parse_band_nm(band) if band.strip() else None,
            notes=notes,
        )
        path = self._control.capture(plan, self._folder, report)
        return {"file": path.name, "notices": notices}

    def _rests_at_conjugate(self) -> bool:
        return not self._control.activity and self._control.stage_state().plane == "conjugate"

    def _forecast(self, pan: Pixels) -> dict[str, object]:
        found = forecast(pan, self._dispersion, black_level_dn=self._control.black_dn)
        return {"blind_share": found.blind_share, "cards": [*map(asdict, found.cards)]}


def _middle(start: int, length: int | None, side: int) -> slice:
    start = min(start, side)
    length = side - start if length is None else min(length, side - start)
    start += max(length - METER_SIDE_PX, 0) // 2
    return slice(start, start + min(length, METER_SIDE_PX))
